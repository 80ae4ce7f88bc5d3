import itertools

import numpy as np
import pytest

import chap
from chap.kernels.cuda.semidefinite.layout import LITERAL_BITS, Advice, Points
from chap.kernels.cuda.structs import dtype_of
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.batches import BatchBrancher
from chap.qubo.semidefinite.nodes import IntegerIsing
from chap.qubo.terms import Terms
from tests.qubo.problems import random_qubo
from tests.qubo.test_elimination import every_state
from tests.qubo.test_semidefinite import DEEP
from tests.qubo.test_solver import MATRICES, assert_lowest
from tests.qubo.tuning import tune

ANNEALS_ON_CPU = {"annealing.gpu_from_seconds": 1e9}


class Liar:
    """A device that calls every node closed, with multipliers that promise far too much."""

    width = slots = 4

    def __init__(self, literals=(0, 2, 4), pair=(0, 1)):
        self._triangle = sum(literal << LITERAL_BITS * at for at, literal in enumerate(literals))
        self._pair = pair

    def relax(self, jobs, literals, goal, seed):
        count, ones = len(jobs), np.ones((len(jobs), 1))
        advice = np.array([(1, *self._pair)] * count, dtype_of(Advice))
        diagonals = np.random.default_rng(seed).normal(size=literals.shape)
        return advice, Points(np.ones(count, int), self._triangle * ones, ones, diagonals)


def lowest_energy(terms, node):
    spins = every_state(node.size)[:, node.literals >> 1] * node.signs
    return terms.energies(spins[:, :-1] == spins[:, -1:]).min().item()


def test_no_state_is_lost_to_bad_advice():
    terms = Terms.of(random_qubo(7, 6))
    ising = IntegerIsing(terms)
    brancher, nodes = BatchBrancher(ising, Liar(), Resources(2, "cpu")), [ising.root()]
    lowest = lowest_energy(terms, nodes[0])
    threshold = next(
        e for e in itertools.count(nodes[0].bound) if ising.qubo.true_bound(e) >= lowest
    )
    while nodes[0].size > 3:
        nodes = brancher.settle(nodes, threshold, tightens=True)
        energies = [lowest_energy(terms, node) for node in nodes]
        assert min(energies) == lowest
        assert all(
            ising.qubo.true_bound(n.bound) <= e for n, e in zip(nodes, energies, strict=True)
        )


@pytest.mark.parametrize(
    "device",
    [Liar((0, 4, 2)), Liar((0, 2, 3)), Liar((0, 2, 16)), Liar(pair=(1, 1)), Liar(pair=(0, 8))],
)
def test_malformed_advice_is_refused(device):
    ising = IntegerIsing(Terms.of(random_qubo(7, 6)))
    with pytest.raises((RuntimeError, ValueError), match=r"malformed|no pair"):
        BatchBrancher(ising, device, Resources(1, "cpu")).settle([ising.root()], 0, tightens=True)


@pytest.mark.parametrize("slots", [1, 1000])
def test_the_gpu_closes_a_tree_in_few_nodes(gpu, slots, monkeypatch):
    """Without triangles, or with wrong ones, this takes over twenty."""
    tune(monkeypatch, {"semidefinite.gpu_slots": slots})
    q = random_qubo(44, 44, "signs", is_cut=True)
    optimum, ising = chap.solve_qubo(q, device="cpu").objective, IntegerIsing(Terms.of(q))
    root, brancher = ising.root(), BatchBrancher.start(ising, Resources(2, "gpu"))
    last = next(e for e in itertools.count(root.bound) if ising.qubo.true_bound(e + 1) >= optimum)
    nodes, seen = brancher.settle([root], last + 1, tightens=True), 1
    assert 1.1 * optimum < ising.qubo.true_bound(nodes[0].bound) <= optimum
    while nodes:
        nodes, seen = brancher.settle(nodes[:2], last, True) + nodes[2:], seen + len(nodes[:2])
        assert seen < 10


@pytest.mark.parametrize("kind", MATRICES)
def test_the_gpu_equals_enumeration(gpu, kind, monkeypatch):
    tune(monkeypatch, DEEP | {"most_tiny": 100, "semidefinite.iterations": 30})
    random = np.random.default_rng(0)
    for n, top in itertools.product([2, 5, 10], [1, 4]):
        assert_lowest(MATRICES[kind](random, n), top, method="semidefinite", device="gpu")


def test_the_cpu_takes_over_the_tree(gpu, monkeypatch, caplog):
    tune(monkeypatch, ANNEALS_ON_CPU)
    monkeypatch.setattr(
        BatchBrancher, "start", lambda *given: BatchBrancher(given[0], Liar((0, 0, 0)), given[1])
    )
    q = random_qubo(40, 40)
    result = chap.solve_qubo(q, method="semidefinite", device="gpu")
    assert (result.status, result.device) == ("optimal", "cpu")
    assert result.objective == chap.solve_qubo(q, device="cpu").objective
    assert "the GPU failed" in caplog.text
