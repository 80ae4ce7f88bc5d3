"""Low states of problems of any size, by annealing populations of replicas.

`model` prepares the couplings and finds the temperatures that suit them. `replicas` holds states in
the layout that is fastest, `epoch` is one population's life, and `search` runs ever longer epochs
on all cores.
"""
