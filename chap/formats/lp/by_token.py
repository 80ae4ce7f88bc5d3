"""The general LP reader. It defines what a file means, and gives all warnings and errors."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from chap.formats.builder import OBJECTIVE, ModelBuilder, shared_name, unsupported
from chap.formats.lp.expressions import INFINITIES, ExpressionParser
from chap.formats.lp.logic import read_general_constraint, read_set_item
from chap.formats.lp.tokens import names_in
from chap.formats.text import FormatError, Text, locate
from chap.model.model import Model

_UNSUPPORTED = {
    "pwlobj": "piecewise-linear objectives (PWLObj)",
    "pwl": "CPLEX's piecewise-linear constraints (Pwl)",
    "scenario": "multiple scenarios",
}


def read_by_token(text: Text) -> Model:
    reader = _LpParser(ModelBuilder(text.path), text)
    try:
        return reader.read()
    except FormatError as error:
        raise locate(error, text.path, reader.line) from None


class _LpParser(ExpressionParser):
    """It has a method for each kind of item."""

    def __init__(self, builder: ModelBuilder, text: Text) -> None:
        super().__init__(builder, text)
        self._lists: dict[str, set[int]] = {
            "generals": set(),
            "binaries": set(),
            "semis": builder.semicontinuous,
        }
        self._bounded: set[int] = set()
        self._repeats: Counter[str] = Counter()

    def read(self) -> Model:
        self.take()
        if self.token.kind != "section" or self.token.text not in ("minimize", "maximize"):
            raise self._unexpected("Minimize or Maximize")
        self._builder.maximize = self.take().text == "maximize"
        self._objective()
        items: dict[str, Callable[[], None]] = {
            "rows": self._row,
            "bounds": self._bound,
            "generals": lambda: self._list("generals"),
            "binaries": lambda: self._list("binaries"),
            "semis": lambda: self._list("semis"),
            "sos": lambda: read_set_item(self, self._builder),
            "functions": lambda: read_general_constraint(self, self._builder),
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

    def _objective(self) -> None:
        if self.word().lower() == "multi-objectives":
            raise unsupported("multiple objectives")
        self.take_label()
        self._builder.offset = self._expression(OBJECTIVE)[1]

    def _row_name(self) -> str:
        """The default, and the name of a repeat, are not words, so that they collide with none."""
        name = self.take_label() or f"number {len(self._builder.rows) + 1}"
        if name not in self._builder.rows:
            return name
        self._repeats[name] += 1
        return f"{name} ({self._repeats[name] + 1})"

    def _row(self) -> None:
        builder, name = self._builder, self._row_name()
        self._relation(builder.add_row(name, -math.inf, math.inf), name)

    def _relation(self, row: int, name: str) -> None:
        builder, entries = self._builder, len(self._builder.entry_row)
        is_empty = self.token.kind == "comparison"
        has_terms, constant = self._expression(row)
        comparison = self._comparison()
        if has_terms or is_empty:
            line = self.token.line
            lower, upper = _interval(comparison, self._value())
            if self.token.line == line and self.token.kind not in ("label", "arrow", "eof"):
                raise FormatError("the right-hand side of a row must be one number")
        else:  # "3 <= x + y <= 8", "3 <= x + y", or "0 <= 3"
            lower, upper = _interval(_mirrored(comparison), constant)
            has_terms, constant = self._expression(row)
            if self.token.kind == "comparison":
                second_lower, second_upper = _interval(self._comparison(), self._value())
                lower, upper = max(lower, second_lower), min(upper, second_upper)
        if self.token.text == "->":
            if lower != upper or constant or builder.entry_value[entries:].tolist() != [1.0]:
                raise FormatError("an indicator is a binary and its value, as in b = 1 -> x <= 0")
            builder.add_indicator(row, builder.pop_entry(), lower)
            self.take()
            self._relation(row, name)
            return
        if self.token.kind == "arrow":
            raise self._unexpected("a row")
        if has_terms and constant:
            builder.warn("a constant among a row's terms was moved to the other side", name)
        builder.row_lower[row], builder.row_upper[row] = lower - constant, upper - constant

    def _bound(self) -> None:
        if self._at_bounded_name():
            column = self._bounded_column()
        else:
            value, comparison = self._value(), self._comparison()
            column = self._bounded_column()
            self._restrict(column, _mirrored(comparison), value)
            if self.token.kind != "comparison":
                return
        if self.token.text.lower() == "free":
            self._restrict(column, ">", -math.inf)
            self._restrict(column, "<", math.inf)
            self.take()
        else:
            self._restrict(column, self._comparison(), self._value())

    def _at_bounded_name(self) -> bool:
        if self.word() in self._builder.columns or self.token.text in self._builder.columns:
            return True
        if self._at_unused_name():
            return self.word().lower() not in (s + word for s in "+-" for word in INFINITIES)
        return self.token.kind == "name" and not self._at_infinity()

    def _at_unused_name(self) -> bool:
        """Not `x<=3`, which someone has added by hand."""
        return self.at_spaced_name() and "<=" not in self.word() and ">=" not in self.word()

    def _bounded_column(self) -> int:
        is_whole = self.word() in self._builder.columns or self._at_unused_name()
        column = self._column() if is_whole else self._plain_column()
        if self.dialect:
            self._add_once(self._bounded, column, "has two lines of bounds")
        return column

    def _restrict(self, column: int, comparison: str, value: float) -> None:
        if comparison != "<":
            self._builder.lower[column] = value
        if comparison != ">":
            self._builder.upper[column] = value

    def _list(self, section: str) -> None:
        self._add_once(self._lists[section], self._column(), "is listed twice")

    def _add_once(self, columns: set[int], column: int, fault: str) -> None:
        if self.dialect and column in columns:
            raise shared_name(list(self._builder.columns)[column], fault)
        columns.add(column)

    def _warn_of_unclear_words(self) -> None:
        """Words like 2x and x-y are one name to some solvers, and a formula to others."""
        builder = self._builder
        if self.dialect:
            for name in builder.columns:
                parts = [] if name.isidentifier() else names_in(name)
                if parts and parts != [name] and all(part in builder.columns for part in parts):
                    builder.warn("a word like 2x or x-y was read as one name", name)
        elif self.glued:
            uses = np.bincount(builder.entry_column, minlength=len(builder.columns))
            for (word, name), count in self.glued.items():
                if name in builder.columns and 1 < count == uses[builder.columns[name]]:
                    builder.warn("a word like 2x or x-y was read as a formula, not a name", word)

    def _finish(self) -> Model:
        builder = self._builder
        self._warn_of_unclear_words()
        if self.dialect and self.dialect.omits_infinite_lower:
            unset = np.flatnonzero(np.isnan(builder.lower) & ~np.isnan(builder.upper))
            builder.warn_of_columns(
                "as OR-Tools means it, a lone upper bound has no lower one", unset
            )
            np.asarray(builder.lower)[unset] = -math.inf
        for column in self._lists["binaries"]:
            builder.lower[column] = max(0.0, builder.lower[column])  # in this order, NaN loses
            builder.upper[column] = min(1.0, builder.upper[column])
        for column in self._lists["generals"] | self._lists["binaries"]:
            builder.integer[column] = True
        return builder.finish(repeated_entries="refuse" if self.dialect else "add")


def _interval(comparison: str, value: float) -> tuple[float, float]:
    return -math.inf if comparison == "<" else value, math.inf if comparison == ">" else value


def _mirrored(comparison: str) -> str:
    return {"<": ">", ">": "<", "=": "="}[comparison]
