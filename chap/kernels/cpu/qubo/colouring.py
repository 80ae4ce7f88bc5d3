"""Greedy colouring. Spins of one colour share no coupling, so they can flip at the same time."""

from chap.kernels.cpu.containers import Sparse, entries
from chap.kernels.cpu.idiom import kernel
from chap.runtime.arrays import Ints


@kernel
def colour_greedily(graph: Sparse, order: Ints, colours: Ints, barred_for: Ints) -> None:
    """Give each vertex of `order` the least colour that no neighbour has. Both arrays hold -1."""
    for i in order:
        for k in entries(graph, i):
            if colours[graph.other[k]] >= 0:
                barred_for[colours[graph.other[k]]] = i
        colour = 0
        while barred_for[colour] == i:
            colour += 1
        colours[i] = colour
