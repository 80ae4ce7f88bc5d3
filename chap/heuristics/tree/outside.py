"""HiGHS's branch and cut beside CHAP's own, for the models that its cuts or its symmetry close.

It starts in a stall or a narrow gap, and trades solutions with the pool. Its bound cannot be
checked, so it counts only as a whole proof of optimality, and it runs only on a model whose
numbers are so tame that its tolerances cannot hide a better solution.
"""

import math
from dataclasses import dataclass

import numpy as np

from chap.model.feasibility import TOLERANCE
from chap.model.result import relative_gap
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, NonNegative, Positive

FOOTPRINT = Footprint(nonzero=600, row=1500, column=1500)
SMALLEST, LARGEST = 1e-3, 1e5  # of the coefficients, costs, bounds and sides that are tame
# HiGHS closes a node whose integers are off by 1e-6, which is worth that part of their costs.
LEAST_STEP = 1e-4  # of the objective, as a part of the largest cost


@dataclass(frozen=True)
class OutsideTreeParameters(WorkerParameters):
    share: Share = Share(0.3, stalled=1, promised=30)
    largest: Count = 200_000  # nonzeros and columns
    # It starts after so many seconds without a better solution, or in all if the gap is narrow.
    stall: NonNegative = 1.0
    narrow_gap: Fraction = 0.2
    trial: NonNegative = 3.5  # seconds of its effort get a large share, to close an easy model
    report_seconds: Positive = 0.05


def run(context: Context, parameters: OutsideTreeParameters) -> Slices:
    pool, space, highs = context.pool, context.space, context.start_highs()
    may_prove = space.allows_proofs and pool.outcome.model.is_linear and highs.is_sliced
    if not (may_prove and space.sweep <= parameters.largest and is_tame(space)):
        return

    def is_narrow() -> bool:
        """The other workers then have little left to win, even while they improve."""
        best, bound = pool.outcome.best, pool.outcome.bound()
        gap = relative_gap(best.objective, bound) if best and bound is not None else math.inf
        return gap <= parameters.narrow_gap

    def last_gain() -> float:
        return best.time if (best := pool.outcome.best) and not is_narrow() else 0.0

    while context.clock.elapsed() < last_gain() + parameters.stall:
        yield IDLE
    yield from context.claim(FOOTPRINT)
    known = math.inf

    def news() -> Floats | None:
        nonlocal known
        if not (elite := pool.elite()) or elite[0].objective >= known:
            return None
        known = elite[0].objective
        return elite[0].x

    options = {"mip_abs_gap": TOLERANCE / 2, "random_seed": int(context.random.integers(2**31 - 1))}
    program = space.program.for_highs(relaxed=False)
    call = highs.call("branch_and_cut", program, options, news(), parameters.report_seconds)
    while True:
        promise = 1.0 if is_narrow() else pool.stall() ** 2
        context.account.promise = promise * (context.account.effort < parameters.trial)
        report = yield from call
        if report["x"] is not None:
            context.offer(report["x"])
        if "is_proven" in report:
            break
        yield 1
        call = highs.call("resume", news())
    if report["is_proven"]:
        pool.outcome.accept_proof(space.bound_from(report["bound"]) + space.program.offset)


def is_tame(space: SearchSpace) -> bool:
    program = space.program
    costs = np.abs(program.cost[program.cost != 0])
    factors = np.concatenate([np.abs(program.matrix.data), costs])
    ends = np.abs(np.hstack([program.lower, program.upper, program.row_lower, program.row_upper]))
    largest = max(factors.max(initial=0), ends[np.isfinite(ends)].max(initial=0))
    has_steps = len(costs) and space.granularity >= LEAST_STEP * costs.max()
    return bool(has_steps and factors.min() >= SMALLEST and largest <= LARGEST)


WORKER = Worker("highs-tree", run, OutsideTreeParameters(), uses_outside_mip=True, proves=True)
