import itertools

import numpy as np
import pytest

import chap
from chap.heuristics.conflict_search.learner import ClauseLearner
from chap.kernels.cpu.conflicts.search import (
    ASSIGNED,
    CLOSED,
    KEEP,
    LATEST,
    LONGEST,
    LearningParameters,
)
from tests.reference import feasible_points, finish, random_model, space_of

USUAL = LearningParameters()
# So that small models meet deletion, restarts and short jumps:
CRAMPED = LearningParameters(restart_unit=2, longest_jump=1, clauses=12)


def schedule(random, jobs=4, horizon=5, is_integer=True):
    """Jobs on one machine. A binary orders each pair, so some choices form cycles."""
    pairs, length = list(itertools.combinations(range(jobs), 2)), random.integers(1, 3, jobs)
    matrix, upper, big = np.zeros((2 * len(pairs), jobs + len(pairs))), [], horizon + 2
    for k, (i, j) in enumerate(pairs):
        matrix[2 * k, [i, j, jobs + k]] = 1, -1, big
        matrix[2 * k + 1, [i, j, jobs + k]] = -1, 1, -big
        upper += [big - length[i], -length[j]]
    return chap.Model(
        random.integers(-3, 9, matrix.shape[1]),
        matrix,
        row_upper=upper,
        upper=[horizon] * jobs + [1] * len(pairs),
        integer=[is_integer] * jobs + [True] * len(pairs),
    )


MODELS = {
    "binary": lambda random: random_model(random, 7, 13, 0, 0),
    "integer": lambda random: random_model(random, 6, 6, 4, 0),
    "mixed": lambda random: random_model(random, 6, 6, 2, 2),
    "schedule": schedule,
    "continuous schedule": lambda random: schedule(random, is_integer=False),
}


def whole_points(model, space):
    """The solutions in which all values are whole, in the space's order, and their objectives."""
    points = space.gather(feasible_points(model).T).T
    return points, points @ space.program.cost


def assert_none_is_cut_off(learner, points):
    signed = np.stack([points, -points], axis=2).reshape(len(points), 2 * points.shape[1])
    assert (signed >= learner.cdcl.trail.root - 1e-9).all()
    clauses, count = learner.cdcl.clauses, learner.cdcl.progress.clauses
    for start, end in itertools.pairwise(clauses.headers["start"][: count + 1]):
        nogood = clauses.literals[start:end]
        assert not (signed[:, nogood["signed"]] >= nogood["value"]).all(axis=1).any()


def descend(learner, space, points, objectives, random):
    """Ask for better and better points, and check the clauses on the way."""
    while True:
        phases = space.snap(random.uniform(space.program.lower, space.program.upper))
        learner.guide(phases, random.random(space.integers), random.choice([KEEP, LATEST, LONGEST]))
        status = finish(learner.search(2**60, 2000))
        better = points[objectives <= learner.cutoff]
        assert_none_is_cut_off(learner, better)
        if status == CLOSED:
            assert not len(better)
            return
        if space.integers == space.size:
            assert space.is_feasible(x := learner.bounds()[0])
            assert space.objective(x) <= learner.cutoff
        learner.demand(min(learner.cutoff, objectives.max(initial=0) + 9) - 1)


@pytest.mark.parametrize("kind", MODELS)
def test_no_clause_cuts_off_a_better_solution(kind):
    conflicts = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        space = space_of(model := MODELS[kind](random))
        points, objectives = whole_points(model, space)
        for parameters in (USUAL, CRAMPED):
            learner = ClauseLearner(space.boxed, parameters)
            descend(learner, space, points, objectives, random)
            conflicts += learner.cdcl.progress.conflicts
    assert conflicts > 50


@pytest.mark.parametrize("seed", range(8))
def test_what_a_subproblem_taught_ends_with_it(seed):
    random = np.random.default_rng(seed)
    space = space_of(model := MODELS["integer"](random))
    points, objectives = whole_points(model, space)
    learner = ClauseLearner(space.boxed, CRAMPED)
    learner.demand(objectives.min())
    for x in random.choice(points, 10):
        is_fixed = random.random(space.size) < 0.3
        best = points[objectives == objectives.min()]
        with learner.subproblem(x, is_fixed):
            status = finish(learner.search(2**60, 2000))
        assert status == ASSIGNED or not (best == x)[:, is_fixed].all(axis=1).any()
        assert_none_is_cut_off(learner, best)
        assert finish(learner.search(2**60, 2000)) == ASSIGNED


@pytest.mark.parametrize("seed", range(8))
def test_an_ambition_that_is_too_high_ends_with_its_subproblem(seed):
    space = space_of(model := MODELS["integer"](np.random.default_rng(seed)))
    points, objectives = whole_points(model, space)
    learner = ClauseLearner(space.boxed, CRAMPED)
    learner.demand(objectives.min())
    with learner.subproblem(points[0], np.zeros(space.size, bool)):
        learner.demand(objectives.min() - 1)
        assert finish(learner.search(2**60, 2000)) != ASSIGNED
    assert_none_is_cut_off(learner, points[objectives == objectives.min()])
    assert finish(learner.search(2**60, 2000)) == ASSIGNED


@pytest.mark.parametrize("is_integer", [True, False])
def test_a_cycle_of_precedences_is_a_conflict_at_once(is_integer):
    space = space_of(schedule(np.random.default_rng(0), 3, 10**7, is_integer))
    learner = ClauseLearner(space.boxed, USUAL)
    learner.guide(np.array([1, 0, 1, 0, 0, 0.0]), -np.arange(space.integers), KEEP)
    assert finish(learner.search(10**5, 10**5)) == ASSIGNED
    assert learner.cdcl.progress.conflicts == 1
    assert space.is_feasible(learner.bounds()[0])


def test_other_cycles_do_not_overflow_the_trail():
    """Each of three variables must exceed the mean of the others."""
    model = chap.Model(np.zeros(3), 3 * np.eye(3) - 1, row_lower=1, upper=1e9, integer=True)
    learner = ClauseLearner(
        space_of(model).boxed, LearningParameters(long_propagation=50, clauses=9)
    )
    assert finish(learner.search(10**7, 10**6)) != ASSIGNED
    assert learner.cdcl.trail.counts.length < len(learner.cdcl.trail.entries)
