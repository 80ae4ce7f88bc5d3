"""A mixed-integer program as its author wrote it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from chap.model.logic import NO_LOGIC, GeneralConstraint, Logic, as_general, as_indicators, as_sets
from chap.model.names import Names
from chap.model.numbers import INFINITY as INFINITY
from chap.model.numbers import as_reals as as_reals
from chap.model.products import NO_PRODUCTS, OBJECTIVE, Products
from chap.runtime.arrays import Flags, Floats
from chap.runtime.errors import InputError

# With two rows for each equality, indices must still fit 32 bits.
MOST_NONZEROS, MOST_ROWS_OR_COLUMNS = 1_000_000_000, 250_000_000
# Bounds that cross by no more than the feasibility tolerance, or by the rounding error of a long
# sum, are equal.
_CROSSING, _RELATIVE_CROSSING = 1e-6, 1e-13
# Arguments of a Model.
_BY_COLUMN = ("cost", "lower", "upper", "integer", "semicontinuous")
_BY_ROW = ("row_lower", "row_upper")
_LOGIC = ("indicators", "sos1", "sos2", "general_constraints")


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """Minimise or maximise `cost @ x + offset` subject to

        row_lower <= matrix @ x <= row_upper,  lower <= x <= upper,  x[integer] integral.

    A `semicontinuous` variable may be 0 as well as within its bounds. `matrix` is dense or sparse,
    and a scalar stands for a whole vector. The data is copied and cannot be changed, so threads may
    share a model. Columns are named x0, x1, ... and rows r0, r1, ... unless names are given. Bounds
    that cross by rounding, as 0.1 + 0.2 and 0.3 do, are made equal.

    A matrix Q as `quadratic_cost`, or in `quadratic_rows` under a row's index, adds `x @ Q @ x` to
    the objective or that row. `indicators` maps a row to (column, value): it need hold only if that
    binary has that value. Of each list of columns in `sos1`, one may be nonzero; in `sos2`, two
    neighbours.
    """

    cost: Floats
    matrix: sp.csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    semicontinuous: Flags
    offset: float
    maximize: bool
    _names: Names
    _row_names: Names
    products: Products = NO_PRODUCTS
    logic: Logic = NO_LOGIC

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
        semicontinuous: ArrayLike = False,
        offset: float = 0.0,
        maximize: bool = False,
        names: Sequence[str] | None = None,
        row_names: Sequence[str] | None = None,
        quadratic_cost: Any = None,
        quadratic_rows: Mapping[int, Any] | Products | None = None,
        indicators: Mapping[int, tuple[int, int]] | None = None,
        sos1: Iterable[Sequence[int]] = (),
        sos2: Iterable[Sequence[int]] = (),
        general_constraints: Iterable[GeneralConstraint] = (),
    ) -> None:
        cost = _shaped("cost", cost, None)
        matrix = _as_matrix(matrix, len(cost))
        rows, columns = matrix.shape
        constant = as_vector("offset", offset, 1)
        if not isinstance(maximize, int | np.bool_ | np.integer) or maximize not in (0, 1):
            raise InputError(f"maximize must be true or false, not {maximize!r}")
        column_names = Names("names", names, "x", columns)
        packed_row_names = Names("row_names", row_names, "r", rows)
        _refuse_nan("cost", cost, column_names)
        _refuse_huge(cost, matrix, constant, column_names, packed_row_names)
        lower, upper = _as_interval("", lower, upper, column_names)
        row_lower, row_upper = _as_interval("row_", row_lower, row_upper, packed_row_names)
        vectors = {
            "cost": cost,
            "row_lower": row_lower,
            "row_upper": row_upper,
            "lower": lower,
            "upper": upper,
            "integer": _as_flags("integer", integer, columns),
            "semicontinuous": _as_flags("semicontinuous", semicontinuous, columns),
        }
        is_binary = np.logical_and(vectors["integer"], (lower > -1) & (upper < 2))
        products = Products.of(quadratic_cost, quadratic_rows, matrix.shape)
        logic = Logic(
            as_indicators(indicators, rows, is_binary, column_names),
            as_sets("sos1", sos1, column_names),
            as_sets("sos2", sos2, column_names),
            as_general(general_constraints, is_binary, column_names),
        )
        entries = matrix.data, matrix.indices, matrix.indptr
        for array in (*vectors.values(), *entries, *products, *logic.indicators):
            array.flags.writeable = False
        vars(self).update(products=products, logic=logic)
        vars(self).update(vectors, matrix=matrix, _names=column_names, _row_names=packed_row_names)
        vars(self).update(offset=float(constant[0]), maximize=bool(maximize))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self._names.unpack()

    @cached_property
    def row_names(self) -> tuple[str, ...]:
        return self._row_names.unpack()

    @property
    def quadratic_cost(self) -> sp.coo_array:
        return self.products.matrix(OBJECTIVE, len(self.cost))

    @property
    def quadratic_rows(self) -> dict[int, sp.coo_array]:
        rows = np.unique(self.products.row[self.products.row != OBJECTIVE]).tolist()
        return {row: self.products.matrix(row, len(self.cost)) for row in rows}

    @property
    def indicators(self) -> dict[int, tuple[int, int]]:
        triples = zip(*self.logic.indicators, strict=True)
        return {int(row): (int(column), int(value)) for row, column, value in triples}

    @property
    def sos1(self) -> tuple[tuple[int, ...], ...]:
        return self.logic.sos1

    @property
    def sos2(self) -> tuple[tuple[int, ...], ...]:
        return self.logic.sos2

    @property
    def general_constraints(self) -> tuple[GeneralConstraint, ...]:
        return self.logic.general

    @property
    def is_linear(self) -> bool:
        return not self.products.size and not self.logic.size

    def replace(self, **changes: Any) -> "Model":
        """A new model, with these arguments of `Model` in place of its own.

        For a vector, a mapping from names or indices to values changes only those entries.
        """
        arguments: dict[str, Any] = {
            name: getattr(self, name)
            for name in (*_BY_COLUMN, *_BY_ROW, "matrix", "offset", "maximize", *_LOGIC)
        }
        arguments |= {
            "names": self._names.given,
            "row_names": self._row_names.given,
            "quadratic_cost": self.quadratic_cost if OBJECTIVE in self.products.row else None,
            "quadratic_rows": self.products.where(self.products.row != OBJECTIVE),
        }
        for label, change in changes.items():
            if isinstance(change, Mapping) and label in (*_BY_COLUMN, *_BY_ROW):
                names = self._row_names if label in _BY_ROW else self._names
                changes[label] = _with_entries(label, arguments[label], change, names)
        return Model(**arguments | changes)

    def __repr__(self) -> str:
        return f"<Model: {self}>"

    def __str__(self) -> str:
        rows, columns = self.matrix.shape
        others = {
            "quadratic terms": self.products.size,
            "indicators": len(self.logic.indicators.row),
            "SOS": len(self.sos1) + len(self.sos2),
            "general constraints": len(self.general_constraints),
        }
        return (
            f"{rows:,} rows, {columns:,} columns ({self.integer.sum():,} integer), "
            f"{self.matrix.nnz:,} nonzeros"
        ) + "".join(f", {count:,} {kind}" for kind, count in others.items() if count)


def as_vector(label: str, values: ArrayLike, length: int | None = None) -> Floats:
    """Copy `values` into a vector without NaN; given a length, a scalar fills it."""
    vector = _shaped(label, values, length)
    _refuse_nan(label, vector)
    return vector


def bounds_cross(lower: ArrayLike, upper: ArrayLike) -> Flags:
    """Where no value lies between the bounds, even allowing for rounding."""
    low, high = (np.clip(as_reals("a bound", side), -INFINITY, INFINITY) for side in (lower, upper))
    allowed = np.maximum(_CROSSING, _RELATIVE_CROSSING * np.abs(low))
    return np.asarray((low - high > allowed) | (low == INFINITY) | (high == -INFINITY))


def _with_entries(label: str, old: ArrayLike, entries: Mapping[Any, Any], names: Names) -> Floats:
    vector = np.array(old, float)
    vector[names.find(label, entries)] = _shaped(label, list(entries.values()), len(entries))
    return vector


def _shaped(label: str, values: ArrayLike, length: int | None) -> Floats:
    vector = as_reals(label, values)
    if vector.ndim == 0 and length is not None:
        vector = np.full(length, vector)
    if vector.ndim != 1 or length not in (None, len(vector)):
        expected = "a vector" if length is None else f"({length},)"
        raise InputError(f"{label} has shape {vector.shape}, expected {expected}")
    return vector


def _refuse_nan(label: str, vector: Floats, names: Names | None = None) -> None:
    if np.isnan(vector).any():
        at = np.isnan(vector).argmax()
        raise InputError(f"{label}[{at}] is NaN" + (f", for {names.unpack()[at]}" if names else ""))


def _refuse_huge(
    cost: Floats, matrix: sp.csr_array, offset: Floats, names: Names, row_names: Names
) -> None:
    for label, values in (("cost", cost), ("matrix", matrix.data), ("offset", offset)):
        if -INFINITY < values.min(initial=0) <= values.max(initial=0) < INFINITY:
            continue
        at, place = (np.abs(values) < INFINITY).argmin(), ""
        if values is cost:
            place = f", for {names.unpack()[at]}"
        elif values is matrix.data:
            row = np.searchsorted(matrix.indptr, at, side="right") - 1
            place = f", for {names.unpack()[matrix.indices[at]]} in {row_names.unpack()[row]}"
        raise InputError(f"{label} holds a value that is not finite, or is 1e20 or more{place}")


def _as_flags(label: str, values: ArrayLike, columns: int) -> Flags:
    vector = as_vector(label, values, columns)
    if ((vector != 0) & (vector != 1)).any():
        raise InputError(f"{label} takes one true or false value for each column")
    return vector.astype(bool)


def _as_matrix(values: Any, columns: int) -> sp.csr_array:
    if values is None:
        return sp.csr_array((0, columns))
    source: Any = values if sp.issparse(values) else as_reals("matrix", values)
    if source.shape[1:] != (columns,):
        raise InputError(f"matrix has shape {source.shape}, expected (rows, {columns})")
    entries = source.nnz if sp.issparse(source) else np.count_nonzero(source)
    if entries > MOST_NONZEROS or max(source.shape) > MOST_ROWS_OR_COLUMNS:
        limits = f"{MOST_NONZEROS:,} nonzeros and {MOST_ROWS_OR_COLUMNS:,} rows or columns"
        raise InputError(f"a model may have at most {limits}")
    if source.dtype.kind not in "biuf":
        raise InputError("matrix is not an array of real numbers")
    try:
        if hasattr(source, "check_format"):  # SciPy would read past the ends of its arrays
            type(source)(source).check_format(full_check=True)
        matrix = sp.csr_array(source, dtype=np.float64, copy=True)
    except ValueError as error:
        raise InputError(f"matrix is malformed: {error}") from error
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def _as_interval(
    prefix: str, lower: ArrayLike, upper: ArrayLike, names: Names
) -> tuple[Floats, Floats]:
    low = _shaped(f"{prefix}lower", lower, names.count)
    high = _shaped(f"{prefix}upper", upper, names.count)
    _refuse_nan(f"{prefix}lower", low, names)
    _refuse_nan(f"{prefix}upper", high, names)
    low[low <= -INFINITY] = -np.inf
    high[high >= INFINITY] = np.inf
    suspects = np.flatnonzero((low > high) | (low >= INFINITY) | (high <= -INFINITY))
    if len(empty := suspects[bounds_cross(low[suspects], high[suspects])]):
        at = empty[0]
        raise InputError(
            f"no value lies between the bounds {low[at]} and {high[at]} of {names.unpack()[at]}"
        )
    for at in suspects.tolist():
        # Of 0.3 and 0.30000000000000004, the shorter is what the author meant.
        low[at] = high[at] = min(high[at], low[at], key=lambda bound: len(str(bound)))
    return low, high
