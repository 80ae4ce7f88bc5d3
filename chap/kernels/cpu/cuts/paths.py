"""Path inequalities of fixed-charge flows, such as the (l, S) inequalities of lot sizing.

A path of rows gives ever longer sums Σ a[i, j] z[j] >= D[i] over z >= 0, with rising demands
0 = D[0] < D[1] < ... < D[p]. Let a[j] be the greatest of 0 and the a[i, j], and f(j) the last i
before one of them is positive. Let S hold columns that are zero unless an integer y[j] >= 0, their
*switch*, is positive. Then every solution satisfies

    Σ (D[p] - D[f(j)]) y[j] over S  +  Σ a[j] z[j] over the others  >=  D[p].

For let i be the least f(j) of a switch that is on, or p. That switch brings D[p] - D[i], and the
others must bring D[i], since all of S in sum i is zero. No big M enters the cut.
"""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import entries, member, random_below, size, span, widen
from chap.kernels.cpu.cuts.aggregation import (
    Aggregation,
    extend_path,
    is_variable_bound,
    may_join_path,
)
from chap.kernels.cpu.cuts.mir import (
    INTERIOR,
    Base,
    Cuts,
    Lp,
    add_row,
    add_term,
    clear_base,
    is_cancelled,
    slack_coefficient,
    store,
    unit_error,
)
from chap.kernels.cpu.idiom import inline, subroutine
from chap.kernels.cpu.tree.box import ROUNDING
from chap.runtime.arrays import Floats, Ints

INFLOW_WEIGHT = 1e-3  # on half of the paths, since following the outflows raises the demand


class Flows(NamedTuple):
    """By column. A column's z is its distance from its lower bound."""

    switch: Ints  # or -1; an integer is its own
    off: Floats  # the bound of the switch at which y is 0
    leak: Floats  # the most that z can be then
    latest: Floats  # a[i, j] of the latest sum, rounded up
    greatest: Floats  # a[j] of the sums that were kept before it
    before: Floats  # D[f(j)]


def new_flows(columns: int) -> Flows:
    return Flows(np.zeros(columns, np.int64), *np.zeros((5, columns)))


@subroutine
def find_switches(lp: Lp, flows: Flows) -> None:
    """Of several, a column takes the one that is nearest to being off."""
    for j in range(len(lp.x)):
        flows.switch[j], flows.off[j], flows.leak[j] = j if j < lp.integers else -1, lp.lower[j], 0
        least = np.inf
        for k in entries(lp.columns, j):
            row, a = widen(lp.columns.other[k]), lp.columns.value[k]
            if j < lp.integers or not is_variable_bound(lp, row):
                continue
            first = span(lp.rows, row)[0]
            entry = first + (lp.rows.other[first] == j)
            y, slope = widen(lp.rows.other[entry]), -lp.rows.value[entry] / a
            off = lp.lower[y] if slope > 0 else lp.upper[y]
            level = (lp.row_upper[row] if a > 0 else lp.row_lower[row]) / a
            leak = level + slope * off - lp.lower[j]
            leak += 4 * ROUNDING * (abs(level) + abs(slope * off) + abs(lp.lower[j]))
            if leak < INTERIOR and abs(lp.x[y] - off) < least:
                least = abs(lp.x[y] - off)
                flows.switch[j], flows.off[j], flows.leak[j] = y, off, max(leak, 0.0)


@inline
def _demand(lp: Lp, path: Base, flows: Flows) -> float:
    """D[i] of the latest sum, rounded down. It is 0 if that sum is of no use."""
    demand, terms, unit = path.totals.side, path.totals.side_size, unit_error(path)
    for j in path.columns.members[: size(path.columns)]:
        is_zero = is_cancelled(path, widen(j))
        flows.latest[j] = 0.0 if is_zero else path.coefficient[j] + unit * path.magnitude[j]
        if not is_zero or lp.lower[j] > -np.inf:
            demand -= path.coefficient[j] * lp.lower[j]
            terms += path.magnitude[j] * abs(lp.lower[j])
        if is_zero and lp.upper[j] < np.inf:
            terms += path.magnitude[j] * abs(lp.upper[j])
    for row in path.rows.members[: size(path.rows)]:
        if slack_coefficient(lp, path, widen(row)) > 0:
            return 0.0
    return float(demand - unit * terms) if terms < np.inf else 0.0


@inline
def _write_cut(lp: Lp, path: Base, flows: Flows, demand: float, cut: Base) -> float:
    """As a row a'x <= b, with the S that the point violates most. Returns its efficacy."""
    clear_base(cut)
    totals, excess, squares = cut.totals, demand, 0.0
    totals.side, totals.side_size = -demand, demand
    for place in range(size(path.columns)):
        j = column = member(path.columns, place)
        a, bound, y = max(flows.greatest[j], flows.latest[j]), lp.lower[j], flows.switch[j]
        if a <= 0:
            continue
        rest = demand - flows.before[j]
        by_switch = rest * abs(lp.x[y] - flows.off[j]) if y >= 0 else np.inf
        if by_switch < a * (lp.x[j] - bound) + INTERIOR and (y != j or rest < a):
            totals.side += a * flows.leak[j]
            totals.side_size += a * flows.leak[j]
            column, bound = y, flows.off[j]
            a = rest if bound == lp.lower[y] else -rest
        add_term(cut, column, -a)
        totals.side -= a * bound
        totals.side_size += abs(a * bound)
        excess -= a * (lp.x[column] - bound)
        squares += a * a
    totals.work += 12 * size(path.columns)
    return float(excess / np.sqrt(squares)) if excess > INTERIOR and squares > 0 else 0.0


@subroutine
def cut_by_path(
    lp: Lp, aggregation: Aggregation, flows: Flows, row: int, sign: float, cuts: Cuts
) -> None:
    """The best cut along a path of the model's own rows from this one.

    `find_bounds` and `find_switches` must have run.
    """
    if not may_join_path(lp, row):
        return
    path, rules, stored = aggregation.path, aggregation.rules, cuts.stored[0]
    clear_base(path)
    add_row(lp, path, row, sign)
    inflow_weight = INFLOW_WEIGHT if random_below(aggregation.random, 2) else 1.0
    kept_demand, highest, known = 0.0, rules.least_efficacy, 0
    for _ in range(rules.longest_flow_path):
        for place in range(size(path.columns)):
            j = member(path.columns, place)
            flows.greatest[j] = flows.greatest[j] if place < known else 0.0
            flows.before[j] = flows.before[j] if flows.greatest[j] > 0 else kept_demand
        demand, known = _demand(lp, path, flows), size(path.columns)
        if demand > kept_demand:
            efficacy = _write_cut(lp, path, flows, demand, aggregation.trial)
            if efficacy > highest:
                highest, cuts.stored[0] = efficacy, stored
                store(lp, aggregation.trial, cuts)
        cancelled = extend_path(lp, aggregation, lp.own_rows, inflow_weight)
        if cancelled < 0:
            return
        # An inflow that the next sum is rid of would stay in the cut with this one.
        if demand > kept_demand and flows.latest[cancelled] < 0:
            kept_demand = demand
            for j in path.columns.members[:known]:
                flows.greatest[j] = max(flows.greatest[j], flows.latest[j])
