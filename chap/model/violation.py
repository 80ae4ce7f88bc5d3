"""Measures a point that keeps everything but some rows."""

from collections.abc import Iterable

import numpy as np

from chap.model.feasibility import TOLERANCE, certify_domains, row_activity
from chap.model.logic_check import rows_switched_off
from chap.model.model import Model
from chap.model.result import LeastViolation
from chap.runtime.arrays import Floats


def violation_at(model: Model, x: Floats) -> LeastViolation | None:
    """At the nearest point with whole integers within the bounds, unless that breaks logic."""
    if (point := certify_domains(model, x)) is None:
        return None
    activity = row_activity(model, point)
    amounts = activity - np.clip(activity, model.row_lower, model.row_upper)
    amounts[rows_switched_off(model.logic, point)] = 0.0
    rows = np.flatnonzero(np.abs(amounts) > TOLERANCE)
    total = float(np.abs(amounts[rows]).sum())
    return LeastViolation(total, point, 0.0, rows, amounts[rows], model._row_names)


def least_of(violations: Iterable[LeastViolation | None]) -> LeastViolation | None:
    return min(filter(None, violations), key=lambda found: found.total, default=None)
