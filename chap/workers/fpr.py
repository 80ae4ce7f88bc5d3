"""Fix-propagate-repair, steered by the model alone, by an LP point or by a partial point."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chap.arrays import Floats
from chap.search.bandit import Bandit
from chap.search.fixer import Fixer, Tactic
from chap.search.pool import Point
from chap.search.relaxation import LpPoint
from chap.search.space import SearchSpace
from chap.search.worker import Context, Slices


class Guide(NamedTuple):
    target: Floats
    urgency: Floats  # the most urgent integer is fixed first
    lean: Floats  # which variable leaves its target when a row needs one to


class Strategies:
    def __init__(self, context: Context) -> None:
        self._space = space = context.space
        self._random = context.random
        columns = space.problem.columns
        self._length = np.diff(columns.start).astype(float)
        owner = np.repeat(np.arange(space.size), np.diff(columns.start))
        self._up_locks = np.bincount(owner, columns.value > 0, space.size)
        self._down_locks = self._length - self._up_locks
        self._zero = space.snap(np.zeros(space.size))

    def _bound(self, upward: Floats) -> Floats:
        """Each variable at the bound that the sign points to, or near zero if there is none."""
        program = self._space.program
        bound = np.where(upward > 0, program.upper, np.where(upward < 0, program.lower, np.inf))
        return np.where(np.isfinite(bound), bound, self._zero)

    def _noise(self) -> Floats:
        return self._random.random(self._space.size)

    def _thrift(self) -> Floats:
        """Prefer to raise what costs least for each row that it helps."""
        spread = self._random.choice((0.01, 0.3, 1.0))
        price = self._space.pull(1.0) / np.maximum(self._down_locks, 1)
        thrift: Floats = -price * (1 + spread * self._noise()) - 1e-6 * self._noise()
        return thrift

    def locks(self) -> Guide:
        upward = self._down_locks - self._up_locks
        return Guide(self._bound(upward), self._length + self._noise(), self._thrift())

    def cheap(self) -> Guide:
        thrift = self._thrift()
        return Guide(self._bound(-self._space.program.cost), np.abs(thrift), thrift)

    def dear(self) -> Guide:
        in_order = -np.arange(self._space.size, dtype=float)
        return Guide(self._bound(self._space.program.cost), in_order, in_order)

    def greedy(self) -> Guide:
        """Raise the cheapest binaries until propagation holds the others down."""
        thrift = self._thrift()
        binary = np.arange(self._space.size) < self._space.binaries
        return Guide(np.where(binary, 1.0, self._zero), thrift, thrift)

    def in_order(self) -> Guide:
        """Modellers number their variables by time or place, which is often a good order."""
        in_order = -np.arange(self._space.size) * (1 + 0.05 * self._random.random() * self._noise())
        return Guide(self._zero, in_order, in_order)

    def at_random(self) -> Guide:
        return Guide(self._zero, self._noise(), self._noise())

    def around(self, point: Point) -> Guide:
        """Variables of the violated rows first, so that the rest must make way for them."""
        involved = np.zeros(self._space.size)
        involved[self._space.matrix[point.violated].indices] = 1.0
        return Guide(point.x, involved + self._noise(), self._thrift())

    def along(self, point: LpPoint, order: str) -> Guide:
        space, x = self._space, point.x
        assert x is not None
        jitter = self._random.choice((1e-3, 0.1, 0.4)) * self._noise()
        target = (
            space.snap(x) if self._random.random() < 0.5 else space.round_at_random(x, self._random)
        )
        lean = x - target + jitter
        if order == "largest":
            # Fixing a binary to one propagates furthest; the zeros follow from it.
            target[: space.binaries] = x[: space.binaries] > 0.01
            return Guide(target, np.minimum(x, 1.0) + jitter * (x > 0.01), x + jitter)
        if order == "reduced costs" and point.reduced_costs is not None:
            urgency = np.abs(point.reduced_costs) * (1 + jitter)
        elif order == "duals" and point.duals is not None:
            urgency = (abs(space.program.matrix).T @ np.abs(point.duals)) * (1 + jitter)
        else:
            urgency = jitter - np.abs(x - target)
        return Guide(target, urgency, lean)


def run(context: Context) -> Slices:
    space, pool, random = context.space, context.pool, context.random
    fixer, strategies = Fixer(space, random), Strategies(context)
    lp_free: tuple[Callable[[], Guide], ...] = (
        strategies.locks,
        strategies.cheap,
        strategies.in_order,
        strategies.greedy,
        strategies.dear,
        strategies.at_random,
    )
    lp_orders = Bandit(("largest", "least fractional", "reduced costs", "duals"), random)
    blind = Bandit(lp_free, random)
    lookback = Bandit((8, 0, 1, 1000), random)
    patience = Bandit((1, 10, 200), random)
    repair = Bandit((False, True), random)
    staged = Bandit((False, True) if 0 < space.binaries < space.size else (False,), random)
    results: list[tuple[int, float]] = []
    for attempt in itertools.count():
        drawn: list[Bandit[Any]] = [lookback, patience, repair, staged]
        if attempt < len(lp_free) and not pool.lp_point:
            guide = lp_free[attempt]()
        elif pool.lp_point and random.random() < 0.6:
            guide = strategies.along(pool.lp_point, lp_orders.draw())
            drawn.append(lp_orders)
        elif random.random() < 0.4 and (partial := pool.take_partial(context.name)):
            guide = strategies.around(partial)
        else:
            guide = blind.draw()()
            drawn.append(blind)
        tactic = Tactic(lookback.draw(), patience.draw(), repair.draw(), staged.draw())
        yield from _fix_all(fixer, space, guide, tactic)
        point = context.offer(fixer.domain.point)
        result = len(point.violated), point.objective
        beaten = sum(result < other for other in results) / max(len(results), 1)
        results = [*results[-30:], result]
        for bandit in drawn:
            bandit.reward(beaten**2)


def _fix_all(fixer: Fixer, space: SearchSpace, guide: Guide, tactic: Tactic) -> Slices:
    """Integers by urgency, then the continuous variables, for which `polish` may do better."""
    order = np.argsort(-guide.urgency[: space.integers], kind="stable")
    left = None
    if tactic.binaries_only:
        # Where the other variables merely follow the binaries, propagating them once is enough.
        yield from fixer.fix(order[order < space.binaries], guide.target, tactic, lean=guide.lean)
        left, tactic = (
            (fixer.domain.lower, fixer.domain.upper),
            replace(tactic, binaries_only=False),
        )
    order = np.concatenate([order, np.arange(space.integers, space.size)])
    yield from fixer.fix(order, guide.target, tactic, lean=guide.lean, within=left)
