"""Solves one random model, and looks for evidence against the answer."""

import logging
import logging.handlers
import math
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

import chap
from chap.heuristics.registry import WORKERS
from chap.heuristics.tree.branch_and_cut import BranchAndCutParameters
from chap.heuristics.tree.outside import OutsideTreeParameters
from chap.heuristics.tree.remainder import RestartParameters
from chap.lp.highs.process import HighsLauncher
from chap.model.options import Options, Preset
from chap.portfolio.clock import Clock
from chap.portfolio.outcome import Outcome
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Rewards
from chap.portfolio.tasks import TaskFactory
from chap.portfolio.worker import Context, Slices, Worker
from chap.presolve.program import LinearProgram
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats
from fuzzing.exact import ExactModel, dot
from fuzzing.models import KINDS

ROW_TOLERANCE, GAP_TOLERANCE, ROUNDING = 1e-6, 1e-6, 1e-15
MOST_SLICES = 300


class Verdict(NamedTuple):
    status: str
    faults: list[str]
    misses_a_solution: bool  # without a claim that there is none better, so it is no fault


def random_model(kind: str, seed: int) -> tuple[chap.Model, Floats | None]:
    """With the solution that it was built around, if any."""
    random = np.random.default_rng([zlib.crc32(kind.encode()), seed])
    sketch = KINDS[kind](random)
    is_feasible = (sketch.below >= 0).all() and (sketch.above >= 0).all()
    return sketch.model(maximize=random.random() < 0.5), sketch.planted if is_feasible else None


def trial(kind: str, seed: int, time_limit: float = 2.0) -> Verdict:
    """The whole search."""
    model, planted = random_model(kind, seed)
    preset: Preset = "competition" if seed % 4 == 3 else "default"
    log, warnings = logging.getLogger("chap"), logging.handlers.BufferingHandler(1000)
    warnings.setLevel(logging.WARNING)
    log.addHandler(warnings)
    result = chap.solve(model, time_limit=time_limit, threads=1, device="cpu", preset=preset)
    log.removeHandler(warnings)
    verdict = judge(model, result, planted)
    verdict.faults.extend(record.getMessage() for record in warnings.buffer)
    return verdict


def proof_trial(
    kind: str,
    seed: int,
    highs: HighsLauncher,
    space_of: Callable[[LinearProgram], SearchSpace] = SearchSpace,
) -> Verdict:
    """The workers that prove, alone: no heuristic can void a false proof with a solution.

    HiGHS's tree needs slices. If it can have them, it takes the place of CHAP's own workers.
    """
    model, planted = random_model(kind, seed)
    program, outcome = LinearProgram.of(model), Outcome(model, Clock())
    if program.is_plainly_infeasible():
        outcome.prove_no_optimum("infeasible")
    else:
        # As in a search, a presolved space is not the place to look for a ray.
        on_exhaustion = None if space_of is SearchSpace else lambda: None
        pool = Pool(space_of(program), outcome, Rewards(1), on_exhaustion=on_exhaustion)
        factory = TaskFactory(Options(math.inf, 1, "cpu", work_limit=math.inf), highs, Clock())
        is_outside = highs.slice is not None
        for worker in (w for w in WORKERS if w.proves and w.uses_outside_mip == is_outside):
            with closing(factory.task(_varied(worker, seed), pool).slices) as slices:
                for _ in zip(range(MOST_SLICES), slices, strict=False):
                    if outcome.is_settled():
                        break
    best = outcome.best
    objective, x = (best.objective, best.x) if best else (None, None)
    result = chap.Result(outcome.status(), objective, x, outcome.bound(), (), {}, "cpu", 0.0)
    return judge(model, result, planted)


class ShortSlices(Context):
    """Or the tree would close a tiny model before it could restart."""

    @property
    def slice_work(self) -> int:
        return 1


def _varied(worker: Worker, seed: int) -> Worker:
    """The tree's first pass would close such a model, so mostly it starts with cuts or restarts."""
    parameters = worker.parameters
    if isinstance(parameters, OutsideTreeParameters):
        return replace(worker, parameters=replace(parameters, stall=0))
    if not isinstance(parameters, BranchAndCutParameters) or seed % 5 == 0:
        return worker
    if seed % 5 > 1:
        parameters = replace(parameters, first_pass_nonzeros=0)
    if seed % 5 > 2:
        return replace(worker, parameters=parameters)

    def run(context: Context, parameters: BranchAndCutParameters) -> Slices:
        return worker.run(ShortSlices(**vars(context)), parameters)

    eager = RestartParameters(least_fixed=0.0, least_work=0)
    return replace(worker, run=run, parameters=replace(parameters, restarts=eager))


def judge(model: chap.Model, result: chap.Result, planted: Floats | None = None) -> Verdict:
    """Float64 rounds the data, and neither side of the argument may rest on that.

    So the planted point counts even if it misses a row by rounding, and a ray refutes a bound only
    if it falls by more than the rounding of the costs.
    """
    exact = ExactModel(model)
    if has_ray := exact.has_ray():
        exact = ExactModel(model, cost_error=ROUNDING)
    points = [x.tolist() for x in (_by_highs(model), result.x, planted) if x is not None]
    values = [exact.enumerated(), *map(exact.completed, points)]
    if planted is not None:
        values.append(dot(exact.cost, list(map(Fraction, planted))))
    least = min((value for value in values if value is not None), default=None)
    faults = [] if result.x is None else _faults_of_solution(model, exact, result.x)
    if result.x is not None and not chap.check(model, result.x, result.objective).valid:
        faults.append("chap.check rejects the solution")
    if result.status == "infeasible" and least is not None:
        faults.append("there is a solution")
    if result.status == "unbounded" and not has_ray:
        faults.append("the relaxation is bounded")
    if least is None:
        return Verdict(result.status, faults, False)
    if result.bound is not None and has_ray and exact.has_ray():
        faults.append("the model is unbounded")
    reached = math.inf if result.x is None else dot(exact.cost, list(map(Fraction, result.x)))
    slack = GAP_TOLERANCE + 1e-9 * abs(float(least))
    if result.status == "optimal" and reached > least + slack:
        faults.append(f"{float(least)!r} is better than {float(reached)!r}")
    if result.bound is not None:
        bound = (Fraction(result.bound) - Fraction(model.offset)) * (-1 if model.maximize else 1)
        if bound > least + slack + math.ulp(model.offset):
            faults.append(f"{float(least)!r} is beyond the bound {float(bound)!r}")
    is_open = result.status in ("feasible", "unknown")
    return Verdict(result.status, faults, is_open and reached > least + slack)


def _faults_of_solution(model: chap.Model, exact: ExactModel, x: Floats) -> list[str]:
    faults, values = [], list(map(Fraction, x))
    is_within = ((model.lower <= x) & (x <= model.upper)) | (model.semicontinuous & (x == 0))
    if not is_within.all() or (x != np.round(x))[model.integer].any():
        faults.append("a value is outside its bounds, or not whole")
    for a, b in exact.rows:
        size = dot(list(map(abs, a)), list(map(abs, values)))
        if (excess := dot(a, values) - b) > ROW_TOLERANCE + ROUNDING * size:
            faults.append(f"a row is violated by {float(excess):.3g}")
    return faults


def _by_highs(model: chap.Model) -> Floats | None:
    """HiGHS errs on such models too, so only its point is used, and that is checked.

    Its presolve is off, since that loses optima and can crash the process.
    """
    if not model.integer.any() or model.semicontinuous.any():
        return None
    rows = LinearConstraint(model.matrix, model.row_lower, model.row_upper)
    x: Floats | None = milp(
        -model.cost if model.maximize else model.cost,
        integrality=model.integer,
        bounds=Bounds(model.lower, model.upper),
        constraints=rows if model.matrix.shape[0] else None,
        options={"presolve": False, "mip_rel_gap": 0, "node_limit": 1000, "time_limit": 2},
    ).x
    return x if x is not None and np.isfinite(x).all() else None
