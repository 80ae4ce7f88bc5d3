"""What is left of a quadratic model once its integers are fixed.

A row with one continuous variable becomes a bound, which often fixes that variable too, so the
subproblem holds only what the integers have switched on.
"""

from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.containers import Indices, entries, span, widen
from chap.kernels.cpu.idiom import inline, record, subroutine
from chap.kernels.cpu.mip import TOLERANCE
from chap.kernels.cpu.quadratic.problem import QuadraticArrays, evaluate, factor
from chap.runtime.arrays import Floats, Ints

_FIXED = 1e-9  # the width of bounds that leave no choice


class Shape(Protocol):
    columns: int
    rows: int
    entries: int  # of the Jacobian; the first ones are the objective's, one for each column
    items: int
    objective: float  # where all columns are 0
    work: int


class Continuous(NamedTuple):
    """An entry's derivative is `linear`, plus `item_value` * z[`item_column`] for its items."""

    variable: Indices  # each column's number in the model
    row: Indices  # likewise
    entry_row: Indices
    entry_column: Indices
    linear: Floats
    item_entry: Indices
    item_column: Indices
    item_value: Floats
    # By the model's variables:
    lower: Floats
    upper: Floats
    lower_source: Ints  # the entry of `columns` that gave the bound, or -1
    upper_source: Ints
    column_of: Ints  # or -1
    gradient: Floats  # at `origin`
    origin: Floats  # the point, with 0 for each column
    # By the model's rows:
    constant: Floats
    row_of: Ints  # or `NO_ROW` or `AS_BOUND`
    shape: Shape


NO_ROW, AS_BOUND = -1, -2


def new_continuous(problem: QuadraticArrays) -> Continuous:
    width, height, first = len(problem.cost), len(problem.row_lower), problem.integers
    of_rows = int(problem.columns.start[first]), len(problem.columns.other)
    count = width - first + of_rows[1] - of_rows[0]
    couplings, partners = problem.couplings, problem.partners
    items = count + len(couplings.other) - int(couplings.start[first])
    items += len(partners.other) - int(partners.start[of_rows[0]])
    return Continuous(
        variable=np.zeros(width - first, np.uint32),
        row=np.zeros(height, np.uint32),
        entry_row=np.zeros(count, np.uint32),
        entry_column=np.zeros(count, np.uint32),
        linear=np.zeros(count),
        item_entry=np.zeros(items, np.uint32),
        item_column=np.zeros(items, np.uint32),
        item_value=np.zeros(items),
        lower=np.zeros(width),
        upper=np.zeros(width),
        lower_source=np.zeros(width, np.int64),
        upper_source=np.zeros(width, np.int64),
        column_of=np.full(width, -1),
        gradient=np.zeros(width),
        origin=np.zeros(width),
        constant=np.zeros(height),
        row_of=np.zeros(height, np.int64),
        shape=record(Shape),  # type: ignore[type-abstract]
    )


@inline
def _take_as_bound(problem: QuadraticArrays, part: Continuous, row: int) -> bool:
    """If its last variable is its only continuous one, and there is room left for that."""
    start, end = span(problem.rows, row)
    if start == end or (end - start > 1 and problem.rows.other[end - 2] >= problem.integers):
        return False
    j, entry = widen(problem.rows.other[end - 1]), widen(problem.twin[end - 1])
    slope = factor(problem, entry, part.origin)
    if j < problem.integers or slope == 0 or problem.curvature[entry] != 0:
        return False
    first = (problem.row_lower[row] - part.constant[row]) / slope
    second = (problem.row_upper[row] - part.constant[row]) / slope
    low, high = min(first, second), max(first, second)
    if max(low - part.upper[j], part.lower[j] - high) * abs(slope) > TOLERANCE:
        return False
    if low >= part.lower[j]:
        part.lower[j], part.lower_source[j] = min(low, part.upper[j]), entry
    if high <= part.upper[j]:
        part.upper[j], part.upper_source[j] = max(high, part.lower[j]), entry
    return True


@inline
def _add_item(part: Continuous, entry: int, j: int, value: float) -> None:
    if part.column_of[j] >= 0 and value != 0:
        at = part.shape.items
        part.item_entry[at], part.item_column[at] = entry, part.column_of[j]
        part.item_value[at] = value
        part.shape.items += 1


@inline
def _add_entries(problem: QuadraticArrays, part: Continuous, column: int) -> None:
    shape, j = part.shape, widen(part.variable[column])
    part.entry_column[column], part.linear[column] = column, part.gradient[j]
    _add_item(part, column, j, 2 * problem.square[j])
    for k in entries(problem.couplings, j):
        _add_item(part, column, problem.couplings.other[k], problem.couplings.value[k])
    for k in entries(problem.columns, j):
        row, entry, items = problem.columns.other[k], shape.entries, shape.items
        if part.row_of[row] == AS_BOUND:
            continue
        _add_item(part, entry, j, 2 * problem.curvature[k])
        for at in entries(problem.partners, k):
            _add_item(part, entry, problem.partners.other[at], problem.partners.value[at])
        part.linear[entry] = factor(problem, k, part.origin)
        if part.linear[entry] != 0 or shape.items > items:
            if part.row_of[row] == NO_ROW:
                part.row_of[row], part.row[shape.rows] = shape.rows, row
                shape.rows += 1
            part.entry_row[entry], part.entry_column[entry] = part.row_of[row], column
            shape.entries += 1
    shape.work += len(entries(problem.couplings, j)) + 3 * len(entries(problem.columns, j))


@subroutine
def fix_integers(problem: QuadraticArrays, part: Continuous, x: Floats) -> None:
    shape, origin = part.shape, part.origin
    for j in range(len(x)):
        origin[j] = x[j] if j < problem.integers else 0.0
        part.lower[j], part.upper[j] = problem.lower[j], problem.upper[j]
        part.lower_source[j] = part.upper_source[j] = part.column_of[j] = -1
    shape.work += evaluate(problem, origin, part.gradient, part.constant)[1]
    for row in range(len(part.constant)):
        is_free = problem.row_lower[row] == -np.inf and problem.row_upper[row] == np.inf
        part.row_of[row] = AS_BOUND if is_free or _take_as_bound(problem, part, row) else NO_ROW
    shape.columns = shape.rows = shape.items = 0
    for j in range(problem.integers, len(x)):
        if part.upper[j] - part.lower[j] <= _FIXED:
            origin[j] = part.lower[j]
        else:
            part.column_of[j], part.variable[shape.columns] = shape.columns, j
            shape.columns += 1
    shape.objective, work = evaluate(problem, origin, part.gradient, part.constant)
    shape.entries = shape.columns
    for column in range(shape.columns):
        _add_entries(problem, part, column)
    shape.work += work + 4 * len(x) + 10 * len(part.constant)
