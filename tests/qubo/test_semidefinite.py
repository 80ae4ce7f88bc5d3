import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import chap
from chap.qubo import strategy
from chap.qubo.component import Component
from chap.qubo.parameters import SemidefiniteParameters
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.branching import Brancher
from chap.qubo.semidefinite.certificate import Certificate
from chap.qubo.semidefinite.nodes import IntegerIsing
from chap.qubo.semidefinite.relaxation import Relaxation, improve, with_new_triangles
from chap.qubo.semidefinite.search import SemidefiniteSearch
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import Terms
from tests.qubo.problems import WEIGHTS, random_qubo
from tests.qubo.test_elimination import every_state
from tests.qubo.test_solver import MATRICES, assert_lowest
from tests.qubo.tuning import tune
from tests.reference import all_energies

DEEP = {
    "semidefinite.most_leaf_spins": 4,
    "semidefinite.root_steps": 2,
    "semidefinite.most_steps": 3,
    "semidefinite.round_seconds": 0,
}


def relaxed(cost, steps):
    parameters, random = SemidefiniteParameters(), np.random.default_rng(0)
    relaxation = Relaxation.at_random(len(cost), parameters, random)
    for _ in range(steps):
        relaxation, gram = improve(relaxation.shaken(0.1, random), cost, parameters, lambda: None)
        relaxation = with_new_triangles(relaxation, gram, parameters)
    return relaxation


def test_triangles_close_the_gap_of_an_odd_cycle():
    """Without them, the bound is -10 cos(π/5) = -8.09."""
    cost = np.roll(np.eye(5), 1, axis=0) + np.roll(np.eye(5), -1, axis=0)
    plain, tight = (Certificate(cost, relaxed(cost, n), lambda: None).best(-10, 12) for n in (1, 9))
    assert plain <= -10 * np.cos(np.pi / 5) < -6.05 < tight <= -6


@pytest.mark.parametrize("weights", WEIGHTS)
def test_any_multipliers_give_a_valid_bound(weights):
    random, states = np.random.default_rng(1), every_state(10)
    cost = np.triu(WEIGHTS[weights](random, 100).reshape(10, 10), 1).astype(float)
    cost = (cost + cost.T) / np.abs(cost).max()
    lowest, good = ((states @ cost) * states).sum(axis=1).min(), relaxed(cost, 6)
    for noise in (0, 1e-6, 1e-2, 0.3):
        wrong = {
            name: values + noise * random.normal(size=values.shape)
            for name, values in (("diagonal", good.diagonal), ("multipliers", good.multipliers))
        }
        certificate = Certificate(cost, replace(good, **wrong), lambda: None)
        assert certificate.proven_above(lowest) is None
        assert certificate.best(-1000, 30) <= lowest


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_no_state_of_a_node_is_below_its_bound(weights, is_cut, monkeypatch):
    """The spectrum wants many states, so the tree is deep."""
    tune(monkeypatch, DEEP)
    terms = Terms.of(random_qubo(9, 8, weights, is_cut=is_cut))
    ising, spectrum, seen = IntegerIsing(terms), Spectrum(terms, 20), 0
    brancher, nodes = Brancher(ising, spectrum, Resources(1, "cpu"), (0,)), [ising.root()]
    while nodes:
        node, seen = nodes.pop(), seen + 1
        spins = every_state(node.size)[:, node.literals >> 1] * node.signs
        lowest = terms.energies(spins[:, :-1] == spins[:, -1:]).min().item()
        assert ising.qubo.true_bound(node.bound) <= Fraction(lowest) + Fraction(terms.tolerance)
        nodes += brancher.step(node)
    assert seen > 20


@pytest.mark.parametrize("kind", MATRICES)
def test_equals_enumeration(kind, monkeypatch):
    """Without a good start, so that the search must find the states itself."""
    tune(monkeypatch, DEEP | {"most_tiny": 100})
    random = np.random.default_rng(0)
    for n, top in itertools.product([1, 2, 5, 8, 12], [1, 7]):
        assert_lowest(MATRICES[kind](random, n), top, method="semidefinite", device="cpu")


@pytest.mark.parametrize("weights", ["whole", "real"])
def test_the_bound_rises_to_the_optimum(weights, monkeypatch):
    tune(monkeypatch, DEEP)
    q = random_qubo(16, 20, weights).toarray()
    component, bounds = Component(np.arange(16), Spectrum(Terms.of(q), 3)), []
    component.offer(np.zeros(16, np.uint8))
    search, lowest = SemidefiniteSearch(component, Resources(2, "cpu")), all_energies(q).min()
    while search.advance():
        bounds.append(component.bound())
    assert bounds == sorted(bounds)
    assert 1.1 * lowest < bounds[-1] <= lowest


@pytest.mark.parametrize(("weights", "is_cut"), [("signs", True), ("real", False), ("real", True)])
def test_it_agrees_with_the_pruned_search(weights, is_cut, monkeypatch):
    monkeypatch.setattr("chap.qubo.solver._local_search", lambda *_: None)
    monkeypatch.setattr(strategy._Strategy, "_anneal_first", lambda _: False)
    q = random_qubo(48, 40, weights, is_cut=is_cut)
    ours, theirs = (chap.solve_qubo(q, method=m, device="cpu") for m in ("semidefinite", "pruned"))
    assert (ours.status, ours.objective) == ("optimal", pytest.approx(theirs.objective, rel=1e-12))


def test_auto_proves_what_the_pruned_search_cannot(monkeypatch):
    tune(monkeypatch, {"first_turn": 0.05})
    q = random_qubo(85, 150)
    result = chap.solve_qubo(q, device="cpu")
    assert (result.status, result.bound) == ("optimal", result.x @ q @ result.x)


def test_a_published_optimum(shared):
    result = chap.solve_qubo(chap.read_qubo(shared / "qubo" / "g05_80.0", "maxcut"), device="cpu")
    assert (result.status, result.objective) == ("optimal", -929)
