"""Simulated annealing over ejection chains, with exact values of quadratic moves.

The kernels explain the moves. Episodes have the lengths of Luby's sequence, and bandits choose
their settings.
"""

import itertools
import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.heuristics.quadratic.episodes import (
    EpisodeParameters,
    plan_episode,
    quadratic_pool,
    starting_point,
)
from chap.kernels.cpu.quadratic.annealing import anneal, new_annealer, restart
from chap.portfolio.bandit import luby
from chap.portfolio.share import Share
from chap.portfolio.worker import Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import Fraction, Positive, PositiveCount

FOOTPRINT = Footprint(row=30, column=40)


@dataclass(frozen=True)
class AnnealingParameters(WorkerParameters):
    share: Share = Share(10, opening=10, copies=1, threads_per_copy=1.5)
    episodes: EpisodeParameters = EpisodeParameters()
    weight_growth: Positive = 1.1
    penalty_decay: Fraction = 0.97
    weight_memory: Fraction = 0.5  # the power to which weights are raised between episodes
    period_sweeps: Positive = 0.2  # between two changes of the weights
    # The bandits' arms:
    is_strict: tuple[bool, ...] = (True, False)
    penalties: tuple[Positive, ...] = (3.0, 0.5)  # times the mean size of the gradient
    candidates: tuple[PositiveCount, ...] = (64, 8)


class Annealing:
    def __init__(self, context: Context, parameters: AnnealingParameters) -> None:
        self._context, self._parameters = context, parameters
        self._pool = quadratic_pool(context)
        self._annealer = new_annealer(self._pool.space.arrays, context.random)

    def search(self) -> Slices:
        context, parameters, annealer = self._context, self._parameters, self._annealer
        space, episodes, walk = self._pool.space, parameters.episodes, annealer.walk
        progress, totals = annealer.progress, walk.totals
        progress.period = math.ceil(parameters.period_sweeps * space.size) + 10
        progress.weight_growth = parameters.weight_growth
        progress.penalty_decay = parameters.penalty_decay
        acceptance = context.bandit(episodes.first_acceptances)
        is_strict = context.bandit(parameters.is_strict)
        penalty = context.bandit(parameters.penalties)
        candidates = context.bandit(parameters.candidates)
        annealer.best[:] = space.zero()
        for episode in itertools.count(1):
            restart(annealer, starting_point(context, annealer.best.copy(), episodes))
            sweeps = episodes.sweeps * luby(episode) * (1 + episodes.growth * episode)
            if episode == 1:
                sweeps /= 4  # with no temperature yet, it is a descent
            plan_episode(annealer.schedule, sweeps * space.size, acceptance.draw(), episodes)
            totals.is_strict, totals.candidates = is_strict.draw(), candidates.draw()
            anneal(space.arrays, annealer, 0)
            totals.penalty = penalty.draw() * self._usual_slope()
            walk.weight[:] = walk.weight**parameters.weight_memory
            reward = yield from self._episode()
            for bandit in (acceptance, is_strict, penalty, candidates):
                bandit.reward(reward)

    def _usual_slope(self) -> float:
        walk, arrays = self._annealer.walk, self._pool.space.arrays
        slopes = np.abs(walk.gradient) + np.abs(arrays.square) * (1 + 2 * np.abs(walk.x))
        return float(slopes.mean() + np.abs(arrays.couplings.value[:1000]).max(initial=0)) or 1.0

    def _episode(self) -> Generator[int, None, bool]:
        """True if it has found a new point for the elite."""
        context, annealer, pool = self._context, self._annealer, self._pool
        space, progress, start = pool.space, annealer.progress, annealer.best.copy()
        while annealer.schedule.cooling.left > 0:
            work = anneal(space.arrays, annealer, context.slice_work)
            if progress.best_objective < pool.cutoff():
                progress.best_objective = min(
                    progress.best_objective, context.offer(annealer.best).objective
                )
            yield work + 1
        if np.array_equal(annealer.best, start):
            return False
        point = context.offer(annealer.best, is_local_minimum=True)
        if space.integers < space.size:
            pool.suggest(lambda: space.lift(point.x), context.name)
        return any(other.objective >= point.objective for other in pool.elite()[:3]) and not len(
            point.violated
        )


def run(context: Context, parameters: AnnealingParameters) -> Slices:
    yield from context.claim(FOOTPRINT)
    yield from Annealing(context, parameters).search()


WORKER = Worker("quad-anneal", run, AnnealingParameters(), handles_products=True, builds=True)
