"""Looks for a conflict that the LP does not see, from the rows that a nearly feasible point breaks.

This is the additive method (Guieu and Chinneck, "Analyzing infeasible mixed-integer and integer
linear programs", INFORMS J. Comput. 11, 1999): while the subset has a solution, it gains what that
solution breaks. A small subset may be proven infeasible where the whole model is too hard.
"""

import numpy as np

from chap.analysis.constraints import Constraints
from chap.analysis.filtering import EFFORT_GROWTH, FIRST_EFFORT, search_subset
from chap.analysis.subsearches import Subsearches
from chap.runtime.arrays import Flags, Floats

LEAST_GROWTH = 0.5  # of the rows in a round, so that there are few rounds


class GrowingSubset:
    """It starts with all bounds, and ends as a proven conflict or with a solution of the model."""

    def __init__(self, constraints: Constraints, near: Floats, searches: Subsearches) -> None:
        self.is_proven = False
        self.suspect: Flags | None = None  # the subset, if a search has failed to satisfy it
        self.solution: Floats | None = None
        self._constraints, self._searches = constraints, searches
        self._subset, self._effort = constraints.whole.copy(), FIRST_EFFORT
        rows, logic, *_ = constraints.split(self._subset)
        rows[:] = logic[:] = False
        self._move_to(near)

    def run(self, effort: float) -> None:
        searches = self._searches
        until = searches.spent() + effort
        while not self.is_proven and self.solution is None:
            if searches.ending() or (left := until - searches.spent()) <= 0:
                return
            self.is_proven, x, is_cut_short = search_subset(
                self._constraints, self._subset, self._near, searches, min(self._effort, left)
            )
            self.suspect = self._subset if x is None else None
            if x is not None:
                self._move_to(x)
            elif is_cut_short:
                self._effort *= EFFORT_GROWTH
            else:
                return

    def _move_to(self, x: Floats) -> None:
        constraints, self._near = self._constraints, x
        broken = constraints.broken_by(x)
        if broken is not None and not broken.any():
            self.solution = x
            return
        rows = constraints.split(self._subset)[0]
        wanted = (1 + LEAST_GROWTH) * rows.sum()
        self._subset |= constraints.whole if broken is None else broken
        self._add_neighbours(rows, int(wanted - rows.sum()))

    def _add_neighbours(self, rows: Flags, count: int) -> None:
        """The rows with the largest part of their columns in the subset."""
        constraints, matrix = self._constraints, self._constraints.model.matrix
        shared = (matrix != 0) @ constraints.columns(self._subset).astype(float)
        is_new = constraints.split(constraints.whole)[0] & ~rows
        nearness = is_new * shared / np.diff(matrix.indptr).clip(min=1)
        nearest = np.argsort(-nearness, kind="stable")[: max(count, 0)]
        rows[nearest[nearness[nearest] > 0]] = True
