"""Writes free MPS files, in the part of the format that CHAP, Gurobi, SCIP and HiGHS read alike.

Fields that are short enough stand in their fixed columns, since some readers guess the layout.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from chap.formats import writing
from chap.formats.mps import extensions
from chap.formats.text import is_number
from chap.formats.writing import all_digits, digits, unused
from chap.model.model import INFINITY, Model
from chap.model.products import OBJECTIVE
from chap.runtime.arrays import Floats

_FORBIDDEN = re.compile(r"[\s\x00-\x1f\x7f]")
# HiGHS takes these for the start of a section wherever they open a line.
_RESERVED = {"NAME", "OBJSENSE", "QSECTION", "QCMATRIX", "CSECTION", "'MARKER'"}
_RESERVED_IN_LOGIC = {"S1", "S2", "S3", *extensions.KINDS}


def mps_lines(model: Model, path: Path) -> Iterator[str]:
    model = writing.with_legal_names(model, partial(_legal, has_logic=model.logic.size > 0), path)
    is_inexpressible = np.isnan(_ranges(model)[1])
    is_inexpressible[model.logic.indicators.row] = True  # other readers take no range on these
    is_inexpressible[model.products.row[model.products.row != OBJECTIVE]] = True
    model = writing.with_rows_split(model, writing.is_ranged(model) & is_inexpressible)
    model = _with_products_after_indicators(model)
    taken = {*model.names, *model.row_names}
    objective, rhs_set, range_set, bound_set = (
        unused(name, taken) for name in ("obj", "RHS1", "RNG1", "BND1")
    )
    rhs, width = _ranges(model)
    kinds = np.where(rhs == model.row_upper, np.where(rhs == model.row_lower, "E", "L"), "G")

    yield from ("* Written by CHAP", "NAME          model")
    yield from ("OBJSENSE", "    MAX") if model.maximize else ()
    yield from ("ROWS", f" N  {objective}")
    yield from map(" {}  {}".format, kinds.tolist(), model.row_names)
    yield "COLUMNS"
    yield from _columns(model, objective, unused("MARKER", taken))
    yield "RHS"
    yield from [_entry(rhs_set, objective, digits(-model.offset))] if model.offset else ()
    yield from _row_values(model, rhs_set, rhs)
    if width.any():
        yield "RANGES"
        yield from _row_values(model, range_set, width)
    yield "BOUNDS"
    for kind, name, value in _bounds(model):
        yield f" {kind} {bound_set:8}  {name:8}  {'' if value is None else digits(value)}".rstrip()
    yield from _sets(model, taken)
    yield from _products(model)
    yield from _indicators(model)
    yield from _general_constraints(model, taken)
    yield "ENDATA"


def _with_products_after_indicators(model: Model) -> Model:
    """Gurobi 14 crashes on a file in which a quadratic row comes before an indicator's row."""
    products = model.products.where(model.products.row != OBJECTIVE)
    if not products.size or products.row.min() >= model.logic.indicators.row.max(initial=0):
        return model
    order = np.argsort(np.isin(np.arange(len(model.row_lower)), products.row), kind="stable")
    place = np.argsort(order)
    return model.replace(
        matrix=model.matrix[order],
        row_lower=model.row_lower[order],
        row_upper=model.row_upper[order],
        row_names=[model.row_names[row] for row in order.tolist()],
        quadratic_rows=products._replace(row=place[products.row]),
        indicators={place[row]: switch for row, switch in model.indicators.items()},
    )


def _legal(name: str, has_logic: bool) -> str:
    """`$` and `*` open a comment. In the sections for logic, names stand beside other words."""
    name = _FORBIDDEN.sub("_", name)
    is_misread = name[0] in "$*" or name.upper() in _RESERVED
    if has_logic:
        is_misread = is_misread or name.upper() in _RESERVED_IN_LOGIC or is_number(name)
    return f"_{name}" if is_misread else name


def _entry(first: str, second: str, value: str) -> str:
    return f"    {first:8}  {second:8}  {value}"


def _ranges(model: Model) -> tuple[Floats, Floats]:
    """Each row's right-hand side and its width, which is 0 without a range.

    A reader gets the other side by a sum, which it rounds. The width is NaN if that is inexact.
    """
    lower, upper = model.row_lower, model.row_upper
    width = np.where(writing.is_ranged(model), upper - lower, 0.0)
    is_upward = np.isfinite(lower) & ((width == 0) | (lower + width == upper))
    is_exact = (is_upward | (width == 0) | (upper - width == lower)) & (width < INFINITY)
    return np.where(is_upward, lower, upper), np.where(is_exact, width, np.nan)


def _columns(model: Model, objective: str, marker: str) -> Iterator[str]:
    matrix, in_integer_block = model.matrix.tocsc(), False
    costs, values = all_digits(model.cost), all_digits(matrix.data)
    rows = np.array([f"{name:8}  " for name in model.row_names], object)[matrix.indices].tolist()
    starts = matrix.indptr.tolist()
    for j, is_integer in enumerate((model.integer & ~model.semicontinuous).tolist()):
        if is_integer != in_integer_block:
            yield _marker(marker, in_integer_block := is_integer)
        name, entries = model.names[j], range(starts[j], starts[j + 1])
        if costs[j] != "0" or not entries:
            yield _entry(name, objective, costs[j])
        head = f"    {name:8}  "
        yield from [head + rows[at] + values[at] for at in entries]
    if in_integer_block:
        yield _marker(marker, False)


def _marker(name: str, opens: bool) -> str:
    return _entry(name, "'MARKER'", " " * 15 + ("'INTORG'" if opens else "'INTEND'"))


def _row_values(model: Model, set_name: str, values: Floats) -> Iterator[str]:
    rows = np.flatnonzero(values)
    for row, value in zip(rows.tolist(), all_digits(values[rows]), strict=True):
        yield _entry(set_name, model.row_names[row], value)


def _bounds(model: Model) -> Iterator[tuple[str, str, float | None]]:
    """An integer always gets an upper bound, without which readers make it binary."""
    vectors = model.lower, model.upper, model.integer, model.semicontinuous
    for name, lower, upper, is_integer, is_semi in zip(
        model.names, *(vector.tolist() for vector in vectors), strict=True
    ):
        if not is_semi and lower == upper:
            yield "FX", name, lower
        elif not is_semi and is_integer and (lower, upper) == (0, 1):
            yield "BV", name, None
        elif not is_semi and (lower, upper) == (-np.inf, np.inf):
            yield "FR", name, None
        else:
            if lower:
                yield ("MI", name, None) if lower == -np.inf else ("LO", name, lower)
            if is_semi:
                yield "SI" if is_integer else "SC", name, upper
            elif upper < np.inf:
                yield "UP", name, upper
            elif is_integer:
                yield "PL", name, None


def _sets(model: Model, taken: set[str]) -> Iterator[str]:
    for number, (kind, members) in enumerate(writing.ordered_sets(model)):
        yield from () if number else ["SOS"]
        yield f" {kind} {unused(f'set{number}', taken)}"
        yield from (f"    {model.names[j]:8}  {weight}" for weight, j in enumerate(members, 1))


def _products(model: Model) -> Iterator[str]:
    """QUADOBJ holds a triangle of Q in x'Qx / 2, and QCMATRIX all of Q in x'Qx."""
    for row, terms in writing.products_by_row(model).items():
        yield "QUADOBJ" if row == OBJECTIVE else f"QCMATRIX   {model.row_names[row]}"
        for first, second, value in terms:
            if row == OBJECTIVE:
                yield _entry(first, second, digits(2 * value if first == second else value))
            elif first == second:
                yield _entry(first, second, digits(value))
            else:
                yield _entry(first, second, digits(value / 2))
                yield _entry(second, first, digits(value / 2))


def _indicators(model: Model) -> Iterator[str]:
    yield from ["INDICATORS"] if (indicators := model.indicators) else ()
    for row, (column, value) in indicators.items():
        yield f" IF {model.row_names[row]:8}  {model.names[column]:8}  {value}"


def _general_constraints(model: Model, taken: set[str]) -> Iterator[str]:
    for number, constraint in enumerate(model.general_constraints):
        yield from () if number else ["GENCONS"]
        yield f" {writing.FUNCTIONS[constraint.function]} {unused(f'general{number}', taken)}"
        result, *operands = (model.names[j] for j in (constraint.result, *constraint.operands))
        if constraint.function == "piecewise":
            yield f"    {operands[0]}  {result}"
            yield from (f"    {digits(x)}  {digits(y)}" for x, y in constraint.points)
        else:
            constants = [] if constraint.constant is None else [digits(constraint.constant)]
            yield from (f"    {word}" for word in (result, *operands, *constants))
