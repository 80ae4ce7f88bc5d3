"""Checks of the numbers and indices that any part of a model is made of."""

from typing import Any

import numpy as np

from chap.runtime.arrays import Floats, Ints
from chap.runtime.errors import InputError

INFINITY = 1e20  # model files write 1e20 or 1e30 where they mean "no bound"


def as_reals(label: str, values: Any) -> Floats:
    """A copy in float64. Masked and complex values, which NumPy would convert, are refused."""
    try:
        if np.ma.is_masked(values) or np.asarray(values).dtype.kind not in "biufO":
            raise TypeError
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{label} is not an array of numbers") from error


def as_finite(label: str, values: Any) -> Floats:
    reals = as_reals(label, values)
    if not (np.abs(reals) < INFINITY).all():
        raise InputError(f"{label} holds a value that is not finite, or is 1e20 or more")
    return reals


def as_indices(label: str, values: Any, count: int) -> Ints:
    """The numbers of rows or columns, of which the model has `count`."""
    reals = as_reals(label, values)
    if reals.ndim != 1:
        raise InputError(f"{label} must be a list of indices, not {values!r}")
    if len(wrong := reals[~((reals >= 0) & (reals < count) & (reals == np.floor(reals)))]):
        raise InputError(f"{label} holds {wrong[0]:g}, which is no index below {count}")
    return reals.astype(np.int64)
