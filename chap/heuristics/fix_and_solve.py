"""Fix and solve: fixes a point's integers at z, and solves the LP of the continuous variables y,

    min c'y  with  lower - A z <= B y <= upper - A z.

Only the sides change between points, so dual simplex goes on from the last basis. It takes the best
point first, and also partial points whose violated rows all hold a continuous variable.
Local search creeps towards what this reaches in one step, so the best point is urgent as long as
that has paid. If simplex is slow, and has lost the root LP to the interior-point method, that
takes over.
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
    portion: PositiveCount = 500  # of them, after which a lesser point may give way
    forgetting: Fraction = 0.5  # of the best point's promise, when its vertex is no gain


class Polisher:
    def __init__(self, context: Context, parameters: FixAndSolveParameters) -> None:
        self._context, self._parameters, space = context, parameters, context.space
        continuous = space.program.with_columns(np.arange(space.integers, space.size))
        mixed_rows = np.flatnonzero(np.diff(continuous.matrix.indptr))
        self._program = continuous.with_rows(mixed_rows)
        self._integer_part = space.program.matrix[mixed_rows][:, : space.integers]
        self._has_continuous = np.diff(space.matrix[:, space.integers :].indptr) > 0
        self._relaxation = context.relaxation(self._program)
        self._tried: set[int] = set()
        self._promise = 1.0

    def run(self) -> Slices:
        for work in self._solve_all():
            self._context.account.promise = self._promise if self._new_best() else 0.0
            yield work

    def _solve_all(self) -> Slices:
        account = self._context.account
        while True:
            if not (point := self._new_best() or self._lesser_point()):
                yield IDLE
                continue
            gain, is_best = account.gain, point is self._new_best()
            yield from self._solve(point, is_lesser=not is_best)
            self._tried.add(point.pattern)
            if account.gain > gain:
                self._promise = 1.0
            elif is_best:
                self._promise *= self._parameters.forgetting

    def _new_best(self) -> Point | None:
        elite = self._context.pool.elite()
        return elite[0] if elite and elite[0].pattern not in self._tried else None

    def _lesser_point(self) -> Point | None:
        pool, name = self._context.pool, self._context.name
        while point := pool.take_partial(name) or pool.take_elite(name):
            if point.pattern not in self._tried and self._has_continuous[point.violated].all():
                return point
        return None

    def _solve(self, point: Point, is_lesser: bool) -> Slices:
        parameters, relaxation = self._parameters, self._relaxation
        integers = point.x[: self._context.space.integers]
        fixed_activity = self._integer_part @ integers
        relaxation.row_lower = self._program.row_lower - fixed_activity
        relaxation.row_upper = self._program.row_upper - fixed_activity
        portion = parameters.portion
        for done in range(0, parameters.iterations, portion):
            if done and self._context.pool.lp_method == "interior":
                solved = yield from relaxation.solve("interior")
            else:
                solved = yield from relaxation.solve(iterations=portion)
            if solved.status == "optimal" and solved.x is not None:
                self._context.offer(np.concatenate([integers, solved.x]), is_vertex=True)
            is_passed = is_lesser and (best := self._new_best()) and best.pattern != point.pattern
            if solved.status != "unfinished" or solved.iterations < portion or is_passed:
                return


def run(context: Context, parameters: FixAndSolveParameters) -> Slices:
    if 0 < context.space.integers < context.space.size:
        yield from context.claim(Relaxation.FOOTPRINT)
        yield from Polisher(context, parameters).run()


WORKER = Worker("polish", run, FixAndSolveParameters())
