"""Writes LP files, in the part of the format that CHAP, Gurobi, SCIP and HiGHS read alike."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from chap.formats import writing
from chap.formats.lp import constant
from chap.formats.lp.tokens import RESERVED
from chap.formats.writing import all_digits, digits, unused
from chap.model.model import Model
from chap.model.products import OBJECTIVE

_WIDTH = 100  # a line is longer only if one term is
_ROUND_BRACKETS = str.maketrans("[]", "()")
_FORBIDDEN = re.compile(r"[^\w!#$%&(),.;?@{}|~']")
# HiGHS reads the start of `inflow` or `nano` as a number.
_MISREAD = re.compile(rf"[\d\W]|inf|nan|(?:{RESERVED}|s[12])$", re.IGNORECASE)


def lp_lines(model: Model, path: Path) -> Iterator[str]:
    model = writing.with_legal_names(model, _legal, path)
    model = writing.with_rows_split(model, writing.is_ranged(model))  # few readers take a range
    products = writing.products_by_row(model)
    is_binary = model.integer & (model.lower == 0) & (model.upper == 1) & ~model.semicontinuous
    one = [unused("Constant", model.names)] if model.offset else []
    yield "\\ Written by CHAP"
    yield from [constant.COMMENT] if one else ()
    yield "Maximize" if model.maximize else "Minimize"
    yield from _objective(model, one, products.get(OBJECTIVE, []))
    yield "Subject To"
    yield from _rows(model, products)
    bounds = _bounds(model, np.flatnonzero(~is_binary).tolist())
    yield from _section("Bounds", itertools.chain(bounds, (f" {name} = 1" for name in one)))
    for title, chosen in (
        ("Binaries", is_binary),
        ("Generals", model.integer & ~is_binary),
        ("Semi-Continuous", model.semicontinuous),
    ):
        yield from _section(title, _wrapped(itertools.compress(model.names, chosen)))
    yield from _section("SOS", _sets(model))
    yield from _section("General Constraints", _general_constraints(model))
    yield "End"


def _legal(name: str) -> str:
    name = _FORBIDDEN.sub("_", name.translate(_ROUND_BRACKETS))
    return f"_{name}" if _MISREAD.match(name) else name


def _section(title: str, lines: Iterator[str]) -> Iterator[str]:
    """Nothing, if there are no lines."""
    if (first := next(lines, None)) is not None:
        yield from (title, first)
        yield from lines


def _wrapped(pieces: Iterable[str]) -> Iterator[str]:
    line = ""
    for piece in pieces:
        if line and len(line) + len(piece) >= _WIDTH:
            yield line
            line = "  "
        line = f"{line} {piece}"
    if line:
        yield line


def _factor(value: float) -> str:
    """As it stands before a name."""
    sign = "- " if value < 0 else "+ "
    return sign if abs(value) == 1 else f"{sign}{digits(abs(value))} "


def _bracket(products: list[tuple[str, str, float]], scale: float) -> list[str]:
    terms = [
        _factor(scale * value) + (f"{first} ^2" if first == second else f"{first} * {second}")
        for first, second, value in products
    ]
    return ["+ [", terms[0].removeprefix("+ "), *terms[1:], "]" if scale == 1 else "] / 2"]


def _objective(
    model: Model, one: list[str], products: list[tuple[str, str, float]]
) -> Iterator[str]:
    """It names every variable, since a reader numbers them as they first appear."""
    terms = list(map(str.__add__, all_digits(model.cost, _factor), model.names))
    terms += [_factor(model.offset) + name for name in one]
    if products:
        terms += _bracket(products, 2)
    return _wrapped([f"{unused('obj', model.row_names)}:", *terms])


def _rows(model: Model, products: dict[int, list[tuple[str, str, float]]]) -> Iterator[str]:
    names, indicators, matrix = model.names, model.indicators, model.matrix
    factors, starts = all_digits(matrix.data, _factor), matrix.indptr.tolist()
    variables = np.array(names, object)[matrix.indices].tolist()
    has_lower = np.isfinite(model.row_lower)
    comparisons = np.where(model.row_lower == model.row_upper, "=", np.where(has_lower, ">=", "<="))
    sides = all_digits(np.where(has_lower, model.row_lower, model.row_upper))
    for row, comparison in enumerate(comparisons.tolist()):
        head, entries = f"{model.row_names[row]}:", slice(starts[row], starts[row + 1])
        if row in indicators:
            head += f" {names[indicators[row][0]]} = {indicators[row][1]} ->"
        terms = list(map(str.__add__, factors[entries], variables[entries]))
        if row in products:
            terms += _bracket(products[row], 1)
        terms = terms or [f"0 {name}" for name in names[:1]]
        terms[:1] = [term.removeprefix("+ ") for term in terms[:1]]
        yield from _wrapped([head, *terms, f"{comparison} {sides[row]}"])


def _bounds(model: Model, columns: list[int]) -> Iterator[str]:
    lower, upper = model.lower.tolist(), model.upper.tolist()
    for j in columns:
        name, low, high = model.names[j], lower[j], upper[j]
        if low == high:
            yield f" {name} = {digits(low)}"
        elif high < np.inf:
            yield f" {'-inf' if low == -np.inf else digits(low)} <= {name} <= {digits(high)}"
        elif low:
            yield f" {name} free" if low == -np.inf else f" {name} >= {digits(low)}"


def _sets(model: Model) -> Iterator[str]:
    taken = set(model.row_names)
    for number, (kind, members) in enumerate(writing.ordered_sets(model)):
        weighted = (f"{model.names[j]}:{weight}" for weight, j in enumerate(members, 1))
        yield from _wrapped([f"{unused(f'set{number}', taken)}: {kind} ::", *weighted])


def _general_constraints(model: Model) -> Iterator[str]:
    names, taken = model.names, set(model.row_names)
    for number, constraint in enumerate(model.general_constraints):
        label, function = unused(f"general{number}", taken), writing.FUNCTIONS[constraint.function]
        operands = [names[j] for j in constraint.operands]
        operands += [] if constraint.constant is None else [digits(constraint.constant)]
        pieces = [f"{operand} ," for operand in operands[:-1]] + operands[-1:]
        pieces.append(") :" if constraint.points else ")")
        pieces += [f"({digits(x)}, {digits(y)})" for x, y in constraint.points]
        yield from _wrapped([f"{label}: {names[constraint.result]} = {function} (", *pieces])
