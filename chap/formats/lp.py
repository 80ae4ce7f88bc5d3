"""Reads LP files as CPLEX, Gurobi, SCIP, HiGHS and PuLP write them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from chap.formats.draft import Draft, unsupported
from chap.formats.text import FormatError, locate, number, open_text, quote
from chap.model import Model

_SECTIONS = {
    "minimize": r"min(imi[sz]e|imum)?",
    "maximize": r"max(imi[sz]e|imum)?",
    "rows": r"subject\s+to:?|such\s+that|s\.t\.|st\.?|lazy\s+constraints|user\s+cuts",
    "bounds": r"bounds?",
    "other": r"general\s+constraints|pwlobj",
    "generals": r"gen(erals?)?|int(egers?)?",
    "binaries": r"bin(ary|aries)?",
    "semis": r"semi(s|-continuous)?",
    "sos": r"sos",
    "end": r"end",
}
# A keyword opens a line. Followed by a colon or a comparison, it is a row's or a column's name.
_SECTION = re.compile(
    r"\s*(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _SECTIONS.items()) + ")"
    r"(?=\s|$)(?!\s*[:<>=]|\s+free\b)",
    re.IGNORECASE,
)
_NAME = r"[^\s\d.,+\-*^<>=:\[\]](?:[^\s+\-*^<>=:\[\]]|\[[^\s\]]*\])*"
_TOKEN = re.compile(
    r"(?P<number>(?:\d+[.,]?\d*|\.\d+)(?:[eE][+-]?\d+)?)|(?P<arrow><?->)|(?P<sign>[+-])"
    rf"|(?P<comparison>[<>]=?|=[<>=]?)|(?P<label>{_NAME})\s*:|(?P<name>{_NAME})|(?P<other>\S)"
)
_LABEL = re.compile(r"\s*(\d[^\s:]*)\s*:")
_UNSUPPORTED = {
    "semis": "semi-continuous variables",
    "sos": "SOS constraints",
    "other": "general constraints and piecewise-linear objectives",
}
_INFINITIES = ("inf", "infinity")


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def read_lp(path: Path) -> Model:
    with open_text(path) as text:
        reader = _Reader(path, _tokens(text))
        try:
            return reader.read()
        except FormatError as error:
            raise locate(error, path, reader.token.line) from None


def _tokens(lines: Iterable[str]) -> Iterator[_Token]:
    line_number = 0
    for line_number, line in enumerate(lines, 1):
        code, start = line.partition("\\")[0], 0
        if section := _SECTION.match(code):
            yield _Token("section", str(section.lastgroup), line_number)
            start = section.end()
        if label := _LABEL.match(code, start):  # a row's name may begin with a digit
            yield _Token("label", label[1], line_number)
            start = label.end()
        for match in _TOKEN.finditer(code, start):
            kind = str(match.lastgroup)
            yield _Token(kind, match[kind], line_number)
    yield _Token("eof", "", line_number)


class _Reader:
    def __init__(self, path: Path, tokens: Iterator[_Token]) -> None:
        self._draft = Draft(path)
        self._tokens = tokens
        self._binaries: set[int] = set()
        self.token = next(tokens)

    def read(self) -> Model:
        if self.token.kind != "section" or self.token.text not in ("minimize", "maximize"):
            raise self._unexpected("Minimize or Maximize")
        self._draft.maximize = self._take().text == "maximize"
        self._objective()
        items: dict[str, Callable[[], None]] = {
            "rows": self._row,
            "bounds": self._bound,
            "generals": lambda: self._draft.integer.add(self._column()),
            "binaries": lambda: self._binaries.add(self._column()),
        }
        while self.token[:2] != ("section", "end"):
            if self.token.kind != "section" or self.token.text not in (*items, *_UNSUPPORTED):
                raise self._unexpected("a section")
            section = self._take().text
            while self.token.kind not in ("section", "eof"):
                if section in _UNSUPPORTED:
                    raise unsupported(_UNSUPPORTED[section])
                items[section]()
        self._take()
        if self.token.kind != "eof":
            raise self._unexpected("nothing after End")
        return self._finish()

    def _take(self) -> _Token:
        taken, self.token = self.token, next(self._tokens, self.token)
        return taken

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
            sign *= -1.0 if self._take().text == "-" else 1.0
        return sign

    def _at_infinity(self) -> bool:
        return self.token.kind == "name" and self.token.text.lower() in _INFINITIES

    def _value(self) -> float:
        sign = self._sign()
        if self.token.kind != "number" and not self._at_infinity():
            raise self._unexpected("a number")
        value = sign * number(self.token.text)
        self._take()
        return value

    def _column(self) -> int:
        if self.token.kind != "name":
            raise self._unexpected("a variable")
        if self.token.text.lower() == "nan":
            raise FormatError(f"{quote(self.token.text)} is not a number")
        return self._draft.column(self._take().text)

    def _comparison(self) -> str:
        if self.token.kind != "comparison":
            raise self._unexpected("+, -, <=, >= or =")
        return self._take().text.strip("=") or "="

    def _expression(self) -> tuple[list[tuple[int, float]], float]:
        """A sum of terms, as (column, coefficient) pairs and a constant."""
        terms, constant = [], 0.0
        more = self.token.kind in ("sign", "number", "name")
        while more:
            factor = self._sign()
            has_number = self.token.kind == "number" or self._at_infinity()
            if has_number:
                factor *= self._value()
            if self.token.kind == "name" or not has_number:
                terms.append((self._column(), factor))
            else:
                constant += factor
            more = self.token.kind == "sign"
        return terms, constant

    def _objective(self) -> None:
        if self.token.kind == "label":
            self._take()
        terms, self._draft.offset = self._expression()
        for column, coefficient in terms:
            self._draft.cost[column] += coefficient

    def _row(self) -> None:
        draft = self._draft
        # No name in a file holds a space, so the default cannot collide with one.
        name = self._take().text if self.token.kind == "label" else f"number {len(draft.rows) + 1}"
        terms, constant = self._expression()
        comparison = self._comparison()
        if terms:
            line = self.token.line
            lower, upper = _interval(comparison, self._value())
            if self.token.line == line and self.token.kind in ("name", "sign", "number"):
                raise FormatError("the right-hand side of a row must be one number")
        else:  # "3 <= x + y <= 8", "3 <= x + y", or a row without terms
            lower, upper, terms, constant = self._row_after_number(constant, comparison)
        if self.token.kind == "arrow":
            raise self._unexpected("a row")
        row = draft.add_row(name, lower - constant, upper - constant)
        for column, coefficient in terms:
            draft.add_entry(row, column, coefficient)

    def _row_after_number(
        self, side: float, comparison: str
    ) -> tuple[float, float, list[tuple[int, float]], float]:
        lower, upper = _interval(_mirrored(comparison), side)
        terms, constant = self._expression()
        if self.token.kind == "comparison":
            second_lower, second_upper = _interval(self._comparison(), self._value())
            lower, upper = max(lower, second_lower), min(upper, second_upper)
        return lower, upper, terms, constant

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
            self._take()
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
            draft.lower[column] = max(draft.lower.get(column, 0.0), 0.0)
            draft.upper[column] = min(draft.upper.get(column, 1.0), 1.0)
        draft.integer |= self._binaries
        return draft.finish()


def _interval(comparison: str, value: float) -> tuple[float, float]:
    return -math.inf if comparison == "<" else value, math.inf if comparison == ">" else value


def _mirrored(comparison: str) -> str:
    return {"<": ">", ">": "<", "=": "="}[comparison]
