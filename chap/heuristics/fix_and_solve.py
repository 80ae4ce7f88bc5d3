"""Fix and solve: fixes a point's integers at z, and solves the LP of the continuous variables y,

    min c'y  with  lower - A z <= B y <= upper - A z.

Only the sides change between points, so dual simplex goes on from the last basis. It takes the best
point first, and also partial points whose violated rows all hold a continuous variable.
Local search creeps towards what this reaches in one step, so the best point is urgent as long as
that has paid.
"""

from dataclasses import dataclass

import numpy as np

from chap.lp.relaxation import Relaxation
from chap.portfolio.elite import Point
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.runtime.parameters import Fraction, PositiveCount


@dataclass(frozen=True)
class FixAndSolveParameters(WorkerParameters):
    share: Share = Share(2, opening=3, fades_after=0.3, earns=False, promised=30)
    iterations: PositiveCount = 50_000  # of simplex, for one point
    forgetting: Fraction = 0.5  # of the best point's promise, when its vertex is no gain


def run(context: Context, parameters: FixAndSolveParameters) -> Slices:
    space, pool = context.space, context.pool
    if space.integers in (0, space.size):
        return
    yield from context.claim(Relaxation.FOOTPRINT)
    continuous = space.program.with_columns(np.arange(space.integers, space.size))
    mixed_rows = np.flatnonzero(np.diff(continuous.matrix.indptr))
    continuous = continuous.with_rows(mixed_rows)
    integer_part = space.program.matrix[mixed_rows][:, : space.integers]
    has_continuous = np.diff(space.matrix[:, space.integers :].indptr) > 0
    relaxation = context.relaxation(continuous)
    tried: set[int] = set()
    account, promise = context.account, 1.0

    def next_point() -> Point | None:
        elite = pool.elite()
        if elite and elite[0].pattern not in tried:
            return elite[0]
        while point := pool.take_partial(context.name) or pool.take_elite(context.name):
            if point.pattern not in tried and has_continuous[point.violated].all():
                return point
        return None

    while True:
        if (point := next_point()) is None:
            yield IDLE
            continue
        tried.add(point.pattern)
        is_best, gain = point in pool.elite()[:1], account.gain
        account.promise = promise * is_best
        integers = point.x[: space.integers]
        fixed_activity = integer_part @ integers
        relaxation.row_lower = continuous.row_lower - fixed_activity
        relaxation.row_upper = continuous.row_upper - fixed_activity
        solved = yield from relaxation.solve(iterations=parameters.iterations)
        if solved.status == "optimal" and solved.x is not None:
            context.offer(np.concatenate([integers, solved.x]), is_vertex=True)
        if is_best:
            promise = 1.0 if account.gain > gain else parameters.forgetting * promise


WORKER = Worker("polish", run, FixAndSolveParameters())
