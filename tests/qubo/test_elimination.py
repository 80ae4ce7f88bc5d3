import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.qubo.elimination import eliminate
from chap.qubo.ising import ising_form, terms_of
from chap.qubo.terms import Terms
from tests.qubo.problems import WEIGHTS, cut_of, random_qubo
from tests.qubo.tuning import tune
from tests.reference import all_energies


def every_state(size):
    return np.array(list(itertools.product([-1, 1], repeat=size)), np.int8)


def energies(couplings, states):
    return ((couplings @ states.T) * states.T).sum(axis=0)


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_core_differs_by_a_constant_and_keeps_the_optimum(weights, is_cut):
    cores = set()
    for seed in range(8):
        terms = Terms.of(random_qubo(11, 2 + seed, weights, seed, is_cut))
        whole = ising_form(terms)
        elimination = eliminate(whole, lambda entries: None)
        states = every_state(elimination.core.shape[0])
        lifted = energies(whole, np.array([elimination.lift(spins) for spins in states]))
        assert np.ptp(lifted - energies(elimination.core, states)) <= 8 * terms.tolerance
        assert lifted.min() <= energies(whole, every_state(12)).min() + 8 * terms.tolerance
        if terms.is_integral:
            assert (ising_form(terms_of(elimination.core)) != elimination.core).nnz == 0
        cores.add(elimination.core.shape[0])
    assert min(cores) == 1
    assert max(cores) > 1 or weights in ("tenths", "scales")  # many are zero, or dominate


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("method", ["auto", "pruned", "semidefinite"])
def test_each_method_proves_the_optimum_on_the_core(method, weights, monkeypatch):
    tune(monkeypatch, {"least_reduced": 0})
    for seed in range(4):
        q = random_qubo(15, 3 + seed, weights, seed, is_cut=seed % 2).toarray()
        result = chap.solve_qubo(q, method=method, device="cpu")
        assert result.status == "optimal"
        assert abs(result.objective - all_energies(q).min()) <= Terms.of(q).tolerance


def test_a_large_tree_is_solved_by_elimination_alone(monkeypatch):
    monkeypatch.setattr("chap.qubo.strategy._Strategy", None)
    random, size = np.random.default_rng(0), 20_000
    children, weights = np.arange(1, size), random.integers(-9, 10, size - 1)
    tree = sp.csr_array(
        (weights + (weights == 0), (random.integers(children), children)), (size, size)
    )
    result = chap.solve_qubo(cut_of(tree), device="cpu")
    assert (result.status, result.objective) == ("optimal", -tree.data.clip(min=0).sum())
