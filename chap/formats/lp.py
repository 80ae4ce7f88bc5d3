"""Reads LP files as CPLEX, Gurobi, SCIP, HiGHS and PuLP write them."""

import math
from collections.abc import Callable

from chap.formats.draft import OBJECTIVE, Draft, unsupported
from chap.formats.lp_tokens import Scanner
from chap.formats.text import FormatError, Text, coefficient, locate, number, quote
from chap.model import INFINITY, Model

LONGEST_LINE = 2**28  # some writers put a whole row on one

_UNSUPPORTED = {
    "sos": "SOS constraints",
    "other": "general constraints and piecewise-linear objectives",
}
_INFINITIES = ("inf", "infinity")


def read_lp(text: Text) -> Model:
    reader = _Reader(Draft(text.path), text)
    try:
        return reader.read()
    except FormatError as error:
        raise locate(error, text.path, reader.token.line) from None


class _Reader(Scanner):
    def __init__(self, draft: Draft, text: Text) -> None:
        super().__init__(text.lines(LONGEST_LINE))
        self._draft = draft
        self._generals: list[int] = []
        self._binaries: list[int] = []

    def read(self) -> Model:
        if self.token.kind != "section" or self.token.text not in ("minimize", "maximize"):
            raise self._unexpected("Minimize or Maximize")
        self._draft.maximize = self.take().text == "maximize"
        self._objective()
        items: dict[str, Callable[[], None]] = {
            "rows": self._row,
            "bounds": self._bound,
            "generals": lambda: self._generals.append(self._column()),
            "binaries": lambda: self._binaries.append(self._column()),
            "semis": lambda: self._draft.semicontinuous.add(self._column()),
        }
        while self.token[:2] != ("section", "end"):
            if self.token.kind != "section" or self.token.text not in (*items, *_UNSUPPORTED):
                raise self._unexpected("a section")
            section = self.take().text
            while self.token.kind not in ("section", "eof"):
                if section in _UNSUPPORTED:
                    raise unsupported(_UNSUPPORTED[section])
                items[section]()
        self.take()
        if self.token.kind != "eof":
            raise self._unexpected("nothing after End")
        return self._finish()

    def _unexpected(self, expected: str) -> FormatError:
        if self.token.kind == "eof":
            return FormatError("End is missing; the file may be truncated")
        if self.token.kind == "arrow":
            return unsupported("indicator constraints")
        if self.token.text in ("[", "*", "^"):
            return unsupported("quadratic and other nonlinear terms")
        return FormatError(f"expected {expected}, found {quote(self.token.text)}")

    def _sign(self) -> float:
        sign = 1.0
        while self.token.kind == "sign":
            sign *= -1.0 if self.take().text == "-" else 1.0
        return sign

    def _at_infinity(self) -> bool:
        return self.token.kind == "name" and self.token.text.lower() in _INFINITIES

    def _value(self) -> float:
        sign = self._sign()
        if self.token.kind != "number" and not self._at_infinity():
            raise self._unexpected("a number")
        value = sign * number(self.token.text)
        self.take()
        return value

    def _column(self) -> int:
        if self.token.kind != "name":
            raise self._unexpected("a variable")
        if self.token.text.lower() == "nan":
            raise FormatError(f"{quote(self.token.text)} is not a number")
        return self._draft.column(self.take().text)

    def _comparison(self) -> str:
        if self.token.kind != "comparison":
            raise self._unexpected("+, -, <=, >= or =")
        return self.take().text.strip("=") or "="

    def _expression(self, row: int) -> tuple[bool, float]:
        """Enter a sum of terms into a row. Returns whether there was a term, and the constant."""
        entries, constant = len(self._draft.entry_row), 0.0
        more = self.token.kind in ("sign", "number", "name")
        while more:
            if terms := self.plain_terms():
                self._enter(row, terms)
                self.take()
            else:
                constant += self._term(row)
            more = self.token.kind == "sign"
        return len(self._draft.entry_row) > entries, constant

    def _enter(self, row: int, terms: list[tuple[str, str, str]]) -> None:
        draft, known = self._draft, self._draft.columns.get
        values = [float(sign + (digits or "1")) for sign, digits, _ in terms]
        if max(map(abs, values)) >= INFINITY:
            coefficient(max((digits or "1" for _, digits, _ in terms), key=float))
        draft.entry_value.extend(values)
        draft.entry_column.extend([known(name) or draft.column(name) for _, _, name in terms])
        draft.entry_row.extend([row] * len(terms))

    def _term(self, row: int) -> float:
        """Enter a term, or return a constant."""
        sign, digits = self._sign(), "1"
        if self.token.kind == "number" or self._at_infinity():
            value = number(digits := self.token.text)
            self.take()
            if self.token.kind != "name":
                return sign * value
        value = sign * coefficient(digits)
        self._draft.add_entry(row, self._column(), value)
        return 0.0

    def _objective(self) -> None:
        if self.token.kind == "label":
            self.take()
        self._draft.offset = self._expression(OBJECTIVE)[1]

    def _row(self) -> None:
        draft, row = self._draft, len(self._draft.rows)
        # No name in a file holds a space, so the default cannot collide with one.
        name = self.token.text if self.token.kind == "label" else f"number {row + 1}"
        draft.add_row(name, -math.inf, math.inf)
        if self.token.kind == "label":
            self.take()
        has_terms, constant = self._expression(row)
        comparison = self._comparison()
        if has_terms:
            line = self.token.line
            lower, upper = _interval(comparison, self._value())
            if self.token.line == line and self.token.kind in ("name", "sign", "number"):
                raise FormatError("the right-hand side of a row must be one number")
        else:  # "3 <= x + y <= 8", "3 <= x + y", or a row without terms
            lower, upper = _interval(_mirrored(comparison), constant)
            has_terms, constant = self._expression(row)
            if self.token.kind == "comparison":
                second_lower, second_upper = _interval(self._comparison(), self._value())
                lower, upper = max(lower, second_lower), min(upper, second_upper)
        if self.token.kind == "arrow":
            raise self._unexpected("a row")
        if has_terms and constant:
            draft.warn("a constant among a row's terms was moved to the other side", name)
        draft.row_lower[row], draft.row_upper[row] = lower - constant, upper - constant

    def _bound(self) -> None:
        if self.token.kind != "name" or self._at_infinity():
            value, comparison = self._value(), self._comparison()
            column = self._column()
            self._restrict(column, _mirrored(comparison), value)
            if self.token.kind != "comparison":
                return
        else:
            column = self._column()
        if self.token.text.lower() == "free":
            self.take()
            self._draft.lower[column], self._draft.upper[column] = -math.inf, math.inf
        else:
            self._restrict(column, self._comparison(), self._value())

    def _restrict(self, column: int, comparison: str, value: float) -> None:
        if comparison != "<":
            self._draft.lower[column] = value
        if comparison != ">":
            self._draft.upper[column] = value

    def _finish(self) -> Model:
        draft = self._draft
        for column in self._binaries:
            draft.lower[column] = max(0.0, draft.lower[column])  # in this order, NaN loses
            draft.upper[column] = min(1.0, draft.upper[column])
        for column in self._generals + self._binaries:
            draft.integer[column] = True
        return draft.finish(may_repeat_entries=True)


def _interval(comparison: str, value: float) -> tuple[float, float]:
    return -math.inf if comparison == "<" else value, math.inf if comparison == ">" else value


def _mirrored(comparison: str) -> str:
    return {"<": ">", ">": "<", "=": "="}[comparison]
