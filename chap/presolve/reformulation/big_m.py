"""Rows with a condition, as a'x <= b + M (the condition's sum).

M is the most by which the row can fail within the bounds. Where those are missing or huge, it is
the most within some reach of the origin. Such a guess may cut solutions off, so it proves nothing.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from chap.model.products import OBJECTIVE, Products
from chap.presolve.program import LinearProgram
from chap.presolve.reformulation.bounds import product_range, sum_from_above
from chap.presolve.reformulation.extension import Extension, matrix_of
from chap.presolve.rowwise import by_row, for_each_entry, with_values
from chap.runtime.arrays import Floats, Ints

SAFE_M = 1e6  # beyond it, a rounded binary and an LP's tolerances start to disagree
LEAST_REACH, ROOM = 100.0, 10.0


class BigM(NamedTuple):
    program: LinearProgram
    products: Products
    is_inexact: bool  # some M is a guess, or its row was left out
    largest: float


def first_reach(program: LinearProgram) -> float:
    """How far from the origin solutions are expected.

    Each variable without a bound may add the most that one of its rows asks of it. For a schedule,
    that is the classical horizon: all tasks one after the other.
    """
    matrix = program.matrix
    bounds = np.abs([program.lower, program.upper])
    is_open = (bounds > SAFE_M).any(axis=0)
    sizes = np.where(bounds > SAFE_M, 0.0, bounds).max(axis=0)
    sides = np.nan_to_num(np.abs([program.row_lower, program.row_upper]), posinf=0).max(axis=0)
    scale = np.maximum(sides, by_row(np.maximum, matrix, abs(matrix.data) * sizes[matrix.indices]))
    asked = np.zeros(len(program.cost))
    np.maximum.at(asked, matrix.indices, for_each_entry(matrix.indptr, scale) / abs(matrix.data))
    largest = ROOM * asked[is_open].max(initial=0)
    return float(np.ceil(max(min(asked[is_open].sum(), SAFE_M), largest, LEAST_REACH)))


def with_big_ms(extension: Extension, products: Products, reach: float) -> BigM:
    """With an infinite reach, rows without a safe M are left out, which relaxes the model."""
    whole, least, most = extension.program(), np.array(extension.least), np.array(extension.most)
    is_conditional = np.zeros(len(whole.row_lower), bool)
    is_conditional[list(extension.conditions)] = True
    uppers = np.flatnonzero(is_conditional & np.isfinite(whole.row_upper))
    lowers = np.flatnonzero(is_conditional & np.isfinite(whole.row_lower))
    source, sign = np.append(uppers, lowers), np.repeat([1.0, -1.0], [len(uppers), len(lowers)])
    matrix = whole.matrix[source]
    matrix = with_values(matrix, matrix.data * for_each_entry(matrix.indptr, sign))
    sides = np.append(whole.row_upper[uppers], -whole.row_lower[lowers])
    signed = _copied(products, source, sign)

    true_m = _largest_excess(matrix, signed, sides, least, most)
    centre = np.clip(0.0, least, most)
    near = np.maximum(least, centre - reach), np.minimum(most, centre + reach)
    guess = _largest_excess(matrix, signed, sides, *near) if reach < np.inf else 0 * sides
    is_true = true_m <= np.maximum(guess, SAFE_M)
    stated_m = _largest_excess(matrix, signed, sides, whole.lower, whole.upper)
    kept = np.flatnonzero((is_true | (reach < np.inf)) & (stated_m > 0))
    big_m = np.where(is_true, true_m, guess).clip(min=0)[kept]

    conditions = [extension.conditions[row] for row in source[kept].tolist()]
    entries = [(row, *term) for row, unless in enumerate(conditions) for term in unless.binaries]
    constants = np.array([unless.constant for unless in conditions])
    raised = sides[kept] + constants * big_m
    # Rounding b + M must not tighten the row for when the condition is met.
    spent = raised - sides[kept]
    spent = np.where(raised - spent < sides[kept], np.nextafter(spent, 0), spent)
    weights = sp.diags_array(np.where(constants == 0, big_m, spent))
    relaxed = sp.csr_array(matrix[kept] - weights @ matrix_of(entries, len(kept), len(least)))
    relaxed.sort_indices()
    plain = np.flatnonzero(~is_conditional)
    parts = (
        products.where(products.row == OBJECTIVE),
        _copied(products, plain, np.ones(len(plain))),
        _copied(signed, kept, np.ones(len(kept)), first_row=len(plain)),
    )
    program = whole.with_rows(plain).with_added_rows(relaxed, raised)
    merged = Products.joined(parts)
    return BigM(program, merged, not is_true.all(), float(big_m.max(initial=0)))


def _copied(products: Products, source: Ints, sign: Floats, first_row: int = 0) -> Products:
    """The terms of these rows, in new rows. They must be sorted by row, and stay so."""
    start, end = np.searchsorted(products.row, source), np.searchsorted(products.row, source + 1)
    row = np.repeat(np.arange(len(source)), end - start)
    chosen = products.where(np.arange(len(row)) + (end - np.cumsum(end - start))[row])
    return chosen._replace(row=first_row + row, value=sign[row] * chosen.value)


def _largest_excess(
    matrix: sp.csr_array, products: Products, sides: Floats, least: Floats, most: Floats
) -> Floats:
    low, high = product_range(products, least, most)
    rows = for_each_entry(matrix.indptr, np.arange(len(sides)))
    linear = matrix.data * np.where(matrix.data > 0, most[matrix.indices], least[matrix.indices])
    quadratic = products.value * np.where(products.value > 0, high, low)
    return sum_from_above(np.append(rows, products.row), np.append(linear, quadratic), -sides)
