"""Draws a neighbourhood and a way of fixing, solves the subproblem, and learns from the outcome."""

import os
import sys
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.arrays import Flags, Floats, Ints
from chap.search.bandit import Bandit
from chap.search.lns.neighbourhoods import Neighbourhoods
from chap.search.lns.subproblem import Restrictor, Subproblem
from chap.search.lns.subsolvers import Subsolver
from chap.search.worker import IDLE, WORK_PER_SECOND, Context, Slices

KINDS = (
    "ball",
    "rins",
    "groups",
    "rens",
    "walk",
    "window",
    "mutation",
    "crossover",
    "proximity",
    "repair",
)
FROM_INFEASIBLE = ("rens", "repair")

# What is fixed outside the neighbourhood:
# - choices: the integers that are on and follow no others, so that any other may replace them;
# - core: those, and the integers that are off and dear in the LP;
# - integers: all of them;
# - decisions: all variables that follow no others, the continuous ones too.
FIRST_SIZES = {"choices": 12, "integers": 100, "core": 20, "decisions": 100}

LEAST_SWEEPS = 10
MOST_WORK = 2e9
GROWTH, SHRINKAGE = 1.04, 0.8  # of the budget, after a call in vain and after a gain
FIRST_SOLUTION_FACTOR = 4  # more budget where there is no solution to start from


@dataclass
class Size:
    """The part of the variables to free. It settles where half of the subproblems get closed."""

    part: float
    updates: int = 0

    def update(self, closed: bool) -> None:
        odds = self.part / (1 - self.part)
        factor = 1.15 + 1 / (1 + self.updates / 2)
        odds = min(max(odds * factor if closed else odds / factor, 1e-6), 1e3)
        self.part, self.updates = odds / (1 + odds), self.updates + 1


class Lns:
    def __init__(self, context: Context, subsolver: Subsolver) -> None:
        self._context = context
        self._subsolver = subsolver
        self._space = space = context.space
        self._neighbourhoods = Neighbourhoods(context.pool, context.random)
        self._restrictor = Restrictor(space)
        self._kind = Bandit(KINDS, context.random)
        self._style = Bandit(tuple(FIRST_SIZES), context.random)
        self._sizes: dict[tuple[str, str], Size] = {}
        self._latest: dict[tuple[bool, str], Size] = {}  # a new size starts from a similar one
        self._budget = self._least_budget = max(subsolver.least_work, LEAST_SWEEPS * space.sweep)
        self._is_decision: Flags = context.pool.structure.followers().rank < 0
        self._zero = space.snap(np.zeros(space.size))

    def run(self) -> Slices:
        context = self._context
        while True:
            if not any(map(self._is_possible, KINDS)):
                yield IDLE
                continue
            kind, style = self._kind.draw(self._is_possible), self._style.draw(self._suits)
            gains, spent = context.account.gains, context.account.effort
            is_hopeless = yield from self._attempt(kind, style)
            paid = context.account.gains > gains
            effort = (context.account.effort - spent) * WORK_PER_SECOND / self._budget
            if os.environ.get("LOG"):
                print(
                    f"{context.pool.gate.elapsed():.2f}",
                    context.name,
                    kind,
                    style,
                    *self._log,
                    f"{effort:.2f} {self._budget:.1e}",
                    "PAID" * paid,
                    context.pool.gate.value,
                    file=sys.stderr,
                )
            self._kind.reward(paid, 0.1 + effort)
            self._style.reward(paid, (0.1 + effort) * (10 if is_hopeless and not paid else 1))
            self._budget *= SHRINKAGE if paid else GROWTH ** min(effort, 1.0)
            self._budget = min(max(self._budget, self._least_budget), MOST_WORK)

    def _is_possible(self, kind: str) -> bool:
        pool = self._context.pool
        if kind in ("rins", "rens") and pool.lp_point is None:
            return False
        if kind == "repair":
            return pool.has_partial()
        return kind == "rens" or len(pool.elite()) > (kind == "crossover")

    def _suits(self, style: str) -> bool:
        if style == "decisions":
            space = self._space
            return space.integers < space.size or not self._is_decision.all()
        return style != "core" or self._context.pool.lp_point is not None

    def _attempt(self, kind: str, style: str) -> Generator[int, None, bool]:
        """True if even a tiny neighbourhood was too much, as happens with the wrong style."""
        context, is_feasible = self._context, kind not in FROM_INFEASIBLE
        centre = self._centre(kind)
        fixable = self._fixable(centre, style)
        count = int(np.count_nonzero(fixable))
        size = self._size(kind, style, count)
        wanted = min(round(size.part * count) + 1, count)
        choose = getattr(self._neighbourhoods, "ball" if kind == "proximity" else kind)
        free = choose(centre, fixable, wanted) if wanted else np.zeros(0, np.int64)
        fixed = fixable | self._dear(centre) if style == "core" else fixable
        fixed[free] = False
        subproblem = self._restrict(kind, centre, fixed)
        yield self._restrictor.take_work() + 10 * self._space.size + 100_000
        closed = True
        if subproblem and len(subproblem.free):
            budget = self._budget * (1 if is_feasible else FIRST_SOLUTION_FACTOR)
            closed = yield from self._subsolver.solve(subproblem, budget, is_feasible)
        elif subproblem:
            context.offer(subproblem.outside)
        self._log = (
            wanted,
            count,
            subproblem and (len(subproblem.problem.rhs), len(subproblem.free)),
            closed,
        )
        size.update(closed)
        return not closed and wanted <= 2

    def _centre(self, kind: str) -> Floats:
        pool, random = self._context.pool, self._context.random
        if kind == "rens":
            assert pool.lp_point is not None
            assert pool.lp_point.x is not None
            return self._space.snap(pool.lp_point.x)
        if kind == "repair":
            return pool.draw_partial(random).x
        elite = pool.elite()
        return elite[0 if random.random() < 0.85 else random.integers(len(elite))].x

    def _fixable(self, centre: Floats, style: str) -> Flags:
        is_integer = self._space.program.integer
        if style == "integers":
            return is_integer.copy()
        if style == "decisions":
            return self._is_decision.copy()
        is_on: Flags = is_integer & (centre != self._zero)
        choices: Flags = is_on & self._is_decision
        return choices if choices.any() else is_on

    def _dear(self, centre: Floats) -> Flags:
        """The integer decisions that are off, except for a few times as many as are on."""
        is_integer, is_on = self._space.program.integer, centre != self._zero
        is_off = is_integer & ~is_on & self._is_decision
        dearness = self._neighbourhoods.dearness()
        spared = (
            int(self._context.random.uniform(3, 12) * np.count_nonzero(is_on & is_integer)) + 50
        )
        if spared >= np.count_nonzero(is_off):
            return np.zeros_like(is_off)
        dear: Flags = is_off & (dearness > np.partition(dearness[is_off], spared)[spared])
        return dear

    def _size(self, kind: str, style: str, count: int) -> Size:
        family = kind in FROM_INFEASIBLE, style
        if (kind, style) not in self._sizes:
            first = min(FIRST_SIZES[style] * (4 if family[0] else 1) / max(count, 1), 0.5)
            similar = self._latest.get(family, Size(first))
            self._sizes[kind, style] = Size(similar.part, similar.updates // 2)
        self._latest[family] = self._sizes[kind, style]
        return self._sizes[kind, style]

    def _restrict(self, kind: str, centre: Floats, fixed: Flags) -> Subproblem | None:
        pool, random, restrict = self._context.pool, self._context.random, self._restrictor.restrict
        gain = pool.least_gain()
        if kind in FROM_INFEASIBLE:
            # What is on goes first, since it propagates furthest.
            order: Ints = random.permutation(np.flatnonzero(fixed))
            order = order[np.argsort(centre[order] == self._zero[order], kind="stable")]
            return restrict(centre, np.zeros_like(fixed), pool.cutoff(), gain, order)
        objective = self._space.objective(centre)
        if kind == "proximity":
            subproblem = restrict(
                centre, fixed, objective - 10 * gain / (10 if self._space.granularity else 1), gain
            )
            return subproblem and subproblem.as_proximity()
        # An equally good point is no gain, but it moves the search along a plateau.
        sideways = random.random() < 0.4
        return restrict(centre, fixed, objective + (1e-3 * gain if sideways else -gain), gain)
