import types

import numpy as np
import pytest

import chap
from chap.heuristics.lns.cutting import CuttingParameters, CuttingSolver
from chap.heuristics.lns.driver import Driver
from chap.heuristics.lns.state import (
    EMPTY_POOL,
    NO_FEATURES,
    LnsStatistics,
    SearchParameters,
    new_lns,
)
from chap.heuristics.lns.subsolvers import ROOT_WORK, HighsSolver, Request, program_of
from chap.kernels.cpu.lns.neighbourhoods import BFS, PROXIMITY
from chap.kernels.cpu.lns.search import BRANCH, BUILD, LEARN, OFFER, START, search
from chap.kernels.cpu.lns.subproblem import arrays_of, lift
from tests import reference


def lns_for(space, seed=0, **options):
    return new_lns(space, np.random.default_rng(seed), LnsStatistics(), **options)


def build(space, lns, x, fixed, cutoff=np.inf, least_gain=0.5, kind=BFS):
    """False if that leaves no subproblem."""
    call = lns.call
    lns.neighbourhood.reference[:], lns.neighbourhood.is_fixed[:] = x, fixed
    call.kind, call.is_feasible, call.work = kind, space.is_feasible(x), 1e9
    call.cutoff, call.least_gain, call.stage, call.pause_at = cutoff, least_gain, BUILD, START
    lns.parameters.longest_slice = 1  # so that a slice of any length ends after one stage
    return search(space.boxed, NO_FEATURES, EMPTY_POOL, lns, 1)[0] == START


def solutions(space, lns):
    """Of the subproblem, which the kernel must close, in many short slices."""
    found, lns.call.pause_at = [], LEARN
    while (stage := search(space.boxed, NO_FEATURES, EMPTY_POOL, lns, 3000)[0]) in (BRANCH, OFFER):
        found += [lift(lns.subproblem, lns.tree.best)] * (stage == OFFER)
    assert lns.call.is_closed
    return found


@pytest.mark.parametrize("solver", ["kernel", "cutting", "highs"])
@pytest.mark.parametrize("seed", range(25))
def test_neighbourhoods_are_solved_to_their_enumerated_optima(seed, solver, launcher):
    random = np.random.default_rng(seed)
    model = reference.random_model(random, 4, 8, 3, 0)
    context = reference.context_of(model, seed, launcher.launch)
    space, lns = context.space, lns_for(context.space, seed)
    outside = {
        "cutting": CuttingSolver(context, CuttingParameters()),
        "highs": HighsSolver(context, 4),
    }
    points = np.array([space.guess(x) for x in reference.feasible_points(model)])
    for part in (0.3, 0.6, 0.0, 0.9):  # each in the memory of the one before
        x, fixed = random.choice(points), random.random(space.size) < part
        expected = min(map(space.objective, points[(points == x)[:, fixed].all(axis=1)]))
        found = [x]
        if build(space, lns, x, fixed, space.objective(x) - 0.5):
            mip, inner = arrays_of(lns.subproblem), []
            assert not fixed[lns.subproblem.free[: len(mip.cost)]].any()
            if solver in outside and len(mip.cost):
                request = Request(program_of(mip), lns.call.cutoff, None, False, 1e9)
                assert reference.finish(outside[solver].solve(request, inner.append))
                found += [lift(lns.subproblem, y) for y in inner]
            else:
                found += solutions(space, lns)
        assert all(space.is_feasible(space.snap(y)) for y in found)
        assert min(map(space.objective, found)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(40))
def test_the_tree_closes_at_the_optimum_of_highs(seed):
    model = reference.random_model(np.random.default_rng(seed), 14, 12, 4, 4, feasible=seed % 4 > 0)
    space = reference.space_of(model)
    lns, expected = lns_for(space, seed), reference.highs_optimum(space.program)
    found = solutions(space, lns) if build(space, lns, space.zero(), False, np.inf, 1e-5) else []
    assert bool(found) == (expected is not None)
    if found:
        assert space.objective(found[-1]) == pytest.approx(expected, abs=1e-3)
        assert space.residual(space.snap(found[-1])).max() < 1e-6


@pytest.mark.parametrize("known", [[1.0, 0.0], [0.0, 1.0]])
def test_the_tree_passes_over_the_known_solution(known):
    space = reference.space_of(chap.Model([1, 1], [[1, 1]], row_lower=1, upper=1, integer=True))
    found = []
    for seed in range(8):
        lns = lns_for(space, seed)
        assert build(space, lns, np.array(known), False, 1.001, 1e-5)
        found += [x.tolist() for x in solutions(space, lns)]
    assert found
    assert all(x == known[::-1] for x in found)


def test_tentative_fixing_leaves_out_what_conflicts():
    model = chap.Model([1, 2, 3], [[1, 1, 1]], row_lower=1, row_upper=1, upper=1, integer=True)
    context, x = reference.context_of(model), np.array([0.0, 1, 1])
    assert not build(context.space, lns_for(context.space), x, True)
    driver = Driver(context, lns_for(context.space), SearchParameters())
    assert reference.finish(driver.complete(x, np.array([2, 1]), 1e6))
    assert context.pool.elite()[0].x.tolist() == [0, 0, 1]


def test_a_big_m_shrinks_to_what_the_bounds_need():
    model = chap.Model([5, -1], [[-1000, 1]], row_upper=0, upper=[1, 8], integer=[True, False])
    space = reference.space_of(model)
    lns = lns_for(space)
    assert build(space, lns, np.zeros(2), False)
    assert arrays_of(lns.subproblem).rows.value == pytest.approx([-8, 1])
    assert arrays_of(lns.subproblem).rhs == pytest.approx([0])


def choose_half(size):
    cost, half = np.arange(1.0, size + 1), size // 2
    model = chap.Model(cost, [np.ones(size)], row_lower=half, row_upper=half, upper=1, integer=True)
    return reference.space_of(model), (cost > half) * 1.0


def test_proximity_asks_for_a_near_point_below_the_cutoff():
    space, x = choose_half(8)
    lns = lns_for(space)
    assert build(space, lns, x, False, space.objective(x) - 6, kind=PROXIMITY)
    [found] = solutions(space, lns)
    assert space.objective(found) <= space.objective(x) - 6
    assert np.abs(found - x).sum() == pytest.approx(2)


def test_a_subproblem_beyond_the_memory_is_not_closed_and_a_smaller_one_still_fits():
    space, x = choose_half(200)
    lns = lns_for(space, is_lean=True)
    assert not build(space, lns, x, False)
    assert not lns.call.is_closed
    assert build(space, lns, x, np.arange(200) % 20 > 0, space.objective(x) - 1, kind=PROXIMITY)
    assert space.objective(solutions(space, lns)[-1]) < space.objective(x)


def test_under_a_work_limit_highs_gets_no_subproblem_whose_root_would_exceed_it():
    model = reference.random_model(np.random.default_rng(0))
    unsliced = types.SimpleNamespace(is_sliced=False)  # a call would fail
    context = reference.context_of(model, start_highs=lambda: unsliced)
    program = program_of(context.space.mip)
    request = Request(program, np.inf, None, False, ROOT_WORK * program.matrix.nnz - 1)
    assert not reference.finish(HighsSolver(context, 4.0).solve(request, print))
