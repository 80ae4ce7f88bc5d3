"""The sections that solvers have added to MPS for logic and quadratic terms."""

from collections.abc import Callable

from chap.formats.builder import OBJECTIVE, ModelBuilder, function_named
from chap.formats.text import FormatError, coefficient, is_number, number, quote
from chap.model.logic import Function

# Gurobi's general constraints, so that one that is not supported is refused by its name.
KINDS = (
    *("MIN", "MAX", "ABS", "AND", "OR", "PWL"),
    *("NORM", "POLY", "EXP", "EXPA", "LOG", "LOGA", "LOGISTIC", "POW", "SIN", "COS", "TAN", "NL"),
)


class Extensions:
    """Call `begin` with the words that open a section, `read` for each line, and `end` at last."""

    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._section, self._row = "", OBJECTIVE
        self._pairs: set[tuple[int, int]] = set()  # of a section that holds one triangle
        self._function: Function | None = None
        self._lines: list[list[str]] = []  # of that general constraint

    def begin(self, section: str, rest: list[str]) -> None:
        self.end()
        self._section, self._pairs = section, set()
        self._row = OBJECTIVE
        if section == "QCMATRIX" or (section == "QSECTION" and rest):
            self._row = self._row_named(" ".join(rest))
        if section == "QCMATRIX" and self._row == OBJECTIVE:
            raise FormatError("QCMATRIX is for a constraint; the objective's is QMATRIX")

    def read(self, fields: list[str]) -> None:
        SECTIONS[self._section](self, fields)

    def end(self) -> None:
        """Enter the general constraint whose lines have been collected."""
        function, self._function = self._function, None
        if function is None:
            return
        words = [word for line in self._lines for word in line]
        if function == "piecewise":
            if not words or any(len(line) != 2 for line in self._lines):
                raise FormatError("PWL takes its two variables, and then a point on each line")
            operand, result = map(self._column, words[:2])
            self._builder.add_general(function, result, [operand], [*map(coefficient, words[2:])])
            return
        if not words:
            raise FormatError(f"{function.upper()} has no variables")
        constants = [w for w in words[1:] if w not in self._builder.columns and is_number(w)]
        operands = [self._column(word) for word in words[1:] if word not in constants]
        result = self._column(words[0])
        self._builder.add_general(function, result, operands, [*map(number, constants)])

    def _column(self, name: str) -> int:
        if (column := self._builder.columns.get(name)) is None:
            raise FormatError(f"column {quote(name)} is not declared in COLUMNS")
        return column

    def _row_named(self, name: str) -> int:
        if (row := self._builder.rows.get(name)) is None:
            raise FormatError(f"row {quote(name)} is not declared in ROWS")
        return row

    def _product(self, fields: list[str]) -> None:
        """QCMATRIX gives x'Qx, and the others x'Qx / 2: QMATRIX in full, the rest by a triangle."""
        if len(fields) not in (3, 5):
            raise FormatError(f"expected two columns and a value, found {quote(' '.join(fields))}")
        first = self._column(fields[0])
        for name, digits in zip(fields[1::2], fields[2::2], strict=True):
            second, value = self._column(name), coefficient(digits)
            if self._section in ("QUADOBJ", "QSECTION") and first != second:
                if (second, first) in self._pairs:
                    both = f"{self._section} holds one triangle, but gives this pair in both"
                    raise FormatError(f"{both}; a full matrix belongs in QMATRIX")
                self._pairs.add((first, second))
            elif self._section != "QCMATRIX":
                value /= 2
            self._builder.add_product(self._row, first, second, value)

    def _indicator(self, fields: list[str]) -> None:
        if len(fields) != 4 or fields[0].upper() != "IF":
            found = quote(" ".join(fields))
            raise FormatError(f"expected IF, a row, a column and 0 or 1, found {found}")
        row, column = self._row_named(fields[1]), self._column(fields[2])
        self._builder.add_indicator(row, column, number(fields[3]))

    def _set_item(self, fields: list[str]) -> None:
        """A head such as `S1 name`, or a member: `x`, `x 1`, `x:1` or `name x 1`."""
        columns = self._builder.columns
        is_member = fields[0] in columns and len(fields) == 2 and is_number(fields[1])
        if fields[0].upper() in ("S1", "S2", "S3") and not is_member:
            self._builder.add_set(fields[0])
            return
        if fields[-1] not in columns and ":" in fields[-1]:
            fields = [*fields[:-1], *fields[-1].rsplit(":", 1)]
        if len(fields) > 3:
            raise FormatError(f"expected a column and a weight, found {quote(' '.join(fields))}")
        name, *weight = fields[-2:]
        self._builder.add_member(self._column(name), number(weight[0]) if weight else None)

    def _general_item(self, fields: list[str]) -> None:
        """A head such as `MAX name`, or one of the lines below it."""
        are_variables = all(word in self._builder.columns for word in fields)
        is_first_line = self._function and not self._lines
        if fields[0].upper() in KINDS and not (are_variables and (is_first_line or not fields[1:])):
            self.end()
            self._function, self._lines = function_named(fields[0]), []
        elif self._function:
            self._lines.append(fields)
        else:
            function_named(fields[0])


SECTIONS: dict[str, Callable[[Extensions, list[str]], None]] = {
    "QUADOBJ": Extensions._product,
    "QMATRIX": Extensions._product,
    "QSECTION": Extensions._product,
    "QCMATRIX": Extensions._product,
    "INDICATORS": Extensions._indicator,
    "SOS": Extensions._set_item,
    "SETS": Extensions._set_item,
    "GENCONS": Extensions._general_item,
}
