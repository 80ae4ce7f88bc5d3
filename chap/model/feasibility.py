"""Checks a point against a model from scratch. Nothing here is shared with the search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from chap.model.logic_check import descriptions, rows_switched_off, violations
from chap.model.model import INFINITY, Model, as_vector
from chap.model.products import OBJECTIVE
from chap.runtime.arrays import Floats

TOLERANCE = 1e-6
INTEGRALITY_TOLERANCE = 1e-5
# A continuous value so near an integer is snapped to it. Each is tried until all rows hold.
_SNAP_DISTANCES = (1e-9, 1e-12, 0.0)
_ROUNDING_ERROR = 4 * np.finfo(np.float64).eps  # allowed in a row, relative to its absolute terms
_SUM_ERROR = 1e-13  # a bound on the relative error of a float64 sum of hundreds of terms
_LARGE_VALUE = 1e8  # rows with larger values are summed exactly, if rounding could hide a violation
_HUGE_VALUE = 1e12  # no value earns a row more tolerance than this one


@dataclass(frozen=True)
class Verdict:
    """The outcome of `check`. `problems` names the worst offender of each kind."""

    valid: bool
    objective: float
    problems: tuple[str, ...]


def _objective_terms(model: Model, x: Floats) -> Floats:
    if not (products := model.products).size:
        return model.cost * x
    return np.append(model.cost * x, products.terms(x)[products.row == OBJECTIVE])


def varying_objective(model: Model, x: Floats) -> float:
    """The objective without the model's constant."""
    terms = _objective_terms(model, x)
    return math.fsum(memoryview(terms[terms != 0]))


def objective_value(model: Model, x: Floats) -> float:
    return varying_objective(model, x) + model.offset


def check(model: Model, x: ArrayLike, objective: float | None = None) -> Verdict:
    """Judge `x`, and the objective stated for it, with the tolerances of MIPLIB's checker."""
    x = as_vector("x", x, len(model.cost))
    if (is_huge := np.abs(x) >= INFINITY).any():
        return Verdict(False, math.nan, (f"{model.names[is_huge.argmax()]} is infinite",))
    activity = row_activity(model, x)
    positive_terms = (row_sizes(model, x) + activity) / 2
    fraction = np.where(model.integer, np.abs(x - np.round(x)), 0.0)
    rows = _excess(activity, model.row_lower, model.row_upper, positive_terms)
    rows[0][rows_switched_off(model.logic, x)] = 0.0
    bounds = _excess(x, *_bounds_near(model, x), np.abs(x))
    problems = [
        *_worst("row {} is violated by", lambda: model.row_names, *rows),
        *_worst("{} is outside its bounds by", lambda: model.names, *bounds),
        *_worst("{} is off an integer by", lambda: model.names, fraction, INTEGRALITY_TOLERANCE),
        *_logic_problems(model, x, TOLERANCE),
    ]
    actual = objective_value(model, x)
    if objective is not None:
        scale = max(1.0, abs(objective), np.maximum(_objective_terms(model, x), 0).sum())
        if not abs(objective - actual) / scale <= TOLERANCE:
            problems.append(f"the stated objective is {objective!r}, the values give {actual!r}")
    return Verdict(not problems, actual, tuple(problems))


def certify(model: Model, x: Floats) -> Floats | None:
    """Return `x` with exact integers and bounds if it then satisfies every row, else None.

    Stricter than `check`: the tolerance is absolute, unless a row's terms are so large that
    adding them up in float64 already errs by more.
    """
    if not (np.abs(x) < INFINITY).all():
        return None
    whole, (lower, upper) = np.round(x), _bounds_near(model, x)
    if (model.integer & ((whole < lower - TOLERANCE) | (whole > upper + TOLERANCE))).any():
        return None
    for distance in _SNAP_DISTANCES:
        clipped = np.clip(np.where(np.abs(x - whole) < distance, whole, x), lower, upper)
        candidate = np.where(model.integer, whole, clipped) + 0.0  # which turns -0.0 into 0.0
        if _satisfies_rows(model, candidate) and _satisfies_logic(model, candidate):
            return candidate
    return None


def certify_domains(model: Model, x: Floats) -> Floats | None:
    """`x` moved to whole integers within the bounds, if it then satisfies all but the rows."""
    if not (np.abs(x) < INFINITY).all():
        return None
    lower, upper = _bounds_near(model, x)
    lower = np.where(model.integer, np.ceil(lower - TOLERANCE), lower)
    upper = np.where(model.integer, np.floor(upper + TOLERANCE), upper)
    point: Floats = np.clip(np.where(model.integer, np.round(x), x), lower, upper) + 0.0
    return point if (lower <= upper).all() and _satisfies_logic(model, point) else None


def faults(model: Model, x: Floats) -> list[str]:
    """What keeps `x` from being a solution as it stands, by the standard of `certify`."""
    fraction = np.where(model.integer, np.abs(x - np.round(x)), 0.0)
    outside = np.abs(x - np.clip(x, *_bounds_near(model, x)))
    whole = np.where(model.integer, np.round(x), x)
    excess = row_excess(model, whole) if certify(model, x) is None else np.zeros(0)
    return [
        *_worst("row {} is violated by", lambda: model.row_names, excess, TOLERANCE),
        *_worst("{} is outside its bounds by", lambda: model.names, outside, TOLERANCE),
        *_worst("{} is off an integer by", lambda: model.names, fraction, INTEGRALITY_TOLERANCE),
        *_logic_problems(model, whole, _ROUNDING_ERROR),
    ]


def row_excess(model: Model, x: Floats) -> Floats:
    """How far each row is beyond its sides; negative if it has slack."""
    activity = row_activity(model, x)
    excess: Floats = np.maximum(model.row_lower - activity, activity - model.row_upper)
    if model.logic.size:
        excess[rows_switched_off(model.logic, x)] = -np.inf
    return excess


def largest_excess(model: Model, x: Floats) -> float:
    """Among the rows and the logical constraints."""
    of_logic = violations(model.logic, x)[0].max(initial=0) if model.logic.size else 0.0
    return float(row_excess(model, x).max(initial=of_logic))


def row_sizes(model: Model, x: Floats) -> Floats:
    """The sum of each row's terms without their signs."""
    sizes: Floats = abs(model.matrix) @ np.abs(x)
    return sizes + _product_sizes(model, x)


def _product_sizes(model: Model, x: Floats) -> Floats:
    return model.products.by_row(np.abs(model.products.terms(x)), len(model.row_lower))


def row_activity(model: Model, x: Floats) -> Floats:
    activity: Floats = model.matrix @ x
    if (products := model.products).size:
        activity += products.by_row(products.terms(x), len(activity))
    return activity


def _satisfies_logic(model: Model, x: Floats) -> bool:
    if not model.logic.size:
        return True
    excess, size = violations(model.logic, x)
    allowed = _ROUNDING_ERROR * np.minimum(size, _HUGE_VALUE)
    return bool((excess <= np.maximum(TOLERANCE, allowed)).all())


def _logic_problems(model: Model, x: Floats, relative: float) -> list[str]:
    excess, size = violations(model.logic, x)
    allowed = np.maximum(TOLERANCE, relative * size)
    return _worst(
        "{} is violated by", lambda: descriptions(model.logic, model.names), excess, allowed
    )


def _bounds_near(model: Model, x: Floats) -> tuple[Floats, Floats]:
    """The bounds, with [0, 0] for a semi-continuous variable nearer to 0 than to its interval."""
    if not model.semicontinuous.any():
        return model.lower, model.upper
    is_off = model.semicontinuous & (np.abs(x) < np.abs(x - np.clip(x, model.lower, model.upper)))
    return np.where(is_off, 0.0, model.lower), np.where(is_off, 0.0, model.upper)


def _satisfies_rows(model: Model, x: Floats) -> bool:
    excess, size = row_excess(model, x), np.abs(x)
    if size.max(initial=0) > _LARGE_VALUE:
        # A search can drift to values at which rounding would hide, or excuse, any violation.
        error = _SUM_ERROR * (abs(model.matrix) @ np.where(size > _LARGE_VALUE, size, 0.0))
        for row in np.flatnonzero((error > 0) & (np.abs(excess) < error)).tolist():
            excess[row] = _exact_excess(model, row, x)
        size = np.minimum(size, _largest_bound(model))
    if model.products.size:
        # Products of moderate values can be just as large.
        sizes = _product_sizes(model, x)
        is_unsure = (sizes > _LARGE_VALUE) & (np.abs(excess) < _SUM_ERROR * sizes)
        for row in np.flatnonzero(is_unsure).tolist():
            excess[row] = _exact_excess(model, row, x)
        excess -= _ROUNDING_ERROR * np.minimum(sizes, _largest_bound(model))
    violated = np.flatnonzero(~(excess <= TOLERANCE))
    if not len(violated):
        return True
    return bool((excess[violated] <= _ROUNDING_ERROR * (abs(model.matrix[violated]) @ size)).all())


def _exact_excess(model: Model, row: int, x: Floats) -> float:
    entries = slice(*model.matrix.indptr[row : row + 2])
    terms = zip(model.matrix.data[entries], x[model.matrix.indices[entries]], strict=True)
    activity = sum((Fraction(a) * Fraction(value) for a, value in terms if value), Fraction())
    products = model.products.where(model.products.row == row)
    for factors in zip(products.value, x[products.first], x[products.second], strict=True):
        activity += math.prod(map(Fraction, factors))
    sides = (-1, model.row_lower[row]), (1, model.row_upper[row])
    return float(max(sign * (activity - Fraction(at)) for sign, at in sides if math.isfinite(at)))


def _largest_bound(model: Model) -> float:
    """A value beyond the model's own bounds and sides earns no further tolerance."""
    numbers = np.abs(np.concatenate([model.lower, model.upper, model.row_lower, model.row_upper]))
    return float(np.clip(numbers[np.isfinite(numbers)].max(initial=0), _LARGE_VALUE, _HUGE_VALUE))


def _excess(value: Floats, lower: Floats, upper: Floats, size: Floats) -> tuple[Floats, Floats]:
    """How far each value lies outside its interval, and how far it may."""
    nearest = np.clip(value, lower, upper)
    return np.abs(value - nearest), TOLERANCE * np.maximum(1.0, np.maximum(np.abs(nearest), size))


def _worst(
    text: str, names: Callable[[], Sequence[str]], excess: Floats, allowed: Floats | float
) -> list[str]:
    """A line on the largest violation, or none. The names are unpacked only if there is one."""
    offenders = np.flatnonzero(~(excess <= allowed))
    if not len(offenders):
        return []
    worst = offenders[excess[offenders].argmax()]
    others = f" (and {len(offenders) - 1:,} more)" if len(offenders) > 1 else ""
    return [f"{text.format(names()[worst])} {excess[worst]:.6g}{others}"]
