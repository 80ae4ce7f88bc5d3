"""A model without names that always minimises: the form that presolve and LPs work on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from chap.model import Model
from chap.model.feasibility import TOLERANCE
from chap.model.products import OBJECTIVE
from chap.presolve.rowwise import by_row, for_each_entry, with_values
from chap.presolve.semicontinuous import Switches
from chap.runtime.arrays import Flags, Floats, Ints

TINY_ROW, TINY_COST = 1e-3, 1e-2  # a row or objective with no larger coefficient is scaled up
_DECIMALS, _LARGEST_COST = 6, 1e9  # within which the costs' greatest common divisor is sought


@dataclass(frozen=True, eq=False)
class LinearProgram:
    """min cost'x + offset with row_lower <= matrix x <= row_upper and lower <= x <= upper."""

    cost: Floats
    offset: float
    matrix: sp.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Flags

    @classmethod
    def of(cls, model: Model) -> "LinearProgram":
        """Without the model's offset, which could swamp the differences between solutions.

        It holds the linear parts only; `Formulation` stands for any model.
        """
        return cls.unscaled(model).with_tiny_rows_scaled()

    @classmethod
    def unscaled(cls, model: Model) -> "LinearProgram":
        """With the rows as they were given."""
        factor, model = cost_factor(model), Switches(model).model()
        program = cls(
            factor * model.cost,
            0.0,
            model.matrix,
            model.row_lower,
            model.row_upper,
            model.lower,
            model.upper,
            model.integer,
        )
        return program.with_whole_bounds()

    def is_binary(self) -> Flags:
        return self.integer & (self.lower >= 0) & (self.upper <= 1)

    def with_tiny_rows_scaled(self) -> "LinearProgram":
        """An absolute tolerance would swallow them. Powers of two keep every digit."""
        matrix = self.matrix
        largest = by_row(np.maximum, matrix, np.abs(matrix.data))
        if not (is_tiny := (largest > 0) & (largest < TINY_ROW)).any():
            return self
        sides = np.nan_to_num(np.abs([self.row_lower, self.row_upper]), posinf=0).max(axis=0)
        size = np.clip(np.maximum(largest, TINY_ROW * sides), 1e-100, 1.0)
        factor = np.where(is_tiny, 2 ** np.floor(-np.log2(size)), 1.0)
        return replace(
            self,
            matrix=with_values(matrix, matrix.data * for_each_entry(matrix.indptr, factor)),
            row_lower=factor * self.row_lower,
            row_upper=factor * self.row_upper,
        )

    def with_whole_bounds(self) -> "LinearProgram":
        """The integers' bounds are rounded inwards."""
        lower = np.where(self.integer, np.ceil(self.lower - TOLERANCE), self.lower)
        upper = np.where(self.integer, np.floor(self.upper + TOLERANCE), self.upper)
        return replace(self, lower=lower, upper=upper)

    def with_objective_as_row(self) -> "LinearProgram":
        """The last row is then cost'x <= 0."""
        return self.with_added_rows(sp.csr_array(self.cost[None]), np.zeros(1))

    def with_added_rows(self, matrix: sp.csr_array, upper: Floats) -> "LinearProgram":
        return replace(
            self,
            matrix=sp.vstack([self.matrix, matrix], format="csr"),
            row_lower=np.append(self.row_lower, np.full(len(upper), -np.inf)),
            row_upper=np.append(self.row_upper, upper),
        )

    def with_columns(self, columns: Ints) -> "LinearProgram":
        matrix = self.matrix
        if not np.array_equal(columns, np.arange(len(self.cost))):
            matrix = matrix[:, columns]
            matrix.sort_indices()
        return replace(
            self,
            cost=self.cost[columns],
            matrix=matrix,
            lower=self.lower[columns],
            upper=self.upper[columns],
            integer=self.integer[columns],
        )

    def with_fixed(self, x: Floats, free: Ints) -> "LinearProgram":
        """Over the free columns, with all others at their values in `x`."""
        outside = x.copy()
        outside[free] = 0.0
        used = self.matrix @ outside
        lower, upper = self.row_lower - used, self.row_upper - used
        return replace(self.with_columns(free), row_lower=lower, row_upper=upper)

    def with_rows(self, rows: Ints) -> "LinearProgram":
        lower, upper = self.row_lower[rows], self.row_upper[rows]
        return replace(self, matrix=self.matrix[rows], row_lower=lower, row_upper=upper)

    def is_plainly_infeasible(self) -> bool:
        """An integer has no value within its bounds, or a row without entries excludes zero."""
        excludes_zero = (self.row_lower > TOLERANCE) | (self.row_upper < -TOLERANCE)
        empty = np.diff(self.matrix.indptr) == 0
        return bool((self.lower > self.upper).any() or (empty & excludes_zero).any())

    def granularity(self) -> float:
        """The step that `cost @ x` is always a multiple of, or 0 if none is known."""
        if self.cost[~self.integer].any() or np.abs(self.cost).max(initial=0) > _LARGEST_COST:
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


def cost_factor(model: Model) -> float:
    """Turns the model's costs into a program's. Tiny ones would be lost in the tolerances."""
    products = model.products.value[model.products.row == OBJECTIVE]
    largest = np.abs(model.cost).max(initial=np.abs(products).max(initial=0))
    scale = 10.0 ** min(-np.floor(np.log10(largest)), 100) if 0 < largest < TINY_COST else 1.0
    return float(-scale if model.maximize else scale)
