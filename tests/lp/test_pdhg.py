from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.lp.pdhg import FirstOrder
from chap.lp.polishing import polish
from chap.presolve.program import LinearProgram
from tests import reference


@pytest.fixture(params=["cpu", "gpu"])
def solver_for(request):
    if request.param == "gpu":
        request.getfixturevalue("gpu")

    def make(program):
        solver = FirstOrder(program)
        if request.param == "gpu":
            solver.move_to_gpu()
        return solver

    return make


def random_program(seed):
    return LinearProgram.of(reference.random_model(np.random.default_rng(seed), 12, 8, 4, 6))


@pytest.mark.parametrize("seed", range(10))
def test_it_reaches_the_optimum_of_highs(seed, solver_for):
    program = random_program(seed)
    point = reference.finish(solver_for(program).solve(100_000, 1e-9))
    expected, activity = reference.highs_optimum(program, relaxed=True), program.matrix @ point.x
    assert point.status == "optimal"
    assert not point.is_optimal_vertex
    assert program.cost @ point.x == pytest.approx(expected, abs=1e-5)
    assert activity == pytest.approx(activity.clip(program.row_lower, program.row_upper), abs=1e-6)

    reduced_costs = program.cost - program.matrix.T @ point.duals
    assert point.reduced_costs == pytest.approx(reduced_costs, abs=1e-9)
    used = point.duals != 0
    bound = (
        point.duals[used] @ np.where(point.duals > 0, program.row_lower, program.row_upper)[used]
    )
    bound += reduced_costs @ np.where(reduced_costs > 0, program.lower, program.upper)
    assert bound == pytest.approx(expected, abs=1e-5)


def test_it_goes_on_after_a_change_of_costs_and_bounds(solver_for):
    program = random_program(3)
    solver = solver_for(program)
    first = reference.finish(solver.solve(100_000, 1e-9))
    changed = replace(program, cost=program.cost[::-1].copy(), lower=np.floor(first.x + 1e-6))
    solver.cost, solver.lower = changed.cost, changed.lower
    second = reference.finish(solver.solve(100_000, 1e-9))
    expected = reference.highs_optimum(changed, relaxed=True)
    assert changed.cost @ second.x == pytest.approx(expected, abs=1e-5)


def test_free_variables(solver_for):
    program = LinearProgram.of(chap.Model([1, 1], [[1, 2], [2, 1]], row_lower=3, lower=-np.inf))
    assert reference.finish(solver_for(program).solve(10_000, 1e-9)).x == pytest.approx([1, 1])


def test_the_gpu_takes_the_same_steps_as_the_cpu(gpu):
    """Lines of every length that the kernels tell apart, empty ones too."""
    random = np.random.default_rng(0)
    lengths = [0, 1, 4, 5, 9, 17, 33, 65, 129, 512, 513, 700]
    block = sp.csr_array(np.arange(700) < np.array(lengths)[:, None]).astype(float)
    block.data = random.uniform(-1, 2, block.nnz)
    matrix = sp.block_diag([block, block.T])
    program = LinearProgram.of(chap.Model(random.normal(size=712), matrix, row_upper=1, upper=3))
    on_cpu, on_gpu = FirstOrder(program), FirstOrder(program)
    on_gpu.move_to_gpu()
    expected, found = (reference.finish(solver.solve(200, 0.0)) for solver in (on_cpu, on_gpu))
    assert found.iterations == expected.iterations == 200
    for name in ("x", "duals", "reduced_costs", "primal_weight"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_polishing_makes_a_rough_optimum_feasible(seed, solver_for):
    program = random_program(seed)
    optimum = reference.finish(solver_for(program).solve(100_000, 1e-9)).x
    rough = optimum + np.random.default_rng(seed).uniform(-0.01, 0.01, len(optimum))
    x = reference.finish(polish(solver_for(program), program, rough))
    activity = program.matrix @ x
    assert activity == pytest.approx(activity.clip(program.row_lower, program.row_upper), abs=1e-7)
    assert x.tolist() == x.clip(program.lower, program.upper).tolist()
    assert x == pytest.approx(optimum, abs=0.1)


def test_polishing_gives_up_on_rows_that_contradict(solver_for):
    program = LinearProgram.of(chap.Model([1, 1], [[1, 1], [-1, -1]], row_upper=[1, -2]))
    assert reference.finish(polish(solver_for(program), program, np.ones(2))) is None
