import numpy as np
import pytest

import chap
from chap.qubo.batch import GpuBatch, low_states
from tests.reference import all_energies


def random_problem(random, n, scale=1):
    upper = np.triu(random.integers(-100, 101, (n, n))) * scale
    return (upper + np.triu(upper, 1).T).astype(float)


def energies_of(problem, states):
    x = states[:, None] >> np.arange(len(problem)) & 1
    return ((x @ np.triu(problem)) * x).sum(axis=1)


@pytest.mark.parametrize("scale", [0, 1, 1000, 0.1])
@pytest.mark.parametrize("n", [1, 2, 7, 16])
def test_on_the_cpu_the_states_are_the_lowest(n, scale):
    problem = random_problem(np.random.default_rng(n), n, scale)
    expected = np.sort(all_energies(np.triu(problem)))[:8]
    assert energies_of(problem, low_states(problem, 8)) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "count"), [(1, 2), (9, 5), (16, 200), (21, 9), (26, 9), (32, 4)])
def test_on_the_gpu_each_problem_gets_its_optimum_and_more_low_states(n, count, gpu):
    random = np.random.default_rng(n)
    problems = np.array([random_problem(random, n, (1, 1000, 0)[k % 3]) for k in range(count)])
    batch = GpuBatch()
    batch.start(problems, wanted=6)
    for problem, states in zip(problems, batch.collect(), strict=True):
        energies = energies_of(problem, states)
        assert energies[0] == chap.solve_qubo(np.triu(problem), device="cpu").objective
        assert (np.diff(energies) >= 0).all()
        assert n < 16 or len(set(states)) == 6
