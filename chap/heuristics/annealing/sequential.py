"""Simulated annealing over ejection chains, in episodes that grow longer as the search goes on.

An episode cools geometrically from a temperature that a bandit chooses. The kernel explains the
moves.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.heuristics.annealing.episodes import StartParameters, Views, claim_views, draw_start
from chap.heuristics.recombination import Recombiner
from chap.kernels.cpu.annealing.chain import Dependents
from chap.kernels.cpu.annealing.search import MoveParameters, anneal, new_annealer, restart
from chap.portfolio.bandit import ArmStatistics, RewardScale
from chap.portfolio.share import Share
from chap.portfolio.worker import SLICE_WORK, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.presolve.structure import View
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, NonNegative, Positive, PositiveCount

FOOTPRINT = Footprint(row=24, column=60)


@dataclass(frozen=True)
class AnnealingParameters(WorkerParameters):
    share: Share = Share(4, opening=7, head_start=0.05, threads_per_copy=2)
    move: MoveParameters = MoveParameters()
    start: StartParameters = StartParameters()
    # The arms of the bandits that shape single moves; see `Settings` in the kernel.
    longest: tuple[PositiveCount, ...] = (60, 15, 200)
    breadth: tuple[PositiveCount, ...] = (2000, 200, 20_000)
    greed: tuple[NonNegative, ...] = (0.1, 0.0, 0.6)
    refresh_sweeps: PositiveCount = 60  # from one recomputation of the rows to the next
    # Episodes from a solution:
    temperatures: tuple[Positive, ...] = (0.15, 0.4, 0.04, 2.0)
    hot_above: NonNegative = 1.0  # a hot episode is longer, and counts double
    cooling: Positive = 0.12  # the last temperature, as a part of the first
    warmest_end: Positive = 0.12
    shortest_episode: PositiveCount = 6  # slices
    mild_part: tuple[Positive, Positive] = (0.03, 0.3)  # an episode's length, of all slices so far
    hot_part: tuple[Positive, Positive] = (0.25, 0.7)
    improving_step: Positive = 0.5  # what a slice that improves counts as
    elite_reward: NonNegative = 0.2  # for an episode whose last point joins the elite
    plain_view_after: Count = 50  # slices
    # Episodes before there is a solution:
    repair_slices: PositiveCount = 12  # are always granted
    slices_per_fall: NonNegative = 100  # more, for the violated rows' fall by a factor of e
    few_rows: Positive = 5  # are added to the violated ones when that fall is measured


class TemperatureStatistics(ArmStatistics):
    """A pool entry: all copies learn the temperature together."""


class Annealing:
    def __init__(self, context: Context, parameters: AnnealingParameters) -> None:
        self._context, self._parameters = context, parameters
        space, random = context.space, context.random
        self._annealer = new_annealer(space.mip, space.scaled_cost(1.0), random, parameters.move)
        refresh_work = max(parameters.refresh_sweeps * space.sweep, SLICE_WORK)
        self._annealer.settings.refresh_work = refresh_work
        self._slices = 0
        self._longest = context.bandit(parameters.longest)
        self._breadth = context.bandit(parameters.breadth)
        self._greed = context.bandit(parameters.greed)
        self._usual_descent = RewardScale()

    def find_first(self, dependents: Views) -> Slices:
        context, parameters = self._context, self._parameters
        views: tuple[View, ...] = ("objective", "demands")
        view, usual_fall = context.bandit(views[:: -1 if context.copy % 2 else 1]), RewardScale()
        while not context.pool.has_solution:
            is_early = self._slices < 2 * parameters.repair_slices
            is_fresh = is_early or context.random.random() < parameters.start.from_zero
            start = context.space.zero() if is_fresh else draw_start(context, parameters.start)
            fall = yield from self._repair(dependents(view.draw()), start)
            view.reward(usual_fall.reward(fall))

    def improve(self, dependents: Views) -> Slices:
        context, parameters, usual_gain = self._context, self._parameters, RewardScale()
        statistics = context.pool.entry(TemperatureStatistics(len(parameters.temperatures)))
        temperatures = context.bandit(parameters.temperatures, statistics)
        views: tuple[View, ...] = ("objective", "plain")
        view = context.bandit(views)
        while True:
            temperature, gain, slices = temperatures.draw(), context.account.gain, self._slices
            is_hot = temperature > parameters.hot_above
            parts = parameters.hot_part if is_hot else parameters.mild_part
            part = np.exp(context.random.uniform(*np.log(parts)))
            length = max(round(part * slices), parameters.shortest_episode * (1 + is_hot))
            chosen = dependents(view.draw() if slices > parameters.plain_view_after else views[0])
            is_elite = yield from self._cool(
                chosen, draw_start(context, parameters.start), temperature, length
            )
            reward = usual_gain.reward((context.account.gain - gain) / (self._slices - slices))
            for bandit in (temperatures, view):
                bandit.reward(max(reward, parameters.elite_reward * is_elite), effort=1.0 + is_hot)

    def _repair(self, dependents: Dependents, start: Floats) -> Generator[int, None, float]:
        """Seek a first solution while the violation falls. Returns its relative fall per slice."""
        context, parameters, progress = self._context, self._parameters, self._annealer.progress
        restart(self._annealer, start)
        fall, slices, few = 0.0, 0, parameters.few_rows
        while (
            slices < parameters.repair_slices + parameters.slices_per_fall * fall
            and not context.pool.has_solution
        ):
            fewest = progress.fewest_violated
            self._slice(dependents)
            if progress.fewest_violated < fewest:
                context.offer(self._annealer.best)
                if slices:
                    fall += math.log((fewest + few) / (progress.fewest_violated + few))
            slices += 1
            yield context.slice_work
        return fall / max(slices, 1)

    def _cool(
        self, dependents: Dependents, start: Floats, temperature: float, length: int
    ) -> Generator[int, None, bool]:
        """True if the last point joins the elite."""
        context, parameters, annealer = self._context, self._parameters, self._annealer
        restart(annealer, start)
        step, cooling = 0.0, min(parameters.cooling, parameters.warmest_end / temperature)
        while step < length:
            best, fewest = annealer.progress.best_objective, annealer.progress.fewest_violated
            annealer.settings.temperature = temperature * cooling ** (step / length)
            self._slice(dependents)
            if is_better := annealer.progress.best_objective < min(best, context.pool.cutoff()):
                context.offer(annealer.best)
            has_improved = is_better or annealer.progress.fewest_violated < fewest
            step += parameters.improving_step if has_improved else 1.0
            yield context.slice_work
        context.offer(annealer.best)
        last = context.offer(annealer.chain.x)
        if not context.must_economise:
            Recombiner(context).offer(last.x)
        return last in context.pool.elite()

    def _slice(self, dependents: Dependents) -> None:
        settings, progress = self._annealer.settings, self._annealer.progress
        settings.longest, settings.breadth = self._longest.draw(), self._breadth.draw()
        settings.greed, progress.descent = self._greed.draw(), 0.0
        anneal(self._context.space.mip, dependents, self._annealer, self._context.slice_work)
        self._slices += 1
        reward = self._usual_descent.reward(progress.descent)
        for bandit in (self._longest, self._breadth, self._greed):
            bandit.reward(reward)


def run(context: Context, parameters: AnnealingParameters) -> Slices:
    if context.space.integers:
        dependents = yield from claim_views(context, FOOTPRINT)
        yield from Annealing(context, parameters).find_first(dependents)
        yield from Annealing(context, parameters).improve(dependents)


WORKER = Worker("anneal", run, AnnealingParameters())
