import numpy as np
import pytest

import chap
from chap.heuristics.sifting import SiftingParameters, sift
from chap.lp.relaxation import Relaxation
from chap.presolve.program import LinearProgram
from tests import reference


def relaxation_of(program):
    return Relaxation(None, program)


def wide(random, demand):
    matrix = (random.random((12, 600)) < 0.2) * 1.0
    model = chap.Model(1 + random.random(600), matrix, row_lower=demand, row_upper=demand, upper=1)
    return LinearProgram.of(model)


@pytest.mark.parametrize("demand", [1, 8])
@pytest.mark.parametrize("seed", range(5))
def test_the_basis_is_optimal_for_all_columns_even_from_a_useless_guide(seed, demand):
    program = wide(np.random.default_rng(seed), demand)
    assert SiftingParameters().suit(program)
    whole = relaxation_of(program)
    whole.basis = reference.finish(sift(program, np.zeros(600), np.zeros(12), relaxation_of))
    point = reference.finish(whole.solve())
    assert (point.status, point.iterations) == ("optimal", 0)
    assert program.cost @ point.x == pytest.approx(reference.highs_optimum(program))


def test_an_infeasible_lp_has_no_basis():
    program = wide(np.random.default_rng(0), demand=500)
    assert reference.finish(sift(program, np.zeros(600), np.zeros(12), relaxation_of)) is None
