"""Fix-propagate-repair (Salvagnin, Roberti and Fischetti, Math. Prog. Comp. 17, 2025).

An attempt fixes all variables with a `Fixer`. Its guide gives the order and the values, and its
tactic says what to do on a conflict. After a fixed opening, bandits draw both. Their reward is q²,
where q is the part of the recent attempts that this one beats: by violated rows, then by objective.
A packing or covering model opens with a greedy construction, which `prices.py` guides.
"""

from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np

from chap.heuristics.fixer import Fixer, FixerParameters, Tactic
from chap.heuristics.fpr import prices
from chap.heuristics.fpr.guides import Guide, GuideParameters, Guides, LpOrder
from chap.heuristics.fpr.prices import PriceParameters
from chap.heuristics.fpr.residuals import ResidualParameters, absorb_residuals
from chap.portfolio.bandit import Bandit
from chap.portfolio.elite import Point
from chap.portfolio.share import Share
from chap.portfolio.worker import Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import Count, Fraction, Parameters, Positive, PositiveCount

FOOTPRINT = Fixer.FOOTPRINT + Footprint(column=60)


@dataclass(frozen=True)
class Opening(Parameters):
    """The first tactic of each LP-free guide. They differ widely, so that one soon succeeds."""

    by_prices: Tactic = Tactic(patience=1)
    locks: Tactic = Tactic(patience=1)
    in_order: Tactic = Tactic(patience=1, binaries_only=True)
    good_objective: Tactic = Tactic(lookback=8, patience=1, repair=True)
    greedy: Tactic = Tactic(lookback=1, patience=1, binaries_only=True)
    bad_objective: Tactic = Tactic(patience=10, repair=True)
    at_random: Tactic = Tactic(lookback=1000, patience=1)


@dataclass(frozen=True)
class FprParameters(WorkerParameters):
    share: Share = Share(0.3, opening=4, head_start=0.1, threads_per_copy=8, early_copies=1)
    opening: Opening = Opening()
    guides: GuideParameters = GuideParameters()
    prices: PriceParameters = PriceParameters()
    greedy_slice: Count = 300_000_000  # the most work of a slice in `build_greedily`
    fixer: FixerParameters = FixerParameters()
    residuals: ResidualParameters = ResidualParameters()
    from_lp: Fraction = 0.5  # the chance that the LP point guides an attempt
    from_partial: Fraction = 0.4  # else, that a partial point does
    # The bandits' arms; see `Tactic` for the last four.
    lp_orders: tuple[LpOrder, ...] = get_args(LpOrder)
    lookback: tuple[Count, ...] = (0, 8, 1, 1000)
    patience: tuple[Count, ...] = (1, 10, 200)
    repair: tuple[bool, ...] = (True, False)
    binaries_only: tuple[bool, ...] = (False, True)
    recent_attempts: PositiveCount = 30  # that an attempt is ranked among
    reward_exponent: Positive = 2


class FixPropagateRepair:
    def __init__(self, context: Context, parameters: FprParameters) -> None:
        self._context, self._parameters = context, parameters
        space, random = context.space, context.random
        self._fixer = Fixer(space, random, parameters.fixer)
        self._guides = Guides(space, random, self._fixer.real_bounds, parameters.guides)
        self._priced_guides: list[Callable[[], Guide]] = []

    def build_greedily(self) -> Slices:
        space, fixer, parameters = self._context.space, self._fixer, self._parameters
        ratios = yield from prices.log_ratios(space, fixer.lower, fixer.upper, parameters.prices)
        self._priced_guides = [partial(self._guides.by_prices, ratios)]
        guide = self._guides.by_prices(ratios, is_noisy=False)
        yield from self._attempt(guide, parameters.opening.by_prices)

    def open(self) -> Slices:
        for make_guide, tactic in self._lp_free_guides().items():
            yield from self._attempt(make_guide(), tactic)

    def search(self) -> Slices:
        context, parameters, guides = self._context, self._parameters, self._guides
        pool, random = context.pool, context.random
        lp_free = context.bandit([*self._priced_guides, *self._lp_free_guides()])
        lp_order = context.bandit(parameters.lp_orders)
        lookback = context.bandit(parameters.lookback)
        patience = context.bandit(parameters.patience)
        repair = context.bandit(parameters.repair)
        binaries_only = context.bandit(parameters.binaries_only)
        results: deque[tuple[int, float]] = deque(maxlen=parameters.recent_attempts)
        while True:
            drawn: list[Bandit[Any]] = [lookback, patience, repair, binaries_only]
            if (lp_point := pool.draw_lp_point(random)) and random.random() < parameters.from_lp:
                guide = guides.from_lp(lp_point, lp_order.draw())
                drawn.append(lp_order)
            elif start := self._partial_point():
                guide = guides.from_partial(start)
            else:
                guide = lp_free.draw()()
                drawn.append(lp_free)
            tactic = Tactic(lookback.draw(), patience.draw(), repair.draw(), binaries_only.draw())
            point = yield from self._attempt(guide, tactic)
            result = len(point.violated), point.objective
            beaten = sum(result < other for other in results) / max(len(results), 1)
            results.append(result)
            for bandit in drawn:
                bandit.reward(beaten**parameters.reward_exponent)

    def _partial_point(self) -> Point | None:
        context = self._context
        is_wanted = context.random.random() < self._parameters.from_partial
        return context.pool.take_partial(context.name) if is_wanted else None

    def _lp_free_guides(self) -> dict[Callable[[], Guide], Tactic]:
        guides, opening = self._guides, self._parameters.opening
        tactics: dict[Callable[[], Guide], Tactic] = {
            guides.locks: opening.locks,
            guides.in_order: opening.in_order,
            guides.good_objective: opening.good_objective,
            guides.greedy: opening.greedy,
            guides.bad_objective: opening.bad_objective,
            guides.at_random: opening.at_random,
        }
        if self._context.is_large:  # going through the columns in order is several times as fast
            return {guides.bad_objective: opening.bad_objective, **tactics}
        return tactics

    def _attempt(self, guide: Guide, tactic: Tactic) -> Generator[int, None, Point]:
        """Fix the integers by priority, then the continuous variables, and offer the point."""
        context, space, fixer = self._context, self._context.space, self._fixer
        order = np.argsort(-guide.priority[: space.integers], kind="stable")
        bounds = None
        if tactic.binaries_only and 0 < space.binaries < space.size:
            # Where the binaries decide the other variables, propagating those once is enough.
            binaries = order[order < space.binaries]
            yield from fixer.fix(binaries, guide.target, tactic, lean=guide.lean)
            bounds = fixer.domain.lower, fixer.domain.upper
        order = np.concatenate([order, np.arange(space.integers, space.size)])
        tactic = replace(tactic, binaries_only=False)
        yield from fixer.fix(order, guide.target, tactic, lean=guide.lean, within=bounds)
        point = context.offer(fixer.domain.point)
        corrected = absorb_residuals(space, point, self._parameters.residuals)
        return point if corrected is None else context.offer(corrected)


def run(context: Context, parameters: FprParameters) -> Slices:
    is_greedy = (
        context.copy == 0
        and (FOOTPRINT + prices.FOOTPRINT).of(context.space) <= context.memory.capacity
        and prices.is_packing_or_covering(context.space, parameters.prices)
    )
    yield from context.claim(FOOTPRINT + (prices.FOOTPRINT if is_greedy else Footprint()))
    fpr = FixPropagateRepair(context, parameters)
    if is_greedy:
        # These models have trivial solutions, after which this worker's turns are few.
        yield from _joined(fpr.build_greedily(), parameters.greedy_slice)
    if context.copy == 0:
        yield from fpr.open()
    yield from fpr.search()


def _joined(slices: Slices, most_work: int) -> Slices:
    total = 0
    for work in slices:
        total += work
        if total >= most_work:
            yield total
            total = 0
    yield max(total, 1)


WORKER = Worker("fpr", run, FprParameters(), builds=True, stays=True)
