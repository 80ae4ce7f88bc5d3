"""Moves products into the objective where a model has `min t` with `t >= x'Qx`, as SCIP's do."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from chap.model import Model
from chap.model.products import OBJECTIVE, Products
from chap.presolve.program import LinearProgram
from chap.presolve.rowwise import for_each_entry, with_values
from chap.presolve.transforms import Transform
from chap.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Epigraphs:
    """Each column is what the rest of its row leaves of the side."""

    columns: Ints
    pivots: Floats
    sides: Floats
    rest: sp.csr_array
    products: Products

    def reduce(self, x: Floats) -> None:
        x[self.columns] = 0.0

    def lift(self, x: Floats) -> None:
        rest = self.rest @ x[: self.rest.shape[1]]
        rest += self.products.by_row(self.products.terms(x), len(rest))
        x[self.columns] = (self.sides - rest) / self.pivots


def without_epigraphs(
    program: LinearProgram, products: Products, model: Model
) -> tuple[LinearProgram, Products, list[Transform]]:
    """Such a t is free, and occurs nowhere else. Its row is left empty, and t fixed at 0."""
    matrix, logic = program.matrix, model.logic
    is_alone = np.bincount(matrix.indices, minlength=len(program.cost)) == 1
    is_alone &= np.isinf(program.lower) & np.isinf(program.upper)
    is_alone &= ~program.integer & (program.cost != 0)
    is_alone[np.concatenate([products.first, products.second, logic.columns()])] = False
    row_of = for_each_entry(matrix.indptr, np.arange(matrix.shape[0]))
    is_pushed_up = program.cost[matrix.indices] * matrix.data < 0
    side = np.where(is_pushed_up, program.row_upper[row_of], program.row_lower[row_of])
    is_pivot = is_alone[matrix.indices] & np.isfinite(side) & np.isin(row_of, products.row)
    is_pivot &= ~np.isin(row_of, logic.indicators.row)
    rows, first = np.unique(row_of[is_pivot], return_index=True)
    if not len(rows):
        return program, products, []
    at = np.flatnonzero(is_pivot)[first]
    columns, pivots, sides = matrix.indices[at], matrix.data[at], side[at]
    others = matrix.data.copy()
    others[at] = 0.0
    rest, is_moved = with_values(matrix, others)[rows], np.isin(products.row, rows)
    moved = products.where(is_moved)
    moved = moved._replace(row=rows.searchsorted(moved.row))
    weights = program.cost[columns] / pivots
    in_objective = Products(
        0 * moved.row + OBJECTIVE, *moved[1:3], -weights[moved.row] * moved.value
    )

    cost, lower, upper = program.cost - rest.T @ weights, program.lower.copy(), program.upper.copy()
    cost[columns] = lower[columns] = upper[columns] = 0.0
    is_gone = np.isin(np.arange(matrix.shape[0]), rows)
    emptied = sp.csr_array(sp.diags_array(1.0 * ~is_gone) @ matrix)
    emptied.eliminate_zeros()
    emptied.sort_indices()
    program = replace(
        program,
        cost=cost,
        offset=program.offset + float(weights @ sides),
        matrix=emptied,
        row_lower=np.where(is_gone, -np.inf, program.row_lower),
        row_upper=np.where(is_gone, np.inf, program.row_upper),
        lower=lower,
        upper=upper,
    )
    products = Products.joined([products.where(~is_moved), in_objective])
    return program, products, [Epigraphs(columns, pivots, sides, rest, moved)]
