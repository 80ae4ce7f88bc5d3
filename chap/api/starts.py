"""The forms in which a caller can hand in a point."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from chap.formats.solution import read_solution
from chap.model.feasibility import check, faults
from chap.model.model import Model, as_reals
from chap.runtime.arrays import Floats
from chap.runtime.errors import InputError

log = logging.getLogger("chap")

Start: TypeAlias = str | PathLike[str] | Mapping[str, float] | ArrayLike


def as_point(model: Model, start: Start) -> Floats:
    """A value for each variable, or NaN where none is given."""
    if isinstance(start, str | PathLike):
        return read_solution(start, model, missing=np.nan)[0]
    values: object = start
    if isinstance(start, Mapping):
        if unknown := start.keys() - set(model.names):
            raise InputError(f"the model has no variable {min(unknown, key=str)!r}")
        values = [start.get(name, np.nan) for name in model.names]
    point = as_reals("the start", values)
    if point.shape != model.cost.shape:
        raise InputError(f"the start has shape {point.shape}, expected {model.cost.shape}")
    if np.isinf(point).any():
        raise InputError(
            f"the start's value for {model.names[np.isinf(point).argmax()]} is infinite"
        )
    return point


def warn_of_faults(model: Model, start: Floats) -> None:
    """A start with gaps is expected to need work, unless zeros in them all but solve it."""
    filled = np.nan_to_num(start)
    is_whole = not np.isnan(start).any() or check(model, filled).valid
    if is_whole and (found := faults(model, filled)):
        log.warning("the start is no solution, and will be repaired: %s", "; ".join(found))
