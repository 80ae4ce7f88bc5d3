"""Many weighted tabu searches on the GPU, the climbers of the CHAP paper (arXiv 2605.05086).

The kernels score every move of every climber in each iteration. The host offers their best points,
and restarts those that stall, each time with settings drawn anew; see `Group` in their layout.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chap.heuristics.second_wave import Delay, wait_for_gpu_and
from chap.kernels.cuda.memory import fitting_in_memory
from chap.kernels.cuda.structs import LANES
from chap.portfolio.share import Share
from chap.portfolio.worker import TO_CORES, TO_GPU, Context, Slices, Worker, WorkerParameters
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, NonNegative, Positive, PositiveCount

if TYPE_CHECKING:
    from chap.kernels.cuda.climbers.swarm import Swarm

ITERATION_WORK = 1_000  # what one counts as against a work limit, which the CPUs are to use up


@dataclass(frozen=True)
class ClimberParameters(WorkerParameters):
    share: Share = Share(4, opening=12, head_start=0.1)
    delay: Delay = Delay()
    round_seconds: Positive = 0.02
    restarts_per_round: Count = 6
    # Iterations without progress before a restart; each draws its own from this range.
    patience: tuple[Positive, Positive] = (1_000, 40_000)
    work_to_fill_gpu: Count = 250_000  # a smaller model gets more than one group of 32 climbers
    most_groups: PositiveCount = 4
    part_of_free_memory: Fraction = 0.5
    # Of the long columns' entries, an iteration sorts so many, and this part of all nonzeros:
    sorted_entries: tuple[Positive, NonNegative] = (30_000, 0.05)
    # The chances of each kind of start, tried in this order before the zero point:
    from_elite: Fraction = 0.55
    from_best: Fraction = 0.6  # if from the elite
    from_lp: Fraction = 0.5
    from_partial: Fraction = 0.5
    # The part of the climbers with each setting, and the values to draw from:
    moves_many: Fraction = 0.5
    forces_moves: Fraction = 0.5
    cutoff_is_row: Fraction = 0.3
    unit_costs: Fraction = 0.25
    swaps: Fraction = 0.5
    tenure: tuple[Count, ...] = (0, 1, 3, 8)
    weight_decay: tuple[Fraction, ...] = (1.0, 0.9, 0.5)
    cost_weight: tuple[NonNegative, ...] = (0.0, 1.0)

    def most_steps(self, space: SearchSpace) -> float:
        least, part = self.sorted_entries
        return float(least + part * space.matrix.nnz)


def climber_count(
    space: SearchSpace, free_bytes: int, parameters: ClimberParameters = ClimberParameters()
) -> int:
    """So many fill the GPU, or the part of its free memory that they may take."""
    rows, columns = space.matrix.shape
    lengths = np.diff(space.mip.columns.start)[space.binaries :]
    sorted_in_memory = int((lengths[lengths > 1000] + 1024).sum())
    each = 18 * rows + 9 * columns + 24 * len(lengths) + 32 * sorted_in_memory + 100
    common = 40 * space.matrix.nnz + 12 * rows + 44 * columns
    work = space.matrix.nnz + 2 * (rows + columns) + 1
    groups = min(max(parameters.work_to_fill_gpu // work, 1), parameters.most_groups)
    part = parameters.part_of_free_memory
    return LANES * fitting_in_memory(groups, LANES * each, common, free_bytes, part)


class Climbers:
    def __init__(self, context: Context, swarm: "Swarm", parameters: ClimberParameters) -> None:
        self._context, self._swarm, self._parameters = context, swarm, parameters
        count = len(swarm.scalars)
        self._patience = np.zeros(count)
        self._progress_step = np.zeros(count)
        self._progress = np.full((count, 2), np.inf)  # violated rows and objective
        for climber in range(count):
            self._restart(climber)

    def harvest(self) -> Floats | None:
        """The best point among the climbers that have made progress."""
        pool, scalars = self._context.pool, self._swarm.scalars
        best = np.column_stack([scalars.best_violated, scalars.best_objective])
        feasible = scalars.best_violated == 0
        progressed = (best[:, 0] < self._progress[:, 0]) | (
            feasible & (best[:, 1] < self._progress[:, 1] - pool.least_gain())
        )
        self._progress[progressed] = best[progressed]
        self._progress_step[progressed] = scalars.step[progressed]
        scalars.cutoff[feasible] = np.minimum(scalars.cutoff[feasible], pool.cutoff())
        if not len(news := np.flatnonzero(progressed)):
            return None
        return self._swarm.best_point(int(news[np.lexsort((best[news, 1], best[news, 0]))[0]]))

    def restart_stalled(self) -> None:
        overdue = (self._swarm.scalars.step - self._progress_step) / self._patience
        for climber in np.argsort(-overdue)[: self._parameters.restarts_per_round]:
            if overdue[climber] > 1:
                self._restart(int(climber))

    def _restart(self, climber: int) -> None:
        random, parameters = self._context.random, self._parameters
        self._swarm.restart(climber, self._start())
        own = self._swarm.scalars[climber]
        own.moves_many = climber % LANES < parameters.moves_many * LANES
        for name in ("forces_moves", "cutoff_is_row", "unit_costs", "swaps"):
            own[name] = random.random() < getattr(parameters, name)
        for name in ("tenure", "weight_decay", "cost_weight"):
            values = getattr(parameters, name)
            own[name] = values[random.integers(len(values))]
        self._patience[climber] = np.exp(random.uniform(*np.log(parameters.patience)))
        self._progress_step[climber] = own.step
        self._progress[climber] = np.inf

    def _start(self) -> Floats:
        space, pool, random = self._context.space, self._context.pool, self._context.random
        elite, lp_point, parameters = pool.elite(), pool.lp_point, self._parameters
        if elite and random.random() < parameters.from_elite:
            is_best = random.random() < parameters.from_best
            return elite[0 if is_best else random.integers(len(elite))].x
        if lp_point and lp_point.x is not None and random.random() < parameters.from_lp:
            return space.round_at_random(lp_point.x, random)
        is_partial = random.random() < parameters.from_partial
        if is_partial and (partial := pool.take_partial(self._context.name)):
            return partial.x
        return space.zero()


def run(context: Context, parameters: ClimberParameters) -> Slices:
    space, pool = context.space, context.pool
    if not (yield from wait_for_gpu_and(context, parameters.delay)):
        return

    from chap.kernels.cuda.climbers.scoring import ITERATIONS_PER_GRAPH
    from chap.kernels.cuda.climbers.swarm import Swarm
    from chap.kernels.cuda.runtime import free_bytes

    yield TO_CORES
    swarm = Swarm(
        space.mip,
        space.scaled_cost(1.0),
        climber_count(space, free_bytes(), parameters),
        pool.least_gain() / 2,
        one_hot_groups=pool.structure.one_hot_groups,
        most_steps=parameters.most_steps(space),
    )
    with swarm.pinned():
        try:
            climbers, graphs = Climbers(context, swarm, parameters), 1
            swarm.capture()
            yield TO_GPU
            while True:
                swarm.start(graphs)
                fitting = round(graphs * parameters.round_seconds / swarm.collect())
                if (best := climbers.harvest()) is not None:
                    context.offer(best, is_local_minimum=True)
                climbers.restart_stalled()
                yield graphs * ITERATIONS_PER_GRAPH * ITERATION_WORK
                graphs = max(1, min(fitting, 4 * graphs))
        finally:
            swarm.stream.synchronize()  # the arrays must not be freed under a running graph


WORKER = Worker("climbers", run, ClimberParameters(), needs_gpu=True)
