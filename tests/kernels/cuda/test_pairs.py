import numpy as np

import chap
from chap.kernels.cuda.annealing.pairs import pairs_of
from chap.presolve.structure import Structure
from tests import reference


def pairs(model):
    space = reference.space_of(model)
    dependents = Structure(space).dependents("plain")
    owner = np.full(len(space.mip.rhs), -1)
    owner[dependents.own.other] = np.repeat(np.arange(space.size), np.diff(dependents.own.start))
    return tuple(part.tolist() for part in pairs_of(dependents, owner))


def test_times_that_bound_each_other_are_partners():
    """A leg, the time of arrival and that of leaving, which is at most 4 later."""
    rows = [[3, -1, 0], [0, 1, -1], [0, -2, 2]]
    model = chap.Model([0, 0, 1], rows, row_upper=[0, 0, 8], upper=[1, 9, 9], integer=[1, 0, 0])
    assert pairs(model) == ([-1, 2, 1], [0, 1, 2])


def test_a_chain_without_a_cycle_has_none():
    rows = [[3, -1, 0], [0, 1, -1]]
    model = chap.Model([0, 0, 1], rows, row_upper=0, upper=[1, 9, 9], integer=[1, 0, 0])
    assert pairs(model) == ([-1, -1, -1], [0, 0])
