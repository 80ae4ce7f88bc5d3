"""Reads MPS files, free or fixed. HiGHS's reader is not used: it misreads several in silence."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from chap.formats.draft import Draft, unsupported
from chap.formats.text import FormatError, finite_number, locate, number, open_text, quote
from chap.model import Model

_UNSUPPORTED = {
    "SOS": "SOS constraints",
    "SETS": "SOS constraints",
    "INDICATORS": "indicator constraints",
    "QUADOBJ": "quadratic objectives",
    "QMATRIX": "quadratic objectives",
    "QSECTION": "quadratic terms",
    "QCMATRIX": "quadratic constraints",
    "CSECTION": "conic constraints",
    "GENCONS": "general constraints",
    "PWLOBJ": "piecewise-linear objectives",
}
_SENSES = {"MIN": False, "MINIMIZE": False, "MINIMISE": False}
_SENSES |= {"MAX": True, "MAXIMIZE": True, "MAXIMISE": True}
_ROW_SIDES = {"L": (-math.inf, 0.0), "G": (0.0, math.inf), "E": (0.0, 0.0)}
_VALUELESS_BOUNDS = ("FR", "MI", "PL", "BV")
_FIXED_FIELDS = ((1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 61))
_FIXED_GAPS = (0, 3, 12, 13, 22, 23, 36, 37, 38, 47, 48)
_OBJECTIVE, _FREE_ROW = -1, -2


def read_mps(path: Path) -> Model:
    failures = []
    # Only names that hold spaces need the fixed columns, and those make a free reading fail.
    for split in (str.split, _split_fixed):
        reader = _Reader(path, split)
        try:
            return reader.read()
        except FormatError as error:
            failures.append((reader.line, error))
    line, furthest = max(failures, key=lambda failure: failure[0])
    raise locate(furthest, path, line)


def _split_fixed(line: str) -> list[str]:
    if line[61:].strip() or any(line[gap : gap + 1].strip() for gap in _FIXED_GAPS):
        raise FormatError("the fields are not in their fixed columns")
    return [field for start, end in _FIXED_FIELDS if (field := line[start:end].strip())]


class _Reader:
    def __init__(self, path: Path, split: Callable[[str], list[str]]) -> None:
        self.line = 0
        self._split = split
        self._draft = Draft(path)
        self._rows: dict[str, int] = {}  # the N rows too, which the draft does not hold
        self._row_types: list[str] = []
        self._objective_name: str | None = None
        self._comment_says_maximize = False
        self._in_integer_block = False
        self._marked: set[int] = set()
        self._last_column_in_row: dict[int, int] = {}
        self._rhs: dict[int, float] = {}
        self._ranges: dict[int, float] = {}
        self._set_names: dict[str, str] = {}
        self._sections: dict[str, Callable[[list[str]], None]] = {
            "NAME": self._outside,
            "OBJSENSE": self._sense,
            "OBJNAME": self._name_objective,
            "ROWS": self._row,
            "LAZYCONS": self._row,
            "USERCUTS": self._row,
            "COLUMNS": self._column,
            "RHS": lambda fields: self._row_values("RHS", self._rhs, fields),
            "RANGES": lambda fields: self._row_values("RANGES", self._ranges, fields),
            "BOUNDS": self._bound,
        }

    def read(self) -> Model:
        with open_text(self._draft.path) as text:
            section: Callable[[list[str]], None] = self._outside
            for self.line, line in enumerate(text, 1):
                if line[0] == "*":
                    self._comment(line)
                elif line[0] in " \t\n" or not (keyword := self._keyword(line, section)):
                    if fields := self._split(line):
                        section(fields)
                elif keyword == "ENDATA":
                    return self._finish()
                else:
                    section = self._sections[keyword]
                    if keyword.startswith("OBJ") and (rest := line.split()[1:]):
                        section(rest)
        raise FormatError("ENDATA is missing; the file may be truncated")

    def _keyword(self, line: str, section: Callable[[list[str]], None]) -> str | None:
        """The section that an unindented line opens, or None if the line is data."""
        word, *rest = line.upper().split() or [""]
        if word in _UNSUPPORTED and len(rest) < 2 + 2 * (word == "CSECTION"):
            raise unsupported(_UNSUPPORTED[word])
        if word == "NAME":
            return word if section == self._outside or not self._rows else None
        known = word in self._sections or word == "ENDATA"
        return word if known and len(rest) <= word.startswith("OBJ") else None

    def _comment(self, line: str) -> None:
        if line.upper().startswith("*SENSE:MAX"):
            self._comment_says_maximize = True

    def _outside(self, fields: list[str]) -> None:
        raise FormatError(f"expected an MPS section, found {quote(fields[0])}")

    def _sense(self, fields: list[str]) -> None:
        if len(fields) > 1 or fields[0].upper() not in _SENSES:
            raise FormatError(f"expected MIN or MAX, found {quote(' '.join(fields))}")
        self._draft.maximize = _SENSES[fields[0].upper()]

    def _name_objective(self, fields: list[str]) -> None:
        if self._rows:
            raise FormatError("OBJNAME must come before ROWS")
        self._objective_name = fields[0]

    def _row(self, fields: list[str]) -> None:
        kind = fields[0].upper()
        if len(_uncommented(fields, 2)) != 2 or kind not in ("N", *_ROW_SIDES):
            raise FormatError(f"expected N, L, G or E and a name, found {quote(' '.join(fields))}")
        name = fields[1]
        if name in self._rows:
            raise FormatError(f"two rows are named {quote(name)}")
        if kind != "N":
            self._rows[name] = self._draft.add_row(name, *_ROW_SIDES[kind])
            self._row_types.append(kind)
        elif self._objective_name in (None, name):
            self._objective_name, self._rows[name] = name, _OBJECTIVE
        else:
            self._rows[name] = _FREE_ROW

    def _column(self, fields: list[str]) -> None:
        if len(fields) > 2 and fields[1].upper() == "'MARKER'":
            self._marker(fields[2].upper())
            return
        draft = self._draft
        column = draft.column(fields[0])
        if self._in_integer_block:
            self._marked.add(column)
        for row, token in self._pairs(fields, 1):
            value = finite_number(token)
            if self._last_column_in_row.get(row) == column and row != _FREE_ROW:
                draft.warn("entries given twice were added up", fields[0])
            self._last_column_in_row[row] = column
            if row >= 0:
                draft.add_entry(row, column, value)
            elif row == _OBJECTIVE:
                draft.cost[column] += value

    def _marker(self, kind: str) -> None:
        if kind not in ("'INTORG'", "'INTEND'"):
            raise unsupported(f"{kind} markers")
        self._in_integer_block = kind == "'INTORG'"

    def _pairs(self, fields: list[str], first: int) -> Iterator[tuple[int, str]]:
        """The (row, value) pairs of a line."""
        for at in range(first, max(len(fields), first + 1), 2):
            if at > first and fields[at][0] in "$*" and fields[at] not in self._rows:
                return
            if at + 1 >= len(fields):
                raise FormatError(f"a value is missing after {quote(fields[-1])}")
            if (row := self._rows.get(fields[at])) is None:
                raise FormatError(f"row {quote(fields[at])} is not declared in ROWS")
            yield row, fields[at + 1]

    def _row_values(self, section: str, values: dict[int, float], fields: list[str]) -> None:
        fields = _uncommented(fields, 3, keep=self._rows)
        named = len(fields) % 2 == 1 or fields[0] not in self._rows
        if named:
            self._check_set(section, fields[0])
        for row, token in self._pairs(fields, int(named)):
            if row in values and row != _FREE_ROW:
                raise FormatError(f"a row has two values in {section}")
            values[row] = number(token)

    def _check_set(self, section: str, name: str) -> None:
        if self._set_names.setdefault(section, name) != name:
            raise unsupported(f"several {section} sets (the second is {quote(name)})")

    def _bound(self, fields: list[str]) -> None:
        draft = self._draft
        kind, *rest = _uncommented(fields, 3, keep=draft.columns)
        kind = kind.upper()
        if kind in ("SC", "SI"):
            raise unsupported("semi-continuous variables")
        if kind not in (*_VALUELESS_BOUNDS, "LO", "LI", "UP", "UI", "FX"):
            raise FormatError(f"{quote(fields[0])} is not a type of bound")
        valueless = kind in _VALUELESS_BOUNDS
        if len(rest) == 3 or (len(rest) == 2 and valueless and rest[1] in draft.columns):
            self._check_set("BOUNDS", rest.pop(0))
        if len(rest) != 2 and not (valueless and len(rest) == 1):
            raise FormatError(f"expected a column and a value, found {quote(' '.join(fields))}")
        if (column := draft.columns.get(rest[0])) is None:
            raise FormatError(f"column {quote(rest[0])} is not declared in COLUMNS")
        value = number(rest[1]) if len(rest) == 2 else 0.0
        lower = {"LO": value, "LI": value, "FX": value, "BV": 0.0, "FR": -math.inf, "MI": -math.inf}
        upper = {"UP": value, "UI": value, "FX": value, "BV": 1.0, "FR": math.inf, "PL": math.inf}
        for meaning, bounds in ((lower, draft.lower), (upper, draft.upper)):
            if kind in meaning:
                if bounds.get(column, meaning[kind]) != meaning[kind]:
                    draft.warn("of two bounds on one side, the last was kept", rest[0])
                bounds[column] = meaning[kind]
        if kind in ("BV", "LI", "UI"):
            draft.integer.add(column)

    def _finish(self) -> Model:
        draft = self._draft
        if self._objective_name is not None and self._rows.get(self._objective_name) != _OBJECTIVE:
            raise FormatError(f"the objective {quote(self._objective_name)} is not an N row")
        if self._comment_says_maximize and not draft.maximize:
            draft.warn("minimising: only a comment asks to maximise; add OBJSENSE MAX", "*SENSE")
        draft.offset = 0.0 - self._rhs.get(_OBJECTIVE, 0.0)
        for row in {*self._rhs, *self._ranges} - {_OBJECTIVE, _FREE_ROW}:
            sides = _sides(self._row_types[row], self._rhs.get(row, 0.0), self._ranges.get(row))
            draft.row_lower[row], draft.row_upper[row] = sides
        draft.integer |= self._marked
        for column in self._marked - draft.lower.keys() - draft.upper.keys():
            draft.upper[column] = 1.0
        for name, column in draft.columns.items():
            if draft.upper.get(column, 0.0) < 0 and column not in draft.lower:
                draft.warn("a negative upper bound made the lower bound -infinity", name)
                draft.lower[column] = -math.inf
        return draft.finish()


def _uncommented(fields: list[str], first: int, keep: dict[str, int] | None = None) -> list[str]:
    """Drop a trailing `$` or `*` comment, which cannot start before field `first`."""
    for at in range(first, len(fields)):
        if fields[at][0] in "$*" and fields[at] not in (keep or ()):
            return fields[:at]
    return fields


def _sides(kind: str, rhs: float, width: float | None) -> tuple[float, float]:
    if width is None:
        return -math.inf if kind == "L" else rhs, math.inf if kind == "G" else rhs
    if kind == "L" or (kind == "E" and width < 0):
        return rhs - abs(width), rhs
    return rhs, rhs + abs(width)
