"""Runs the fix-and-propagate kernel in slices, for the workers that round points."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.arrays import Floats, Ints
from chap.kernels.cpu.containers import size
from chap.kernels.cpu.domain import load
from chap.kernels.cpu.fixing import fix_variables, new_fixing
from chap.search.memory import Footprint
from chap.search.space import SearchSpace
from chap.search.worker import SLICE_WORK

SWEEPS = 100  # over the matrix, after which one run gives up
LEAST_WORK = 2_000_000


@dataclass(frozen=True)
class Tactic:
    """See `Plan` in the kernel."""

    lookback: int = 0
    patience: int = 0
    repair: bool = False
    binaries_only: bool = False  # leaves the other variables' bounds alone


class Fixer:
    """After `fix`, `domain` holds the bounds that are left and the target clipped into them."""

    FOOTPRINT = Footprint(row=55, column=110)

    def __init__(self, space: SearchSpace, random: np.random.Generator) -> None:
        self._problem = space.boxed
        self.lower, self.upper = space.boxed.lower, space.boxed.upper
        self._fixing = new_fixing(self._problem, random)
        self._most_work = max(SWEEPS * space.sweep, LEAST_WORK)
        self.domain = self._fixing.domain

    def fix(
        self,
        order: Ints,
        target: Floats,
        tactic: Tactic,
        *,
        lean: Floats | float = 0.0,
        within: tuple[Floats, Floats] | None = None,
    ) -> Generator[int, None, bool]:
        """Fix the variables of `order` as near to `target` as they can be. False if rows broke."""
        fixing, domain = self._fixing, self.domain
        plan, position, counts = fixing.plan, fixing.position, domain.counts
        domain.lower[:], domain.upper[:] = within or (self.lower, self.upper)
        domain.target[:], fixing.lean[:], fixing.order[: len(order)] = target, lean, order
        plan.length, plan.hurry_at = len(order), counts.work + self._most_work
        plan.lookback, plan.patience, plan.repair = tactic.lookback, tactic.patience, tactic.repair
        position.next_in_order = position.depth = position.furthest = 0
        position.backtracks = position.tolerated = 0
        problem = self._problem
        counts.tightened = problem.binaries if tactic.binaries_only else len(target)
        reported, done = counts.work, False
        load(problem, domain)
        while not done:
            done = fix_variables(problem, fixing, SLICE_WORK)
            yield 50_000 + int(counts.work - reported)
            reported = counts.work
        return bool(size(domain.broken) == 0)
