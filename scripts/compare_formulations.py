"""Solves problems with logic or products as they are stated, beside the usual alternative.

A job shop has indicators or big Ms, freight rates have SOS2 or binaries, and a portfolio goes to
CHAP or to SCIP. Every objective is minimised.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cvxpy
import numpy as np
import pyomo.environ as pyo
import pyscipopt
import scipy.sparse as sp

import chap
import chap.plugins.pyomo
from chap.plugins.cvxpy import ChapSolver
from chap.runtime.arrays import Floats

JOBS = MACHINES = 15
PLANTS, SHOPS, BREAKS = 20, 30, np.array([0, 50, 150, 300, 600])
ASSETS, FACTORS, HELD, WEIGHTS = 400, 10, 20, (0.01, 0.2)


class Rows:
    def __init__(self) -> None:
        self._terms: list[tuple[int, int, float]] = []
        self._sides: list[tuple[float, float]] = []

    def add(self, columns: Any, values: Any, lower: float = -np.inf, upper: float = np.inf) -> int:
        row, pairs = len(self._sides), np.broadcast(columns, values)
        self._terms += [(row, column, value) for column, value in pairs]
        self._sides.append((lower, upper))
        return row

    def model(self, cost: Floats, **rest: Any) -> chap.Model:
        rows, columns, values = zip(*self._terms, strict=True)
        matrix = sp.coo_array((values, (rows, columns)), shape=(len(self._sides), len(cost)))
        lower, upper = np.transpose(self._sides)
        return chap.Model(cost, matrix, row_lower=lower, row_upper=upper, **rest)


def job_shop(seed: int, with_big_m: bool) -> chap.Model:
    """The columns are the operations' starts, the makespan, and a binary for each pair."""
    random, makespan, rows = np.random.default_rng(seed), JOBS * MACHINES, Rows()
    length = random.integers(1, 100, makespan)
    machine = np.concatenate([random.permutation(MACHINES) for _ in range(JOBS)])
    for job in np.arange(makespan).reshape(JOBS, MACHINES):
        for first, second in pairwise([*job, makespan]):
            rows.add([second, first], [1, -1], length[first])
    pairs = [(a, b) for a, b in combinations(range(makespan), 2) if machine[a] == machine[b]]
    horizon, indicators = length.sum(), {}
    for order, (a, b) in enumerate(pairs, makespan + 1):
        if with_big_m:
            rows.add([b, a, order], [1, -1, -horizon], length[a] - horizon)
            rows.add([a, b, order], [1, -1, horizon], length[b])
        else:
            indicators[rows.add([b, a], [1, -1], length[a])] = order, 1
            indicators[rows.add([a, b], [1, -1], length[b])] = order, 0
    column = np.arange(makespan + 1 + len(pairs))
    upper = np.where(column > makespan, 1, horizon if with_big_m else np.inf)
    cost = 1.0 * (column == makespan)
    return rows.model(cost, upper=upper, integer=column > makespan, indicators=indicators)


def freight(seed: int, with_binaries: bool) -> chap.Model:
    """Transport at concave rates. A lane has a weight for each break, and a binary between two."""
    random, rows, lanes = np.random.default_rng(seed), Rows(), PLANTS * SHOPS
    demand = random.integers(200, 601, SHOPS)
    cost = np.outer(random.uniform(20, 40, lanes), BREAKS**0.6).round(2).ravel()
    weights = np.arange(len(cost)).reshape(lanes, -1)
    for lane in weights:
        rows.add(lane, 1, 1, 1)
    for plant in weights.reshape(PLANTS, SHOPS, -1):
        rows.add(plant, BREAKS, upper=round(1.03 * demand.sum() / PLANTS))
    for shop, tons in zip(weights.reshape(PLANTS, SHOPS, -1).swapaxes(0, 1), demand, strict=True):
        rows.add(shop, BREAKS, tons, tons)
    if not with_binaries:
        return rows.model(cost, upper=1, sos2=weights.tolist())
    pieces = len(cost) + np.arange(len(cost) - lanes).reshape(lanes, -1)
    for lane, own in zip(weights, pieces, strict=True):
        rows.add(own, 1, 1, 1)
        for at, weight in enumerate(lane):
            beside = own[max(at - 1, 0) : at + 1]
            rows.add([weight, *beside], [1] + [-1] * len(beside), upper=0)
    cost = np.append(cost, np.zeros(pieces.size))
    return rows.model(cost, upper=1, integer=np.arange(len(cost)) >= weights.size)


class Market(NamedTuple):
    """A portfolio has the least variance less return, with few assets and bounded weights."""

    covariance: Floats
    returns: Floats

    @classmethod
    def draw(cls, seed: int) -> "Market":
        random = np.random.default_rng(seed)
        exposure = random.normal(0.3, 1, (ASSETS, FACTORS))
        covariance = exposure @ exposure.T + np.diag(random.uniform(2, 20, ASSETS))
        return cls(covariance, random.normal(0.5, 0.2, ASSETS))

    def by_cvxpy(self, **solver: Any) -> float | None:
        weight, held = cvxpy.Variable(ASSETS), cvxpy.Variable(ASSETS, boolean=True)
        loss = cvxpy.quad_form(weight, cvxpy.psd_wrap(self.covariance)) - self.returns @ weight
        rows = [cvxpy.sum(weight) == 1, cvxpy.sum(held) <= HELD]
        rows += [WEIGHTS[0] * held <= weight, weight <= WEIGHTS[1] * held]
        try:
            cvxpy.Problem(cvxpy.Minimize(loss), rows).solve(**solver)
        except cvxpy.SolverError:
            return None
        return float(loss.value)

    def in_pyomo(self) -> Any:
        model, assets = pyo.ConcreteModel(), range(ASSETS)
        weight = model.weight = pyo.Var(assets, bounds=(0, WEIGHTS[1]))
        held = model.held = pyo.Var(assets, within=pyo.Binary)
        risk = sum(q * weight[i] * weight[j] for (i, j), q in np.ndenumerate(self.covariance))
        model.loss = pyo.Objective(expr=risk - sum(self.returns[i] * weight[i] for i in assets))
        model.rows = pyo.ConstraintList()
        model.rows.add(sum(weight.values()) == 1)
        model.rows.add(sum(held.values()) <= HELD)
        for i in assets:
            model.rows.add(WEIGHTS[0] * held[i] <= weight[i])
            model.rows.add(weight[i] <= WEIGHTS[1] * held[i])
        return model


def chap_on(make: Callable[[int], chap.Model], seed: int, seconds: float) -> float | None:
    return chap.solve(make(seed), time_limit=seconds, device="cpu").objective


def chap_by_cvxpy(seed: int, seconds: float) -> float | None:
    return Market.draw(seed).by_cvxpy(solver=ChapSolver(), time_limit=seconds, device="cpu")


def scip_by_cvxpy(seed: int, seconds: float) -> float | None:
    return Market.draw(seed).by_cvxpy(solver=cvxpy.SCIP, scip_params={"limits/time": seconds})


def chap_by_pyomo(seed: int, seconds: float) -> float:
    model = Market.draw(seed).in_pyomo()
    pyo.SolverFactory("chap").solve(model, timelimit=seconds, options={"device": "cpu"})
    return float(model.loss())


def scip_by_pyomo(seed: int, seconds: float) -> float | None:
    scip = pyscipopt.Model()
    scip.hideOutput()
    with tempfile.TemporaryDirectory() as folder:
        Market.draw(seed).in_pyomo().write(path := str(Path(folder, "portfolio.lp")))
        chap.write_model(path, chap.read_model(path))  # SCIP cannot read Pyomo's squares
        scip.readProblem(path)
    scip.setParam("limits/time", seconds)
    scip.optimize()
    return float(scip.getObjVal()) if scip.getNSols() else None


RUNS: dict[str, Callable[[int, float], float | None]] = {
    "job shop, indicators": partial(chap_on, partial(job_shop, with_big_m=False)),
    "job shop, big Ms": partial(chap_on, partial(job_shop, with_big_m=True)),
    "freight, SOS2": partial(chap_on, partial(freight, with_binaries=False)),
    "freight, binaries": partial(chap_on, partial(freight, with_binaries=True)),
    "portfolio, CVXPY and CHAP": chap_by_cvxpy,
    "portfolio, CVXPY and SCIP": scip_by_cvxpy,
    "portfolio, Pyomo and CHAP": chap_by_pyomo,
    "portfolio, Pyomo and SCIP": scip_by_pyomo,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", type=float, default=10.0)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1], help="of the problems")
    parser.add_argument("--only", default="", metavar="TEXT", help="the runs whose names hold it")
    arguments = parser.parse_args()
    for name, run in RUNS.items():
        if arguments.only in name:
            found = (run(seed, arguments.time_limit) for seed in arguments.seeds)
            cells = ("none" if value is None else f"{value:.6g}" for value in found)
            print(f"{name:28}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
