"""Thousands of walkers on the GPU, which make the moves of `local_search.py`.

In an episode they all leave from one point, and anneal or search with tabus, a round at a time.
Between rounds, copies of the best replace the worst, as in population annealing (Wang, Machta and
Katzgraber, arXiv 1508.05647), but by rank.
"""

import itertools
import math
from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chap.heuristics.quadratic.episodes import Episodes, plan_cooling
from chap.heuristics.quadratic.parameters import PopulationParameters
from chap.kernels.cpu.quadratic.schedule import note_rises
from chap.kernels.cuda.quadratic.layout import Settings
from chap.portfolio.bandit import luby
from chap.portfolio.worker import TO_CORES, TO_GPU, Context, Slices, Worker

ROUND_WORK = 25_000  # against a work limit, which the CPUs are to use up


class Population:
    def __init__(self, context: Context, parameters: PopulationParameters) -> None:
        from chap.kernels.cuda.quadratic.walkers import GpuWalkers

        self._context, self._parameters = context, parameters
        self._episodes = episodes = Episodes(context, parameters)
        self._walkers = GpuWalkers(episodes.arrays, parameters.warps, parameters.part_of_memory)

    def search(self) -> Slices:
        context, parameters, episodes = self._context, self._parameters, self._episodes
        space, schedule = context.space, episodes.annealer.schedule
        # Random steps would waste continuous variables in a tabu search.
        uses_tabus = context.bandit([False, True][: 1 + (space.integers == space.size)])
        acceptance = context.bandit(parameters.cooling.first_acceptances)
        tenure = context.bandit(parameters.tenures)
        for episode in itertools.count():
            length = luby(episode) * (1 + parameters.growth * episode)
            seconds = length * parameters.shortest_episode
            rounds = max(parameters.fewest_rounds, math.ceil(seconds / parameters.longest_round))
            is_tabu = uses_tabus.draw() and episode > 0  # the first notes the rises
            bandit = tenure if is_tabu else acceptance
            plan_cooling(schedule, rounds, arm := bandit.draw(), parameters.cooling)
            steps = 1 + int(arm * space.size) if is_tabu else 0
            reward = yield from self._episode(steps, seconds / rounds)
            uses_tabus.reward(reward)
            bandit.reward(reward)

    def _episode(self, tenure: int, round_seconds: float) -> Generator[int, None, float]:
        """Returns the reward."""
        episodes, walkers, random = self._episodes, self._walkers, self._context.random
        annealer = episodes.annealer
        cooling, progress = annealer.schedule.cooling, annealer.progress
        episodes.begin()
        walkers.restart(annealer.walk)
        settings = self._settings(tenure)
        while cooling.left > 0:
            temperature = 0.0 if tenure or cooling.left == 1 else cooling.temperature
            settings = settings._replace(temperature=temperature)
            status = walkers.walk(settings, round_seconds, int(random.integers(2**32)))
            walkers.inherit(self._parents(status))
            note_rises(annealer.schedule, status["rise"][status["rise"] > 0])
            cooling.temperature *= cooling.factor
            cooling.left -= 1
            leader = np.lexsort((status["best_objective"], status["fewest_violated"]))[0]
            best = status["fewest_violated"][leader], status["best_objective"][leader]
            if best < (progress.fewest_violated, progress.best_objective):
                progress.fewest_violated, progress.best_objective = best
                annealer.best[:] = walkers.best(leader)
                episodes.offer_if_better()
            yield ROUND_WORK
        return episodes.end()

    def _settings(self, tenure: int) -> Settings:
        parameters, episodes = self._parameters, self._episodes
        totals, has_rows = episodes.annealer.walk.totals, len(episodes.arrays.row_lower) > 0
        period = math.ceil(parameters.period_sweeps * self._context.space.size) + 10
        return Settings(
            temperature=0.0,
            weight_growth=parameters.weight_growth,
            penalty_decay=parameters.penalty_decay,
            period=1 if tenure else period,
            candidates=totals.candidates,
            tenure=tenure,
            tries=parameters.tries if has_rows else 1,
            is_strict=totals.is_strict,
        )

    def _parents(self, status: NDArray[Any]) -> NDArray[np.intp]:
        order = np.lexsort((status["objective"], status["violated"]))
        parents = np.arange(len(order))
        replaced = min(int(self._parameters.replaced * len(order)), len(order) // 2)
        parents[order[len(order) - replaced :]] = order[:replaced]
        return parents


def run(context: Context, parameters: PopulationParameters) -> Slices:
    if not context.space.integers or not (yield from context.wait_for_gpu()):
        return
    yield from context.claim(Episodes.FOOTPRINT)
    yield TO_CORES
    population = Population(context, parameters)
    yield TO_GPU
    yield from population.search()


WORKER = Worker("quad-gpu", run, PopulationParameters(), handles_products=True, needs_gpu=True)
