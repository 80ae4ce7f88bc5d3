import math

import numpy as np
import pytest

import chap
from chap.model.stops import Stops
from chap.portfolio.clock import Clock
from chap.portfolio.outcome import Outcome

OPTIONS = {"threads": 1, "device": "cpu", "time_limit": 120}

pytestmark = pytest.mark.usefixtures("nothing_is_left_behind")


def knapsacks(kind="linear", sign=1):
    """Far too hard to close. With `sign` -1, it is minimised."""
    random = np.random.default_rng(0)
    weights = random.integers(1, 1000, (30, 200))
    extras = {
        "linear": {},
        "logic": {"sos1": [[0, 1, 2]], "indicators": {0: (3, 1)}},
        "quadratic": {"quadratic_cost": sign * 50 * np.eye(200, k=1)},
    }
    cost = sign * (weights.sum(0) // 30 + random.integers(500, size=200))
    return chap.Model(
        cost,
        weights,
        row_upper=weights.sum(1) // 4,
        upper=1,
        integer=True,
        offset=sign * 100,
        maximize=sign > 0,
        **extras[kind],
    )


@pytest.mark.parametrize(
    ("kind", "sign"), [("linear", 1), ("linear", -1), ("logic", 1), ("quadratic", -1)]
)
def test_each_stop_is_met_and_proves_nothing(kind, sign):
    model = knapsacks(kind, sign)
    stops = {"gap": 0.2, "absolute_gap": 8000, "target": sign * 35_000}
    results = {name: chap.solve(model, **OPTIONS, **{name: at}) for name, at in stops.items()}
    for name, result in results.items():
        assert (result.status, result.ended_by) == ("feasible", name)
        assert chap.check(model, result.x, result.objective).valid
    assert 0 < results["gap"].gap <= 0.2
    assert 0 < sign * (results["absolute_gap"].bound - results["absolute_gap"].objective) <= 8000
    assert sign * results["target"].objective >= 35_000


def test_a_stall_counts_from_the_last_improvement():
    result = chap.solve(knapsacks(), **OPTIONS, stall=0.05)
    assert result.ended_by == "stall"
    assert result.seconds >= result.incumbents[0].time + 0.05


def test_a_stall_waits_for_a_solution():
    idle = {"workers": ["polish", "qubo"], "preset": "competition"}
    with chap.Search(knapsacks(), **OPTIONS, **idle, stall=0.01) as search:
        assert not search.wait(0.1)
        search.offer(np.zeros(200))
        assert search.wait(60)
    assert search.stop().ended_by == "stall"


def test_a_start_can_meet_the_target():
    result = chap.solve(knapsacks(), **OPTIONS, start=np.zeros(200), target=100)
    assert result.ended_by == "target"


def test_a_stopped_run_repeats_under_a_work_limit():
    runs = [chap.solve(knapsacks(), **OPTIONS, work_limit=1e10, gap=0.1) for _ in range(2)]
    assert runs[0].ended_by == "gap"
    assert np.array_equal(runs[0].x, runs[1].x)


def test_the_other_endings(examples):
    def refuse(_):
        raise chap.StopSearch

    model, options = knapsacks(), OPTIONS | {"target": 1e9}
    assert chap.solve(model, **options | {"time_limit": 0.05}).ended_by == "time_limit"
    assert chap.solve(model, **options, work_limit=1e5).ended_by == "work_limit"
    assert chap.solve(model, **options, on_incumbent=refuse).ended_by == "interrupt"
    assert chap.Search(model, **options).stop().ended_by == "interrupt"
    assert chap.solve(model, **options, workers=["polish"]).ended_by == "exhaustion"
    closed = chap.solve(examples / "knapsack.lp", **options)
    assert (closed.status, closed.ended_by, closed.gap) == ("optimal", "proof", 0)


def test_the_last_vertex_does_not_lose_the_target():
    model = chap.Model([1000], [[1]], row_lower=1)
    for target, kept in ((999.9995, 1 - 9e-7), (1001, 1)):
        outcome = Outcome(model, Clock(), stops=Stops(target=target))
        outcome.submit(np.array([1 - 9e-7]), "test")
        outcome.end_at_vertex(np.ones(1))
        assert (outcome.best.x[0], outcome.ending()) == (kept, "target")


def test_rounding_does_not_miss_a_target_and_zero_has_no_relative_gap():
    assert Stops(target=0.3).met_by(0.1 + 0.2, None, maximize=False) == "target"
    assert Stops(gap=1e9).met_by(0.0, -1.0, maximize=False) is None


@pytest.mark.parametrize(
    "stop",
    [{"gap": -1}, {"gap": "1%"}, {"absolute_gap": math.nan}, {"target": math.inf}, {"stall": 0}],
)
def test_a_senseless_stop_is_refused(stop):
    with pytest.raises(chap.InputError, match=next(iter(stop)).replace("_", " ")):
        chap.solve(chap.Model([1]), **stop)
