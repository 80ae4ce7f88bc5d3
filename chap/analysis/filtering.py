"""Makes a conflict minimal by the deletion filter: a member goes if the rest still conflicts.

See Chinneck and Dravnieks, "Locating minimal infeasible constraint sets in linear programs", ORSA
J. Comput. 3, 1991. Members are tried in blocks that double while they go, and halve when they stay.
The LP answers first, then a short tabu search and a dive. What they leave open goes to whole
searches, which get longer from round to round.
"""

from typing import NamedTuple

import numpy as np

from chap.analysis.constraints import Constraints
from chap.analysis.lp_runner import LpRunner
from chap.analysis.relaxed import RelaxedSubsets
from chap.analysis.repair import repair
from chap.analysis.subsearches import Subsearches
from chap.model import Model
from chap.model.explanation import Conflict
from chap.runtime.arrays import Flags, Floats

FIRST_EFFORT, EFFORT_GROWTH = 0.3, 4.0  # seconds for one search
LP_ROUND, REPAIR_ROUND, SEARCH_ROUND = range(3)  # the first in which each method takes part
SPARE_DIVES = 4  # may fail at first, and after each that succeeds


class Trial(NamedTuple):
    is_conflict: bool  # by a proof
    x: Floats | None  # which satisfies the subset
    is_cut_short: bool  # so that a longer search might decide


def search_subset(
    constraints: Constraints, subset: Flags, near: Floats, searches: Subsearches, effort: float
) -> Trial:
    """The search starts from `near`, whose other columns stay as they are."""
    is_used = constraints.columns(subset)
    portfolio = searches.run(constraints.model_of(subset), effort, [near[is_used]])
    if (outcome := portfolio.outcome).best is None:
        is_cut_short = portfolio.scheduler.ended_by not in ("proof", "exhaustion")
        return Trial(outcome.status() == "infeasible", None, is_cut_short)
    x = near.copy()
    x[is_used] = outcome.best.x
    return Trial(False, x, False)


class DeletionFilter:
    """All of `core` is a proven conflict, and so is what is kept of it at any time."""

    def __init__(self, core: Model, is_relaxed: bool, searches: Subsearches, lps: LpRunner) -> None:
        """With `is_relaxed`, the LP has proven it, and gets a first round alone."""
        self._constraints, self._searches, self._lps = Constraints(core), searches, lps
        self._relaxed = RelaxedSubsets(self._constraints, lps)
        self._kept = self._constraints.trimmed(self._constraints.whole)
        self._is_needed = np.zeros_like(self._kept)  # a checked point breaks no other member
        self._witness: Floats | None = None  # the latest such point
        self._random = np.random.default_rng(searches.options.seed)
        self._is_tried = np.zeros_like(self._kept)  # in this round
        self._is_void = False  # a point satisfies them all, within the tolerance
        self._round, self._block = LP_ROUND if is_relaxed else SEARCH_ROUND, 1
        self._dives_left = SPARE_DIVES
        self._is_promising = False  # by this round, another could decide more

    @property
    def is_done(self) -> bool:
        return self._is_void or not (self._kept & ~self._is_needed).any()

    def conflict(self) -> Conflict:
        is_proven = not self._is_void
        return self._constraints.conflict(self._kept, is_proven, is_proven and self.is_done)

    def run(self, effort: float) -> None:
        """It goes on where it has left off."""
        until = self._lps.clock.elapsed() + effort
        while not (self.is_done or self._searches.ending()) and self._lps.clock.elapsed() < until:
            block = np.flatnonzero(self._kept & ~self._is_needed & ~self._is_tried)[: self._block]
            if not len(block):
                if self._round >= SEARCH_ROUND and not self._is_promising:
                    return
                self._is_tried[:] = self._is_promising = False
                self._round += 1
                continue
            rest = self._kept.copy()
            rest[block] = False
            if (conflict := self._conflict_in(rest, until)) is not None:
                self._kept, self._block = self._constraints.trimmed(conflict), 2 * len(block)
            else:
                self._is_tried[block] = len(block) == 1
                self._block = max(len(block) // 2, 1)

    def _conflict_in(self, rest: Flags, until: float) -> Flags | None:
        constraints, relaxed, finish = self._constraints, self._relaxed, self._lps.finish
        conflict, x = finish(relaxed.judge(rest), until) or (None, None)
        if conflict is not None or self._learn_from(x, rest) or self._round < REPAIR_ROUND:
            return conflict
        # The last witness breaks just one member, and so is nearer than the LP's point.
        near = next(at for at in (self._witness, x, constraints.near_zero) if at is not None)
        if self._learn_from(finish(repair(relaxed.program(rest), near, self._random), until), rest):
            return None
        if self._dives_left:
            self._dives_left -= 1
            if self._learn_from(finish(relaxed.dive(rest), until), rest):
                self._dives_left += SPARE_DIVES
                return None
        left = until - self._lps.clock.elapsed()
        if self._round < SEARCH_ROUND or left <= 0:
            self._is_promising = True
            return None
        effort = min(FIRST_EFFORT * EFFORT_GROWTH ** min(self._round - SEARCH_ROUND, 20), left)
        trial = search_subset(constraints, rest, near, self._searches, effort)
        self._learn_from(trial.x, rest)
        self._is_promising |= trial.is_cut_short or trial.is_conflict
        return rest if trial.is_conflict else None

    def _learn_from(self, x: Floats | None, rest: Flags) -> bool:
        """Whether the point satisfies the rest."""
        if x is None or (broken := self._constraints.broken_by(x)) is None:
            return False
        if self._is_witness(broken):
            self._witness = x
            for moved in self._constraints.mendings(x, broken & self._kept, self._kept):
                self._is_witness(self._constraints.broken_by(moved))
        return not (broken & rest).any()

    def _is_witness(self, broken: Flags | None) -> bool:
        """Whether a point breaks just one member, which is then noted as needed."""
        if broken is None or (broken := broken & self._kept).sum() > 1:
            return False
        self._is_void |= not broken.any()
        self._is_needed |= broken
        return True
