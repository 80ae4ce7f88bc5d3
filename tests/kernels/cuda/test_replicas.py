import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.kernels.cuda.ising.layout import TEAM_BITS
from chap.kernels.cuda.ising.seating import seat_spins
from chap.qubo.annealing.model import SpinModel
from chap.qubo.ising import ising_form
from chap.qubo.parameters import AnnealingParameters
from chap.qubo.terms import Terms
from tests.qubo.problems import planted, random_qubo
from tests.qubo.test_elimination import every_state
from tests.qubo.tuning import tune

LAYOUTS = ["resident", "dense", "by colours"]


def model_of(q, is_dense=False):
    return SpinModel(ising_form(Terms.of(q)), AnnealingParameters(least_dense=0 if is_dense else 2))


def with_hubs(size, weights):
    """Rows of every length, so that teams of every width share warps."""
    q = random_qubo(size, 4, weights).tolil()
    for hub in range(8):
        q[hub, 10 : 10 + (size - 10 >> hub)] = 1
    return sp.csr_array(q)


def random_states(count, size, seed=0):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), (count, size))


@pytest.fixture
def replicas_of(gpu, monkeypatch):
    from chap.kernels.cuda.ising import replicas as module

    def build(q, layout):
        model = model_of(q, layout == "dense")
        if layout == "by colours":
            monkeypatch.setattr(module, "resident_blocks", lambda *_: 0)
            monkeypatch.setattr(module, "MOST_NARROW_SPINS", 0)
            monkeypatch.setattr(module, "SPINS_TO_FILL", 16 * model.size)
        replicas = module.GpuReplicas(model.matrix, model.couplings, seed=0)
        replicas.load(random_states(replicas.count, model.size))
        return model, replicas

    return build


@pytest.mark.parametrize("weights", ["signs", "real"])
def test_the_seats_hold_each_row_once_and_a_colour_no_coupling(weights):
    model = model_of(with_hubs(700, weights))
    pinned = model.couplings.pinned
    first_warp, first_step, seats, bonds = seat_spins(model.matrix, pinned, weights == "signs")
    spins = (seats >> TEAM_BITS).reshape(-1, 32)
    rows = np.repeat(spins, np.diff(first_step), axis=0).ravel()
    seated = sp.coo_array((bonds["value"], (rows, bonds["other"])), model.matrix.shape).toarray()
    expected = model.matrix.toarray()
    expected[pinned] = 0
    assert np.allclose(seated, expected, rtol=1e-6, atol=0)
    for colour in np.split(spins, first_warp[1:-1]):
        members = np.setdiff1d(colour, pinned)
        assert not expected[np.ix_(members, members)].any()
    for spin in np.delete(np.arange(model.size), pinned):
        lanes = np.flatnonzero(spins == spin)
        width = 1 << seats[lanes[0]] % 2**TEAM_BITS
        assert lanes.tolist() == list(range(lanes[0], lanes[0] + width))
        assert lanes[0] % width == 0


@pytest.mark.parametrize("weights", ["whole", "real"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_quench_ends_in_local_minima_of_the_true_energies(replicas_of, layout, weights):
    model, replicas = replicas_of(with_hubs(300, weights), layout)
    replicas.sweep(np.abs(model.matrix.data).mean() * np.linspace(2, 0, 10))
    before, parents = replicas.states(), np.arange(replicas.count) // 2
    assert len(np.unique(before, axis=0)) > 0.9 * replicas.count
    replicas.resample(parents)
    assert (replicas.states() == before[parents]).all()
    replicas.sweep(np.zeros(25))
    states = replicas.states()
    gains = states * (states @ model.matrix)
    assert replicas.energies() == pytest.approx(gains.sum(axis=1) / 2)
    assert np.delete(gains, model.couplings.pinned, axis=1).max() < 1e-5


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_mean_energy_is_boltzmanns(replicas_of, layout):
    model, replicas = replicas_of(random_qubo(8, 5), layout)
    energies, temperature, samples = model.energies(every_state(9)), 60.0, []
    weights = np.exp((energies.min() - energies) / (2 * temperature))
    replicas.sweep(np.full(50, temperature))
    while len(samples) < 10_000:
        replicas.sweep(np.full(5, temperature))
        samples += replicas.energies().tolist()
    assert np.mean(samples) == pytest.approx(np.average(energies, weights=weights), rel=0.02)


@pytest.mark.parametrize("largest_part", [1.0, 0.01])
@pytest.mark.parametrize(("degree", "is_cut"), [(2.5, True), (3, False), (20, True)])
def test_receivers_adopt_the_same_parts_as_on_the_cpu(replicas_of, degree, is_cut, largest_part):
    model, replicas = replicas_of(random_qubo(400, degree, is_cut=is_cut), "resident")
    donors, states = np.roll(np.arange(replicas.count), 1), replicas.states()
    changes = np.random.default_rng(1).random(states.shape) < 1.2 / degree
    receivers = np.where(changes, -states[donors], states[donors])
    before, expected = receivers.copy(), receivers.copy()
    for own, donor in zip(expected, donors, strict=True):
        model.adopt(own, states[donor], largest_part)
    replicas.give(receivers, donors, largest_part)
    assert (receivers == expected).all()
    assert (receivers != before).any()


@pytest.mark.parametrize(("size", "degree"), [(400, 8), (200, 60)])
@pytest.mark.parametrize("pays", [0, 1e9])
def test_the_gpu_alone_finds_a_planted_optimum(gpu, size, degree, pays, monkeypatch):
    settings = {"most_trials": 4e7, "gpu_from_seconds": 0, "recombination_pays": pays}
    tune(monkeypatch, {f"annealing.{name}": value for name, value in settings.items()})
    q, optimum = planted(size, degree)
    result = chap.solve_qubo(q, method="anneal", threads=1, device="gpu")
    assert (result.device, result.objective) == ("gpu", optimum)


def test_the_cpu_takes_over_from_a_failing_gpu(gpu, monkeypatch, caplog):
    from chap.kernels.cuda.ising.replicas import GpuReplicas

    def fail(_):
        raise RuntimeError("lost")

    monkeypatch.setattr(GpuReplicas, "states", fail)
    tune(monkeypatch, {"annealing.most_trials": 4e7, "annealing.gpu_from_seconds": 0})
    q, optimum = planted(400, 8)
    result = chap.solve_qubo(q, method="anneal", threads=1, device="gpu")
    assert (result.device, result.objective) == ("cpu", optimum)
    assert "the GPU failed" in caplog.text
