from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import chap
from chap.heuristics import root_pdhg
from chap.portfolio.pool import LpWithCuts
from chap.portfolio.worker import Context
from tests import reference


def pool_after_pdhg(model, launcher, may_use_gpu):
    """The CPU stands in for the GPU, and takes the same steps."""
    context = replace(reference.context_of(model, 0, launcher.launch), may_use_gpu=may_use_gpu)
    with patch.object(Context, "gpu_is_ready", return_value=False):
        reference.finish(root_pdhg.run(context, root_pdhg.RootPdhgParameters(tolerance=1e-4)))
    return context.pool


@pytest.fixture
def model(examples):
    return chap.read_model(examples / "facility_location.mps")


def test_beside_a_gpu_it_ends_at_the_vertex_with_its_bound(model, launcher):
    pool = pool_after_pdhg(model, launcher, may_use_gpu=True)
    optimum = reference.highs_optimum(pool.space.program, relaxed=True)
    assert pool.space.objective(pool.lp_optimum().x) == pytest.approx(optimum)
    assert pool.outcome.bound() == pytest.approx(optimum)


def test_on_the_cpu_it_leaves_the_vertex_to_simplex(model, launcher):
    pool = pool_after_pdhg(model, launcher, may_use_gpu=False)
    assert pool.lp_point.status == "optimal"
    assert pool.lp_optimum() is None


def test_early_points_are_drawn_only_until_there_is_a_solution(launcher):
    """No integers meet the equality, so the search has no solution until one is faked."""
    random = np.random.default_rng(0)
    rows = 2 * random.integers(1, 9, (12, 30))
    sides = rows.sum(axis=1) // 4 * 2 + 1
    model = chap.Model(random.random(30), rows, row_lower=sides, row_upper=sides, integer=True)
    pool = pool_after_pdhg(model, launcher, may_use_gpu=True)

    def drawn(least_iterations=0):
        points = {pool.draw_rough_point(random, least_iterations) for _ in range(200)}
        return {point.iterations for point in points - {None}}

    assert {100, 200} <= drawn()
    assert min(drawn(200)) == 200
    pool.lp_with_cuts = LpWithCuts(pool.space.program, pool.lp_point)
    assert 80 < sum(pool.draw_lp_point(random) is not pool.lp_point for _ in range(200)) < 120
    pool.outcome.best = object()
    assert not drawn()


def test_the_gpu_gives_the_bound_of_simplex(model, gpu, caplog):
    chap.warmup("gpu")
    by_pdhg, by_simplex = (chap.solve(model, workers=[w], device="gpu") for w in ("pdhg", "lp"))
    assert by_pdhg.bound == pytest.approx(by_simplex.bound, rel=1e-9)
    assert caplog.text == ""
