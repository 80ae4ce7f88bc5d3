"""Low states of problems of any size, by annealing populations of replicas.

`model` prepares the couplings and finds the temperatures that suit them. `replicas` holds states in
the layout that is fastest, and `population` anneals them. On dense models, `relinking` and
`bifurcation` challenge that in a `contest`. `epoch` is one core's run, and `search` runs ever
longer epochs on all cores.
"""
