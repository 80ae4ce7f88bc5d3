"""The quadratic kernels against dense arithmetic. Their helpers run as plain Python."""

import numpy as np
import pytest
from scipy.optimize import minimize

import chap
from chap.kernels.cpu.quadratic import annealing, chain, exploration, ldl, problem, schedule
from chap.presolve.quadratic_space import QuadraticSpace
from chap.presolve.reformulation.logic import reformulate
from tests import nonlinear


def space_of(model):
    return QuadraticSpace(reformulate(model, 100.0))


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_a_chain_predicts_what_it_does(seed, has_table, monkeypatch):
    monkeypatch.setattr(problem, "LARGEST_TABLE", 100 * has_table)
    random = np.random.default_rng(seed)
    kinds = ["objective", "rows"][: 1 + seed % 2]
    space = space_of(nonlinear.random_model(random, kinds, continuous=0.4))
    arrays, walk = space.arrays, chain.new_walk(space.arrays, random)
    walk.x[:] = space.zero()
    with np.errstate(over="ignore"):  # the generator's integers wrap
        chain.refresh(arrays, walk)
        for _ in range(60):
            before, j = walk.x.copy(), random.integers(space.size)
            chain.link(arrays, walk, j, chain.proposal(arrays, walk, j))
            chain.extend(arrays, walk, 4)
            assert walk.totals.rise == pytest.approx(
                space.objective(walk.x) - space.objective(before), abs=1e-9
            )
            violated = np.flatnonzero(space.residual(walk.x) > 5e-7)
            assert walk.violated.size[0] + walk.totals.broken == len(violated)
            if random.random() < 0.5:
                chain.commit(arrays, walk)
                assert sorted(walk.violated.members[: len(violated)]) == violated.tolist()
            else:
                chain.undo(walk)
                assert walk.x.tolist() == before.tolist()
            assert walk.totals.objective == pytest.approx(space.objective(walk.x), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_the_annealer_knows_its_best_point(seed):
    random = np.random.default_rng(seed)
    space = space_of(nonlinear.random_model(random, ["objective", "rows"]))
    annealer = annealing.new_annealer(space.arrays, random)
    annealer.progress.weight_growth, annealer.progress.penalty_decay = 1.1, 0.99
    annealing.restart(annealer, space.zero())
    schedule.plan(annealer.schedule, 5000, 10.0, 0.1)
    annealing.anneal(space.arrays, annealer, 10**9)
    assert space.is_feasible(annealer.best)
    assert annealer.progress.best_objective == pytest.approx(space.objective(annealer.best))


@pytest.mark.parametrize("seed", range(4))
def test_the_factorisation_solves_and_counts_the_inertia(seed):
    random = np.random.default_rng(seed)
    first, second = random.integers(12, size=(2, 30))
    first, second = first[first != second], second[first != second]
    count, factors = len(first), ldl.new_ldl(12, len(first), 100)
    factors.first[:], factors.second[:], factors.value[:] = first, second, random.normal(size=count)
    factors.diagonal[:] = 20 * random.choice([-1, 1], 12)
    matrix = np.zeros((12, 12))
    np.add.at(matrix, (first, second), factors.value)
    matrix += matrix.T + np.diag(factors.diagonal)
    assert ldl.analyse(factors, 12, count) >= 0
    assert ldl.factorise(factors, 12) == (np.linalg.eigvalsh(matrix) < 0).sum()
    vector = random.normal(size=12)
    expected = np.linalg.solve(matrix, vector)
    ldl.solve(factors, 12, vector)
    assert vector == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_the_barrier_solves_convex_problems(seed):
    random = np.random.default_rng(seed)
    roots, matrix, cost = (
        random.normal(size=(2, 3, 6)),
        random.normal(size=(3, 6)),
        random.normal(size=6),
    )
    objective, ball = (root.T @ root for root in roots)
    model = chap.Model(
        cost,
        matrix,
        row_lower=[-np.inf, 0, -0.1],
        row_upper=[1, 0, 0.2],
        lower=-1,
        upper=[1, 1, 1, 2, 2, 2],
        quadratic_cost=objective,
        quadratic_rows={0: ball},
    )
    space = space_of(model)
    explorer = exploration.new_explorer(space.arrays, space.integer_rows, random)
    exploration.restart(explorer, space.zero())
    exploration.explore(space.arrays, space.integer_rows, explorer, 10**9)
    expected = minimize(
        lambda x: cost @ x + x @ objective @ x,
        np.zeros(6),
        bounds=list(zip(model.lower, model.upper, strict=True)),
        constraints=[
            {"type": "ineq", "fun": lambda x: 1 - matrix[0] @ x - x @ ball @ x},
            {"type": "eq", "fun": lambda x: matrix[1] @ x},
            {"type": "ineq", "fun": lambda x: [matrix[2] @ x + 0.1, 0.2 - matrix[2] @ x]},
        ],
        tol=1e-12,
    )
    assert chap.check(model, explorer.best).valid
    assert explorer.progress.best_objective == pytest.approx(expected.fun, abs=1e-6)
