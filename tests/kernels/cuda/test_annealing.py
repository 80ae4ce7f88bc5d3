import itertools

import numpy as np
import pytest

import chap
from chap.kernels.cpu.annealing.search import MoveParameters
from chap.kernels.cpu.mip import TOLERANCE
from chap.kernels.cuda.annealing.layout import Settings
from chap.presolve.structure import Structure
from tests import reference
from tests.kernels.cpu.test_annealing import assignment_rows, one_machine

pytestmark = pytest.mark.usefixtures("gpu")


def population_at(space, points):
    from chap.kernels.cuda.annealing.population import Population

    population = Population(space.mip, space.scaled_cost(1.0), len(points))
    for index, x in enumerate(points):
        population.set_point(index, x)
    return population


def run_round(population, dependents, seed, seconds=0.001, **changes):
    """All the warps that fit work on a few points, so that their chains clash often."""
    count = len(population.arrays.low)
    settings = Settings(
        cutoff=-np.inf,
        cycles=population.cycles(seconds),
        seed=1_000_003 * seed,
        replicas=count,
        slots=256,
        longest=20,
        breadth=1000,
        temperature=2.0,
        greed=0.1,
        costly_opening=0.2,
        **dict(MoveParameters().items()),
    )._replace(**changes)
    population.refresh(np.arange(count), kept_weight=1.0)
    population.start(dependents, settings, population.warps(settings.slots))
    return population.finish()


def download(population, name):
    with population.stream:
        return getattr(population.arrays, name).get()


def best_objective(model, view="objective"):
    space = reference.space_of(model)
    population, dependents = (
        population_at(space, [space.zero()] * 2),
        Structure(space).dependents(view),
    )
    best = np.inf
    for seed, temperature in enumerate(np.geomspace(40, 0.5, 12)):
        run_round(population, dependents, seed, temperature=temperature, cutoff=best - 1e-6)
        for x in download(population, "low"):
            if chap.check(model, space.lift(x)).valid:
                best = min(best, space.objective(x))
    return best


@pytest.mark.parametrize("view", ["objective", "plain", "demands"])
@pytest.mark.parametrize("seed", range(8))
def test_concurrent_commits_equal_recomputation(seed, view):
    random = np.random.default_rng(seed)
    space = reference.space_of(reference.random_model(random, 3 + 5 * seed, 40, 4, 4))
    population = population_at(space, [reference.random_point(space, random) for _ in range(3)])
    dependents, commits = Structure(space).dependents(view), 0
    for turn in range(4):
        replicas, tally = run_round(population, dependents, turn, seconds=0.0003)
        commits += tally.committed
        low, high, residual, words = (
            download(population, name) for name in ("low", "high", "residual", "is_violated")
        )
        assert low == pytest.approx(high, abs=1e-7)
        for at, x in enumerate(low):
            is_violated = residual[at] > TOLERANCE
            assert x == pytest.approx(space.snap(x), abs=1e-8)
            assert residual[at] == pytest.approx(space.residual(x), abs=1e-7)
            assert replicas[at]["objective"] == pytest.approx(space.objective(x), abs=1e-7)
            assert replicas[at]["violated"] == is_violated.sum()
            assert replicas[at]["was_violated"] or not is_violated.any()
            bits = np.unpackbits(words[at].view(np.uint8), bitorder="little")
            assert np.flatnonzero(bits).tolist() == np.flatnonzero(is_violated).tolist()
    assert commits > 0


def test_it_exchanges_within_a_permutation():
    cost = np.random.default_rng(1).integers(100, size=(7, 7))
    model = chap.Model(
        cost.ravel(), assignment_rows(7), row_lower=1, row_upper=1, upper=1, integer=True
    )
    expected = min(cost[range(7), order].sum() for order in itertools.permutations(range(7)))
    assert best_objective(model) == expected


def test_clashing_chains_never_overdraw_a_budget():
    cost = -1.0 - np.random.default_rng(2).permutation(70)
    model = chap.Model(cost, [np.ones(70)], row_upper=5, upper=1, integer=True)
    space = reference.space_of(model)
    population = population_at(space, [space.zero()])
    tally = run_round(population, Structure(space).dependents(), 0, temperature=0.0).tally
    assert tally.accepted > tally.committed
    assert population.point(0).sum() == 5


def test_start_times_follow_the_order_of_jobs():
    model, optimum = one_machine()
    assert best_objective(model, "plain") == pytest.approx(optimum)


def test_a_dependent_that_is_too_high_falls():
    """A makespan, which no decision holds up."""
    model = chap.Model(
        [0, 0, 1], [[4, 0, -1], [0, 7, -1], [-1, -1, 0]], row_upper=[0, 0, -2],
        upper=[1, 1, 50], integer=[True, True, False],
    )  # fmt: skip
    space = reference.space_of(model)
    population = population_at(space, [np.array([1.0, 1.0, 50.0])])
    run_round(population, Structure(space).dependents("plain"), 0)
    assert population.point(0) == pytest.approx([1, 1, 7])


def test_dependents_that_bound_each_other_fall_together():
    """A stop is left when it is reached, but for a fine. Each leg takes 3, or 1 for a toll of 1."""
    toll, fine, reached, left = np.eye(20).reshape(4, 5, -1)
    started = np.vstack([np.zeros(20), left[:-1]])
    rows = np.vstack([started - 2 * toll - reached, reached - left, left - reached - 50 * fine])
    is_binary = np.arange(20) < 10
    model = chap.Model(
        toll.sum(axis=0) + 9 * fine.sum(axis=0) + left[-1], rows, row_upper=[-3] * 5 + [0] * 10,
        upper=np.where(is_binary, 1, 99), integer=is_binary,
    )  # fmt: skip
    space = reference.space_of(model)
    times = 3.0 * np.arange(1, 6)
    population = population_at(space, [np.concatenate([np.zeros(10), times, times])])
    dependents = Structure(space).dependents("plain")
    for seed in range(4):
        run_round(population, dependents, seed, temperature=0.0)
    assert (dependents.component_size == 2).any()
    assert space.objective(population.point(0)) == pytest.approx(10)


def test_a_point_at_the_cutoff_does_not_go_uphill():
    space = reference.space_of(
        chap.Model(np.ones(50), [np.ones(50)], row_upper=40, upper=1, integer=True)
    )
    population, dependents = population_at(space, [space.zero()]), Structure(space).dependents()
    assert run_round(population, dependents, 0, temperature=9.0, cutoff=0.5).tally.uphill == 0
    assert run_round(population, dependents, 1, temperature=9.0).tally.uphill > 0


def test_a_chain_that_overflows_is_dropped_and_counted():
    """Switching the first variable on changes 600 rows."""
    matrix = np.column_stack([np.ones(600), np.eye(600)])
    model = chap.Model(-np.eye(601)[0], matrix, row_upper=1, upper=1, integer=True)
    space = reference.space_of(model)
    population, dependents = (
        population_at(space, [space.zero()]),
        Structure(space).dependents("plain"),
    )
    population.set_point(0, np.eye(601)[0])
    replicas, tally = run_round(population, dependents, 0, temperature=9.0)
    assert tally.overflows > 0
    assert replicas[0]["objective"] == -1
    assert run_round(population, dependents, 1, slots=2048).tally.overflows == 0


def test_a_point_becomes_a_copy_of_its_parent():
    random = np.random.default_rng(0)
    space = reference.space_of(reference.random_model(random, 40, 300, 4, 4))
    points = np.array([reference.random_point(space, random) for _ in range(4)])
    population, parents = population_at(space, points), np.array([2, 1, 2, 1])
    population.refresh(parents, kept_weight=0.0)
    assert download(population, "high").tolist() == points[parents].tolist()
    expected = [space.residual(x) for x in points[parents]]
    assert download(population, "residual") == pytest.approx(np.array(expected))
