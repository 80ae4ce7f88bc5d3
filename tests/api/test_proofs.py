"""No status or bound rests on an inexact reduction or on an LP solver's tolerances."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.lp.certificates import Prover
from chap.lp.relaxation import LpPoint
from chap.portfolio import linear_search
from chap.presolve.presolved import Presolved
from chap.presolve.program import LinearProgram
from fuzzing.exact import ExactModel
from fuzzing.trial import random_model

CASES = Path(__file__).parent / "cases"


def solve(model, work_limit=1e8, **options):
    return chap.solve(model, threads=1, device="cpu", work_limit=work_limit, **options)


def market_split(rows, columns, random):
    """Equalities with a planted solution that no short search finds."""
    matrix = random.integers(0, 1000, (rows, columns))
    sides = matrix @ random.integers(0, 2, columns)
    return chap.Model(
        np.zeros(columns), matrix, row_lower=sides, row_upper=sides, upper=1, integer=True
    )


def joined(first, second):
    names = ("row_lower", "row_upper", "lower", "upper", "integer")
    parts = {name: np.append(getattr(first, name), getattr(second, name)) for name in names}
    cost = np.append(-first.cost if first.maximize else first.cost, second.cost)
    return chap.Model(cost, sp.block_diag([first.matrix, second.matrix]), **parts)


@pytest.mark.parametrize(
    "name", ["false_infeasible", "false_optimal_costs", "false_optimal_integer"]
)
def test_models_that_presolve_gets_wrong(name):
    model = chap.read_model(CASES / f"{name}.lp")
    known = chap.check(model, chap.read_solution(CASES / f"{name}.sol", model)[0])
    result = solve(model)
    assert known.valid
    assert result.status != "infeasible"
    assert result.bound is None or result.bound <= known.objective + 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_a_tiny_model_beside_a_hard_block(seed):
    tiny, planted = random_model("round_numbers", seed)
    value = ExactModel(tiny).completed(planted.tolist())
    result = solve(joined(tiny, market_split(3, 30, np.random.default_rng(seed))), 3e7)
    assert result.status != "infeasible"
    assert result.bound is None or result.bound <= value + 1e-6


@pytest.mark.parametrize("workers", [None, ["anneal", "lp", "tree"], ["anneal", "lns"]])
def test_no_proof_rests_on_an_inexact_equality(workers, monkeypatch):
    """The presolved space has only the points with x0 = 0, within a huge error."""

    def inexact_presolve(program, parameters, is_late):
        yield 1
        side = np.zeros(1)
        inexact = replace(
            program, matrix=sp.csr_array([[1.0, 0, 0]]), row_lower=side, row_upper=side
        )
        return Presolved(inexact, np.full((2, 1), 4.0), 0.0, np.arange(3), 3, [])

    monkeypatch.setattr(linear_search, "presolve", inexact_presolve)
    rows = {"row_lower": [5, -np.inf], "row_upper": [np.inf, 19]}
    model = chap.Model([3, 5, 4], [[1, 1, 1], [1, 2, 2]], **rows, upper=4, integer=True, maximize=1)
    result = solve(model, workers=workers)
    assert result.objective == 45
    assert result.status == ("feasible" if workers == ["anneal", "lns"] else "optimal")


@pytest.mark.parametrize("preset", ["default", "competition"])
@pytest.mark.parametrize(("side", "status"), [(7, "infeasible"), (10, "optimal")])
def test_presolve_alone_can_settle_a_model(side, status, preset):
    model = chap.Model([1, 1], [[4, 6]], row_lower=side, row_upper=side, integer=True)
    assert solve(model, workers=["tabu"], preset=preset).status == status


def test_shrunk_big_ms_raise_the_bound_of_a_model_that_gets_no_smaller():
    """Three sites of capacity 4 share a demand of 6. With M = 1e6 the LP opens none of them."""
    rows = np.block([[np.eye(3), -1e6 * np.eye(3)], [np.ones(3), np.zeros(3)]])
    sides = {"row_lower": [-np.inf] * 3 + [6], "row_upper": [0, 0, 0, 10]}
    columns = {"upper": [4, 4, 4, 1, 1, 1], "integer": [0, 0, 0, 1, 1, 1]}
    model = chap.Model([1, 2, 3, 40, 40, 40], rows, **sides, **columns)
    assert solve(model, workers=["lp"]).bound > 60


def test_a_reduced_cost_within_the_dual_tolerance_still_counts():
    program = LinearProgram.of(chap.Model([3, 3 - 9e-8], [[1, 1]], row_lower=1e6, row_upper=1e6))
    claim = LpPoint("optimal", np.array([1e6, 0.0]), 0, duals=np.array([3.0]))
    bound = Prover(program).bound(claim, program.lower, program.upper)
    assert bound == pytest.approx(3e6 - 0.09, abs=1e-6)


def test_close_costs_without_bounds_are_told_apart():
    cost = [3, 2.99999995, 2.99999991, 2.99999992]
    result = solve(chap.Model(cost, [[1, 1, 1, 1]], row_lower=1e6, row_upper=1e6), workers=["lp"])
    assert (result.status, result.x.tolist()) == ("optimal", [0, 0, 1e6, 0])


@pytest.mark.parametrize("workers", [None, ["lp"]])
@pytest.mark.parametrize("name", ["unbounded_lp_a", "unbounded_lp_b"])
def test_small_unbounded_lps(name, workers):
    assert solve(CASES / f"{name}.lp", 1e10, workers=workers).status == "unbounded"
