"""What the episodes of the quadratic workers have in common."""

import math
from typing import Any

import numpy as np

from chap.heuristics.quadratic.parameters import (
    CoolingParameters,
    EpisodeParameters,
    LocalSearchParameters,
)
from chap.kernels.cpu.quadratic.annealing import anneal, new_annealer, restart
from chap.kernels.cpu.quadratic.schedule import Schedule, plan, temperature_for
from chap.portfolio.bandit import Bandit, luby
from chap.portfolio.quadratic_pool import QuadraticPool
from chap.portfolio.worker import Context
from chap.presolve.footprint import Footprint
from chap.runtime.arrays import Floats

EPISODE_WORK = 100_000  # what Python does for each, in nonzeros


def quadratic_pool(context: Context) -> QuadraticPool:
    assert isinstance(context.pool, QuadraticPool)
    return context.pool


def episode_moves(episode: int, variables: int, parameters: EpisodeParameters) -> int:
    """Episodes count from 0."""
    length = luby(episode) * (1 + parameters.growth * episode) if episode else parameters.first_part
    return math.ceil(parameters.sweeps * length * max(variables, parameters.least_variables))


def plan_cooling(
    schedule: Schedule, moves: int, acceptance: float, parameters: CoolingParameters
) -> None:
    """Before any rise has been noted, this is a descent."""
    first = temperature_for(schedule, acceptance)
    last = temperature_for(schedule, parameters.last_acceptance)
    plan(schedule, moves, first, min(last, first))


def starting_point(context: Context, last: Floats, parameters: EpisodeParameters) -> Floats:
    pool, random = context.pool, context.random
    if not (elite := pool.elite()):
        point = pool.take_partial(context.name)
        return point.x if point else last
    if random.random() < parameters.from_best:
        return elite[0].x
    return elite[random.integers(len(elite))].x if random.random() < parameters.from_elite else last


class Episodes:
    """Begins and ends those of a local search. In between, its best point is `annealer.best`."""

    FOOTPRINT = Footprint(row=30, column=50)

    def __init__(self, context: Context, parameters: LocalSearchParameters) -> None:
        self._context, self._parameters = context, parameters
        self._pool = quadratic_pool(context)
        self.arrays = self._pool.space.arrays
        self.annealer = new_annealer(self.arrays, context.random)
        self.annealer.best[:] = context.space.zero()
        progress = self.annealer.progress
        progress.weight_growth = parameters.weight_growth
        progress.penalty_decay = parameters.penalty_decay
        self._bandits: list[Bandit[Any]] = [
            context.bandit(arms)
            for arms in (parameters.is_strict, parameters.candidates, parameters.penalties)
        ]
        self._known, self._reward = self._pool.elite(), 0.0

    def begin(self) -> int:
        """Draws the start and the settings. Returns the work."""
        annealer, parameters, walk = self.annealer, self._parameters, self.annealer.walk
        restart(annealer, starting_point(self._context, annealer.best.copy(), parameters.episodes))
        work = EPISODE_WORK + anneal(self.arrays, annealer, 0)  # for the gradient
        walk.totals.is_strict, walk.totals.candidates, penalty = (b.draw() for b in self._bandits)
        walk.totals.penalty = penalty * self._usual_slope()
        walk.weight[:] = walk.weight**parameters.weight_memory
        self._known, self._reward = self._pool.elite(), 0.0
        return work

    def offer_if_better(self) -> None:
        if self.annealer.progress.best_objective < self._pool.cutoff():
            self._reward = float(not len(self._context.offer(self.annealer.best).violated))

    def end(self) -> float:
        """Returns the reward."""
        context, pool, space, reward = self._context, self._pool, self._pool.space, self._reward
        point = context.offer(self.annealer.best, is_local_minimum=True)
        if all(point.pattern != other.pattern for other in self._known) or not space.integers:
            if any(point is other for other in pool.elite()):
                reward = max(reward, self._parameters.elite_reward)
            if space.integers < space.size:
                pool.suggest(lambda: space.lift(point.x), context.name)
        for bandit in self._bandits:
            bandit.reward(reward)
        return reward

    def _usual_slope(self) -> float:
        walk, arrays = self.annealer.walk, self.arrays
        slopes = np.abs(walk.gradient) + np.abs(arrays.square) * (1 + 2 * np.abs(walk.x))
        couplings = np.abs(arrays.couplings.value[: len(slopes)]).max(initial=0)
        return float(slopes.mean() + couplings) or 1.0
