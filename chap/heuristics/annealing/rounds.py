"""A population of points on the GPU, which anneals a round at a time.

Between rounds, copies of the best points replace the worst, as in population annealing (Wang,
Machta and Katzgraber, arXiv 1508.05647), but by rank, since the points are far from equilibrium.
The fewer points share the warps, the deeper each is searched, and the more often two chains clash.
So the population doubles while many clash, and halves while few do. Whether depth or selection pays
more depends on the model, so a bandit chooses the limits.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chap.kernels.cpu.annealing.chain import Dependents
from chap.kernels.cpu.annealing.search import MoveParameters
from chap.kernels.cpu.mip import TOLERANCE
from chap.kernels.cuda.annealing.layout import Settings
from chap.portfolio.bandit import RewardScale
from chap.portfolio.worker import Context, Slices
from chap.presolve.footprint import Footprint
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats, Ints
from chap.runtime.parameters import Fraction, NonNegative, Parameters, Positive, PositiveCount

if TYPE_CHECKING:
    from chap.kernels.cuda.annealing.population import Report

Counts = tuple[PositiveCount, PositiveCount]

FOOTPRINT = Footprint(row=40, column=30)
ROUND_WORK = 25_000  # what a round counts as against a work limit, which the CPUs are to use up


@dataclass(frozen=True)
class Pacing(Parameters):
    """Episodes grow longer as the search goes on, and their rounds with them."""

    shortest_episode: Positive = 0.06  # seconds
    episode_part: tuple[Positive, Positive] = (0.02, 0.4)  # its length, of the worker's time so far
    rounds_per_episode: PositiveCount = 30
    round_seconds: tuple[Positive, Positive] = (0.003, 0.02)  # the least and the most

    def draw(self, context: Context) -> tuple[float, float]:
        """The seconds of an episode, and of each of its rounds."""
        part = math.exp(context.random.uniform(*np.log(self.episode_part)))
        length = max(part * context.account.effort, self.shortest_episode)
        return length, float(np.clip(length / self.rounds_per_episode, *self.round_seconds))


@dataclass(frozen=True)
class RoundParameters(Parameters):
    move: MoveParameters = MoveParameters()
    # The arms of the bandits that shape single moves; see `Settings` in the kernel.
    longest: tuple[PositiveCount, ...] = (40, 12, 120)
    breadth: tuple[PositiveCount, ...] = (1000, 100, 8000)
    greed: tuple[NonNegative, ...] = (0.1, 0.0, 0.6)
    costly_opening: Fraction = 0.2
    # The arms of the bandit that gives each episode its fewest and its most points:
    replicas: tuple[Counts, ...] = ((16, 256),)
    clashing: tuple[Fraction, Fraction] = (0.2, 0.5)  # the part of the accepted chains to aim for
    replaced: Fraction = 0.5  # of the points, after each round
    kept_weight: Fraction = 0.9  # of what the rows' weights have gained, after each round
    refresh_work: PositiveCount = 30_000_000  # the most, for all points together
    slot_bits: tuple[PositiveCount, PositiveCount] = (8, 12)  # an overlay has 2 to this power
    overflowing: Fraction = 0.15  # of the chains; with more, the overlays double
    unit_smoothing: Fraction = 0.2  # how far the temperature's unit follows a round's estimate
    warps: PositiveCount = 24  # on a multiprocessor; the rest of it is left to the LPs' kernels
    longest_wait: NonNegative = 0.05  # seconds to which a round stretches while the host is busy
    part_of_free_memory: Fraction = 0.3


class Leader(NamedTuple):
    """The best of the present points."""

    place: int
    violated: float  # rows
    objective: float


def resample(staying: Ints, count: int) -> Ints:
    """The parents of `count` points, from those that stay, best first.

    A point keeps its place if it can, so that all copies can be made at once.
    """
    staying, parents = staying[:count], np.full(count, -1)
    parents[staying[staying < count]] = staying[staying < count]
    donors = np.concatenate([staying[staying >= count], np.resize(staying, count)])
    parents[parents < 0] = donors[: np.count_nonzero(parents < 0)]
    return parents


class Rounds:
    """`space` is the context's, or the same with the objective as its last row."""

    def __init__(self, context: Context, space: SearchSpace, parameters: RoundParameters) -> None:
        from chap.kernels.cuda.annealing.population import Population

        self._context, self._parameters = context, parameters
        most = max(most for _, most in parameters.replicas)
        wanted = min(most, max(parameters.refresh_work // space.sweep, 2))
        capacity = Population.capacity(space.mip, wanted, parameters.part_of_free_memory)
        self._population = Population(space.mip, space.scaled_cost(1.0), capacity)
        self._capacity, self._counts = capacity, (1, capacity)
        self._count = round(np.sqrt(capacity * min(parameters.replicas[0][0], capacity)))
        self.replicas = context.bandit(parameters.replicas)
        self._slots: dict[int, int] = {}  # for each view
        self._unit = 0.0  # of the temperature
        self._target, self._host_seconds = math.inf, 0.0
        self._parents, self._kept_weight = np.zeros(1, np.int64), 0.0
        self._order = self._parents  # of the points, best first
        self._longest = context.bandit(parameters.longest)
        self._breadth = context.bandit(parameters.breadth)
        self._greed = context.bandit(parameters.greed)
        self._usual_descent = RewardScale()
        self.leader = Leader(0, math.inf, math.inf)

    def prepare(self, dependents: Dependents) -> None:
        """Send a view to the GPU, which its first round would do otherwise."""
        self._population.upload(dependents)

    def restart(self, x: Floats) -> None:
        fewest, most = self.replicas.draw()
        self._counts = min(fewest, self._capacity), min(most, self._capacity)
        self._resize(1)
        self._population.set_point(0, x)
        self._parents, self._kept_weight = np.zeros(self._count, np.int64), 0.0
        self.leader = Leader(0, math.inf, math.inf)

    def aim_at(self, target: float) -> None:
        """Set the side of the objective's row."""
        if target != self._target:
            self._target = target
            self._population.set_last_rhs(target)

    def leading_point(self) -> Floats:
        return self._population.point(self.leader.place)

    def best_points(self, count: int) -> list[Floats]:
        return [self._population.point(int(place)) for place in self._order[:count]]

    def run(
        self,
        dependents: Dependents,
        temperature: float,
        seconds: float,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> Slices:
        """One round. `meanwhile` is called while the GPU works, which it does at least as long."""
        population, parameters = self._population, self._parameters
        settings = self._settings(dependents, temperature, max(seconds, self._host_seconds))
        population.refresh(self._parents, self._kept_weight)
        population.start(dependents, settings, population.warps(settings.slots, parameters.warps))
        try:
            started = time.perf_counter()
            meanwhile()
            self._host_seconds = min(time.perf_counter() - started, parameters.longest_wait)
        finally:
            report = population.finish()  # the arrays must not be freed under a running kernel
        self._learn(report)
        self._resize_overlays(report, dependents)
        self._select(report)
        yield ROUND_WORK

    def _settings(self, dependents: Dependents, temperature: float, seconds: float) -> Settings:
        context, parameters, pool = self._context, self._parameters, self._context.pool
        own = math.inf if self.leader.violated else self.leader.objective - pool.least_gain()
        return Settings(
            cutoff=min(pool.cutoff(), own),
            cycles=self._population.cycles(seconds),
            seed=int(context.random.integers(2**31)),
            replicas=len(self._parents),
            slots=self._slots.setdefault(id(dependents), 2 ** parameters.slot_bits[0]),
            longest=self._longest.draw(),
            breadth=self._breadth.draw(),
            temperature=temperature * self._unit,
            greed=self._greed.draw(),
            costly_opening=parameters.costly_opening,
            **vars(parameters.move),
        )

    def _learn(self, report: "Report") -> None:
        parameters, tally = self._parameters, report.tally
        reward = self._usual_descent.reward(tally.descent / len(report.replicas))
        for bandit in (self._longest, self._breadth, self._greed):
            bandit.reward(reward)
        if tally.small_rise > 0:
            unit = self._unit or tally.small_rise
            self._unit = unit * (tally.small_rise / unit) ** parameters.unit_smoothing
        if tally.accepted:
            few, many = parameters.clashing
            clashing = 1 - tally.committed / tally.accepted
            self._resize(2 if clashing > many else 0.5 if clashing < few else 1)

    def _resize(self, factor: float) -> None:
        fewest, most = self._counts
        self._count = int(min(max(factor * self._count, fewest), most))

    def _resize_overlays(self, report: "Report", dependents: Dependents) -> None:
        parameters, tally, slots = self._parameters, report.tally, self._slots[id(dependents)]
        least, most = parameters.slot_bits
        if tally.overflows > parameters.overflowing * tally.chains:
            slots *= 2 if slots < 2**most and self._population.warps(2 * slots) else 1
        elif tally.large < parameters.overflowing / 3 * tally.chains:
            slots = max(slots // 2, 2**least)
        self._slots[id(dependents)] = slots

    def _select(self, report: "Report") -> None:
        pool, parameters = self._context.pool, self._parameters
        violated, objective = report.replicas["violated"], report.replicas["objective"]
        # A point that misses only the target, and beats the cutoff, is a solution worth having.
        is_near_miss = (self._target + TOLERANCE < objective) & (objective <= pool.cutoff())
        violated = np.where(is_near_miss & (violated == 1), 0, violated)
        cost = np.where(violated > 0, 0.0, objective)
        order = self._order = np.lexsort((self._context.random.random(len(cost)), cost, violated))
        best = int(order[0])
        self.leader = Leader(best, int(violated[best]), float(objective[best]))
        is_worse = (violated > violated[best]) | (cost > cost[best] + pool.least_gain())
        leaving = min(int(parameters.replaced * len(order)), int(is_worse.sum()))
        self._parents = resample(order[: len(order) - leaving], self._count)
        self._kept_weight = parameters.kept_weight
