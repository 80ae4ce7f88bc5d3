import itertools

import numpy as np
import pytest

import chap
from chap.kernels.cpu.quadratic import annealing, problem
from chap.kernels.cuda.quadratic.layout import Settings
from tests import nonlinear
from tests.kernels.cpu.test_quadratic import space_of

ANNEALING = Settings(3.0, 1.1, 0.97, period=20, candidates=64, tenure=0, tries=3, is_strict=False)
METHODS = {
    "annealing": ANNEALING,
    "strict": ANNEALING._replace(is_strict=True),
    "tabu": ANNEALING._replace(temperature=0.0, period=1, tenure=2),
}


def walkers_of(space, penalty=10.0):
    from chap.kernels.cuda.quadratic.walkers import GpuWalkers

    annealer = annealing.new_annealer(space.arrays, np.random.default_rng(0))
    annealing.restart(annealer, space.zero())
    annealing.anneal(space.arrays, annealer, 0)
    annealer.walk.totals.penalty = penalty
    walkers = GpuWalkers(space.arrays, most_warps=2, part_of_memory=0.1)
    walkers.restart(annealer.walk)
    return walkers


def assignment(size):
    """A quadratic assignment problem, and its two matrices."""
    flows, distances = np.random.default_rng(0).integers(10, size=(2, size, size))
    eye, ones = np.eye(size), np.ones(size)
    rows = np.vstack([np.kron(eye, ones), np.kron(ones, eye)])
    sides = {"row_lower": 1, "row_upper": 1, "upper": 1, "integer": True}
    model = chap.Model(np.zeros(size**2), rows, quadratic_cost=np.kron(flows, distances), **sides)
    return model, flows, distances


def long_lines():
    """Rows and columns that take a warp several turns."""
    random = np.random.default_rng(0)
    costs, matrix = random.integers(-9, 10, (70, 70)), random.integers(3, size=(70, 70))
    sides = {"row_upper": 12, "upper": 2, "integer": True, "quadratic_rows": {0: costs / 9}}
    return chap.Model(costs[0], matrix, quadratic_cost=costs, **sides)


def mixed(seed):
    kinds = ["objective", "rows"][: 1 + seed % 2]
    return nonlinear.random_model(np.random.default_rng(seed), kinds, continuous=0.4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", range(6))
def test_the_walkers_know_their_points(gpu, case, method, monkeypatch):
    monkeypatch.setattr(problem, "LARGEST_TABLE", 100 * (case % 3 > 0))
    space = space_of([*map(mixed, range(4)), assignment(6)[0], long_lines()][case])
    walkers = walkers_of(space)
    walkers.walk(METHODS[method], 0.001, seed=0)
    walkers.inherit(np.arange(walkers.count) // 2 * 2)
    status = walkers.walk(METHODS[method], 0.001, seed=1)
    points = walkers.arrays.x.get()
    assert (points != space.zero()).any()
    for at, x in enumerate(points[:40]):
        assert (np.clip(x, space.arrays.lower, space.arrays.upper) == x).all()
        assert (x == np.rint(x))[: space.integers].all()
        assert status["objective"][at] == pytest.approx(space.objective(x), abs=1e-6)
        assert status["violated"][at] == (space.residual(x) > 5e-7).sum()
        if status["fewest_violated"][at] == 0:
            best = walkers.best(at)
            assert space.is_feasible(best)
            assert status["best_objective"][at] == pytest.approx(space.objective(best), abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_solves_an_assignment(gpu, method):
    model, flows, distances = assignment(5)
    orders = map(list, itertools.permutations(range(5)))
    optimum = min((flows * distances[order][:, order]).sum() for order in orders)
    walkers, settings = walkers_of(space_of(model), penalty=300.0), METHODS[method]
    settings = settings._replace(temperature=10 * settings.temperature)
    rounds = (walkers.walk(settings, 0.002, seed)["best_objective"].min() for seed in range(50))
    assert any(best == optimum for best in rounds)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_solves_a_model_without_rows(gpu, method):
    q = np.random.default_rng(0).integers(-9, 10, (20, 20))
    model = chap.Model(np.zeros(20), quadratic_cost=q, upper=1, integer=True)
    optimum, walkers = chap.solve_qubo(q, device="cpu").objective, walkers_of(space_of(model))
    rounds = (walkers.walk(METHODS[method], 0.001, seed) for seed in range(50))
    assert any(status["best_objective"].min() == optimum for status in rounds)


def test_the_worker_alone_reaches_the_optimum(gpu, caplog):
    model, flows, distances = assignment(7)
    orders = map(list, itertools.permutations(range(7)))
    optimum = min((flows * distances[order][:, order]).sum() for order in orders)

    def stop_there(incumbent):
        if incumbent.objective == optimum:
            raise chap.StopSearch

    options = {"workers": ["quad-gpu"], "device": "gpu", "time_limit": 60}
    result = chap.solve(model, on_incumbent=stop_there, **options)
    assert (result.objective, result.incumbents[-1].worker) == (optimum, "quad-gpu")
    assert caplog.text == ""


def test_the_worker_is_refused_without_a_gpu():
    with pytest.raises(chap.InputError, match="none of the chosen workers runs on the CPU"):
        chap.solve(assignment(3)[0], workers=["quad-gpu"], device="cpu")
