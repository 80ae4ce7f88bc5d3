"""A second act: once the search stalls, LNS descends from somewhere else, and the ends are merged.

An island is a descent that compares its points only with each other, so it can pass through
solutions that are far worse than the incumbent. When it ends, partition crossover carries its
better parts over, and its best point may join the elite as a parent. A bandit chooses its start:

    afresh  from an LP point or an infeasible point, whatever the first solution near it costs
    kick    from the incumbent, with a penalty on a part of its support for the first calls
    elite   from an elite point that no island has left from; without one, it is a kick
"""

import itertools
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from chap.heuristics.box import boxed
from chap.heuristics.lns.driver import Driver
from chap.heuristics.lns.state import LnsStatistics, SearchParameters, new_lns, view_of
from chap.heuristics.lns.worker import FOOTPRINT, LP_FOOTPRINT
from chap.heuristics.recombination import Recombiner
from chap.kernels.cpu.lns.adaptation import AdaptationParameters
from chap.kernels.cpu.lns.search import DRAW
from chap.kernels.cpu.lns.subproblem import lift
from chap.portfolio.bandit import luby
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Fraction, NonNegative, Positive, PositiveCount

Start = Literal["afresh", "kick", "elite"]

_NONE = np.zeros(0)


@dataclass(frozen=True)
class IslandParameters(WorkerParameters):
    share: Share = Share(3, stalled=14, threads_per_copy=6)
    # Subproblems stay small, since a descent needs many.
    search: SearchParameters = SearchParameters(adaptation=AdaptationParameters(growth=1.0))
    least_stall: Fraction = 0.3  # before the first island
    starts: tuple[Start, ...] = get_args(Start)
    # A kick draws from these ranges:
    kicked_part: tuple[Fraction, Fraction] = (0.2, 1.0)  # of the support
    penalty: tuple[Positive, Positive] = (1.0, 4.0)  # times the mean cost in the support
    kick_calls: PositiveCount = 6
    patience: PositiveCount = 20  # calls in vain, after which island k ends, times luby(k)
    elite_reward: NonNegative = 0.2  # for a new point in the elite's better half


class IslandStatistics(LnsStatistics):
    """A pool entry. What pays in a descent differs from what pays at a stalled incumbent."""


class Island(Driver):
    def __init__(self, context: Context, parameters: IslandParameters) -> None:
        statistics = context.pool.entry(IslandStatistics(context.bandits))
        lns = new_lns(context.space, context.random, statistics, parameters.search)
        super().__init__(context, lns, parameters.search)
        self._islands = parameters
        self._x, self._value = _NONE, np.inf  # its best point, by the costs in force
        self._improved_in = 0  # the number of a call

    def explore(self, start: Start, patience: int) -> Generator[int, None, Floats]:
        """The island's best point; empty if it has found none."""
        context, parameters = self._context, self._islands
        cost = context.space.program.cost
        unvisited = context.pool.take_elite(context.name) if start == "elite" else None
        x = (unvisited or context.pool.elite()[0]).x
        if start != "afresh" and not unvisited:
            penalised = cost + self._penalties(x)
            x = yield from self._descend(x, penalised, patience, most_calls=parameters.kick_calls)
        return (yield from self._descend(_NONE if start == "afresh" else x, cost, patience))

    def _penalties(self, x: Floats) -> Floats:
        """They push integers of the support towards zero."""
        space, random = self._context.space, self._context.random
        away = (x - space.zero()) * space.program.integer
        price = np.abs(space.program.cost)
        paid = (price * np.abs(x - space.zero())).sum() or price.max()
        part = random.uniform(*self._islands.kicked_part)
        usual = random.uniform(*self._islands.penalty) * paid / max(np.abs(away).sum(), 1)
        penalties: Floats = usual * np.sign(away) * (random.random(space.size) < part)
        return penalties * random.exponential(size=space.size)

    def _descend(
        self, x: Floats, cost: Floats, patience: int, most_calls: float = np.inf
    ) -> Generator[int, None, Floats]:
        context, call = self._context, self._lns.call
        self._mip = boxed(context.space)._replace(cost=cost)
        self._x, self._value = x, float((cost * x).sum()) if len(x) else np.inf
        call.stage, self._improved_in, last = DRAW, call.number, call.number + most_calls
        while call.number < min(self._improved_in + patience, last):
            view = view_of(context.pool, context.random, self._parameters.outside_lp)
            view = view._replace(best=self._x, cutoff=self._value - view.least_gain)
            if not (len(view.best) or len(view.lp_point) or len(view.partial)):
                break
            yield from self._slice(context.pool.structure.features, view)
        return self._x

    def _offer(self, x: Floats) -> None:
        """Only a new incumbent goes to the pool at once, or the way would crowd out the elite."""
        context, call, space = self._context, self._lns.call, self._context.space
        x = space.snap(lift(self._lns.subproblem, x))
        if not space.is_feasible(x):
            return
        if space.objective(x) <= context.pool.cutoff():
            context.offer(x)
        call.found = float((self._mip.cost * x).sum())
        if call.found <= self._value - context.pool.least_gain():
            call.gain += min(self._value - call.found, 1 + abs(call.found))
            self._improved_in = call.number
        if call.found < self._value + context.pool.least_gain():
            self._x, self._value = x, min(call.found, self._value)


def run(context: Context, parameters: IslandParameters) -> Slices:
    space, pool = context.space, context.pool
    if not space.integers or context.must_economise:
        return
    while not (pool.has_solution and pool.stall() >= parameters.least_stall and pool.elite()):
        yield IDLE
    yield from context.claim(FOOTPRINT + LP_FOOTPRINT + Recombiner.FOOTPRINT)
    island, recombiner = Island(context, parameters), Recombiner(context)
    starts = context.bandit(parameters.starts)
    for number in itertools.count(1):
        start, gain, is_good = starts.draw(), context.account.gain, False
        x = yield from island.explore(start, parameters.patience * luby(number))
        if len(x):
            known = {point.pattern for point in pool.elite()}
            recombiner.offer(x)
            end, elite = context.offer(x), pool.elite()
            is_good = end.pattern not in known and end in elite[: len(elite) // 2]
        starts.reward(1.0 if context.account.gain > gain else parameters.elite_reward * is_good)
        yield space.sweep


WORKER = Worker("islands", run, IslandParameters())
