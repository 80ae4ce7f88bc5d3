"""Proofs by branch and bound on the semidefinite relaxation with triangle inequalities.

`relaxation` improves the multipliers of one node, `certificate` turns any multipliers into a bound
that rounding cannot spoil, `branching` takes a node one step further, and `search` keeps the tree.
"""
