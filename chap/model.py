"""A mixed-integer program as its author wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from chap.arrays import Flags, Floats
from chap.errors import InputError

INFINITY = 1e20  # model files write 1e20 or 1e30 where they mean "no bound"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """Minimise or maximise `cost @ x + offset` subject to

        row_lower <= matrix @ x <= row_upper,  lower <= x <= upper,  x[integer] integral.

    `matrix` is dense or sparse, and a scalar stands for a whole vector. The data is copied and
    cannot be changed. Columns are named x0, x1, ... and rows r0, r1, ... unless names are given.
    """

    cost: Floats
    matrix: sp.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    offset: float
    maximize: bool
    names: tuple[str, ...]
    row_names: tuple[str, ...]

    def __init__(
        self,
        cost: ArrayLike,
        matrix: Any = None,
        *,
        row_lower: ArrayLike = -np.inf,
        row_upper: ArrayLike = np.inf,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = np.inf,
        integer: ArrayLike = False,
        offset: float = 0.0,
        maximize: bool = False,
        names: Sequence[str] | None = None,
        row_names: Sequence[str] | None = None,
    ) -> None:
        cost = as_vector("cost", cost)
        matrix = _as_matrix(matrix, len(cost))
        rows, columns = matrix.shape
        for label, values in (("cost", cost), ("matrix", matrix.data), ("offset", offset)):
            if not np.isfinite(values).all():
                raise InputError(f"{label} holds a value that is not finite")
        integer = as_vector("integer", integer, columns)
        if not np.isin(integer, (0, 1)).all():
            raise InputError("integer takes one true or false value for each column")
        names = _as_names("names", names, "x", columns)
        row_names = _as_names("row_names", row_names, "r", rows)
        lower, upper = _as_interval("", lower, upper, names)
        row_lower, row_upper = _as_interval("row_", row_lower, row_upper, row_names)
        vectors = {
            "cost": cost,
            "row_lower": row_lower,
            "row_upper": row_upper,
            "lower": lower,
            "upper": upper,
            "integer": integer.astype(bool),
        }
        for array in (*vectors.values(), matrix.data, matrix.indices, matrix.indptr):
            array.flags.writeable = False
        vars(self).update(vectors, matrix=matrix, names=names, row_names=row_names)
        vars(self).update(offset=float(offset), maximize=bool(maximize))

    def __repr__(self) -> str:
        return f"<Model: {self}>"

    def __str__(self) -> str:
        rows, columns = self.matrix.shape
        return (
            f"{rows:,} rows, {columns:,} columns ({self.integer.sum():,} integer), "
            f"{self.matrix.nnz:,} nonzeros"
        )


def as_vector(label: str, values: ArrayLike, length: int | None = None) -> Floats:
    """Copy `values` into a vector without NaN; given a length, a scalar fills it."""
    try:
        vector = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} is not an array of numbers") from error
    if vector.ndim == 0 and length is not None:
        vector = np.full(length, vector)
    if vector.ndim != 1 or length not in (None, len(vector)):
        expected = "a vector" if length is None else f"({length},)"
        raise InputError(f"{label} has shape {vector.shape}, expected {expected}")
    if np.isnan(vector).any():
        raise InputError(f"{label}[{np.isnan(vector).argmax()}] is NaN")
    return vector


def _as_matrix(values: Any, columns: int) -> sp.csr_array:
    if values is None:
        return sp.csr_array((0, columns))
    try:
        source = values if sp.issparse(values) else np.asarray(values, dtype=np.float64)
        matrix = sp.csr_array(source, dtype=np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError("matrix is not a two-dimensional array of numbers") from error
    if matrix.shape[1:] != (columns,):
        raise InputError(f"matrix has shape {matrix.shape}, expected (rows, {columns})")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _as_names(label: str, names: Sequence[str] | None, prefix: str, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(f"{prefix}{index}" for index in range(count))
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"{label} must hold {count} different names")
    return tuple(names)


def _as_interval(
    prefix: str, lower: ArrayLike, upper: ArrayLike, names: Sequence[str]
) -> tuple[Floats, Floats]:
    low = as_vector(f"{prefix}lower", lower, len(names))
    high = as_vector(f"{prefix}upper", upper, len(names))
    low[low <= -INFINITY] = -np.inf
    high[high >= INFINITY] = np.inf
    empty = (low > high) | (low == np.inf) | (high == -np.inf)
    if empty.any():
        at = empty.argmax()
        raise InputError(
            f"no value lies between the bounds {low[at]} and {high[at]} of {names[at]}"
        )
    return low, high
