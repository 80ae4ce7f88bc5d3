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


@pytest.mark.parametrize("sizes", [range(1, 21), [16, 21, 24, 25, 26] * 40, [32, 28, 5]])
def test_on_the_gpu_each_problem_gets_its_optimum_and_more_low_states(sizes, gpu):
    random = np.random.default_rng(0)
    problems = [random_problem(random, n, random.choice([0, 1, 1, 1000])) for n in sizes]
    batch = GpuBatch()
    batch.start(problems, wanted=6)
    for problem, states in zip(problems, batch.collect(), strict=True):
        energies = energies_of(problem, states)
        assert energies[0] == chap.solve_qubo(np.triu(problem), device="cpu").objective
        assert (np.diff(energies) >= 0).all()
        assert len(set(states)) == len(states) >= (6 if len(problem) >= 14 else 1)
