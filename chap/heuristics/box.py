"""Finite bounds for propagation, wide enough for the variables that sum up others.

The artificial bounds of `SearchSpace.boxed` follow the model's sides and bounds. A total cost z in
c'x - z <= 0 may need far more, and then no solution would lie within them.
"""

from weakref import WeakKeyDictionary

import numpy as np

from chap.kernels.cpu.mip import MipArrays
from chap.presolve.rowwise import for_each_entry, with_values
from chap.presolve.space import BOX_LIMITS, SearchSpace

_BOXES: WeakKeyDictionary[SearchSpace, MipArrays] = WeakKeyDictionary()


def boxed(space: SearchSpace) -> MipArrays:
    """Any thread may call it."""
    if space not in _BOXES:
        _BOXES[space] = _widened(space)
    return _BOXES[space]


def _widened(space: SearchSpace) -> MipArrays:
    """A variable without a bound can go as far as one row's bounded variables can push it."""
    mip, box, matrix, centre = space.mip, space.boxed, space.matrix, space.zero()
    is_open = np.isinf(mip.upper - mip.lower)
    if not is_open.any():
        return box
    lower, upper = np.where(np.isinf([mip.lower, mip.upper]), centre, [mip.lower, mip.upper])
    swing = with_values(matrix, np.abs(matrix.data)) @ ((upper - lower) / 2)
    most_excess = (space.residual((lower + upper) / 2) + swing).clip(min=0)
    entries = np.flatnonzero(for_each_entry(mip.columns.start, is_open))
    column = np.searchsorted(mip.columns.start, entries, side="right") - 1
    push = -most_excess[mip.columns.other[entries]] / mip.columns.value[entries]
    reach = centre[column] + np.sign(push) * np.ceil(np.abs(push).clip(max=BOX_LIMITS[1]))
    lower, upper = box.lower.copy(), box.upper.copy()
    np.minimum.at(lower, column, reach)
    np.maximum.at(upper, column, reach)
    return box._replace(lower=lower.clip(min=mip.lower), upper=upper.clip(max=mip.upper))
