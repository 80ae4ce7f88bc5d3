"""Finds the dependent variables that bound each other in pairs, as s <= t <= s + M z does."""

import numpy as np

from chap.kernels.cpu.annealing.chain import Dependents
from chap.runtime.arrays import Floats, Ints


def pairs_of(dependents: Dependents, owner: Ints) -> tuple[Ints, Floats]:
    """`partner` and `coupling` of the layout's `Dependents`.

    A pair counts only if each makes room for the other by going where it prefers to be.
    """
    partner, coupling = np.full(len(dependents.rank), -1), np.zeros(len(owner))
    ranks = np.flatnonzero(dependents.component_size == 2)
    if not len(ranks):
        return partner, coupling
    first, second = dependents.in_order[ranks], dependents.in_order[ranks + 1]
    partner[first], partner[second] = second, first
    inner = dependents.inner
    column = np.repeat(np.arange(len(partner)), np.diff(inner.start))
    is_link = partner[column] == owner[inner.other]
    column, row, value = column[is_link], inner.other[is_link], inner.value[is_link]
    coupling[row] = value
    unfit = column[value * dependents.direction[column] >= 0]
    partner[np.append(unfit, partner[unfit])] = -1
    return partner, coupling
