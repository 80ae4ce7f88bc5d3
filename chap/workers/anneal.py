"""Simulated annealing over compound moves, in episodes that grow longer as the search goes on."""

import math
from collections.abc import Callable, Generator

import numpy as np

from chap.arrays import Floats
from chap.kernels.cpu.annealing import anneal, new_annealer, restart
from chap.kernels.cpu.chain import Followers
from chap.search.bandit import Bandit, Record, Yardstick
from chap.search.memory import Footprint
from chap.search.structure import View
from chap.search.worker import SLICE_WORK, Context, Slices

SHORTEST_EPISODE = 6  # slices
HEATS = (0.15, 0.4, 0.04, 2.0)
COOLING, WARMEST_END = 0.12, 0.12
MILD_PART, HOT_PART = (0.03, 0.3), (0.25, 0.7)  # an episode's length, of all slices so far
REFRESH_SWEEPS = 60
MENDING_SLICES = 12  # are always granted; each per cent of the violated rows mended earns one more
FOOTPRINT, FOLLOWERS = Footprint(row=24, column=60), Footprint(nonzero=15, row=21, column=50)


class Annealing:
    def __init__(self, context: Context) -> None:
        self._context = context
        space, random = context.space, context.random
        self._annealer = new_annealer(space.problem, space.pull(1.0), random)
        self._annealer.climate.refresh_work = max(REFRESH_SWEEPS * space.sweep, SLICE_WORK)
        self.slices = 0
        # These settings shape single moves, so each slice can judge them.
        self._longest = Bandit((60, 15, 200), random)
        self._breadth = Bandit((2000, 200, 20_000), random)
        self._greed = Bandit((0.1, 0.0, 0.6), random)
        self._usual_descent = Yardstick()

    def mend(self, followers: Followers, start: Floats) -> Generator[int, None, float]:
        """Seek a first solution while the violation falls. Returns its relative fall per slice."""
        context, weather = self._context, self._annealer.weather
        restart(self._annealer, start)
        fall, slices = 0.0, 0
        while slices < MENDING_SLICES + 100 * fall and not context.pool.gate.best:
            fewest = weather.fewest_violated
            self._slice(followers)
            if weather.fewest_violated < fewest:
                context.offer(self._annealer.best)
                fall += math.log((fewest + 5) / (weather.fewest_violated + 5)) if slices else 0.0
            slices += 1
            yield context.slice_work
        return fall / max(slices, 1)

    def cool(
        self, followers: Followers, start: Floats, heat: float, length: int
    ) -> Generator[int, None, bool]:
        """Slices that improve the incumbent count half. True if the end point joins the elite."""
        context, annealer = self._context, self._annealer
        restart(annealer, start)
        step, cooling = 0.0, min(COOLING, WARMEST_END / heat)
        while step < length:
            best, fewest = annealer.weather.best_objective, annealer.weather.fewest_violated
            annealer.climate.heat = heat * cooling ** (step / length)
            self._slice(followers)
            if annealer.weather.best_objective < min(best, context.pool.cutoff()):
                context.offer(annealer.best)
                step += 0.5
            else:
                step += 0.5 if annealer.weather.fewest_violated < fewest else 1.0
            yield context.slice_work
        context.offer(annealer.best)
        return context.offer(annealer.chain.x) in context.pool.elite()

    def _slice(self, followers: Followers) -> None:
        climate, weather = self._annealer.climate, self._annealer.weather
        climate.longest, climate.breadth = self._longest.draw(), self._breadth.draw()
        climate.greed, weather.descent = self._greed.draw(), 0.0
        anneal(self._context.space.problem, followers, self._annealer, self._context.slice_work)
        self.slices += 1
        reward = self._usual_descent.judge(weather.descent)
        for bandit in (self._longest, self._breadth, self._greed):
            bandit.reward(reward)


def run(context: Context) -> Slices:
    if context.space.integers:
        yield from context.claim(FOOTPRINT + (FOLLOWERS if context.must_economise else Footprint()))
        followers: Callable[[View], Followers] = context.pool.structure.followers
        if context.must_economise:
            followers = _one_view_only(context)
        yield from _find_first(context, Annealing(context), followers)
        yield from _improve(context, Annealing(context), followers)


def _one_view_only(context: Context) -> Callable[[View], Followers]:
    """The one that suits the stage of the search."""
    kept: dict[View, Followers] = {}

    def followers(_: View) -> Followers:
        view: View = "objective" if context.pool.gate.best else "demands"
        if view not in kept:
            kept.clear()
            kept[view] = context.pool.structure.unshared_followers(view)
        return kept[view]

    return followers


def _find_first(
    context: Context, annealing: Annealing, followers: Callable[[View], Followers]
) -> Slices:
    views: tuple[View, ...] = ("objective", "demands")
    view, usual_fall = Bandit(views[:: -1 if context.copy % 2 else 1], context.random), Yardstick()
    while not context.pool.gate.best:
        is_fresh = annealing.slices < 2 * MENDING_SLICES or context.random.random() < 0.3
        start = _zero(context) if is_fresh else _start(context)
        fall = yield from annealing.mend(followers(view.draw()), start)
        view.reward(usual_fall.judge(fall))


def _improve(
    context: Context, annealing: Annealing, followers: Callable[[View], Followers]
) -> Slices:
    random, usual_gain = context.random, Yardstick()
    heats = Bandit(HEATS, random, context.shared("heats", Record(len(HEATS))))
    view: Bandit[View] = Bandit(("objective", "plain"), random)
    while True:
        heat, gain, slices = heats.draw(), context.account.gain, annealing.slices
        part = np.exp(random.uniform(*np.log(HOT_PART if heat > 1 else MILD_PART)))
        length = max(round(part * slices), SHORTEST_EPISODE * (2 if heat > 1 else 1))
        chosen = followers(view.draw() if slices > 50 else "objective")
        is_elite = yield from annealing.cool(chosen, _start(context), heat, length)
        reward = usual_gain.judge((context.account.gain - gain) / (annealing.slices - slices))
        for bandit in (heats, view):
            bandit.reward(max(reward, 0.2 * is_elite), effort=2.0 if heat > 1 else 1.0)


def _zero(context: Context) -> Floats:
    return context.space.snap(np.zeros(context.space.size))


def _start(context: Context) -> Floats:
    pool, random = context.pool, context.random
    elite = pool.elite()
    if (not elite or random.random() < 0.15) and pool.has_partial():
        return pool.draw_partial(random).x
    if elite:
        return elite[0 if random.random() < 0.75 else random.integers(len(elite))].x
    return _zero(context)
