"""Chooses the sums of rows to round, after Marchand and Wolsey as SCIP's manual describes it.

A continuous variable that is far from its bounds spoils a cut. So from a tight row, further rows
are added that cancel such variables one by one. Before each rounding, a variable that is nearer to
a variable bound, such as x <= M z, than to a simple one is cancelled by that bound's row. This
gives flow covers too. In a tie, it takes the bound whose slack the rounding will drop.
"""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import (
    Random,
    entries,
    member,
    random_state,
    random_unit,
    size,
    span,
    widen,
)
from chap.kernels.cpu.cuts.mir import (
    INTERIOR,
    Base,
    Cuts,
    Lp,
    add_row,
    clear_base,
    is_cancelled,
    nearer_bound,
    nearer_side,
    new_base,
    round_base,
)
from chap.kernels.cpu.idiom import inline, subroutine
from chap.runtime.arrays import Floats, Ints

SMALLEST_WEIGHT, LARGEST_WEIGHT = 1e-5, 1e5


class Rules:
    longest_path: int
    longest_flow_path: int
    least_efficacy: float


class Aggregation(NamedTuple):
    path: Base  # the rows so far
    trial: Base  # with the variable bounds, to be rounded
    distance: Floats  # of each continuous variable from its nearest bound of either kind
    bounding_entry: Ints  # by columns, in the row of that variable bound; -1 for a simple one
    random: Random
    rules: Rules


def new_aggregation(
    rows: int, columns: int, random: np.random.Generator, rules: Rules
) -> Aggregation:
    bases = new_base(rows, columns), new_base(rows, columns)
    return Aggregation(
        *bases, np.zeros(columns), np.zeros(columns, np.int64), random_state(random), rules
    )


@inline
def _slack(lp: Lp, row: int) -> float:
    return float(abs(lp.activity[row] - nearer_side(lp, row)[0]))


@inline
def is_variable_bound(lp: Lp, row: int) -> bool:
    start, end = span(lp.rows, row)
    if end - start != 2:
        return False
    return bool((lp.rows.other[start] < lp.integers) != (lp.rows.other[start + 1] < lp.integers))


@inline
def may_join_path(lp: Lp, row: int) -> bool:
    return _slack(lp, row) <= INTERIOR and not is_variable_bound(lp, row)


@subroutine
def find_bounds(lp: Lp, aggregation: Aggregation, rows: int) -> None:
    """Only the first so many rows count as variable bounds."""
    for j in range(lp.integers, len(lp.x)):
        least, entry = abs(lp.x[j] - nearer_bound(lp, j)[0]), -1
        for k in entries(lp.columns, j):
            row = widen(lp.columns.other[k])
            distance = _slack(lp, row) / abs(lp.columns.value[k])
            is_tie = entry < 0 and distance <= least + INTERIOR
            if (
                (is_tie or distance < least - INTERIOR)
                and row < rows
                and is_variable_bound(lp, row)
            ):
                least, entry = distance, k
        aggregation.distance[j], aggregation.bounding_entry[j] = least, entry


@subroutine
def cut_from_path(lp: Lp, aggregation: Aggregation, sign: float, cuts: Cuts) -> bool:
    path, trial = aggregation.path, aggregation.trial
    clear_base(trial)
    for row in path.rows.members[: size(path.rows)]:
        add_row(lp, trial, widen(row), sign * path.weight[row])
    for place in range(size(trial.columns)):
        j = member(trial.columns, place)
        if j >= lp.integers and aggregation.bounding_entry[j] >= 0 and not is_cancelled(trial, j):
            entry = aggregation.bounding_entry[j]
            row = widen(lp.columns.other[entry])
            bound, direction = nearer_bound(lp, j)
            is_tie = abs(lp.x[j] - bound) <= aggregation.distance[j] + INTERIOR
            if trial.rows.place[row] < 0 and not (is_tie and trial.coefficient[j] * direction > 0):
                add_row(lp, trial, row, -trial.coefficient[j] / lp.columns.value[entry])
    return round_base(lp, trial, aggregation.rules.least_efficacy, cuts)


@subroutine
def extend_path(lp: Lp, aggregation: Aggregation, rows: int, inflow_weight: float) -> int:
    """Cancel the variable that is furthest from its bounds. Returns it, or -1.

    The weight is on the distances of those with positive coefficients. It takes a tight one of the
    first so many rows: at random, but a short one more likely.
    """
    path, furthest, cancelled, chosen, weight = aggregation.path, 0.0, -1, -1, 0.0
    for place in range(size(path.columns)):
        j, shortest = member(path.columns, place), np.inf
        if j < lp.integers or aggregation.distance[j] <= INTERIOR or is_cancelled(path, j):
            continue
        distance = aggregation.distance[j] * (inflow_weight if path.coefficient[j] > 0 else 1.0)
        if distance <= furthest:
            continue
        for k in entries(lp.columns, j):
            row, ratio = widen(lp.columns.other[k]), -path.coefficient[j] / lp.columns.value[k]
            is_usable = path.rows.place[row] < 0 and SMALLEST_WEIGHT < abs(ratio) < LARGEST_WEIGHT
            if row < rows and is_usable and may_join_path(lp, row):
                length = len(entries(lp.rows, row)) * random_unit(aggregation.random)
                if length < shortest:
                    shortest, furthest, cancelled, chosen, weight = length, distance, j, row, ratio
        path.totals.work += 4 * len(entries(lp.columns, j))
    if chosen >= 0:
        add_row(lp, path, chosen, weight)
    return cancelled


@inline
def cut_from_row(lp: Lp, aggregation: Aggregation, row: int, cuts: Cuts) -> None:
    """Extend a path from this row until it gives a cut. `find_bounds` must have run."""
    if not may_join_path(lp, row):
        return
    clear_base(aggregation.path)
    add_row(lp, aggregation.path, row, np.float64(1))
    for _ in range(aggregation.rules.longest_path):
        has_cut = False
        for turn in range(2):
            has_cut |= cut_from_path(lp, aggregation, 1.0 - 2 * turn, cuts)
        if has_cut or extend_path(lp, aggregation, len(lp.activity), 1.0) < 0:
            return
