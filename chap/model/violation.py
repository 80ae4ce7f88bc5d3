"""Measures a point that keeps everything but some rows."""

from collections.abc import Iterable

import numpy as np

from chap.model.feasibility import TOLERANCE, certify_domains, row_activity, row_excess
from chap.model.model import Model
from chap.model.result import LeastViolation
from chap.runtime.arrays import Floats


def violation_at(model: Model, x: Floats) -> LeastViolation | None:
    """At the nearest point with whole integers within the bounds, unless that breaks logic."""
    if (point := certify_domains(model, x)) is None:
        return None
    excess = row_excess(model, point)
    rows = np.flatnonzero(excess > TOLERANCE)
    rows = rows[np.argsort(-excess[rows], kind="stable")]
    amounts = np.copysign(excess, row_activity(model, point) - model.row_upper)[rows]
    return LeastViolation(float(excess[rows].sum()), point, 0.0, rows, amounts, model._row_names)


def least_of(violations: Iterable[LeastViolation | None]) -> LeastViolation | None:
    return min(filter(None, violations), key=lambda found: found.total, default=None)
