import json

import numpy as np
import pytest

import chap
from chap.cli.reports import summary
from tests import reference

AT_ONCE = {"highs-tree.stall": 0}


@pytest.fixture
def solve(monkeypatch):
    monkeypatch.setenv("CHAP_PARAMETERS", json.dumps(AT_ONCE))

    def run(model, **options):
        return chap.solve(model, workers=["highs-tree"], threads=1, device="cpu", **options)

    return run


def knapsacks(scale=1.0, costs=0.0):
    random = np.random.default_rng(0)
    weights = scale * random.integers(10, 99, (3, 14))
    sides = weights.sum(axis=1) / 2
    values = costs + random.integers(10, 99, 14)
    return chap.Model(-values, weights, row_upper=sides, upper=1, integer=True)


def test_the_result_says_whose_proof_it_is(solve):
    model = knapsacks()
    theirs, ours = solve(model), chap.solve(model, device="cpu")
    assert (theirs.status, theirs.proven_by, ours.proven_by) == ("optimal", "highs", "chap")
    assert theirs.objective == theirs.bound == reference.enumerated_optimum(model)
    assert "HiGHS" in summary(theirs)
    assert "HiGHS" not in summary(ours)


@pytest.mark.parametrize("numbers", [{"scale": 1e7}, {"costs": 1e4}, {"costs": np.pi}])
def test_it_keeps_away_from_wild_numbers_and_close_costs(numbers, solve):
    result = solve(knapsacks(**numbers))
    assert (result.status, result.proven_by, result.ended_by) == ("unknown", None, "exhaustion")


def test_its_word_does_not_count_for_infeasibility(solve):
    rows = np.random.default_rng(1).integers(10, 99, (3, 10))
    sides = rows.sum(axis=1) // 2
    model = chap.Model(np.ones(10), rows, row_lower=sides, row_upper=sides, upper=1, integer=True)
    assert not len(reference.feasible_points(model))
    assert solve(model, time_limit=5).status == "unknown"


@pytest.mark.parametrize(("shift", "status"), [(0, "optimal"), (-1, "feasible"), (1, "feasible")])
def test_a_bound_from_outside_counts_only_if_it_meets_the_incumbent(shift, status):
    outcome = reference.outcome_of(knapsacks())
    outcome.submit(np.zeros(14), "start")
    outcome.accept_proof(outcome.value + shift)
    assert (outcome.status(), outcome.bound()) == (status, 0 if status == "optimal" else None)


def test_a_better_solution_voids_its_proof():
    outcome = reference.outcome_of(knapsacks())
    outcome.submit(np.zeros(14), "start")
    outcome.accept_proof(outcome.value)
    outcome.submit(np.eye(14)[0], "start")
    assert (outcome.status(), outcome.proven_by(), outcome.bound()) == ("feasible", None, None)
