import numpy as np
import pytest

import chap
from tests.reference import feasible_points, random_model

OPTIONS = {"threads": 1, "device": "cpu", "time_limit": 600}

pytestmark = pytest.mark.usefixtures("nothing_is_left_behind")


def infeasible_models(count):
    random = np.random.default_rng(0)
    sizes = {"rows": 7, "binaries": 4, "integers": 2, "continuous": 0}
    models = iter(lambda: random_model(random, **sizes, feasible=False), None)
    infeasible = (model for model in models if not len(feasible_points(model)))
    return [next(infeasible) for _ in range(count)]


def offsets(model, points):
    activity = points @ model.matrix.toarray().T
    return activity - activity.clip(model.row_lower, model.row_upper)


def least_total(model):
    points = feasible_points(model.replace(row_lower=-np.inf, row_upper=np.inf))
    return np.abs(offsets(model, points)).sum(axis=1).min()


def assert_truthful(model, found):
    assert chap.check(model.replace(row_lower=-np.inf, row_upper=np.inf), found.x).valid
    actual = dict(zip(model.row_names, offsets(model, found.x), strict=True))
    assert found.broken == pytest.approx({row: by for row, by in actual.items() if abs(by) > 1e-6})
    sizes = [abs(amount) for amount in found.broken.values()]
    assert sizes == sorted(sizes, reverse=True)
    assert found.total == pytest.approx(sum(sizes))


@pytest.mark.parametrize("model", infeasible_models(4))
def test_an_infeasible_search_offers_a_point(model):
    result = chap.solve(model, work_limit=1e9, **OPTIONS)
    assert (result.status, result.x, result.top) == ("infeasible", None, ())
    assert_truthful(model, found := result.least_violation)
    assert found.bound <= least_total(model) <= found.total


def market_split():
    weights = np.random.default_rng(0).integers(100, size=(7, 60))
    half = weights.sum(axis=1) // 2
    return chap.Model(np.zeros(60), weights, row_lower=half, row_upper=half, upper=1, integer=True)


def test_a_search_that_finds_nothing_offers_its_nearest_point():
    model = market_split()
    result = chap.solve(model, work_limit=5e7, **OPTIONS)
    assert (result.status, result.least_violation.proven) == ("unknown", False)
    assert_truthful(model, result.least_violation)
    assert result.least_violation.total < model.row_lower.sum() / 10


def test_a_solution_needs_none(examples):
    assert chap.solve(examples / "knapsack.lp", **OPTIONS).least_violation is None
