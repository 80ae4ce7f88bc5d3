import itertools
import math
import threading

import numpy as np
import pytest

import chap
from chap.analysis.distance import DistantModel, distance
from tests import nonlinear
from tests.api.test_stops import knapsacks
from tests.reference import feasible_points, random_model

OPTIONS = {"threads": 1, "device": "cpu", "time_limit": 600}

pytestmark = pytest.mark.usefixtures("nothing_is_left_behind")


def small_model(seed):
    random = np.random.default_rng(seed)
    return random_model(random, rows=3, binaries=5, integers=2, continuous=0)


def assert_sound(model, result, least=1, loss=math.inf):
    assert result.top[0].objective == result.objective
    assert result.top[0].x.tolist() == result.x.tolist()
    for solution in result.top:
        assert chap.check(model, solution.x, solution.objective).valid
        assert abs(solution.objective / result.objective - 1) <= loss + 1e-8
    for better, worse in itertools.combinations(result.top, 2):
        assert np.count_nonzero((better.x != worse.x)[model.integer]) >= least
        assert (worse.objective - better.objective) * (-1 if model.maximize else 1) >= 0


@pytest.mark.parametrize("seed", range(4))
def test_with_a_proof_they_are_the_best(seed):
    model = small_model(seed)
    objectives = sorted(feasible_points(model) @ model.cost + model.offset, reverse=model.maximize)
    result = chap.solve(model, top=5, **OPTIONS)
    assert (result.status, result.ended_by) == ("optimal", "proof")
    assert [solution.objective for solution in result.top] == objectives[:5]
    assert_sound(model, result)


@pytest.mark.parametrize("seed", range(4))
def test_if_there_are_too_few_no_other_qualifies(seed):
    model = small_model(seed)
    result = chap.solve(model, top=50, min_distance=3, max_loss=0.3, **OPTIONS)
    assert result.ended_by == "proof"
    assert_sound(model, result, 3, 0.3)
    points = feasible_points(model)
    is_good = np.abs((points @ model.cost + model.offset) / result.objective - 1) <= 0.3
    is_far = np.all([(points != s.x).sum(axis=1) >= 3 for s in result.top], axis=0)
    assert not (is_good & is_far).any()


def test_logic_holds_in_each():
    model = nonlinear.random_model(np.random.default_rng(1), ["indicators", "sos1", "max"])
    _, is_solution, objectives = nonlinear.solutions(model)
    best = sorted(objectives[is_solution], reverse=model.maximize)[:3]
    result = chap.solve(model, top=3, **OPTIONS)
    assert [solution.objective for solution in result.top] == best
    assert_sound(model, result)


def test_integers_without_bounds_move_both_ways():
    rows = {"matrix": [[1, 1], [-1, 1]], "row_lower": 0}  # y >= |x|
    model = chap.Model([0, 1], **rows, lower=-np.inf, integer=[True, False], offset=1)
    result = chap.solve(model, top=3, work_limit=3e8, **OPTIONS)
    assert sorted(solution.x[0] for solution in result.top) == [-1, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_added_rows_hold_at_just_the_distant_points(seed):
    model = small_model(seed)
    points = feasible_points(model)[:40]
    distant = DistantModel(model, [points[0], points[-1]], 2, None)
    for x in points:
        is_far = min(distance(model, x, other) for other in points[[0, -1]]) >= 2
        assert chap.check(distant.model, distant.extend(x)).valid == is_far


def test_a_hard_model_gets_distant_solutions_and_the_run_repeats():
    model, seen = knapsacks(), []
    wishes = {"top": 3, "min_distance": 30, "max_loss": 0.05, "work_limit": 1.2e8}
    result = chap.solve(model, **wishes, **OPTIONS, on_incumbent=seen.append)
    assert (len(result.top), result.status, result.ended_by) == (3, "feasible", "work_limit")
    assert_sound(model, result, 30, 0.05)
    assert seen[-1].objective == result.objective
    again = chap.solve(model, **wishes, **OPTIONS)
    assert [s.x.tolist() for s in again.top] == [s.x.tolist() for s in result.top]


def test_after_a_stop_it_goes_on_until_there_are_enough():
    model = knapsacks()
    result = chap.solve(model, top=3, min_distance=10, max_loss=0.1, target=35_000, **OPTIONS)
    assert (len(result.top), result.ended_by) == (3, "target")
    assert_sound(model, result, 10, 0.1)


def test_a_search_can_be_stopped_while_it_seeks_the_others(monkeypatch):
    has_turned, extend = threading.Event(), DistantModel.extend
    monkeypatch.setattr(DistantModel, "extend", lambda *given: has_turned.set() or extend(*given))
    model = knapsacks()
    with chap.Search(model, top=10_000, min_distance=40, target=35_000, **OPTIONS) as search:
        assert has_turned.wait(120)
    assert search.stop().ended_by == "interrupt"
    assert_sound(model, search.stop(), 40)


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"top": 0}, "top must be a whole number"),
        ({"top": 2.5}, "top must be a whole number"),
        ({"top": 2, "min_distance": 0}, "the least distance must be"),
        ({"top": 2, "max_loss": math.nan}, "the largest loss must be"),
        ({"max_loss": 0.1}, "needs a top of 2"),
        ({"top": 2, "min_distance": 8}, "the model has 7"),
        ({"top": 2, "time_limit": math.inf}, "needs a limit or a stop"),
    ],
)
def test_wishes_that_cannot_be_met_are_refused(wishes, message):
    with pytest.raises(chap.InputError, match=message):
        chap.solve(small_model(0), **wishes)
