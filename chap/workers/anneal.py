"""Simulated annealing over compound moves, in episodes that grow longer as the search goes on."""

import itertools
from collections.abc import Generator

import numpy as np

from chap.arrays import Floats
from chap.kernels.cpu.annealing import Annealer, anneal, new_annealer, restart
from chap.kernels.cpu.chain import Followers
from chap.search.bandit import Bandit
from chap.search.structure import View
from chap.search.worker import SLICE_WORK, Context, Slices

SHORTEST_EPISODE = 6  # slices
EPISODE_PART = (0.03, 0.4)  # of all slices so far
COOLING = 0.2  # the heat at the end of an episode, relative to its start
REFRESH_SWEEPS = 60


class Annealing:
    def __init__(self, context: Context) -> None:
        self._context = context
        space, random = context.space, context.random
        self.annealer: Annealer = new_annealer(space.problem, space.pull(1.0), random)
        self.annealer.climate.refresh_work = max(REFRESH_SWEEPS * space.sweep, SLICE_WORK)
        self.slices = 0
        # These settings shape single moves, so each slice can judge them.
        self._longest = Bandit((40, 10, 200), random)
        self._breadth = Bandit((2000, 200, 20_000), random)
        self._greed = Bandit((0.1, 0.0, 0.6), random)
        self._usual_descents = 1.0

    def episode(
        self, followers: Followers, heat: float, length: int
    ) -> Generator[int, None, float]:
        """Cool down over so many slices. Returns how well it went, in [0, 1]."""
        context, annealer = self._context, self.annealer
        pool, weather = context.pool, annealer.weather
        step, reward = 0, 0.0
        while step < length:
            best, fewest = weather.best_objective, weather.fewest_violated
            annealer.climate.heat = heat * COOLING ** (step / length)
            self._slice(followers)
            if weather.best_objective < min(best, pool.cutoff()):
                context.offer(annealer.best)
                reward = 1.0
            elif weather.fewest_violated == fewest:
                step += 1
            yield SLICE_WORK
        context.offer(annealer.best)
        last = context.offer(annealer.chain.x)
        return max(reward, 0.2 * any(point is last for point in pool.elite()))

    def _slice(self, followers: Followers) -> None:
        climate, weather = self.annealer.climate, self.annealer.weather
        climate.longest, climate.breadth = self._longest.draw(), self._breadth.draw()
        climate.greed, weather.descents = self._greed.draw(), 0
        anneal(self._context.space.problem, followers, self.annealer, SLICE_WORK)
        self.slices += 1
        for bandit in (self._longest, self._breadth, self._greed):
            bandit.reward(min(weather.descents / self._usual_descents, 3.0))
        self._usual_descents += 0.2 * (weather.descents + 0.1 - self._usual_descents)


def run(context: Context) -> Slices:
    random, structure = context.random, context.pool.structure
    if context.space.integers == 0:
        return
    annealing = Annealing(context)
    heat = Bandit((0.1, 0.3, 0.03, 0.8), random)
    view: Bandit[View] = Bandit(("objective", "plain"), random)
    for episode in itertools.count():
        chosen = view.draw() if episode > 2 else "objective"
        if not context.pool.gate.best and (episode + context.copy) % 2:
            chosen = "demands"
        followers = structure.followers(chosen)
        yield context.space.sweep
        if not len(followers.decisions):
            followers = structure.followers("plain")
        restart(annealing.annealer, _start(context))
        part = np.exp(random.uniform(*np.log(EPISODE_PART)))
        length = max(SHORTEST_EPISODE, round(part * annealing.slices))
        reward = yield from annealing.episode(followers, heat.draw(), length)
        for bandit in (heat, view):
            bandit.reward(reward)


def _start(context: Context) -> Floats:
    pool, random = context.pool, context.random
    elite = pool.elite()
    if (not elite or random.random() < 0.2) and (partial := pool.take_partial(context.name)):
        return partial.x
    if elite:
        return elite[0 if random.random() < 0.75 else random.integers(len(elite))].x
    return context.space.snap(np.zeros(context.space.size))
