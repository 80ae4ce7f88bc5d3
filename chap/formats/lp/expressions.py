"""Reads the numbers, variables and sums of an LP file."""

import re

from chap.formats.builder import OBJECTIVE, ModelBuilder, unsupported
from chap.formats.lp.dialects import dialect_of
from chap.formats.lp.tokens import Scanner
from chap.formats.text import FormatError, Text, coefficient, number, quote
from chap.model.model import INFINITY

LONGEST_LINE = 2**28  # some writers put a whole row on one
INFINITIES = ("inf", "infinity")

_HALVING = re.compile(r"/\s*+2(?:\.0*+)?(?![\w.])")
_SQUARING = re.compile(r"\^\s*+2(?:\.0*+)?(?![\w.])")
_GLUED_SQUARE = re.compile(r"(\S+)\^2(?!\S)(?!\s*+\*\s)")


class ExpressionParser(Scanner):
    """Recursive descent with one token of lookahead. It enters the terms into the builder."""

    def __init__(self, builder: ModelBuilder, text: Text) -> None:
        super().__init__(text.lines(LONGEST_LINE), dialect_of(text.opening), builder.columns)
        self._builder = builder

    def _unexpected(self, expected: str) -> FormatError:
        if self.token.kind == "eof":
            return FormatError("End is missing; the file may be truncated")
        if self.token.text == "<->":
            return unsupported("indicators that hold both ways (<->)")
        if self.token.text in ("*", "^"):
            return unsupported("nonlinear terms, other than products of two variables in [ ],")
        found = f"expected {expected}, found {quote(self.word() or self.token.text)}"
        if self.dialect:
            return FormatError(f"{found}; a name may not hold a space, or be a number or a sign")
        return FormatError(found)

    def _sign(self) -> float:
        sign = 1.0
        while self.token.kind == "sign":
            sign *= -1.0 if self.take().text == "-" else 1.0
        return sign

    def _at_infinity(self) -> bool:
        return self.token.kind == "name" and self.token.text.lower() in INFINITIES

    def _value(self) -> float:
        sign = self._sign()
        if self.token.kind != "number" and not self._at_infinity():
            raise self._unexpected("a number")
        value = sign * number(self.token.text)
        self.take()
        return value

    def _column(self) -> int:
        if self.at_spaced_name():
            if (word := self.word()).startswith("\\"):
                raise FormatError(f"{quote(word)} could be a comment or a variable")
            return self._builder.column(self.take_word())
        return self._plain_column()

    def _plain_column(self) -> int:
        if self.token.kind != "name":
            raise self._unexpected("a variable")
        if self.token.text.lower() == "nan":
            raise FormatError(f"{quote(self.token.text)} is not a number")
        column = self._builder.column(self.token.text)
        self.take()
        return column

    def _at_bare_name(self) -> bool:
        """Whether a word without a coefficient is a name, whatever it holds."""
        return self.dialect is not None and self.dialect.omits_ones and self.at_spaced_name()

    def _comparison(self) -> str:
        if self.token.kind != "comparison":
            raise self._unexpected("+, -, <=, >= or =")
        return self.take().text.strip("=") or "="

    def _expression(self, row: int) -> tuple[bool, float]:
        """Enter a sum of terms into a row. Returns whether there was a term, and the constant."""
        entries, constant = len(self._builder.entry_row), 0.0
        more = self.token.kind in ("sign", "number", "name") or self._at_bare_name()
        more, has_products = more or self._at_bracket(), False
        has_ones = self.dialect and not self.dialect.omits_ones and self.word()[1:2].isdigit()
        while more:
            if terms := self.plain_terms():
                self._enter(row, terms)
                self.take()
            else:
                is_apart, sign = self.word() in ("+", "-"), self._term_sign()
                if self._at_bracket():
                    self._products(row, sign)
                    has_products = True
                elif has_ones and is_apart:  # the sign is part of a name
                    raise self._unexpected("a coefficient")
                else:
                    constant += self._term(row, sign)
            more = self.token.kind == "sign" or self._at_bracket()
        return has_products or len(self._builder.entry_row) > entries, constant

    def _enter(self, row: int, terms: list[tuple[str, str, str]]) -> None:
        builder, known = self._builder, self._builder.columns.get
        values = [float(sign + (digits or "1")) for sign, digits, _ in terms]
        if max(map(abs, values)) >= INFINITY:
            coefficient(max((digits or "1" for _, digits, _ in terms), key=float))
        builder.entry_value.extend(values)
        builder.entry_column.extend([known(name) or builder.column(name) for _, _, name in terms])
        builder.entry_row.extend([row] * len(terms))

    def _term_sign(self) -> float:
        if self.token.kind != "sign" or self._at_bare_name():
            return 1.0
        sign = -1.0 if self.take().text == "-" else 1.0
        return sign if self.dialect and self.dialect.omits_ones else sign * self._sign()

    def _term(self, row: int, sign: float) -> float:
        """Enter a term, or return a constant."""
        digits = "1"
        if self._at_bare_name():
            column = self._column()
        elif self.token.kind == "number" or self._at_infinity():
            value, line = number(digits := self.token.text), self.token.line
            self.take()
            if self.token.kind != "name" and not (line == self.line and self.at_spaced_name()):
                self._check_constant(row, digits)
                return sign * value
            column = self._column()
        else:
            column = self._plain_column()
        self._builder.add_entry(row, column, sign * coefficient(digits))
        return 0.0

    def _check_constant(self, row: int, digits: str) -> None:
        """Some writers put a variable that is named 12 just where a constant could stand."""
        if self.dialect and self.dialect.omits_ones:
            if row != OBJECTIVE:
                raise FormatError(f"{quote(digits)} could be a constant or a variable's name")
            self._builder.warn("a lone number in the objective was read as a constant", digits)

    def _at_bracket(self) -> bool:
        return self.token.text == "[" and not self.at_spaced_name()

    def _products(self, row: int, sign: float) -> None:
        """`[ 2 x ^ 2 - x * y ]`, and in the objective `/ 2` after it."""
        builder, products = self._builder, list[tuple[int, int, float]]()
        self.take()
        while self.token.text != "]":
            if products and self.token.kind != "sign":
                raise self._unexpected("+, - or ]")
            if terms := self.plain_products():
                products += [
                    (builder.column(x), builder.column(y or x), coefficient(plus + (digits or "1")))
                    for plus, digits, x, y in terms
                ]
                self.take()
            else:
                products.append(self._product())
        self.take()
        if self.take_match(_HALVING):
            sign /= 2
        elif row == OBJECTIVE:
            raise FormatError("the objective's [ ] needs / 2 after it; solvers differ without")
        for first, second, value in products:
            builder.add_product(row, first, second, sign * value)

    def _product(self) -> tuple[int, int, float]:
        value = self._term_sign()
        if self.token.kind == "number" and not self._at_bare_name():
            value *= coefficient(self.take().text)
        if self.dialect and self.dialect.glues_squares and (word := self.take_match(_GLUED_SQUARE)):
            column = self._builder.column(word[1])
            return column, column, value
        first = self._column()
        if self.take_match(_SQUARING):
            return first, first, value
        if self.token.text != "*":
            raise self._unexpected("* or ^ 2")
        self.take()
        return first, self._column(), value
