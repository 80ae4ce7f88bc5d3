"""Mixed-integer rounding of a weighted sum of rows.

Each row becomes an equality by a slack, and each variable is measured from one of its bounds. The
sum is then Σ a[j] z[j] + Σ c[k] s[k] = b over integers z >= 0 and continuous s >= 0. For any d > 0,
with q(a) = ceil(a / d) and r = d q(b) - b,

    Σ (r q(a[j]) - min(r, d q(a[j]) - a[j])) z[j] + Σ min(c[k], 0) s[k] <= r (q(b) - 1)

holds for every solution. A smaller r > 0 keeps it valid, and no coefficient moves by more than its
a[j] does. So rounding errors are bounded by the sizes of the terms, and are paid for by lowering r
and the coefficients, and by raising the side.
"""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import (
    IndexSet,
    Sparse,
    entries,
    include,
    index_set,
    remove_all,
    size,
    widen,
)
from chap.kernels.cpu.idiom import inline, record, subroutine
from chap.kernels.cpu.tree.box import ROUNDING
from chap.kernels.cpu.tree.certificates import CANCELLATION
from chap.runtime.arrays import Flags, Floats, Ints

MOST_QUOTIENT = 1e6  # of the side and the divisor
MOST_DYNAMISM = 1e5  # of a cut's largest coefficient to its smallest
MOST_DIVISORS, HALVINGS, MOST_COMPLEMENTS = 8, 3, 10
INTERIOR = 1e-6  # so far from its bounds, a variable is not at one


class Lp(NamedTuple):
    """A linear program, with the point to cut off. The integers come first."""

    rows: Sparse
    columns: Sparse
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    x: Floats
    activity: Floats
    is_whole: Flags  # the row's slack is an integer in every solution
    integers: int
    own_rows: int  # the others are cuts


class Totals:
    side: float
    side_size: float  # the sum of its absolute terms
    slack: float  # -Σ min(c, 0) s at the point
    slack_squares: float  # Σ min(c, 0)²
    work: int


class Base(NamedTuple):
    """A weighted sum of rows, which `round_base` turns into the cut."""

    rows: IndexSet
    weight: Floats
    columns: IndexSet
    coefficient: Floats
    magnitude: Floats  # the sum of a coefficient's absolute terms
    direction: Floats  # 1 if the column is measured from its lower bound, -1 if from its upper
    totals: Totals


class Cuts(NamedTuple):
    """Rows a'x <= side, of which `stored` has the number."""

    matrix: Sparse
    side: Floats
    stored: Ints


def new_base(rows: int, columns: int) -> Base:
    coefficient, magnitude, direction = np.zeros((3, columns))
    by_column = index_set(columns), coefficient, magnitude, direction
    return Base(index_set(rows), np.zeros(rows), *by_column, record(Totals))


@inline
def next_entry(cuts: Cuts, length: int) -> int:
    """Where a new cut's entries go, or -1 if there is no room for so many."""
    end = widen(cuts.matrix.start[cuts.stored[0]])
    return end if cuts.stored[0] < len(cuts.side) and end + length <= len(cuts.matrix.value) else -1


@inline
def end_cut(cuts: Cuts, end: int, side: float) -> None:
    cuts.matrix.start[cuts.stored[0] + 1], cuts.side[cuts.stored[0]] = end, side
    cuts.stored[0] += 1


@inline
def _nearer(value: float, lower: float, upper: float) -> tuple[float, float]:
    """The nearer end, and the direction from there into the interval."""
    return (lower, 1.0) if value - lower <= upper - value else (upper, -1.0)


@inline
def nearer_bound(lp: Lp, j: int) -> tuple[float, float]:
    return _nearer(lp.x[j], lp.lower[j], lp.upper[j])


@inline
def nearer_side(lp: Lp, row: int) -> tuple[float, float]:
    return _nearer(lp.activity[row], lp.row_lower[row], lp.row_upper[row])


@inline
def _chosen_bound(lp: Lp, base: Base, j: int) -> tuple[float, float]:
    return lp.lower[j] if base.direction[j] > 0 else lp.upper[j], base.direction[j]


@inline
def is_cancelled(base: Base, j: int) -> bool:
    return bool(abs(base.coefficient[j]) <= CANCELLATION * base.magnitude[j])


@inline
def add_term(base: Base, j: int, term: float) -> None:
    if base.columns.place[j] < 0:
        include(base.columns, j, True)
        base.coefficient[j] = base.magnitude[j] = 0.0
    base.coefficient[j] += term
    base.magnitude[j] += abs(term)


@subroutine
def _add_terms(lp: Lp, base: Base, row: int, weight: float) -> None:
    for k in entries(lp.rows, row):
        add_term(base, widen(lp.rows.other[k]), weight * lp.rows.value[k])
    term = weight * nearer_side(lp, row)[0]
    base.totals.side += term
    base.totals.side_size += abs(term)
    base.totals.work += 10 + 4 * len(entries(lp.rows, row))


@subroutine
def add_row(lp: Lp, base: Base, row: int, weight: float) -> None:
    """The row must be new to the sum, and have a finite side."""
    include(base.rows, row, True)
    base.weight[row] = weight
    _add_terms(lp, base, row, weight)


@inline
def clear_base(base: Base) -> None:
    remove_all(base.rows)
    remove_all(base.columns)
    base.totals.side = base.totals.side_size = 0.0


@inline
def slack_coefficient(lp: Lp, base: Base, row: int) -> float:
    if lp.row_lower[row] == lp.row_upper[row]:
        return 0.0
    return float(-base.weight[row] * nearer_side(lp, row)[1])


@inline
def unit_error(base: Base) -> float:
    """Of any sum here, beside the size of its terms."""
    return ROUNDING * (size(base.rows) + size(base.columns) + 8)


@subroutine
def _shift_to_bounds(lp: Lp, base: Base) -> bool:
    """False if a variable has none."""
    totals = base.totals
    totals.slack = totals.slack_squares = 0.0
    for j in base.columns.members[: size(base.columns)]:
        bound, direction = nearer_bound(lp, widen(j))
        base.direction[j] = direction
        if abs(bound) == np.inf:
            if not is_cancelled(base, widen(j)):
                return False
            base.coefficient[j] = base.magnitude[j] = 0.0
            continue
        totals.side -= base.coefficient[j] * bound
        totals.side_size += base.magnitude[j] * abs(bound)
        if j >= lp.integers and base.coefficient[j] * direction < 0:
            totals.slack -= base.coefficient[j] * (lp.x[j] - bound)
            totals.slack_squares += base.coefficient[j] * base.coefficient[j]
    for row in base.rows.members[: size(base.rows)]:
        coefficient = 0.0 if lp.is_whole[row] else min(slack_coefficient(lp, base, widen(row)), 0.0)
        totals.slack -= coefficient * abs(lp.activity[row] - nearer_side(lp, widen(row))[0])
        totals.slack_squares += coefficient * coefficient
    return True


@inline
def _remainder(base: Base, divisor: float) -> float:
    """The formula's r, or a little less."""
    totals = base.totals
    multiple = divisor * np.ceil(totals.side / divisor)
    return float(multiple - totals.side - unit_error(base) * (totals.side_size + abs(multiple)))


@inline
def _rounded(a: float, divisor: float, remainder: float) -> float:
    quotient = np.ceil(a / divisor)
    return float(remainder * quotient - min(remainder, divisor * quotient - a))


@subroutine
def _efficacy(lp: Lp, base: Base, divisor: float) -> float:
    """The distance of the point from the cut."""
    totals, remainder = base.totals, _remainder(base, divisor)
    if abs(totals.side) > MOST_QUOTIENT * divisor or remainder <= INTERIOR:
        return 0.0
    excess = -totals.slack - remainder * (np.ceil(totals.side / divisor) - 1)
    squares = totals.slack_squares
    for j in base.columns.members[: size(base.columns)]:
        if j < lp.integers and base.coefficient[j] != 0:
            bound, direction = _chosen_bound(lp, base, widen(j))
            rounded = _rounded(direction * base.coefficient[j], divisor, remainder)
            excess += rounded * abs(lp.x[j] - bound)
            squares += rounded * rounded
    for row in base.rows.members[: size(base.rows)]:
        if lp.is_whole[row]:
            rounded = _rounded(slack_coefficient(lp, base, widen(row)), divisor, remainder)
            excess += rounded * abs(lp.activity[row] - nearer_side(lp, widen(row))[0])
            squares += rounded * rounded
    totals.work += 8 * (size(base.columns) + size(base.rows))
    return float(excess / np.sqrt(squares)) if excess > INTERIOR and squares > 0 else 0.0


@subroutine
def _best_divisor(lp: Lp, base: Base) -> tuple[float, float]:
    """With its efficacy. It is the coefficient of an integer off its bounds, or more than any.

    Then it is halved a few times.
    """
    best, highest, largest, tried = 0.0, 0.0, 0.0, 0
    for j in base.columns.members[: size(base.columns)]:
        divisor = abs(base.coefficient[j]) if j < lp.integers else 0.0
        largest = max(largest, divisor)
        if divisor <= INTERIOR or divisor == best or tried == MOST_DIVISORS:
            continue
        if lp.x[j] != nearer_bound(lp, widen(j))[0]:
            tried += 1
            efficacy = _efficacy(lp, base, divisor)
            if efficacy > highest:
                best, highest = divisor, efficacy
    efficacy = _efficacy(lp, base, largest + 1) if tried else 0.0
    if efficacy > highest:
        best, highest = largest + 1, efficacy
    divisor = best
    for _ in range(HALVINGS if highest > 0 else 0):
        divisor /= 2
        efficacy = _efficacy(lp, base, divisor)
        if efficacy > highest:
            best, highest = divisor, efficacy
    return best, highest


@subroutine
def _complement(lp: Lp, base: Base, divisor: float, highest: float) -> float:
    """Measure integers from their other bounds, where that raises the efficacy. Returns that."""
    totals, tried = base.totals, 0
    for j in base.columns.members[: size(base.columns)]:
        lower, upper = lp.lower[j], lp.upper[j]
        is_inside = lower + INTERIOR < lp.x[j] < upper - INTERIOR and upper - lower < np.inf
        if j < lp.integers and is_inside and base.coefficient[j] != 0 and tried < MOST_COMPLEMENTS:
            tried, before = tried + 1, (totals.side, totals.side_size)
            totals.side -= base.coefficient[j] * base.direction[j] * (upper - lower)
            totals.side_size += base.magnitude[j] * (upper - lower)
            base.direction[j] *= -1
            efficacy = _efficacy(lp, base, divisor)
            if efficacy > highest:
                highest = efficacy
            else:
                totals.side, totals.side_size = before
                base.direction[j] *= -1
    return highest


@subroutine
def _round(lp: Lp, base: Base, divisor: float) -> None:
    """Make the sum the cut, in the original variables. Its errors stay within the magnitudes."""
    totals, remainder = base.totals, _remainder(base, divisor)
    totals.side = remainder * (np.ceil(totals.side / divisor) - 1)
    totals.side_size = abs(totals.side)
    for j in base.columns.members[: size(base.columns)]:
        if base.magnitude[j] == 0:
            continue
        bound, direction = _chosen_bound(lp, base, widen(j))
        a = direction * base.coefficient[j]
        if j < lp.integers:
            a = _rounded(a, divisor, remainder)
            base.magnitude[j] += divisor
        elif a > CANCELLATION * base.magnitude[j]:
            a = base.magnitude[j] = 0.0
        else:
            a = min(a, 0.0)
        base.coefficient[j] = direction * a
        totals.side += base.coefficient[j] * bound
        totals.side_size += base.magnitude[j] * abs(bound)
    for row in base.rows.members[: size(base.rows)]:
        a = slack_coefficient(lp, base, widen(row))
        rounded = min(a, 0.0)
        if lp.is_whole[row]:
            error = unit_error(base) * (abs(a) + divisor)
            rounded = max(_rounded(a, divisor, remainder) - error, rounded)
        if rounded != 0:
            _add_terms(lp, base, widen(row), rounded * nearer_side(lp, widen(row))[1])


@subroutine
def store(lp: Lp, base: Base, cuts: Cuts) -> bool:
    """Pay for the errors, and for the coefficients that are too small to keep."""
    unit, largest = 2 * unit_error(base), 0.0
    end, side = (
        next_entry(cuts, size(base.columns)),
        base.totals.side + unit * base.totals.side_size,
    )
    if end < 0:
        return False
    for j in base.columns.members[: size(base.columns)]:
        largest = max(largest, abs(base.coefficient[j]))
    for j in base.columns.members[: size(base.columns)]:
        a, error = base.coefficient[j], unit * base.magnitude[j]
        lower, upper = lp.lower[j], lp.upper[j]
        if abs(a) * MOST_DYNAMISM > largest and min(abs(lower), abs(upper)) < np.inf:
            bound, direction = _nearer(0.0, lower, upper)
            side += 2 * error * abs(bound)
            cuts.matrix.other[end], cuts.matrix.value[end] = j, a - direction * error
            end += 1
        elif upper - lower < np.inf:
            side += 2 * error * max(abs(lower), abs(upper)) - min(a * lower, a * upper)
        elif abs(a) > 2 * error and abs(lower if a > 0 else upper) < np.inf:
            bound = lower if a > 0 else upper
            side += 2 * error * abs(bound) - a * bound
        elif not is_cancelled(base, widen(j)):
            return False
    end_cut(cuts, end, side + unit * abs(side))
    return True


@subroutine
def round_base(lp: Lp, base: Base, least_efficacy: float, cuts: Cuts) -> bool:
    """Add the sum's cut if that is violated enough. The sum is spent afterwards."""
    if not _shift_to_bounds(lp, base):
        return False
    divisor, efficacy = _best_divisor(lp, base)
    if efficacy > 0:
        efficacy = _complement(lp, base, divisor, efficacy)
    if efficacy <= least_efficacy:
        return False
    _round(lp, base, divisor)
    return store(lp, base, cuts)
