import dataclasses
import itertools

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import chap
from chap.heuristics import simplex_diving
from chap.heuristics.fix_and_solve import FixAndSolveParameters, Polisher
from chap.portfolio.pool import LpWithCuts
from scaling.generators import set_cover
from tests import reference


def solve(path, workers, work_limit=1e8):
    return chap.solve(path, workers=workers, threads=1, device="cpu", work_limit=work_limit)


def optimum(model, lower=None, upper=None):
    bounds = Bounds(
        model.lower if lower is None else lower, model.upper if upper is None else upper
    )
    rows = LinearConstraint(model.matrix, model.row_lower, model.row_upper)
    return milp(model.cost, integrality=model.integer, bounds=bounds, constraints=rows).fun


@pytest.mark.parametrize("example", ["knapsack.lp", "facility_location.mps", "set_cover.lp"])
@pytest.mark.parametrize(
    "workers",
    [
        "tabu",
        "fpr",
        "anneal",
        "cdcl",
        "lp,pump",
        "pdhg,glide",
        "pdhg,lns",
        "lp,dive",
        "lp,tree",
    ],
)
def test_each_finds_a_solution_on_its_own(workers, example, examples, caplog):
    result = solve(examples / example, workers.split(","))
    assert result.incumbents[-1].worker == workers.split(",")[-1]
    assert chap.check(chap.read_model(examples / example), result.x, result.objective).valid
    assert caplog.text == ""


def test_the_pump_needs_no_simplex(examples):
    result = solve(examples / "set_cover.lp", ["pdhg", "pump"])
    assert result.workers["pump"].improvements > 0


def test_lp_gives_a_bound(examples):
    model = chap.read_model(examples / "facility_location.mps")
    relaxed = chap.Model(
        model.cost,
        model.matrix,
        row_lower=model.row_lower,
        row_upper=model.row_upper,
        upper=model.upper,
    )
    assert optimum(relaxed) - 1e-6 <= solve(model, ["lp"]).bound < optimum(model)


def test_polish_makes_the_continuous_values_optimal(examples):
    model = chap.read_model(examples / "facility_location.mps")
    result = solve(model, ["fpr", "polish"])
    lower, upper = (np.where(model.integer, result.x, side) for side in (model.lower, model.upper))
    assert result.workers["polish"].improvements > 0
    assert result.objective == pytest.approx(optimum(model, lower, upper))


def test_tree_proves_the_optimum(examples):
    model = chap.read_model(examples / "facility_location.mps")
    result = solve(model, ["lp", "tree"], work_limit=1e10)
    assert result.status == "optimal"
    assert result.objective == result.bound == pytest.approx(optimum(model))


@pytest.mark.parametrize("worker", ["lns", "cut-lns", "submip"])
def test_neighbourhood_search_takes_a_first_solution_to_the_optimum(worker, examples, caplog):
    model = chap.read_model(examples / "facility_location.mps")
    result = solve(model, ["fpr", worker], work_limit=3e8 if worker == "lns" else 6e8)
    assert result.workers[worker].improvements > 0
    assert result.objective == pytest.approx(optimum(model))
    assert caplog.text == ""


@pytest.mark.parametrize("example", ["facility_location.mps", "set_cover.lp"])
def test_climbers_find_a_solution_on_their_own(example, examples, gpu, caplog):
    chap.warmup("gpu")
    result = chap.solve(examples / example, workers=["climbers"], device="gpu", work_limit=1e7)
    assert (result.device, result.incumbents[-1].worker) == ("gpu", "climbers")
    assert caplog.text == ""


@pytest.mark.parametrize("example", ["knapsack.lp", "facility_location.mps", "set_cover.lp"])
def test_a_batch_of_dives_finds_a_solution_on_its_own(example, examples, gpu, caplog):
    def stop(incumbent):
        raise chap.StopSearch

    workers = ["pdhg", "gpu-dive"]
    result = chap.solve(examples / example, workers=workers, device="gpu", on_incumbent=stop)
    assert result.incumbents[0].worker == "gpu-dive"
    assert caplog.text == ""


def test_dives_go_on_in_slices_when_the_vertex_with_cuts_is_integral(monkeypatch):
    model = chap.Model([-1, -1], [[2, 2]], row_upper=3, upper=1, integer=True)
    context = reference.context_of(model, start_highs=lambda: None)
    pool, offers = context.pool, []
    pool.publish(reference.finish(context.relaxation().solve(extras=["basis"])))
    integral = dataclasses.replace(pool.lp_point, x=np.array([1.0, 0.0]))
    pool.lp_with_cuts, offer = LpWithCuts(context.space.program, integral), pool.offer

    def counted(*arguments):
        offers.append(arguments)
        assert len(offers) <= 20
        return offer(*arguments)

    monkeypatch.setattr(pool, "offer", counted)
    slices = simplex_diving.run(context, simplex_diving.SimplexDivingParameters())
    assert len(list(itertools.islice(slices, 20))) == 20


def test_on_few_threads_most_workers_wait_for_presolve():
    model = set_cover(30_000, np.random.default_rng(0))
    early, later = (solve(model, None, work).workers for work in (6e6, 3e8))
    assert {name for name, stats in early.items() if stats.calls} <= {
        "setup",
        "presolve",
        "tabu",
        "fpr",
        "route",
    }
    assert early["tabu"].calls > 0
    assert min(later[name].calls for name in ("lp", "lns", "anneal")) > 0


def test_polishing_the_best_point_is_urgent_while_it_pays(examples):
    model = chap.read_model(examples / "facility_location.mps")
    context = reference.context_of(model, start_highs=lambda: None)
    space, polisher = context.space, Polisher(context, FixAndSolveParameters()).run()
    all_open = dataclasses.replace(space.program, cost=-space.program.cost)
    rows = LinearConstraint(all_open.matrix, all_open.row_lower, all_open.row_upper)
    bounds = Bounds(all_open.lower, all_open.upper)
    worst = context.offer(
        milp(all_open.cost, integrality=all_open.integer, bounds=bounds, constraints=rows).x
    )
    next(polisher)
    assert context.account.promise == 1
    while next(polisher):
        pass
    assert context.account.promise == 0
    assert context.pool.incumbent_objective() < worst.objective


def test_waiting_workers_start_if_presolve_fails(monkeypatch, caplog):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("chap.portfolio.linear_search.presolve", fail)
    workers = solve(set_cover(30_000, np.random.default_rng(0)), None, 3e8).workers
    assert "presolve failed" in caplog.text
    assert min(workers[name].calls for name in ("lp", "lns", "anneal")) > 0
