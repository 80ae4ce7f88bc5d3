"""Finds the products of binaries that a modeller has linearised by hand.

A column y that has a cost, and shares its rows with just two binaries a and b, is best at a value
that depends on those two alone. Any function of two binaries is c0 + c1 a + c2 b + c3 a b. That
covers y <= a, y <= b and y >= a + b - 1 or any part of them, and a cut's y <= a + b <= 2 - y.
"""

from dataclasses import dataclass, replace

import numpy as np

from chap.model import Model
from chap.model.products import OBJECTIVE, Products
from chap.presolve.formulation import Formulation
from chap.presolve.program import LinearProgram
from chap.presolve.rowwise import for_each_entry
from chap.runtime.arrays import Floats, Ints

LEAST_PART = 0.3  # of the columns; fewer products would not pay for a search of their own


@dataclass(frozen=True, eq=False)
class Tabulated:
    columns: Ints
    first: Ints
    second: Ints
    values: Floats  # by 2 * first + second, and by column

    def reduce(self, x: Floats) -> None:
        x[self.columns] = 0.0

    def lift(self, x: Floats) -> None:
        case = np.round(2 * x[self.first] + x[self.second]).astype(int)
        x[self.columns] = self.values[case, np.arange(len(case))]


def recognise_products(model: Model) -> Formulation | None:
    """Of a linear model, if it has many and they leave only integers."""
    least = max(LEAST_PART * len(model.cost), 1)
    if np.count_nonzero(np.isin(np.diff(model.matrix.indptr), (2, 3))) < least:
        return None
    formulation = Formulation.of_linear_parts(model)
    program = formulation.program
    if not (found := _tabulate(program, *_pairs(program))) or len(found.columns) < least:
        return None
    columns, first, second = found.columns, found.first, found.second
    if not np.delete(program.integer, columns).all():
        return None
    neither, of_second, of_first, both = program.cost[columns] * found.values
    cost, lower, upper = program.cost.copy(), program.lower.copy(), program.upper.copy()
    np.add.at(cost, first, of_first - neither)
    np.add.at(cost, second, of_second - neither)
    cost[columns] = lower[columns] = upper[columns] = 0.0
    value = both - of_first - of_second + neither
    products = Products(np.full(len(columns), OBJECTIVE), first, second, value).merged()
    others = np.flatnonzero(np.diff(program.matrix[:, columns].indptr) == 0)
    program = replace(program, cost=cost, offset=float(neither.sum()), lower=lower, upper=upper)
    quadratic = replace(formulation, program=program.with_rows(others), products=products)
    return replace(quadratic, transforms=(found,), allows_proofs=False) if products.size else None


def _pairs(program: LinearProgram) -> tuple[Ints, Ints, Ints]:
    """The columns that have exactly two neighbours, both binary, and those two."""
    matrix, width = program.matrix, len(program.cost)
    lengths, is_candidate = np.diff(matrix.indptr), program.cost != 0
    is_candidate[matrix.indices[for_each_entry(matrix.indptr, lengths > 3)]] = False
    short = abs(matrix[lengths <= 3]).sign()
    columns = np.flatnonzero(is_candidate)
    meetings = (short[:, columns].T @ short).tocsr()
    has_two = np.diff(meetings.indptr) == 3  # a column meets itself too
    columns, met = columns[has_two], meetings[has_two].indices.reshape(-1, 3)
    first, second = met[met != columns[:, None]].reshape(-1, 2).T
    is_factor = program.integer & (program.lower == 0) & (program.upper == 1)
    is_kept = is_factor[first] & is_factor[second]
    is_factor &= np.bincount(columns[is_kept], minlength=width) == 0
    is_kept &= is_factor[first] & is_factor[second]
    return columns[is_kept], first[is_kept].astype(np.int64), second[is_kept].astype(np.int64)


def _tabulate(program: LinearProgram, columns: Ints, first: Ints, second: Ints) -> Tabulated | None:
    """Those that have a best value in each of the four cases."""
    if not len(columns):
        return None
    entries = program.matrix[:, columns].tocoo()
    row, owner, pivot = entries.row, entries.col, entries.data
    of_first, of_second = (program.matrix[row, other[owner]] for other in (first, second))
    values = np.zeros((4, len(columns)))
    for case, best in enumerate(values):
        rest = case // 2 * of_first + case % 2 * of_second
        ends = np.array([program.row_lower[row] - rest, program.row_upper[row] - rest]) / pivot
        low, high = program.lower[columns], program.upper[columns]
        np.maximum.at(low, owner, ends.min(axis=0))
        np.minimum.at(high, owner, ends.max(axis=0))
        low = np.where(program.integer[columns], np.ceil(low - 1e-9), low)
        high = np.where(program.integer[columns], np.floor(high + 1e-9), high)
        best[:] = np.where(low > high, np.nan, np.where(program.cost[columns] > 0, low, high))
    is_kept = np.isfinite(values).all(axis=0)
    return Tabulated(columns[is_kept], first[is_kept], second[is_kept], values[:, is_kept])
