"""Fractional diving on the GPU, 32 dives at a time, in neighbourhoods or in the whole model.

The LPs, the rounding, propagation and backtracking all stay on the GPU; its kernels explain them.
The host draws the neighbourhoods, and afterwards recombines each dive's point with the incumbent.
The most promising points that break rows are repaired by fix-propagate-repair.
"""

import math
import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from chap.heuristics.fixer import Fixer, FixerParameters, Tactic
from chap.heuristics.recombination import Recombiner
from chap.heuristics.second_wave import Delay, wait_for_gpu_and
from chap.kernels.cpu.lns import fixing
from chap.kernels.cpu.lns.masks import mark_fixed
from chap.kernels.cpu.lns.neighbourhoods import (
    BFS,
    REPAIR,
    RINS,
    ROWS,
    WALK,
    WINDOW,
    NeighbourhoodParameters,
    new_neighbourhood,
)
from chap.kernels.cuda.diving.layout import EXHAUSTED, INTEGRAL, RUNNING
from chap.kernels.cuda.structs import LANES
from chap.lp.relaxation import LpPoint
from chap.lp.scaling import equilibrated
from chap.portfolio.bandit import RewardScale
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, TO_CORES, TO_GPU, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.arrays import Floats
from chap.runtime.parameters import (
    Count,
    Fraction,
    Parameters,
    Positive,
    PositiveCount,
)

FOOTPRINT = Footprint(nonzero=40, row=60, column=220) + Fixer.FOOTPRINT + Recombiner.FOOTPRINT
STEP_WORK = 25_000  # what a step counts as against a work limit, which the CPUs are to use up
KINDS = BFS, RINS, ROWS, WALK, WINDOW
RULES = {"support": fixing.SUPPORT, "integers": fixing.INTEGERS}


@dataclass(frozen=True)
class StepParameters(Parameters):
    """These are the same for all dives; see `Dives` in the kernels' layout."""

    weight_smoothing: Fraction = 0.3  # how far the primal weight follows an epoch's balance
    weight_range: Positive = 10  # the most by which it strays from the root's, as a factor
    integral: Fraction = 0.02  # so near to an integer, a value counts as one
    widening: Positive = 1.6  # of the window, with each level
    narrowing: Fraction = 0.2  # after a level of several fixings has failed
    hurry: Positive = 1.05  # by which the widest window grows with each level
    excess: Positive = 0.04  # of the dual objective over the primal one, that means "infeasible"


@dataclass(frozen=True)
class BatchDivingParameters(WorkerParameters):
    share: Share = Share(4, opening=12, head_start=0.3)
    delay: Delay = Delay()
    step: StepParameters = StepParameters()
    neighbourhoods: NeighbourhoodParameters = NeighbourhoodParameters()
    fixer: FixerParameters = FixerParameters()
    tactic: Tactic = Tactic(lookback=8, patience=1, repair=True)
    epoch_iterations: PositiveCount = 100
    # The arms of the bandits:
    parts: tuple[Fraction, ...] = (1.0, 0.3, 0.1, 0.6)  # of the candidates, that go free
    rules: tuple[Literal["support", "integers"], ...] = ("support", "integers")
    epochs: tuple[PositiveCount, ...] = (1, 3)  # before each step
    # Each dive draws its own from these ranges, on a logarithmic scale:
    part_factor: tuple[Positive, Positive] = (0.6, 1.4)
    window: tuple[Positive, Positive] = (0.01, 0.15)
    noise: tuple[Positive, Positive] = (0.02, 0.2)
    patience: tuple[Positive, Positive] = (5, 40)
    pruning: Fraction = 0.5  # the part of the dives that backtrack at the cutoff
    first_epochs: PositiveCount = 3  # times as many before the first step
    most_steps: PositiveCount = 70
    stragglers: Count = 6  # a batch does not wait for so few dives
    repaired: Count = 2  # points of a batch
    round_seconds: Positive = 0.015
    least_root_iterations: Count = 400  # before the root's point is worth a dive
    part_of_free_memory: Fraction = 0.3


class BatchDiver:
    def __init__(self, context: Context, parameters: BatchDivingParameters) -> None:
        from chap.kernels.cuda.diving.batch import DiveBatch

        self._context, self._parameters = context, parameters
        space, program, random = context.space, context.space.program, context.random
        _, scaling = equilibrated(program)
        self._weight_unit = scaling.cost_unit(program.cost) / scaling.side_unit
        self.batch = DiveBatch(
            program.matrix,
            program.cost,
            (program.lower, program.upper, scaling.columns),
            (program.row_lower, program.row_upper, scaling.rows),
            space.integers,
            parameters.epoch_iterations,
        )
        self._fixer, self._recombiner = Fixer(space, random, parameters.fixer), Recombiner(context)
        self._neighbourhood = new_neighbourhood(space.boxed, random, parameters.neighbourhoods)
        self._epochs_per_round = 1.0

    def begin(self, root: LpPoint, part: float, rule: str) -> None:
        assert root.x is not None
        parameters, dives, random = self._parameters, self.batch.dives, self._context.random
        for name in dives.dtype.names:
            dives[name] = getattr(parameters.step, name, 0)
        dives.epoch = random.integers(2**31)
        dives.weight = dives.root_weight = root.primal_weight * self._weight_unit
        dives.window = dives.widest = self._draw(parameters.window)
        dives.noise, dives.patience = self._draw(parameters.noise), self._draw(parameters.patience)
        prunes = random.random(LANES) < parameters.pruning
        dives.limit = np.where(prunes, self._context.pool.cutoff(), np.inf)
        rows = len(self._context.space.program.row_lower)
        self.batch.set_root(root.x, np.zeros(rows) if root.duals is None else root.duals)
        self.batch.begin(self._masks(root.x, part, rule), self._neighbourhood.reference)

    def dive(self, epochs: int) -> Slices:
        parameters, batch, done = self._parameters, self.batch, 1
        batch.advance(1, parameters.first_epochs * epochs)
        yield STEP_WORK
        while done < parameters.most_steps and (
            np.count_nonzero(batch.dives.status == RUNNING) > parameters.stragglers
        ):
            steps = min(math.ceil(self._epochs_per_round / epochs), parameters.most_steps // 8 + 1)
            started = time.perf_counter()
            batch.advance(steps, epochs)
            rounds = (time.perf_counter() - started) / parameters.round_seconds
            done, self._epochs_per_round = done + steps, steps * epochs / rounds
            yield steps * STEP_WORK

    def harvest(self) -> Slices:
        context, dives, points = self._context, self.batch.dives, self.batch.points()
        order = np.lexsort((dives.objective, dives.status != INTEGRAL))
        repairs = self._parameters.repaired
        for dive in order[dives.status[order] != EXHAUSTED]:
            x = points[:, dive].astype(float)
            if not np.isfinite(x).all():
                continue
            point = context.space.snap(x)
            if repairs and dives.objective[dive] <= context.pool.cutoff():
                repairs -= 1
                if len(context.offer(point).violated):
                    yield from self._fixer.round(x, self._parameters.tactic)
                    point = context.offer(self._fixer.domain.point).x
            if context.pool.has_solution or dives.status[dive] == INTEGRAL:
                self._recombiner.offer(point)

    def _draw(self, limits: tuple[float, float]) -> Floats:
        least, most = np.log(limits)
        values: Floats = np.exp(self._context.random.uniform(least, most, LANES))
        return values

    def _masks(self, lp_point: Floats, part: float, rule: str) -> NDArray[np.uint32]:
        """Around the incumbent or, until there is one, around a partial point's violated rows."""
        pool, random, space = self._context.pool, self._context.random, self._context.space
        masks, elite = np.zeros(space.size, np.uint32), pool.elite()
        if part < 1 and (elite or pool.has_partial()):
            self._neighbourhood.reference[:] = (elite[0] if elite else pool.draw_partial(random)).x
            kinds = random.choice(KINDS if elite else [REPAIR], LANES)
            parts = part * self._draw(self._parameters.part_factor)
            around = pool.structure.features, self._neighbourhood, np.array(lp_point, float)
            mark_fixed(space.boxed, *around, RULES[rule], kinds, parts, masks)
        return masks


def run(context: Context, parameters: BatchDivingParameters) -> Slices:
    space, pool = context.space, context.pool
    if not (space.integers and space.matrix.nnz):
        return
    if not (yield from wait_for_gpu_and(context, parameters.delay)):
        return

    from chap.kernels.cuda.diving.batch import DiveBatch
    from chap.kernels.cuda.runtime import free_bytes

    if DiveBatch.bytes_for(space.program.matrix) > parameters.part_of_free_memory * free_bytes():
        return
    while not (pool.lp_point and pool.lp_point.is_guide(parameters.least_root_iterations)):
        yield IDLE
    yield from context.claim(FOOTPRINT)
    yield TO_CORES
    diver, usual_gain = BatchDiver(context, parameters), RewardScale()
    bandits = part, rule, epochs = (
        context.bandit(parameters.parts),
        context.bandit(parameters.rules),
        context.bandit(parameters.epochs),
    )
    while root := pool.lp_point:
        gain, effort = context.account.gain, context.account.effort
        rough = pool.draw_rough_point(context.random, parameters.least_root_iterations)
        diver.begin(rough or root, part.draw(), rule.draw())
        yield TO_GPU
        yield from diver.dive(epochs.draw())
        yield TO_CORES
        yield from diver.harvest()
        rate = (context.account.gain - gain) / (context.account.effort - effort)
        reward = usual_gain.reward(rate)
        for bandit in bandits:
            bandit.reward(reward)


WORKER = Worker("gpu-dive", run, BatchDivingParameters(), needs_gpu=True)
