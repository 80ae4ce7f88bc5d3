from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import chap
from chap.lp.crossover import cross_over
from chap.lp.pdhg import FirstOrder
from chap.presolve.program import LinearProgram
from tests import reference


def vertex_from(launcher, program, iterations):
    point = reference.finish(FirstOrder(program).solve(iterations, 1e-9))
    with closing(launcher.launch()) as highs:
        return reference.finish(cross_over(highs, program, point))


@pytest.mark.parametrize("iterations", [50, 100_000])
@pytest.mark.parametrize("seed", range(8))
def test_any_point_leads_to_the_optimal_vertex(seed, iterations, launcher):
    program = LinearProgram.of(reference.random_model(np.random.default_rng(seed), 12, 8, 4, 6))
    vertex = vertex_from(launcher, program, iterations)
    assert vertex.is_optimal_vertex
    assert program.cost @ vertex.x == pytest.approx(reference.highs_optimum(program, relaxed=True))


def test_an_accurate_point_leaves_simplex_few_pivots(launcher, examples):
    program = LinearProgram.of(chap.read_model(examples / "set_cover.lp"))
    rough, accurate = (vertex_from(launcher, program, count).iterations for count in (50, 100_000))
    assert accurate <= 2 < rough


@pytest.mark.parametrize("fault", [{"row_upper": np.array([-1.0])}, {"upper": np.full(2, np.inf)}])
def test_an_lp_without_an_optimum_gives_no_vertex(fault, launcher):
    program = LinearProgram.of(chap.Model([-1, 0], [[0, 1]], row_upper=1, upper=1))
    assert vertex_from(launcher, replace(program, **fault), 1000) is None
