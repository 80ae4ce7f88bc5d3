import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.heuristics.quadratic.enumeration import best_values, grow


@pytest.mark.parametrize("seed", range(5))
def test_a_subproblem_is_connected_and_solved_exactly(seed):
    random = np.random.default_rng(seed)
    upper = np.triu(random.normal(size=(14, 14)) * (random.random((14, 14)) < 0.3), 1)
    couplings, cost = sp.csr_array(upper + upper.T), random.normal(size=14)
    x, free = random.integers(2, size=14).astype(float), grow(couplings, 6, random)
    assert all(couplings[[j]][:, free[:at]].nnz for at, j in enumerate(free) if at)

    def objective(values):
        point = x.copy()
        point[free] = values
        return cost @ point + point @ upper @ point

    least = min(map(objective, itertools.product((0, 1), repeat=len(free))))
    assert objective(best_values(cost, couplings, x, free)) == pytest.approx(least)


def test_it_flips_a_cluster_that_no_single_flip_would():
    chain = 9 * (np.diag([1, *[2] * 8, 1]) - 2 * np.eye(10, k=1))  # 9 (x_i - x_i+1)²
    model = chap.Model(-np.ones(10), upper=1, integer=True, quadratic_cost=chain)
    result = chap.solve(model, threads=1, work_limit=1e7, workers=["quad-qubo"], start=np.zeros(10))
    assert (result.objective, result.incumbents[-1].worker) == (-10, "quad-qubo")
