"""The QUBO solver: the lowest states of x'Qx over binary x. It knows nothing of MIPs.

`solver` splits a problem into components, and `elimination` shrinks a sparse one to its `core`.
`strategy` picks the methods for each: `local_search` and `annealing` find low states, and the
`exhaustive`, `pruned` and `semidefinite` searches prove them, on the integers of `quantisation`.
All report to the component's `spectrum`. `merging` puts the components' states together.
"""
