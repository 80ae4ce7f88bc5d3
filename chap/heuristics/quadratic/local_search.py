"""Simulated annealing and tabu search over ejection chains, with exact values of quadratic moves.

The kernels explain the moves. Episodes have the lengths of Luby's sequence, and bandits choose
their settings.
"""

import itertools
import math
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import numpy as np

from chap.heuristics.quadratic.episodes import (
    EPISODE_WORK,
    episode_moves,
    plan_cooling,
    quadratic_pool,
    starting_point,
)
from chap.heuristics.quadratic.parameters import (
    AnnealingParameters,
    LocalSearchParameters,
    TabuParameters,
)
from chap.kernels.cpu.quadratic.annealing import anneal, new_annealer, restart
from chap.kernels.cpu.quadratic.schedule import plan
from chap.kernels.cpu.quadratic.tabu import new_tabu, search
from chap.portfolio.bandit import Bandit
from chap.portfolio.worker import Context, Slices, Worker
from chap.presolve.footprint import Footprint

FOOTPRINT = Footprint(row=30, column=50)


class LocalSearch:
    """The episodes of either kind."""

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

    def episode(self, advance: Callable[[int], int]) -> Generator[int, None, float]:
        """Follow the schedule, by a kernel that takes and returns work. Returns the reward."""
        context, annealer, pool = self._context, self.annealer, self._pool
        space, progress, walk = pool.space, annealer.progress, annealer.walk
        restart(annealer, starting_point(context, annealer.best.copy(), self._parameters.episodes))
        work = EPISODE_WORK + advance(0)  # for the gradient
        walk.totals.is_strict, walk.totals.candidates, penalty = (b.draw() for b in self._bandits)
        walk.totals.penalty = penalty * self._usual_slope()
        walk.weight[:] = walk.weight**self._parameters.weight_memory
        known, reward = pool.elite(), 0.0
        while annealer.schedule.cooling.left > 0:
            work += advance(context.slice_work)
            if progress.best_objective < pool.cutoff():
                reward = float(not len(context.offer(annealer.best).violated))
            yield work + 1
            work = 0
        point = context.offer(annealer.best, is_local_minimum=True)
        if all(point.pattern != other.pattern for other in known) or not space.integers:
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


def run_annealing(context: Context, parameters: AnnealingParameters) -> Slices:
    yield from context.claim(FOOTPRINT)
    local, size = LocalSearch(context, parameters), context.space.size
    annealer, acceptance = local.annealer, context.bandit(parameters.cooling.first_acceptances)
    annealer.progress.period = math.ceil(parameters.period_sweeps * size) + 10
    for episode in itertools.count():
        moves = episode_moves(episode, size, parameters.episodes)
        plan_cooling(annealer.schedule, moves, acceptance.draw(), parameters.cooling)
        acceptance.reward((yield from local.episode(partial(anneal, local.arrays, annealer))))


def run_tabu(context: Context, parameters: TabuParameters) -> Slices:
    space = context.space
    yield from context.claim(FOOTPRINT)
    local, tenure = LocalSearch(context, parameters), context.bandit(parameters.tenures)
    tabu = new_tabu(local.arrays)
    tabu.steps.work = parameters.step_work
    # Its random steps would waste continuous variables, so with those it only finds a solution.
    for episode in itertools.count():
        if space.integers < space.size and context.pool.has_solution:
            return
        steps = episode_moves(episode, space.size, parameters.episodes)
        plan(local.annealer.schedule, steps, 0.0, 0.0)
        tabu.steps.tenure = 1 + int(tenure.draw() * space.size)
        tenure.reward(
            (yield from local.episode(partial(search, local.arrays, local.annealer, tabu)))
        )


ANNEALER = Worker(
    "quad-anneal", run_annealing, AnnealingParameters(), handles_products=True, builds=True
)
TABU = Worker("quad-tabu", run_tabu, TabuParameters(), handles_products=True, builds=True)
