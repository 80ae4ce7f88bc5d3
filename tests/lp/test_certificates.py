import math
from dataclasses import replace

import numpy as np
import pytest

import chap
from chap.lp.certificates import Prover
from chap.lp.farkas import refutes_ray
from chap.lp.pdhg import FirstOrder
from chap.lp.relaxation import LpPoint
from chap.presolve.program import LinearProgram
from scaling.generators import set_cover
from tests import reference


def covering(random, rows=12, columns=20):
    """No column has an upper bound, given or implied."""
    matrix = random.random((rows, columns)) * (random.random((rows, columns)) < 0.6)
    return LinearProgram.of(chap.Model(random.uniform(1, 5, columns), matrix, row_lower=1))


@pytest.mark.parametrize("seed", range(30))
def test_no_duals_prove_more_than_the_optimum(seed):
    random = np.random.default_rng(seed)
    program = covering(random) if seed % 2 else LinearProgram.of(reference.random_model(random))
    optimum, prover = reference.highs_optimum(program, relaxed=True), Prover(program)
    for size in (0.1, 1, 1e3, 1e15):
        duals = size * random.normal(size=len(program.row_lower))
        assert prover.rough_bound(duals, program.lower, program.upper) <= optimum + 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_the_duals_of_an_unfinished_pdhg_come_close(seed):
    program = covering(np.random.default_rng(seed))
    point = reference.finish(FirstOrder(program).solve(300, tolerance=0.0))
    bound = Prover(program).rough_bound(point.duals, program.lower, program.upper)
    optimum = reference.highs_optimum(program, relaxed=True)
    assert 0.97 * optimum < bound <= optimum + 1e-9


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e300])
def test_duals_that_have_diverged_prove_nothing(value):
    program = covering(np.random.default_rng(0))
    assert (
        Prover(program).rough_bound(np.full(12, value), program.lower, program.upper) == -math.inf
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_false_ray_proves_no_feasible_lp_infeasible(seed):
    random = np.random.default_rng(seed)
    program = LinearProgram.of(reference.random_model(random))
    ray = 10.0 ** random.integers(-9, 9) * random.normal(size=len(program.row_lower))
    claim = LpPoint("infeasible", None, 0, ray=ray)
    assert Prover(program).bound(claim, program.lower, program.upper) < math.inf


def test_an_unbounded_lp_has_no_bound_from_any_duals():
    program = covering(np.random.default_rng(0))
    program = replace(program, cost=np.append(program.cost[:-1], -1e-3))
    for duals in (np.zeros(12), np.ones(12), -np.ones(12)):
        assert Prover(program).rough_bound(duals, program.lower, program.upper) == -math.inf


@pytest.mark.parametrize(("worker", "work_limit"), [("pdhg", 5e7), ("lp", 3e8)])
def test_a_search_has_a_bound_before_its_lp_is_solved(worker, work_limit):
    model = set_cover(300_000, np.random.default_rng(0))
    options = {"threads": 1, "device": "cpu", "preset": "competition", "work_limit": work_limit}
    result = chap.solve(model, workers=[worker], **options)
    assert result.bound > 0
    assert result.workers[worker].calls < 40


@pytest.mark.parametrize("worker", ["lp", "tree"])
@pytest.mark.parametrize(("slope", "is_infeasible"), [(1, True), (1 + 2.0**-52, False)])
def test_rows_that_meet_far_out_are_not_infeasible(worker, slope, is_infeasible):
    """They meet at y = 2^52 unless they are parallel."""
    model = chap.Model(
        [0, 0], [[1, -1], [1, -slope]], row_lower=[1, -np.inf], row_upper=[np.inf, 0], lower=-np.inf
    )
    result = chap.solve(model, workers=[worker], threads=1, device="cpu", work_limit=1e7)
    assert (result.status == "infeasible") == is_infeasible


def test_an_inexact_ray_stands_if_an_exact_one_is_near():
    matrix, ray = np.array([[0.3, -0.9], [0.1, -0.3], [0.7, 0.2]]), np.array([1 / 3, -1.0, 0.0])
    for third_row_is_bounded in True, False:
        sides = [1, -np.inf, -np.inf], [np.inf, 0, np.inf]
        if third_row_is_bounded:
            sides[0][2], sides[1][2] = -5, 5
        model = chap.Model([0, 0], matrix, row_lower=sides[0], row_upper=sides[1], lower=-np.inf)
        assert refutes_ray(reference.space_of(model).program, ray) != third_row_is_bounded
