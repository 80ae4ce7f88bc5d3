"""A model under construction: what the MPS and the LP reader have in common."""

import itertools
import logging
import math
from array import array
from pathlib import Path
from typing import Literal

import numpy as np
import scipy.sparse as sp

from chap.formats.text import FormatError, quote
from chap.model.logic import Function, GeneralConstraint
from chap.model.model import INFINITY, Model, bounds_cross
from chap.model.products import Products
from chap.runtime.arrays import Floats
from chap.runtime.errors import InputError

log = logging.getLogger("chap")

OBJECTIVE, FREE_ROW = -1, -2  # in place of a row's index
NOT_GIVEN = math.nan

RepeatedEntries = Literal["add", "warn", "refuse"]
_FUNCTIONS: dict[str, Function] = {
    "MIN": "min",
    "MAX": "max",
    "ABS": "abs",
    "AND": "and",
    "OR": "or",
    "PWL": "piecewise",
}


class UnsupportedError(FormatError):
    """The file is well formed, but holds what no `Model` can."""


def unsupported(feature: str) -> FormatError:
    return UnsupportedError(f"{feature} are not supported")


def function_named(word: str) -> Function:
    """Of one of Gurobi's general constraints."""
    if word.upper() not in _FUNCTIONS:
        raise unsupported(f"general constraints of the kind {quote(word)}")
    return _FUNCTIONS[word.upper()]


def shared_name(name: str, sign: str) -> FormatError:
    """For the files of programs that never repeat themselves, but do let names collide."""
    return FormatError(f"{quote(name)} {sign}, so two variables seem to share that name")


class ModelBuilder:
    """Collects rows, columns and entries in compact arrays. `finish` makes the `Model`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.maximize = False
        self.offset = 0.0
        self.columns: dict[str, int] = {}
        self.lower = array("d")
        self.upper = array("d")
        self.integer = bytearray()
        self.semicontinuous: set[int] = set()
        self.rows: dict[str, int] = {}
        self.row_lower = array("d")
        self.row_upper = array("d")
        self.entry_row = array("i")
        self.entry_column = array("i")
        self.entry_value = array("d")
        self.indicators: dict[int, tuple[int, int]] = {}
        self.general: list[GeneralConstraint] = []
        self._sets: list[tuple[int, dict[int, float]]] = []  # the type, and the members' weights
        self._product_places, self._product_values = array("q"), array("d")
        self._warnings: dict[str, str] = {}

    def column(self, name: str) -> int:
        """The index of a column, which is created on first mention."""
        index = self.columns.setdefault(name, len(self.columns))
        if index == len(self.lower):
            self.lower.append(NOT_GIVEN)
            self.upper.append(NOT_GIVEN)
            self.integer.append(False)
        return index

    def name_row(self, name: str, index: int) -> None:
        if name in self.rows:
            raise FormatError(f"two rows are named {quote(name)}")
        self.rows[name] = index

    def add_row(self, name: str, lower: float, upper: float) -> int:
        self.name_row(name, index := len(self.row_lower))
        self.row_lower.append(lower)
        self.row_upper.append(upper)
        return index

    def add_entry(self, row: int, column: int, value: float) -> None:
        self.entry_row.append(row)
        self.entry_column.append(column)
        self.entry_value.append(value)

    def pop_entry(self) -> int:
        """Take the last one back, and return its column."""
        del self.entry_row[-1], self.entry_value[-1]
        return self.entry_column.pop()

    def add_product(self, row: int, first: int, second: int, value: float) -> None:
        if row != FREE_ROW:
            self._product_places.extend((row, first, second))
            self._product_values.append(value)

    def add_indicator(self, row: int, column: int, value: float) -> None:
        if value not in (0, 1):
            raise FormatError(f"an indicator's value must be 0 or 1, not {value:g}")
        if row < 0 or row in self.indicators:
            raise FormatError("only a constraint can have an indicator, and only one")
        self.indicators[row] = column, int(value)

    def add_set(self, kind: str) -> None:
        if kind.upper() not in ("S1", "S2"):
            raise unsupported(f"sets of the type {quote(kind)}")
        self._sets.append((int(kind[1]), {}))

    def add_member(self, column: int, weight: float | None) -> None:
        """To the last set. The weights put the members in order."""
        if not self._sets:
            raise FormatError("expected S1 or S2 before the members of a set")
        members = self._sets[-1][1]
        if column in members:
            raise FormatError(f"{quote(self._name(column))} is twice in one set")
        members[column] = len(members) + 1 if weight is None else weight

    def add_general(
        self, function: Function, result: int, operands: list[int], numbers: list[float]
    ) -> None:
        """The numbers are constant operands, or the coordinates of the points in turn."""
        if function == "piecewise":
            points = list(zip(numbers[::2], numbers[1::2], strict=True))
            self.general.append(GeneralConstraint(function, result, operands, points=points))
        else:
            choose = min if function == "min" else max
            constant = choose(numbers, default=None)
            if function in ("min", "max") and abs(constant or 0) >= INFINITY:
                constant = None if (choose(numbers) > 0) == (function == "min") else constant
            self.general.append(GeneralConstraint(function, result, operands, constant=constant))

    def warn(self, text: str, example: str) -> None:
        """Note a point on which solvers differ; each kind is reported once."""
        self._warnings.setdefault(text, example)

    def warn_of_columns(self, text: str, columns: np.ndarray) -> None:
        if len(columns):
            self.warn(text, list(self.columns)[columns[0]])

    def finish(self, repeated_entries: RepeatedEntries) -> Model:
        names = list(self.columns)
        lower, upper = np.array(self.lower), np.array(self.upper)
        lower[np.isnan(lower)], upper[np.isnan(upper)] = 0.0, np.inf
        self._make_switches_binary(lower, upper)
        semicontinuous = np.zeros(len(names), bool)
        semicontinuous[list(self.semicontinuous)] = True
        for column in np.flatnonzero((lower > upper) & bounds_cross(lower, upper)).tolist():
            if semicontinuous[column]:
                self.warn("crossed bounds hold a semi-continuous variable at 0", names[column])
                lower[column] = upper[column] = 0.0
                continue
            # Such a file is well formed and infeasible. A Model refuses crossed bounds, so one
            # of the two becomes a row.
            self.warn("crossed bounds make the model infeasible", names[column])
            row = self.add_row(f"upper bound of {names[column]}", -math.inf, upper[column])
            self.add_entry(row, column, 1.0)
            upper[column] = np.inf
        table = self._table(repeated_entries)
        try:
            model = Model(
                table[[OBJECTIVE - FREE_ROW]].toarray()[0],
                table[-FREE_ROW:],
                row_lower=self.row_lower,
                row_upper=self.row_upper,
                lower=lower,
                upper=upper,
                integer=np.frombuffer(self.integer, bool),
                semicontinuous=semicontinuous,
                offset=self.offset,
                maximize=self.maximize,
                names=names,
                row_names=[name for name, index in self.rows.items() if index >= 0],
                quadratic_rows=self._products(),
                indicators=self.indicators,
                sos1=self._ordered_sets(1),
                sos2=self._ordered_sets(2),
                general_constraints=self.general,
            )
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        for text, example in self._warnings.items():
            log.warning("%s: %s (first at %s)", self.path, text, quote(example))
        return model

    def _make_switches_binary(self, lower: Floats, upper: Floats) -> None:
        """Gurobi does so with the variables of logic, however they were declared."""
        switches = [column for column, _ in self.indicators.values()]
        for constraint in self.general:
            if constraint.function in ("and", "or"):
                switches += [constraint.result, *constraint.operands]
        columns, integer = np.array(switches, int), np.frombuffer(self.integer, bool)
        others = columns[~integer[columns] | (lower[columns] < 0) | (upper[columns] > 1)]
        self.warn_of_columns("a variable of an indicator, AND or OR was made binary", others)
        integer[others] = True
        lower[others], upper[others] = lower[others].clip(min=0), upper[others].clip(max=1)

    def _name(self, column: int) -> str:
        return next(itertools.islice(self.columns, column, None))

    def _products(self) -> Products:
        row, first, second = np.asarray(self._product_places).reshape(-1, 3).T
        return Products(row, first, second, np.asarray(self._product_values))

    def _ordered_sets(self, wanted: int) -> list[list[int]]:
        sets = [members for kind, members in self._sets if kind == wanted]
        if wanted == 2 and (tied := [s for s in sets if len(set(s.values())) < len(s)]):
            first = self._name(next(iter(tied[0])))
            self.warn("members of an SOS2 with equal weights keep the file's order", first)
        return [sorted(members, key=members.__getitem__) for members in sets]

    def _table(self, repeated_entries: RepeatedEntries) -> sp.csr_array:
        """The free rows' sum, the objective, and then the matrix."""
        places = np.asarray(self.entry_row) - FREE_ROW, np.asarray(self.entry_column)
        shape = len(self.row_lower) - FREE_ROW, len(self.columns)
        table = sp.csr_array((np.asarray(self.entry_value), places), shape)
        is_short = table.nnz - table.indptr[1] < np.count_nonzero(places[0])
        if is_short and repeated_entries != "add":
            # In a quadratic row, SCIP's MPS has a zero for each product that a variable is in.
            is_filler = np.isin(self.entry_row, self._products().row) & (places[0] > 1)
            is_filler &= np.asarray(self.entry_value) == 0
            counts = sp.csr_array((1.0 - is_filler, places), shape)[1:]
            repeated = np.sort(counts.indices[counts.data > 1])
            if repeated_entries == "refuse" and len(repeated):
                error = shared_name(list(self.columns)[repeated[0]], "occurs twice in a row")
                raise InputError(f"{self.path}: {error}")
            self.warn_of_columns("entries given twice were added up", repeated)
        return table
