import numpy as np

import chap
from chap.search.elite import ELITE_SIZE
from chap.search.gate import Gate
from chap.search.pool import Pool
from chap.search.program import Program
from chap.search.space import SearchSpace
from tests import reference

# Maximise 100 + x + 2y with x + y <= 30, in integers.
MODEL = chap.Model([1, 2], [[1, 1]], row_upper=30, integer=True, offset=100, maximize=True)


def test_only_better_feasible_points_become_incumbents():
    pool = reference.pool_of(MODEL)
    for x, worker in (([1, 1], "a"), ([40, 0], "b"), ([2, 0], "c"), ([0.9, 2.2], "d")):
        pool.offer(np.array(x, float), worker)
    assert [(found.objective, found.worker) for found in pool.gate.history] == [
        (103, "a"),
        (105, "d"),
    ]
    assert [point.worker for point in pool.elite()] == ["d", "a", "c"]
    assert -6 < pool.cutoff() < -5.9


def test_the_elite_is_bounded_and_without_twins():
    pool = reference.pool_of(MODEL)
    for value in [*range(30), *range(30)]:
        pool.offer(np.array([value, 0.0]), "a")
    assert [point.x[0] for point in pool.elite()] == list(range(29, 29 - ELITE_SIZE, -1))


def test_a_distant_point_outlasts_better_ones_that_crowd_together():
    pool = reference.pool_of(chap.Model(1 + np.arange(40), upper=1, integer=True))
    distant = pool.offer(1.0 * (np.arange(40) < 8), "a")
    for variable in range(35):
        pool.offer(np.eye(40)[variable], "a")
    assert pool.elite()[0].objective == 1
    assert distant in pool.elite()


def test_each_worker_takes_a_partial_point_once_and_never_its_own():
    pool = reference.pool_of(MODEL)
    point = pool.offer(np.array([40.0, 0]), "a")
    assert point.violated.tolist() == [0]
    assert [pool.take_partial(worker) for worker in "abbc"] == [None, point, None, point]


def test_the_gate_stops_what_a_faulty_space_lets_through():
    space = SearchSpace(Program.of(MODEL), postsolve=lambda x: x + 20, origin=np.arange(2))
    pool = Pool(space, Gate(MODEL))
    pool.offer(np.array([1.0, 1.0]), "a")
    assert pool.gate.best is None
    assert pool.elite() == []


def test_an_incumbent_carries_over_to_another_space():
    first = reference.pool_of(MODEL)
    first.offer(np.array([3.0, 4.0]), "a")
    assert Pool(first.space, first.gate).elite()[0].x.tolist() == [3, 4]
    tighter = reference.space_of(chap.Model([1, 2], [[1, 1]], row_upper=5, integer=True))
    assert Pool(tighter, first.gate).take_partial("b").x.tolist() == [3, 4]


def test_the_gate_says_optimal_only_when_the_bound_meets_the_incumbent():
    gate = Gate(MODEL)
    gate.prove_bound(-60)
    assert (gate.status(), gate.bound()) == ("unknown", 160)
    gate.submit(np.array([1.0, 29]), "a")
    assert gate.status() == "feasible"
    gate.submit(np.array([0.0, 30]), "a")
    assert gate.status() == "optimal"


def test_a_verified_solution_overrules_a_false_proof():
    gate = Gate(MODEL)
    gate.prove_no_optimum("infeasible")
    gate.prove_bound(-10)
    gate.submit(np.array([0.0, 20]), "a")
    assert (gate.status(), gate.bound()) == ("feasible", None)
