import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

import chap
from chap.kernels.cpu.containers import random_state
from chap.kernels.cpu.qubo.walk import NEVER, Rule, Walker, walk
from chap.qubo.annealing import search
from chap.qubo.annealing.contest import Contest
from chap.qubo.annealing.model import SpinModel
from chap.qubo.annealing.replicas import ChainReplicas, LaneReplicas
from chap.qubo.ising import ising_form
from chap.qubo.parameters import AnnealingParameters
from chap.qubo.resources import Resources
from chap.qubo.terms import Terms
from tests.qubo.problems import WEIGHTS, cut_of, planted, random_qubo
from tests.qubo.test_elimination import every_state
from tests.qubo.tuning import tune
from tests.reference import all_energies

BRIEF = {"trial_seconds": 0, "hopeful_seconds": 0, "annealing.most_trials": 4e7}
OPTIONS = {"method": "anneal", "threads": 2, "device": "cpu"}


def replicas_of(q, layout):
    parameters = AnnealingParameters(least_dense=0 if layout == "dense" else 2)
    model, random = SpinModel(ising_form(Terms.of(q)), parameters), np.random.default_rng(0)
    replicas = (
        LaneReplicas(model, random) if layout == "lanes" else ChainReplicas(model, random, 32)
    )
    replicas.load(random.choice(np.array([-1, 1], np.int8), (replicas.count, model.size)))
    return model, replicas


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("layout", ["lanes", "sparse", "dense"])
def test_the_fields_stay_true_and_a_quench_ends_in_local_minima(layout, weights):
    """With whole weights, the field of the pinned spin does not fit 16 bits."""
    model, replicas = replicas_of(random_qubo(600, 6, weights), layout)
    replicas.sweep(np.abs(model.matrix.data).mean() * np.linspace(2, 0, 20))
    replicas.resample(np.arange(32) // 2)
    replicas.sweep(np.zeros(60))
    states, noise = replicas.states(), 1e-5 * np.abs(model.matrix.data).max()
    fields = states @ model.matrix
    for energies in (replicas.energies(), model.energies(states)):
        assert energies == pytest.approx((states * fields).sum(axis=1) / 2, rel=1e-4)
    gains = np.delete(states * fields, model.couplings.pinned, axis=1)
    assert (gains > noise).mean() < (0.01 if weights in ("signs", "tenths") else 1e-9)


@pytest.mark.parametrize("layout", ["lanes", "sparse", "dense"])
def test_the_mean_energy_is_boltzmanns(layout):
    model, replicas = replicas_of(random_qubo(8, 5), layout)
    energies, temperature, samples = model.energies(every_state(9)), 60.0, []
    weights = np.exp((energies.min() - energies) / (2 * temperature))
    for _ in range(300):
        replicas.sweep(np.full(5, temperature))
        samples.append(replicas.energies())
    assert np.mean(samples) == pytest.approx(np.average(energies, weights=weights), rel=0.02)


def test_recombination_takes_each_part_that_gains():
    model, replicas = replicas_of(random_qubo(300, 2.5, is_cut=True), "sparse")
    own, other = replicas.states()[:2]
    differing, before, expected = np.flatnonzero(own != other), model.energies(own), 0
    count, labels = connected_components(model.matrix[differing][:, differing])
    for label in range(count):
        flipped = own.copy()
        flipped[differing[labels == label]] *= -1
        expected += max(before - model.energies(flipped), 0)
    assert model.adopt(own, other) == before - model.energies(own) >= expected > 0


@pytest.mark.parametrize("weights", ["signs", "whole", "real"])
@pytest.mark.parametrize(("size", "degree"), [(400, 8), (200, 60)])
@pytest.mark.parametrize("pays", [0, 1e9])
def test_it_finds_a_planted_optimum(size, degree, weights, pays, monkeypatch):
    tune(monkeypatch, BRIEF | {"annealing.recombination_pays": pays})
    q, optimum = planted(size, degree, weights)
    result = chap.solve_qubo(q, **OPTIONS)
    assert result.bound < optimum == pytest.approx(result.objective)
    assert (result.status, result.x @ q @ result.x) == ("feasible", pytest.approx(optimum))


@pytest.mark.parametrize("layout", ["sparse", "dense"])
@pytest.mark.parametrize("rule", [Rule(7, 0, True), Rule(NEVER, 0, False)])
def test_a_walk_takes_the_steps_of_a_plain_tabu_search(layout, rule):
    model, replicas = replicas_of(random_qubo(70, 30, "real"), layout)
    start, pinned = replicas.states()[0], model.couplings.pinned
    spins, best, free_from = start.copy(), start, np.where(np.arange(71) == pinned, NEVER, 0)
    arrays = start.astype(np.float32), model.fields(start), free_from.astype(np.int32)
    scale, random = 2**30 / model.highest_field, random_state(np.random.default_rng(0))
    walker = Walker(*arrays, np.zeros(71, np.int32), start.astype(np.float32), scale, random)
    walk(model.couplings, walker, rule, 0, 60, 0.0)
    for step in range(60):
        after = spins @ model.matrix @ spins / 2 - 2 * spins * (model.matrix @ spins)
        beats_the_best = rule.aspires & (after < best @ model.matrix @ best / 2 - 1e-4)
        after[(free_from > step) & ~beats_the_best | (np.arange(71) == pinned)] = np.inf
        spins[i := after.argmin()] *= -1
        free_from[i] = step + 1 + rule.least_tenure
        best = min(best, spins.copy(), key=lambda state: state @ model.matrix @ state)
    assert (walker.spins.tolist(), walker.best.tolist()) == (spins.tolist(), best.tolist())


@pytest.mark.parametrize("weights", ["signs", "whole", "real"])
def test_path_relinking_alone_finds_a_planted_optimum(weights, monkeypatch):
    tune(monkeypatch, BRIEF | {"annealing.last_share": 0})
    monkeypatch.setattr(Contest, "methods", lambda _, copies, __: copies * [("relinking",)])
    q, optimum = planted(200, 60, weights)
    assert chap.solve_qubo(q, **OPTIONS).objective == pytest.approx(optimum)


@pytest.mark.parametrize(
    ("margins", "won"), [([], 2), ([0, 0], 2), ([1, 1], 4), ([-1, -1], 0), ([-1, 1], 3)]
)
def test_the_last_epoch_goes_to_the_method_that_has_ended_lower(margins, won):
    contest = Contest("relinking")
    for margin in margins:
        assert contest.methods(4, is_last=False) == 4 * [("annealing", "relinking")]
        contest.record([{"annealing": margin, "relinking": 0}, {"annealing": 9, "bifurcation": 0}])
    assert contest.methods(4, is_last=True) == won * [("relinking",)] + (4 - won) * [("annealing",)]


def test_it_finds_the_best_assignment_behind_large_penalties(monkeypatch):
    from scipy.optimize import linear_sum_assignment

    tune(monkeypatch, BRIEF)
    costs, ones = np.random.default_rng(0).integers(100, size=(8, 8)), np.ones((8, 8), int)
    squares = np.kron(np.eye(8, dtype=int), ones) + np.kron(ones, np.eye(8, dtype=int))
    q = 150 * squares + np.diag(costs.ravel() - 4 * 150)
    best = costs[linear_sum_assignment(costs)].sum()
    assert chap.solve_qubo(q, **OPTIONS).objective == best - 16 * 150


def test_several_states_are_distinct_and_low(monkeypatch):
    tune(monkeypatch, BRIEF)
    q = random_qubo(18, 12).toarray()
    result = chap.solve_qubo(q, top=5, **OPTIONS)
    assert (result.status, len(np.unique(result.states, axis=0))) == ("feasible", 5)
    assert result.objectives[:2].tolist() == np.sort(all_energies(q))[:2].tolist()


def test_without_a_time_limit_the_seed_decides(monkeypatch):
    tune(monkeypatch, BRIEF | {"annealing.most_trials": 1e7})
    q = random_qubo(3000, 8, "signs", is_cut=True)
    first, again, other = (chap.solve_qubo(q, seed=seed, device="cpu").x for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_state_that_meets_the_bound_is_proven():
    ring = sp.diags_array([1, 1], offsets=[1, -49], shape=(50, 50), dtype=np.int64)
    torus = sp.kron(ring, np.eye(50, dtype=int)) + sp.kron(np.eye(50, dtype=int), ring)
    result = chap.solve_qubo(cut_of(torus), device="cpu")
    assert (result.status, result.objective, result.bound) == ("optimal", -5000, -5000)


def test_all_of_the_time_is_used_and_each_component_gets_some(monkeypatch):
    """The clock advances with each look at it."""
    ticks, sizes, advance = [], set(), search.AnnealingSearch.advance

    def spy(self):
        sizes.add(self._model.size)
        advance(self)

    monkeypatch.setattr(Resources, "elapsed", lambda _: ticks.append(0) or len(ticks) / 500)
    monkeypatch.setattr(search.AnnealingSearch, "advance", spy)
    q = sp.block_diag([random_qubo(size, 12, is_cut=True) for size in (100, 200)])
    result = chap.solve_qubo(q, method="anneal", time_limit=4, threads=1, device="cpu")
    assert (result.status, len(sizes)) == ("feasible", 2)
    assert 3.9 < result.seconds < 4.5
