"""Fix-and-propagate in slices, for the heuristics that round points. The kernel explains it."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.heuristics.box import boxed
from chap.kernels.cpu.containers import size
from chap.kernels.cpu.propagation.domain import load
from chap.kernels.cpu.propagation.fixing import fix_variables, new_fixing
from chap.kernels.cpu.propagation.repair import RepairParameters
from chap.portfolio.worker import SLICE_WORK
from chap.presolve.footprint import Footprint
from chap.presolve.rowwise import for_each_entry
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats, Ints
from chap.runtime.parameters import Count, Fraction, Parameters

CALL_WORK = 50_000  # the fixed cost of a slice, in nonzeros


@dataclass(frozen=True)
class Tactic(Parameters):
    """How one call of `Fixer.fix` chooses variables, and what it does on a conflict."""

    # Of the last so many rows that the target came to violate, the tightest chooses the next
    # variable. With 0, or while no row is violated, the order does.
    lookback: Count = 0
    patience: Count = 0  # backtracks in a row that reach no new depth; then the conflict stays
    repair: bool = False  # by WalkMIP, before backtracking
    binaries_only: bool = False  # propagation leaves the other variables' bounds alone


@dataclass(frozen=True)
class FixerParameters(Parameters):
    repair: RepairParameters = RepairParameters()
    most_sweeps: Count = 100  # after which a call gives up, and leaves the rest at the target
    least_work: Count = 2_000_000  # is granted however small the model
    # Artificial bounds give way to implied ones if they make one pass cost so many sweeps,
    rescan_sweeps: Count = 20
    implied_within: Fraction = 0.1  # and if the implied bound is below this part of them


class Fixer:
    """Propagation needs finite bounds, so `lower` and `upper` have artificial ones where needed.

    After `fix`, `domain` holds the bounds that are left, and the target clipped into them as its
    `point`. One thread at a time may use a fixer.
    """

    FOOTPRINT = Footprint(row=55, column=110)

    def __init__(
        self,
        space: SearchSpace,
        random: np.random.Generator,
        parameters: FixerParameters = FixerParameters(),
    ) -> None:
        self._space, self._mip = space, boxed(space)
        self._fixing = new_fixing(self._mip, random, parameters.repair)
        self._most_work = max(parameters.most_sweeps * space.sweep, parameters.least_work)
        self.domain = self._fixing.domain
        self.lower, self.upper = self._mip.lower, self._mip.upper
        self.real_bounds = space.mip.lower, space.mip.upper  # infinite, not artificial
        if _rescan_work(space) > parameters.rescan_sweeps * space.sweep:
            self._take_implied_bounds(parameters.implied_within)

    def fix(
        self,
        order: Ints,
        target: Floats,
        tactic: Tactic,
        *,
        lean: Floats | float = 0.0,
        within: tuple[Floats, Floats] | None = None,
    ) -> Generator[int, None, bool]:
        """Fix the variables of `order` as near to `target` as they can be. False on a conflict.

        When a violated row chooses the variable, it raises the one with the highest `lean`, or
        lowers the one with the lowest. `within` gives the bounds to start from.
        """
        mip, fixing, domain = self._mip, self._fixing, self.domain
        settings, progress, counts = fixing.settings, fixing.progress, domain.counts
        domain.lower[:], domain.upper[:] = within or (self.lower, self.upper)
        domain.target[:], fixing.lean[:], fixing.order[: len(order)] = target, lean, order
        settings.length, settings.work_limit = len(order), counts.work + self._most_work
        settings.lookback, settings.patience = tactic.lookback, tactic.patience
        settings.repair = tactic.repair
        progress.next_in_order = progress.depth = progress.longest_trail = 0
        progress.backtracks = progress.tolerated = 0
        counts.tightened = mip.binaries if tactic.binaries_only else len(target)
        reported, done = counts.work, False
        load(mip, domain)
        while not done:
            done = fix_variables(mip, fixing, SLICE_WORK)
            yield CALL_WORK + int(counts.work - reported)
            reported = counts.work
        return bool(size(domain.broken) == 0)

    def round(
        self, x: Floats, tactic: Tactic, within: tuple[Floats, Floats] | None = None
    ) -> Generator[int, None, bool]:
        """Fix all variables near an LP point: first the integers that are surest, and not zero."""
        space, target = self._space, self._space.snap(x)
        order = np.argsort((np.abs(x - target) - (target != 0))[: space.integers])
        order = np.concatenate([order, np.arange(space.integers, space.size)])
        return self.fix(order, target, tactic, lean=x - target, within=within)

    def _take_implied_bounds(self, part: float) -> None:
        list(self.fix(np.arange(0), self.lower, Tactic()))
        if size(self.domain.broken) == 0:
            self.lower, lower = _implied(self.real_bounds[0], self.lower, self.domain.lower, part)
            self.upper, upper = _implied(self.real_bounds[1], self.upper, self.domain.upper, part)
            self.real_bounds = lower, upper


def _rescan_work(space: SearchSpace) -> int:
    """A variable with an artificial bound is so wide that any change has its rows scanned again."""
    columns, is_unbounded = space.mip.columns, np.isinf(space.mip.upper - space.mip.lower)
    rows = columns.other[for_each_entry(columns.start, is_unbounded)]
    return int(np.diff(space.matrix.indptr)[rows].sum())


def _implied(
    real: Floats, finite: Floats, propagated: Floats, part: float
) -> tuple[Floats, Floats]:
    """The new finite and real bounds. One that is still far out stems from an artificial one."""
    is_implied = np.isinf(real) & (np.abs(propagated) < part * np.abs(finite))
    if not is_implied.any():
        return finite, real
    return np.where(is_implied, propagated, finite), np.where(is_implied, propagated, real)
