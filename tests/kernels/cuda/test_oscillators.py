import numpy as np
import pytest

import chap
from chap.qubo.annealing.contest import Contest
from tests.kernels.cuda.test_replicas import model_of
from tests.qubo.problems import planted, random_qubo
from tests.qubo.tuning import tune

TIME_STEPS = np.linspace(0.25, 1.25, 8)


@pytest.fixture(params=["whole", "real"])
def started(gpu, request):
    from chap.kernels.cuda.ising.oscillators import Oscillators

    model = model_of(random_qubo(90, 40, request.param), is_dense=True)
    oscillators = Oscillators(model.couplings.value.reshape(91, 91), model.couplings.pinned, 8)
    oscillators.restart(TIME_STEPS, seed=1)
    return model, oscillators


def test_each_step_follows_the_equations_of_motion(started):
    model, oscillators = started
    couplings, free = model.matrix.toarray(), np.arange(91) != model.couplings.pinned
    couplings *= 0.5 * np.sqrt(90) / np.linalg.norm(couplings[np.ix_(free, free)])

    def phases():
        return (values.get()[:, :91] for values in oscillators._phases[:2])

    for pressure in np.linspace(1, 0, 10):
        x, y = phases()
        y = y - TIME_STEPS[:, None] * (pressure * x + np.where(x < 0, -1, 1) @ couplings)
        x = x + TIME_STEPS[:, None] * y
        oscillators.advance(np.array([pressure]))
        positions, momenta = phases()
        assert positions == pytest.approx(np.where(free, x.clip(-1, 1), 1), abs=0.01)
        is_clear = free & (abs(abs(x) - 1) > 0.01)
        assert momenta[is_clear] == pytest.approx(np.where(abs(x) > 1, 0, y)[is_clear], abs=0.01)


def test_the_lowest_replicas_come_first(started):
    model, oscillators = started
    oscillators.advance(np.ones(2))
    energies = model.energies(oscillators.lowest(8))
    assert energies == pytest.approx(np.sort(energies), rel=0.01)
    assert energies[0] < energies[-1]


def test_bifurcation_alone_finds_a_planted_optimum(gpu, monkeypatch):
    brief = {"annealing.gpu_from_seconds": 0, "annealing.last_share": 0}
    tune(monkeypatch, brief | {"bifurcation.least_spins": 0})
    monkeypatch.setattr(Contest, "methods", lambda _, copies, __: copies * [("bifurcation",)])
    q, optimum = planted(100, 40, "signs")
    options = {"method": "anneal", "threads": 1, "time_limit": 60, "target": optimum}
    result = chap.solve_qubo(q, device="gpu", **options)
    assert (result.objective, result.device) == (optimum, "gpu")
