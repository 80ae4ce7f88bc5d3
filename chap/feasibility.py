"""Checks a point against a model from scratch. Nothing here is shared with the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chap.arrays import Floats
from chap.model import Model, as_vector

TOLERANCE = 1e-6
INTEGRALITY_TOLERANCE = 1e-5
_DUST = (1e-9, 1e-12, 0.0)  # a continuous value so near an integer is rounded, if that does no harm
_ROUNDING_ERROR = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Verdict:
    """The outcome of `check`. `problems` names the worst offender of each kind."""

    valid: bool
    objective: float
    problems: tuple[str, ...]


def objective_value(model: Model, x: Floats) -> float:
    terms = model.cost * x
    return math.fsum([model.offset, *terms[terms != 0].tolist()])


def check(model: Model, x: ArrayLike, objective: float | None = None) -> Verdict:
    """Judge `x`, and the objective stated for it, with the tolerances of MIPLIB's checker."""
    x = as_vector("x", x, len(model.cost))
    if not np.isfinite(x).all():
        return Verdict(False, math.nan, (f"{model.names[np.isinf(x).argmax()]} is infinite",))
    activity = model.matrix @ x
    positive_terms = (abs(model.matrix) @ np.abs(x) + activity) / 2
    fraction = np.where(model.integer, np.abs(x - np.round(x)), 0.0)
    rows = _excess(activity, model.row_lower, model.row_upper, positive_terms)
    bounds = _excess(x, model.lower, model.upper, np.abs(x))
    problems = [
        *_worst("row {} is violated by", model.row_names, *rows),
        *_worst("{} is outside its bounds by", model.names, *bounds),
        *_worst("{} is off an integer by", model.names, fraction, INTEGRALITY_TOLERANCE),
    ]
    actual = objective_value(model, x)
    if objective is not None:
        scale = max(1.0, abs(objective), np.maximum(model.cost * x, 0).sum())
        if not abs(objective - actual) / scale <= TOLERANCE:
            problems.append(f"the stated objective is {objective!r}, the values give {actual!r}")
    return Verdict(not problems, actual, tuple(problems))


def certify(model: Model, x: Floats) -> Floats | None:
    """Return `x` with exact integers and bounds if it then satisfies every row, else None.

    Stricter than `check`: the tolerance is absolute, unless a row's terms are so large that
    adding them up in float64 already errs by more.
    """
    if not np.isfinite(x).all():
        return None
    whole = np.round(x)
    for dust in _DUST:
        clipped = np.clip(np.where(np.abs(x - whole) < dust, whole, x), model.lower, model.upper)
        candidate = np.where(model.integer, whole, clipped) + 0.0  # which turns -0.0 into 0.0
        if _satisfies(model, candidate):
            return candidate
    return None


def _satisfies(model: Model, x: Floats) -> bool:
    if not ((x >= model.lower - TOLERANCE) & (x <= model.upper + TOLERANCE)).all():
        return False
    activity = model.matrix @ x
    excess = np.maximum(model.row_lower - activity, activity - model.row_upper)
    suspects = np.flatnonzero(~(excess <= TOLERANCE))
    if not len(suspects):
        return True
    noise = _ROUNDING_ERROR * (abs(model.matrix[suspects]) @ np.abs(x))
    return bool((np.isfinite(noise) & (excess[suspects] <= noise)).all())


def _excess(value: Floats, lower: Floats, upper: Floats, size: Floats) -> tuple[Floats, Floats]:
    """How far each value lies outside its interval, and how far it may."""
    nearest = np.clip(value, lower, upper)
    return np.abs(value - nearest), TOLERANCE * np.maximum(1.0, np.maximum(np.abs(nearest), size))


def _worst(text: str, names: Sequence[str], excess: Floats, allowed: Floats | float) -> list[str]:
    offenders = np.flatnonzero(~(excess <= allowed))
    if not len(offenders):
        return []
    worst = offenders[excess[offenders].argmax()]
    others = f" (and {len(offenders) - 1:,} more)" if len(offenders) > 1 else ""
    return [f"{text.format(names[worst])} {excess[worst]:.6g}{others}"]
