"""A model without names that always minimises: the form that presolve and LPs work on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from chap.arrays import Flags, Floats, Ints
from chap.feasibility import TOLERANCE
from chap.model import Model

_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Program:
    cost: Floats
    offset: float
    matrix: sp.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Flags

    @classmethod
    def of(cls, model: Model) -> "Program":
        sign = -1.0 if model.maximize else 1.0
        return cls(
            sign * model.cost,
            sign * model.offset,
            model.matrix,
            model.row_lower,
            model.row_upper,
            model.lower,
            model.upper,
            model.integer,
        ).with_whole_bounds()

    def with_whole_bounds(self) -> "Program":
        lower = np.where(self.integer, np.ceil(self.lower - TOLERANCE), self.lower)
        upper = np.where(self.integer, np.floor(self.upper + TOLERANCE), self.upper)
        return replace(self, lower=lower, upper=upper)

    def with_columns(self, columns: Ints) -> "Program":
        matrix = self.matrix[:, columns]
        matrix.sort_indices()
        return replace(
            self,
            cost=self.cost[columns],
            matrix=matrix,
            lower=self.lower[columns],
            upper=self.upper[columns],
            integer=self.integer[columns],
        )

    def with_fixed(self, x: Floats, free: Ints) -> "Program":
        """Over the free columns, with all others at their values in `x`."""
        outside = x.copy()
        outside[free] = 0.0
        used = self.matrix @ outside
        lower, upper = self.row_lower - used, self.row_upper - used
        return replace(self.with_columns(free), row_lower=lower, row_upper=upper)

    def with_rows(self, rows: Ints) -> "Program":
        lower, upper = self.row_lower[rows], self.row_upper[rows]
        return replace(self, matrix=self.matrix[rows], row_lower=lower, row_upper=upper)

    def is_plainly_infeasible(self) -> bool:
        """An integer has no value within its bounds, or a row without entries excludes zero."""
        excludes_zero = (self.row_lower > TOLERANCE) | (self.row_upper < -TOLERANCE)
        empty = np.diff(self.matrix.indptr) == 0
        return bool((self.lower > self.upper).any() or (empty & excludes_zero).any())

    def least_objective(self) -> float:
        """The bound that the variables' bounds give."""
        used = self.cost != 0
        cheapest = np.where(self.cost > 0, self.lower, self.upper)
        return self.offset + float((self.cost[used] * cheapest[used]).sum())

    def granularity(self) -> float:
        """The step that `cost @ x` is always a multiple of, or 0 if none is known."""
        if self.cost[~self.integer].any() or np.abs(self.cost).max(initial=0) > 1e9:
            return 0.0
        for decimals in range(_DECIMALS + 1):
            scaled = self.cost * 10**decimals
            if np.allclose(scaled, np.round(scaled), rtol=1e-15, atol=0):
                return float(np.gcd.reduce(np.round(scaled).astype(np.int64)) / 10**decimals)
        return 0.0

    def for_highs(self, relaxed: bool) -> dict[str, Any]:
        return {
            "cost": self.cost,
            "lower": self.lower,
            "upper": self.upper,
            "row_lower": self.row_lower,
            "row_upper": self.row_upper,
            "integer": self.integer & (not relaxed),
            "start": self.matrix.indptr,
            "index": self.matrix.indices,
            "value": self.matrix.data,
        }
