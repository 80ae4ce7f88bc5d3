"""Proofs by branch and bound on the semidefinite relaxation with triangle inequalities.

`relaxation` improves the multipliers of one node, `certificate` turns any multipliers into a bound
that rounding cannot spoil, `nodes` holds the subproblems, `branching` takes one a step further,
`batches` does so for many on the GPU, and `search` keeps the tree.
"""
