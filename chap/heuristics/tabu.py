"""Weighted tabu search with restarts. The kernel explains the moves.

Each episode has a starting point and settings of its own, which bandits choose. Episode k ends
after the work luby(k) * patience has brought no progress.
"""

import itertools
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.kernels.cpu.tabu.search import StepParameters, new_tabu, restart, search
from chap.portfolio.bandit import luby
from chap.portfolio.share import Share
from chap.portfolio.worker import SLICE_WORK, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, NonNegative, Parameters, PositiveCount

FOOTPRINT = Footprint(row=24, column=75)


@dataclass(frozen=True)
class StartParameters(Parameters):
    """The chances of the starting points, which are considered in this order. Zero is the last."""

    repair: Fraction = 0.6  # a partial point, in a repairing copy
    elite: Fraction = 0.7
    elite_fading: Fraction = 0.4  # is taken from that as far as the search has stalled
    best_of_elite: Fraction = 0.7  # against any elite point
    pool: Fraction = 0.8  # a point that another worker found
    lp_of_pool: Fraction = 0.4  # a rounding of the LP point, against a partial or elite one


@dataclass(frozen=True)
class TabuParameters(WorkerParameters):
    share: Share = Share(2, opening=2, stalled=4, copies=2, threads_per_copy=4, early_copies=1)
    step: StepParameters = StepParameters()
    start: StartParameters = StartParameters()
    # The bandits' arms. The first three add to the value in `step`.
    other_tenures: tuple[Count, ...] = (1, 8)
    other_cost_samples: tuple[Count, ...] = (15, 300)
    other_weight_decays: tuple[Fraction, ...] = (0.7,)
    cutoff_is_row: tuple[bool, ...] = (False, True)  # see `Settings` in the kernel
    cost_exponents: tuple[NonNegative, ...] = (1.0, 0.0)  # see `SearchSpace.scaled_cost`
    # The patience:
    patience_sweeps: Count = 150
    least_patience_slices: PositiveCount = 6
    first_solution_patience: PositiveCount = 10  # times as much, in the first copy
    repair_impatience: PositiveCount = 6  # times less, in a repairing copy
    notable_gain: NonNegative = 100  # least gains: a fall by so much halves the fruitless work


class TabuSearch:
    def __init__(self, context: Context, parameters: TabuParameters) -> None:
        self._context, self._parameters = context, parameters
        self._tabu = new_tabu(context.space.mip, context.random, parameters.step)
        # Every other copy runs short episodes, mostly from the points where other workers failed.
        self._is_repairing = context.copy % 2 == 1

    def search(self) -> Slices:
        context, parameters, tabu = self._context, self._parameters, self._tabu
        space, step, settings = context.space, parameters.step, tabu.settings
        tenure = context.bandit((step.tenure, *parameters.other_tenures))
        cutoff_is_row = context.bandit(parameters.cutoff_is_row)
        cost_exponent = context.bandit(parameters.cost_exponents)
        cost_sample = context.bandit((step.cost_sample, *parameters.other_cost_samples))
        weight_decay = context.bandit((step.weight_decay, *parameters.other_weight_decays))
        for episode in itertools.count(1):
            settings.tenure = tenure.draw()
            settings.cutoff_is_row = cutoff_is_row.draw()
            settings.cost_sample = cost_sample.draw()
            settings.weight_decay = weight_decay.draw()
            tabu.scaled_cost[:] = space.scaled_cost(cost_exponent.draw())
            restart(tabu, self._start(is_first=episode == 1 and context.copy == 0))
            has_improved = yield from self._episode(luby(episode))
            for bandit in (tenure, cutoff_is_row, cost_exponent, cost_sample, weight_decay):
                bandit.reward(has_improved)

    def _episode(self, length: int) -> Generator[int, None, bool]:
        """True if it has improved the incumbent."""
        context, tabu = self._context, self._tabu
        pool, progress = context.pool, tabu.progress
        fruitless_work, has_improved = 0, False
        while fruitless_work < self._patience(length):
            best, fewest = progress.best_objective, progress.fewest_violated
            tabu.settings.least_gain = pool.least_gain()
            if best < np.inf:  # the objective would only be in the way of a first solution
                progress.cutoff = min(progress.cutoff, pool.cutoff())
            search(context.space.mip, tabu, context.slice_work)
            fruitless_work += context.slice_work
            if progress.best_objective < best:
                notable_gain = self._parameters.notable_gain * pool.least_gain()
                if progress.best_objective < pool.cutoff():
                    fruitless_work, has_improved = 0, True
                elif progress.best_objective < best - notable_gain:
                    fruitless_work //= 2
                context.offer(tabu.best, is_local_minimum=True)
            elif best == np.inf and progress.fewest_violated < fewest:
                fruitless_work = 0
            yield context.slice_work
        if progress.fewest_violated <= len(tabu.state.weight):
            context.offer(tabu.closest, is_local_minimum=True)
        return has_improved

    def _patience(self, length: int) -> int:
        """The work without progress that ends an episode of this length."""
        context, parameters = self._context, self._parameters
        least = parameters.least_patience_slices * SLICE_WORK
        patience = length * max(parameters.patience_sweeps * context.space.sweep, least)
        if self._is_repairing:
            return patience // parameters.repair_impatience
        # A first solution can take long to find, and a restart would lose the weights learnt.
        if context.copy == 0 and not context.pool.has_solution:
            return patience * parameters.first_solution_patience
        return patience

    def _start(self, is_first: bool) -> Floats:
        context, chance = self._context, self._parameters.start
        space, pool, random = context.space, context.pool, context.random
        elite = pool.elite()
        repairs = self._is_repairing and random.random() < chance.repair
        if repairs and (point := pool.take_partial(context.name)):
            return point.x
        if elite and random.random() < chance.elite - chance.elite_fading * pool.stall():
            is_best = random.random() < chance.best_of_elite
            return elite[0 if is_best else random.integers(len(elite))].x
        if (elite or not is_first) and random.random() < chance.pool:
            relaxed = pool.lp_point.x if pool.lp_point else None
            if relaxed is not None and random.random() < chance.lp_of_pool:
                return space.round_at_random(relaxed, random)
            if point := pool.take_partial(context.name) or pool.take_elite(context.name):
                return point.x
        return space.zero()


def run(context: Context, parameters: TabuParameters) -> Slices:
    yield from context.claim(FOOTPRINT)
    yield from TabuSearch(context, parameters).search()


WORKER = Worker("tabu", run, TabuParameters(), stays=True)
