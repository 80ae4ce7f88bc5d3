"""Fractional diving on the first-order LP, for models where simplex is too slow to dive with.

The LP is never solved to the end. Each step rounds up the integers that are nearest to their
ceilings, propagates, and lets a few iterations of PDHG move the rest. With the fractionality
F = Σ |x - round(x)|, a step fixes pace F + 1 of them. Fix-propagate-repair rounds what is left.
Where simplex is too slow for the root, it is also too slow for the continuous variables at the end,
so PDHG solves for those as well.
"""

import itertools
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from chap.heuristics.fixer import Fixer, FixerParameters, Tactic
from chap.lp.pdhg import FirstOrder
from chap.lp.polishing import PolishingParameters, polish
from chap.lp.relaxation import LpPoint
from chap.portfolio.elite import Point
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.runtime.arrays import Floats, Ints
from chap.runtime.parameters import Count, Fraction, NonNegative, Positive, PositiveCount

Bounds = tuple[Floats, Floats]


@dataclass(frozen=True)
class PdhgDivingParameters(WorkerParameters):
    share: Share = Share(0.8, opening=8, head_start=0.3)
    fixer: FixerParameters = FixerParameters()
    # The arms of two bandits:
    pace: tuple[Fraction, ...] = (0.06, 0.02, 0.2)  # of the fractionality, removed in one step
    iterations: tuple[PositiveCount, ...] = (100, 50, 300)  # of PDHG after each step
    gpu_factor: PositiveCount = 5  # on those iterations, unless they would undo a rough start
    steps_before_hurry: Positive = 40  # step s goes faster by 1 + (s / this) ** `hurry_power`
    hurry_power: NonNegative = 4
    integral: Fraction = 0.02  # so near to an integer, a value counts as one
    noise: NonNegative = 0.05  # in the order of fixing
    retry_divisor: PositiveCount = 4  # after a conflict, a step fixes so many times fewer
    step_tactic: Tactic = Tactic(patience=5)
    final_tactic: Tactic = Tactic(lookback=8, patience=1, repair=True)
    tolerance: NonNegative = 1e-5  # of the LPs
    least_root_iterations: Count = 200  # before the root's point is worth a dive
    tiny: Count = 2_000  # nonzeros and columns; here simplex dives far faster
    shrinking: Fraction = 0.5  # the LP is built anew when only this part of its columns is free
    final_iterations: PositiveCount = 10  # times those of a step, for the continuous variables
    polishing: PolishingParameters = PolishingParameters()
    fewest_on_gpu: Count = 20_000  # nonzeros of that last LP


class PdhgDiver:
    def __init__(self, context: Context, parameters: PdhgDivingParameters) -> None:
        self._context, self._space, self._parameters = context, context.space, parameters
        self._fixer = Fixer(context.space, context.random, parameters.fixer)
        self.solver = FirstOrder(context.space.program)

    def dive(self, root: LpPoint, pace: float, iterations: int) -> Slices:
        space, solver, program = self._space, self.solver, self._space.program
        parameters = self._parameters
        solver.start_from(root)
        point, columns = root, np.arange(space.size)  # of the solver's LP
        x, bounds = root.x, (self._fixer.lower, self._fixer.upper)
        assert x is not None
        for step in itertools.count():
            hurry = 1 + (step / parameters.steps_before_hurry) ** parameters.hurry_power
            if (deeper := (yield from self._descend(x, pace * hurry, bounds))) is None:
                break
            bounds = deeper
            lower = np.where(program.integer, bounds[0], program.lower)
            upper = np.where(program.integer, bounds[1], program.upper)
            x, free = np.clip(x, lower, upper), np.flatnonzero(lower < upper)
            if 0 < len(free) < parameters.shrinking * len(columns) and not solver.is_on_gpu:
                solver, columns = FirstOrder(program.with_fixed(x, free)), free
                solver.start_from(replace(point, x=x[free]))
            solver.lower, solver.upper = lower[columns], upper[columns]
            point = yield from solver.solve(iterations, parameters.tolerance)
            if point.x is None:
                return
            x[columns] = point.x
        yield from self._fixer.round(x, parameters.final_tactic, within=bounds)
        rounded = self._context.offer(self._fixer.domain.point)
        if space.integers < space.size and not self._context.pool.lp_optimum():
            yield from self._complete(rounded, replace(point, x=x), iterations)

    def _complete(self, rounded: Point, last: LpPoint, iterations: int) -> Slices:
        """Solve for the continuous variables, from where the dive's last LP ended."""
        assert last.x is not None
        context, space, parameters = self._context, self._space, self._parameters
        free, x = np.arange(space.integers, space.size), rounded.x.copy()
        if not np.diff(space.matrix[rounded.violated][:, free].indptr).all():
            return
        program = space.program.with_fixed(x, free)
        rows = np.flatnonzero(np.diff(program.matrix.indptr))
        solver = FirstOrder(program := program.with_rows(rows))
        if self.solver.is_on_gpu and program.matrix.nnz >= parameters.fewest_on_gpu:
            solver.move_to_gpu()
        duals = None if last.duals is None else last.duals[rows]
        solver.start_from(replace(last, x=last.x[free], duals=duals))
        iterations *= parameters.final_iterations
        if (rough := (yield from solver.solve(iterations, parameters.tolerance)).x) is None:
            return
        x[free] = rough
        if space.objective(x) > context.pool.cutoff():
            return
        if (exact := (yield from polish(solver, program, rough, parameters.polishing))) is not None:
            x[free] = exact
            context.offer(x)

    def _descend(
        self, x: Floats, pace: float, bounds: Bounds
    ) -> Generator[int, None, Bounds | None]:
        """None if nothing is fractional, or if even a single fixing ends in a conflict."""
        space, domain = self._space, self._fixer.domain
        parameters = self._parameters
        is_open, doubt = space.program.integer & (bounds[0] < bounds[1]), np.abs(x - np.round(x))
        fractional = np.flatnonzero(is_open & (doubt > parameters.integral))
        target = space.snap(x)
        settled = np.flatnonzero(is_open & (doubt <= parameters.integral) & (target != 0))
        target[fractional] = np.ceil(x[fractional])
        way = (target - x)[fractional] + parameters.noise * self._context.random.random(
            len(fractional)
        )
        batch: Ints = fractional[np.argsort(way)[: int(pace * doubt[fractional].sum()) + 1]]
        while len(batch):
            order = np.concatenate([settled, batch])
            if (yield from self._fixer.fix(order, target, parameters.step_tactic, within=bounds)):
                return domain.lower.copy(), domain.upper.copy()
            batch = batch[: len(batch) if len(settled) else len(batch) // parameters.retry_divisor]
            settled = settled[:0]
        return None


def run(context: Context, parameters: PdhgDivingParameters) -> Slices:
    pool = context.pool
    if context.space.integers == 0 or context.space.matrix.nnz == 0:
        return
    while not (pool.lp_point and pool.lp_point.is_guide(parameters.least_root_iterations)):
        yield IDLE
    yield from context.claim(Fixer.FOOTPRINT + FirstOrder.FOOTPRINT + FirstOrder.FOOTPRINT)
    diver = PdhgDiver(context, parameters)
    pace, iterations = context.bandit(parameters.pace), context.bandit(parameters.iterations)
    is_tiny = context.space.sweep <= parameters.tiny
    while (root := pool.lp_point) and not (is_tiny and root.is_optimal_vertex):
        if context.gpu_is_ready() and not diver.solver.is_on_gpu:
            diver.solver.move_to_gpu()
        gain = context.account.gain
        rough = pool.draw_rough_point(context.random, parameters.least_root_iterations)
        factor = parameters.gpu_factor if diver.solver.is_on_gpu and not rough else 1
        yield from diver.dive(rough or root, pace.draw(), factor * iterations.draw())
        for bandit in (pace, iterations):
            bandit.reward(context.account.gain > gain)


WORKER = Worker("glide", run, PdhgDivingParameters(), likes_gpu=True)
