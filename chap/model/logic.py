"""The logical constraints of a model: indicators, special ordered sets and general constraints."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from chap.model.names import Names
from chap.model.numbers import as_finite, as_indices, as_reals
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.errors import InputError

Function = Literal["min", "max", "abs", "and", "or", "piecewise"]


@dataclass(frozen=True)
class GeneralConstraint:
    """`x[result] = function(x[operands])`.

    `min` and `max` may take a `constant` as one more operand. `and` and `or` take binaries.
    `piecewise` joins the (x, y) `points` by straight lines, and extends the first and the last. Two
    points with the same x are a jump, at which either value is right.
    """

    function: Function
    result: int
    operands: Sequence[int]
    _: KW_ONLY
    constant: float | None = None
    points: Sequence[tuple[float, float]] = ()


class Indicators(NamedTuple):
    """Each row need hold only if its binary has the value."""

    row: Ints
    column: Ints
    value: Floats


@dataclass(frozen=True, eq=False)
class Logic:
    indicators: Indicators
    sos1: tuple[tuple[int, ...], ...] = ()
    sos2: tuple[tuple[int, ...], ...] = ()
    general: tuple[GeneralConstraint, ...] = ()

    @property
    def size(self) -> int:
        return len(self.indicators.row) + len(self.sos1) + len(self.sos2) + len(self.general)

    def columns(self) -> Ints:
        """Each as often as it occurs, but for those in the indicators' rows."""
        of_functions = ((c.result, *c.operands) for c in self.general)
        members = chain(self.indicators.column, *self.sos1, *self.sos2, *of_functions)
        return np.fromiter(members, np.int64)


NO_LOGIC = Logic(Indicators(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)))


def as_indicators(given: Any, rows: int, is_binary: Flags, names: Names) -> Indicators:
    if given is None or (isinstance(given, Mapping) and not given):
        return NO_LOGIC.indicators
    is_mapping = isinstance(given, Mapping)
    pairs = as_reals("indicators", list(given.values()) if is_mapping else [])
    if pairs.shape[1:] != (2,) or not np.isin(pairs[:, 1], (0, 1)).all():
        raise InputError("indicators must map the index of a row to a column and 0 or 1")
    columns = as_indices("indicators", pairs[:, 0], names.count)
    _require_binary("an indicator", columns, is_binary, names)
    return Indicators(as_indices("indicators", list(given), rows), columns, pairs[:, 1].copy())


def as_sets(label: str, given: Any, names: Names) -> tuple[tuple[int, ...], ...]:
    sets = []
    for members in _as_list(label, given):
        columns = as_indices(f"a set of {label}", members, names.count).tolist()
        if len(set(columns)) < len(columns):
            twice = names.unpack()[np.bincount(columns).argmax()]
            raise InputError(f"a set of {label} holds {twice} twice")
        sets.append(tuple(columns))
    return tuple(sets)


def as_general(given: Any, is_binary: Flags, names: Names) -> tuple[GeneralConstraint, ...]:
    constraints = _as_list("general_constraints", given)
    return tuple(_checked(constraint, is_binary, names) for constraint in constraints)


def _as_list(label: str, given: Any) -> list[Any]:
    if not isinstance(given, Iterable):
        raise InputError(f"{label} must be a list, not {given!r}")
    return list(given)


def _checked(given: Any, is_binary: Flags, names: Names) -> GeneralConstraint:
    """A copy that holds tuples and plain numbers."""
    if not isinstance(given, GeneralConstraint):
        raise InputError(f"general_constraints holds {given!r}, which is no GeneralConstraint")
    function, constant = given.function, given.constant
    if function not in get_args(Function):
        known = ", ".join(get_args(Function))
        raise InputError(f"the function {function!r} is not supported; choose from {known}")
    result = int(as_indices(f"the result of {function}", [given.result], names.count)[0])
    operands = as_indices(f"the operands of {function}", given.operands, names.count)
    points = as_finite(f"the points of {function}", given.points)
    if constant is not None:
        constant = float(as_finite(f"the constant of {function}", [constant]).flat[0])
    if fault := _fault(function, len(operands), constant, points):
        raise InputError(f"{names.unpack()[result]} = {function}(...) {fault}")
    if function in ("and", "or"):
        _require_binary(
            f"a variable of {function!r}", np.append(operands, result), is_binary, names
        )
    pairs = tuple((x, y) for x, y in points.tolist())
    columns = tuple(operands.tolist())
    return GeneralConstraint(function, result, columns, constant=constant, points=pairs)


def _fault(function: Function, operands: int, constant: float | None, points: Floats) -> str:
    if function in ("abs", "piecewise") and operands != 1:
        return "takes one operand"
    if function not in ("min", "max") and constant is not None:
        return "takes no constant"
    if function in ("min", "max") and not operands and constant is None:
        return "needs an operand"
    if function != "piecewise":
        return "takes no points" if points.size else ""
    if points.shape[1:] != (2,) or len(points) < 2:
        return "needs two or more points (x, y)"
    return "needs its points in the order of x" if (np.diff(points[:, 0]) < 0).any() else ""


def _require_binary(role: str, columns: Ints, is_binary: Flags, names: Names) -> None:
    if len(others := columns[~is_binary[columns]]):
        raise InputError(f"{names.unpack()[others[0]]} is {role}, and so must be binary")
