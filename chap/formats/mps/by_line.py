"""The general MPS reader. It defines what a file means, and gives all warnings and errors."""

import math
import re
from collections.abc import Callable, Iterator

import numpy as np

from chap.formats.builder import (
    FREE_ROW,
    OBJECTIVE,
    ModelBuilder,
    UnsupportedError,
    shared_name,
    unsupported,
)
from chap.formats.mps import extensions, keywords
from chap.formats.text import FormatError, Text, coefficient, locate, number, open_text, quote
from chap.model.model import INFINITY, Model
from chap.runtime.arrays import Floats

NumberedLines = Iterator[tuple[int, str]]

_UNSUPPORTED = {
    "CSECTION": "conic constraints",
    "SCENARIOS": "multiple scenarios",
    "PWLOBJ": "piecewise-linear objectives",
}
# PuLP is told by its layout as well, since in any other file its comment is only a comment.
_PULP = re.compile(r"(\*SENSE:M\w+\n|OBJSENSE\n M\w+\n)NAME {10}(?s:.*?)\d\.\d{12}e[+-]\d\d\n")
_SCIP = "* SCIP STATISTICS"
_ROW_SIDES = {"L": (-math.inf, 0.0), "G": (0.0, math.inf), "E": (0.0, 0.0)}
_FIXED_FIELDS = ((1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 61))
_FIXED_GAPS = (0, 3, 12, 13, 22, 23, 36, 37, 38, 47, 48)


def read_by_line(text: Text) -> Model:
    readings = [_attempt(text, str.split)]
    # Only names that hold spaces need the fixed columns, and those make a free reading fail.
    if not isinstance(readings[0], Model) and text.path.is_file():
        with open_text(text.path) as again:
            readings.append(_attempt(again, _split_fixed))
    if isinstance(readings[-1], Model):
        return readings[-1]
    failures = [reading for reading in readings if not isinstance(reading, Model)]
    line, furthest = max(failures, key=lambda failure: failure[0])
    if text.opening.startswith(_SCIP) and not isinstance(furthest, UnsupportedError):
        furthest = FormatError(
            f"{furthest}; SCIP writes such files if a name holds a space or repeats"
        )
    raise locate(furthest, text.path, line)


def _attempt(text: Text, split: Callable[[str], list[str]]) -> Model | tuple[int, FormatError]:
    reader = _MpsParser(ModelBuilder(text.path), split, text.opening)
    try:
        return reader.read(enumerate(text.lines(), 1))
    except FormatError as error:
        return reader.line, error.with_traceback(None)


def _split_fixed(line: str) -> list[str]:
    if line[61:].strip() or any(line[gap : gap + 1].strip() for gap in _FIXED_GAPS):
        raise FormatError("the fields are not in their fixed columns")
    return [field for start, end in _FIXED_FIELDS if (field := line[start:end].strip())]


class _MpsParser:
    """One pass, in which `split` cuts each line into fields: at spaces, or at fixed columns."""

    def __init__(
        self, builder: ModelBuilder, split: Callable[[str], list[str]], opening: str
    ) -> None:
        self.line = 0
        self._builder = builder
        self._split = split
        self._is_from_pulp = _PULP.match(opening) is not None
        self._names_may_collide = self._is_from_pulp or opening.startswith(_SCIP)
        self._section = "NAME"
        self._objective_name: str | None = None
        self._has_sense = self._comment_says_maximize = self._in_integer_block = False
        self._rhs: dict[int, float] = {}
        self._ranges: dict[int, float] = {}
        self._set_names: dict[str, str] = {}
        self._extensions = extensions.Extensions(builder)

    def read(self, lines: NumberedLines) -> Model:
        while (line := self._next_line(lines)) is not None:
            if line.startswith("*"):
                self._comment_says_maximize |= line.upper().startswith(keywords.MAXIMUM_COMMENT)
            elif line[:1] in " \t" or not (keyword := self._keyword(line)):
                if fields := self._split(line):
                    if self._section in _UNSUPPORTED:
                        raise unsupported(_UNSUPPORTED[self._section])
                    if self._section in extensions.SECTIONS:
                        self._extensions.read(fields)
                    else:
                        _SECTIONS[self._section](self, fields)
            else:
                self._section = keyword
                if keyword in extensions.SECTIONS:
                    self._extensions.begin(keyword, line.split()[1:])
                elif keyword.startswith("OBJ") and (rest := line.split()[1:]):
                    _SECTIONS[keyword](self, rest)
        if self._section != "ENDATA":
            raise FormatError("ENDATA is missing; the file may be truncated")
        return self._finish()

    def _next_line(self, lines: NumberedLines) -> str | None:
        if self._section == "COLUMNS" and self._split is str.split:
            return self._after_plain_entries(lines)
        self.line, line = next(lines, (self.line, None))
        return line

    def _after_plain_entries(self, lines: NumberedLines) -> str | None:
        """Nearly all lines come here. The first unusual one is handed back."""
        builder, rows, name, column = self._builder, self._builder.rows, "", 0
        add_row, add_column = builder.entry_row.append, builder.entry_column.append
        add_value = builder.entry_value.append
        for self.line, line in lines:
            fields = line.split()
            try:
                row, value = rows[fields[1]], float(fields[2])
                if has_second := len(fields) != 3:
                    _, _, _, second_name, token = fields
                    second_row, second = rows[second_name], float(token)
                    if not -INFINITY < second < INFINITY or "_" in token:
                        return line
            except (LookupError, ValueError):
                return line
            if not -INFINITY < value < INFINITY or "_" in fields[2] or line[0] not in " \t":
                return line
            if fields[0] != name:
                column = self._enter_column(name := fields[0])
            add_row(row)
            add_column(column)
            add_value(value)
            if has_second:
                add_row(second_row)
                add_column(column)
                add_value(second)
        return None

    def _keyword(self, line: str) -> str | None:
        """The section that an unindented line opens, or None if the line is data."""
        word, *rest = line.upper().split() or [""]
        is_extension = word in _UNSUPPORTED or word in extensions.SECTIONS
        if self._section == "ENDATA" and not is_extension:
            return None
        if is_extension and len(rest) < 2 + 2 * (word == "CSECTION"):
            return word  # one that is not supported is harmless while it is empty
        if word == "LAZYCONS" and rest in (["1"], ["2"], ["3"]):  # Gurobi's levels
            return word
        if word == "NAME":
            return word if self._section == "NAME" or not self._builder.rows else None
        return word if word in _SECTIONS and len(rest) <= word.startswith("OBJ") else None

    def _outside(self, fields: list[str]) -> None:
        raise FormatError(f"expected an MPS section, found {quote(fields[0])}")

    def _after_the_end(self, fields: list[str]) -> None:
        self._builder.warn("the text after ENDATA was ignored", fields[0])

    def _sense(self, fields: list[str]) -> None:
        if len(fields) > 1 or fields[0].upper() not in keywords.IS_MAXIMUM:
            raise FormatError(f"expected MIN or MAX, found {quote(' '.join(fields))}")
        if self._has_sense and self._builder.maximize != keywords.IS_MAXIMUM[fields[0].upper()]:
            raise FormatError("OBJSENSE says both MIN and MAX")
        self._has_sense, self._builder.maximize = True, keywords.IS_MAXIMUM[fields[0].upper()]

    def _name_objective(self, fields: list[str]) -> None:
        if self._builder.rows or self._objective_name or len(fields) > 1:
            raise FormatError("OBJNAME takes one name, and must come before ROWS")
        self._objective_name = fields[0]

    def _row(self, fields: list[str]) -> None:
        builder, kind = self._builder, fields[0].upper()
        is_pair = len(fields) == 2 or len(_uncommented(fields, 2)) == 2
        if is_pair and kind in _ROW_SIDES:
            builder.add_row(fields[1], *_ROW_SIDES[kind])
        elif kind == "N" and len(fields) == 6:  # with a priority, a weight and two tolerances
            raise unsupported("multiple objectives")
        elif not is_pair or kind != "N":
            raise FormatError(f"expected N, L, G or E and a name, found {quote(' '.join(fields))}")
        elif self._objective_name in (None, fields[1]):
            self._objective_name = fields[1]
            builder.name_row(fields[1], OBJECTIVE)
        else:
            builder.name_row(fields[1], FREE_ROW)
            kept = f"only {quote(self._objective_name)} is the objective (see OBJNAME)"
            builder.warn(f"{kept}; the other N rows were dropped", fields[1])

    def _column(self, fields: list[str]) -> None:
        if len(fields) > 2 and fields[1].upper() == "'MARKER'":
            self._marker(fields[2].upper())
            return
        column = self._enter_column(fields[0])
        for row, value in self._pairs(fields, 1, coefficient):
            self._builder.add_entry(row, column, value)

    def _enter_column(self, name: str) -> int:
        builder = self._builder
        column = builder.column(name)
        if column + 1 < len(builder.integer):
            if self._names_may_collide:
                raise shared_name(name, "is given in two places")
            builder.warn("a column that is given in several places was merged", name)
        builder.integer[column] |= self._in_integer_block
        return column

    def _marker(self, kind: str) -> None:
        if kind not in ("'INTORG'", "'INTEND'"):
            raise unsupported(f"{kind} markers")
        self._in_integer_block = kind == "'INTORG'"

    def _pairs(
        self, fields: list[str], first: int, parse: Callable[[str], float]
    ) -> Iterator[tuple[int, float]]:
        """The rows and values of a line."""
        rows = self._builder.rows
        for at in range(first, max(len(fields), first + 1), 2):
            if at > first and fields[at][0] in "$*" and fields[at] not in rows:
                return
            if at + 1 >= len(fields):
                raise FormatError(f"a value is missing after {quote(fields[-1])}")
            if (row := rows.get(fields[at])) is None:
                raise FormatError(f"row {quote(fields[at])} is not declared in ROWS")
            yield row, self._number(fields[at + 1], parse)

    def _number(self, token: str, parse: Callable[[str], float] = number) -> float:
        if "d" in token or "D" in token:
            self._builder.warn("D was read as Fortran's exponent, which some solvers ignore", token)
        return parse(token)

    def _row_values(self, fields: list[str]) -> None:
        rows, values = self._builder.rows, self._rhs if self._section == "RHS" else self._ranges
        fields = _uncommented(fields, 3, keep=rows)
        named = len(fields) % 2 == 1 or fields[0] not in rows
        if named:
            self._check_set(fields[0])
        for row, value in self._pairs(fields, int(named), number):
            if row in values and row != FREE_ROW:
                raise FormatError(f"a row has two values in {self._section}")
            if row == OBJECTIVE and values is self._ranges:
                self._builder.warn(
                    "a range on the objective was ignored", self._objective_name or ""
                )
            values[row] = value

    def _check_set(self, name: str) -> None:
        if self._set_names.setdefault(self._section, name) != name:
            raise unsupported(f"several {self._section} sets (the second is {quote(name)})")

    def _bound(self, fields: list[str]) -> None:
        builder = self._builder
        kind, *rest = _uncommented(fields, 3, keep=builder.columns)
        if (kind := kind.upper()) not in keywords.BOUNDS:
            raise FormatError(f"{quote(fields[0])} is not a type of bound")
        valueless = kind in keywords.NEED_NO_VALUE
        if len(rest) == 3 or (len(rest) == 2 and valueless and rest[1] in builder.columns):
            self._check_set(rest.pop(0))
        if len(rest) != 2 and not (valueless and len(rest) == 1):
            raise FormatError(f"expected a column and a value, found {quote(' '.join(fields))}")
        if (column := builder.columns.get(rest[0])) is None:
            raise FormatError(f"column {quote(rest[0])} is not declared in COLUMNS")
        value = self._number(rest[1]) if len(rest) == 2 else math.inf
        for bound, bounds in zip(
            keywords.BOUNDS[kind], (builder.lower, builder.upper), strict=True
        ):
            if bound is not None:
                bound = value if bound is keywords.VALUE else bound
                if bounds[column] != bound and not math.isnan(bounds[column]):
                    builder.warn("of two bounds on one side, the last was kept", rest[0])
                bounds[column] = bound
        if kind == "SC" and builder.integer[column]:
            builder.warn("an SC bound on an integer made it semi-integer", rest[0])
        if kind in keywords.SEMICONTINUOUS_BOUNDS:
            builder.semicontinuous.add(column)
        builder.integer[column] |= kind in keywords.INTEGER_BOUNDS

    def _set_sides(self) -> None:
        lower, upper = np.asarray(self._builder.row_lower), np.asarray(self._builder.row_upper)
        rhs, width = _dense(self._rhs, len(lower)), _dense(self._ranges, len(lower))
        lower[:], upper[:] = keywords.row_sides(lower == 0, upper == 0, rhs, width)

    def _finish(self) -> Model:
        builder = self._builder
        self._extensions.end()
        if self._objective_name is not None and builder.rows.get(self._objective_name) != OBJECTIVE:
            raise FormatError(f"the objective {quote(self._objective_name)} is not an N row")
        if self._comment_says_maximize and self._is_from_pulp and not self._has_sense:
            builder.maximize = True
            builder.warn("maximising, as PuLP's comment asks; other solvers minimise", "*SENSE")
        elif self._comment_says_maximize and not builder.maximize:
            builder.warn("minimising: only a comment asks to maximise; add OBJSENSE MAX", "*SENSE")
        builder.offset = 0.0 - self._rhs.get(OBJECTIVE, 0.0)
        self._set_sides()
        lower, upper = np.asarray(builder.lower), np.asarray(builder.upper)
        keywords.make_unbounded_integers_binary(np.frombuffer(builder.integer, bool), lower, upper)
        negative = np.flatnonzero((upper < 0) & np.isnan(lower))
        builder.warn_of_columns("a negative upper bound made the lower bound -infinity", negative)
        lower[negative] = -math.inf
        return builder.finish(repeated_entries="refuse" if self._names_may_collide else "warn")


_SECTIONS: dict[str, Callable[[_MpsParser, list[str]], None]] = {
    "NAME": _MpsParser._outside,
    "OBJSENSE": _MpsParser._sense,
    "OBJNAME": _MpsParser._name_objective,
    "ROWS": _MpsParser._row,
    "LAZYCONS": _MpsParser._row,
    "USERCUTS": _MpsParser._row,
    "COLUMNS": _MpsParser._column,
    "RHS": _MpsParser._row_values,
    "RANGES": _MpsParser._row_values,
    "BOUNDS": _MpsParser._bound,
    "ENDATA": _MpsParser._after_the_end,
}


def _uncommented(fields: list[str], first: int, keep: dict[str, int] | None = None) -> list[str]:
    """Drop a trailing `$` or `*` comment, which cannot start before field `first`."""
    for at in range(first, len(fields)):
        if fields[at][0] in "$*" and fields[at] not in (keep or ()):
            return fields[:at]
    return fields


def _dense(values: dict[int, float], rows: int) -> Floats:
    """NaN for the rows that have none."""
    dense, given = np.full(rows, np.nan), np.fromiter(values, np.int64)
    dense[given[given >= 0]] = np.fromiter(values.values(), np.float64)[given >= 0]
    return dense
