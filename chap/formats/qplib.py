"""Reads QPLIB's format (Furini et al., Math. Prog. Comp. 11, 2019), which lists in a fixed order

    cost'x + x'Qx / 2 + offset,    row_lower <= matrix x + x'Q_i x / 2 <= row_upper.

Each Q is the triangle that the file gives, and is not mirrored: an entry v is v x_i x_j / 2.
"""

import re
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from chap.formats.text import FormatError, Text, coefficient, locate, number, quote
from chap.model.model import MOST_ROWS_OR_COLUMNS, Model
from chap.model.products import OBJECTIVE, Products
from chap.runtime.arrays import Floats, Ints
from chap.runtime.errors import InputError

_TYPE = "[ldcq][cbmig][nbldcq]"  # of the objective, the variables and the constraints
_CONTINUOUS, _BINARY = 0, 2


def read_qplib(text: Text) -> Model:
    reader = _QplibParser(text)
    try:
        return reader.read()
    except FormatError as error:
        raise locate(error, text.path, reader.line) from None
    except InputError as error:
        raise InputError(f"{text.path}: {error}") from None


class _QplibParser:
    """Whatever follows the values on a line is a comment."""

    def __init__(self, text: Text) -> None:
        self.line = 0
        self._lines = self._fields(text)

    def read(self) -> Model:
        self._next(1)  # the name
        objective, variables, constraints = list(self._word(_TYPE, "a problem type"))
        maximize = self._word(r"m(in|ax)imi[sz]e", "minimize or maximize").startswith("max")
        columns, has_rows = self._count(), constraints not in "nb"
        rows = self._count() if has_rows else 0
        pairs, values = self._entries(columns, columns, is_there=objective != "l")
        of_objective = np.vstack([np.full(len(values), OBJECTIVE), pairs])
        cost, offset = self._vector(columns), coefficient(self._next(1)[0])
        of_rows, row_values = self._entries(rows, columns, columns, is_there=constraints in "dcq")
        row, first, second = np.hstack([of_objective, of_rows])
        places, entries = self._entries(rows, columns, is_there=has_rows)
        infinity = abs(number(self._next(1)[0]))
        row_lower, row_upper = self._limits(rows, infinity) if has_rows else np.zeros((2, 0))
        kinds = np.full(columns, float("cib".find(variables)))
        lower, upper = np.zeros(columns), np.ones(columns)
        if variables != "b":
            lower, upper = self._limits(columns, infinity)
        if variables in "mg":
            kinds = self._vector(columns)
        if not np.isin(kinds, (0, 1, 2)).all():
            raise FormatError("a variable's type must be 0, 1 or 2")
        for length in (columns, rows, columns) if has_rows else (columns, columns):
            self._vector(length)  # a starting point and its duals
        names, row_names = self._names("x", columns), self._names("e", rows)
        return Model(
            cost,
            sp.coo_array((entries, tuple(places)), (rows, columns)),
            row_lower=row_lower,
            row_upper=row_upper,
            lower=np.where(kinds == _BINARY, lower.clip(min=0), lower),
            upper=np.where(kinds == _BINARY, upper.clip(max=1), upper),
            integer=kinds != _CONTINUOUS,
            offset=offset,
            maximize=maximize,
            names=names,
            row_names=row_names,
            quadratic_rows=Products(row, first, second, np.append(values, row_values) / 2),
        )

    def _fields(self, text: Text) -> Iterator[list[str]]:
        for self.line, line in enumerate(text.lines(), 1):
            if (fields := line.partition("#")[0].split()) and fields[0][0] not in "!%":
                yield fields

    def _next(self, count: int) -> list[str]:
        if (fields := next(self._lines, None)) is None:
            raise FormatError("the file ends early; it may be truncated")
        if len(fields) < count:
            raise FormatError(f"expected {count} values, found {quote(' '.join(fields))}")
        return fields[:count]

    def _word(self, pattern: str, expected: str) -> str:
        if not re.fullmatch(pattern, word := self._next(1)[0], re.IGNORECASE):
            raise FormatError(f"expected {expected}, found {quote(word)}")
        return word.lower()

    def _count(self) -> int:
        if (count := int(self._word(r"[0-9]{1,18}", "a count"))) > MOST_ROWS_OR_COLUMNS:
            raise FormatError(f"a count may be at most {MOST_ROWS_OR_COLUMNS:,}")
        return count

    def _index(self, word: str, length: int) -> int:
        if not (word.isdecimal() and len(word) < 19 and 1 <= int(word) <= length):
            raise FormatError(f"expected an index from 1 to {length}, found {quote(word)}")
        return int(word) - 1

    def _entries(self, *lengths: int, is_there: bool = True) -> tuple[Ints, Floats]:
        """A count, and so many lines of indices and a value. Each kind of index gets a row."""
        places, values = list[int](), []
        for _ in range(self._count() if is_there else 0):
            *indices, value = self._next(len(lengths) + 1)
            places += map(self._index, indices, lengths)
            values.append(number(value))
        return np.array(places, np.int64).reshape(-1, len(lengths)).T, np.array(values, float)

    def _vector(self, length: int) -> Floats:
        """A default, and the entries that differ from it."""
        vector = np.full(length, number(self._next(1)[0]))
        (places,), values = self._entries(length)
        vector[places] = values
        return vector

    def _limits(self, length: int, infinity: float) -> Floats:
        limits = np.array([self._vector(length), self._vector(length)])
        return np.where(np.abs(limits) >= infinity, np.copysign(np.inf, limits), limits)

    def _names(self, prefix: str, length: int) -> list[str]:
        names = [f"{prefix}{index}" for index in range(1, length + 1)]
        for _ in range(self._count()):
            index, name = self._next(2)
            names[self._index(index, length)] = name
        return names
