"""HiGHS's branch and cut beside CHAP's own, for the models that its cuts or its symmetry close.

It starts once the search has stalled, and trades solutions with the pool. Its bound cannot be
checked, so it counts only as a whole proof of optimality, on a model whose numbers are tame.
"""

import math
from dataclasses import dataclass

import numpy as np

from chap.model.feasibility import TOLERANCE
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, NonNegative, Positive

FOOTPRINT = Footprint(nonzero=600, row=1500, column=1500)


@dataclass(frozen=True)
class OutsideTreeParameters(WorkerParameters):
    share: Share = Share(0.3, stalled=6)
    largest: Count = 200_000  # nonzeros and columns
    least_stall: Fraction = 0.5
    least_effort: NonNegative = 0.5  # seconds of all workers, in which easy models are closed
    report_seconds: Positive = 0.05
    tame: tuple[Positive, Positive] = (1e-3, 1e6)  # the sizes of coefficients, costs and bounds


def run(context: Context, parameters: OutsideTreeParameters) -> Slices:
    pool, space, highs = context.pool, context.space, context.start_highs()
    is_suitable = space.integers and space.sweep <= parameters.largest
    if not (is_suitable and highs.is_sliced and pool.outcome.model.is_linear):
        return
    while pool.stall() < parameters.least_stall or pool.rewards.effort() < parameters.least_effort:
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
        report = yield from call
        if report["x"] is not None:
            context.offer(report["x"])
        if "is_proven" in report:
            break
        yield 1
        call = highs.call("resume", news())
    if report["is_proven"] and space.allows_proofs and is_tame(space.program, *parameters.tame):
        pool.outcome.accept_proof(space.bound_from(report["bound"]) + space.program.offset)


def is_tame(program: LinearProgram, smallest: float, largest: float) -> bool:
    """Whether HiGHS's absolute tolerances mean what they should."""
    factors = np.abs(np.concatenate([program.matrix.data, program.cost[program.cost != 0]]))
    ends = np.concatenate([program.lower, program.upper, program.row_lower, program.row_upper])
    sizes = np.concatenate([factors, np.abs(ends[np.isfinite(ends)])])
    return bool(factors.min(initial=1) >= smallest and sizes.max(initial=1) <= largest)


WORKER = Worker("highs-tree", run, OutsideTreeParameters(), uses_outside_mip=True, proves=True)
