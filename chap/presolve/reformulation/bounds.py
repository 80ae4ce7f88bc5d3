"""The bounds that rows imply, by interval arithmetic with a margin for rounding."""

import numpy as np
import scipy.sparse as sp

from chap.model.products import Products
from chap.presolve.program import LinearProgram
from chap.presolve.rowwise import for_each_entry
from chap.runtime.arrays import Floats, Ints

ROUNDING = 1e-12  # of the terms of a sum; one of small whole numbers has no error
_LARGEST_WHOLE = 2.0**45
_ROUNDS = 4  # after the last that made a bound finite
_MOST_WORK = 50_000_000


def propagate(program: LinearProgram, least: Floats, most: Floats) -> None:
    """Tighten the bounds in place, by all rows at once in each round."""
    has_upper, has_lower = np.isfinite(program.row_upper), np.isfinite(program.row_lower)
    matrix = sp.vstack([program.matrix[has_upper], -program.matrix[has_lower]], format="csr")
    sides = np.append(program.row_upper[has_upper], -program.row_lower[has_lower])
    row = for_each_entry(matrix.indptr, np.arange(len(sides)))
    column, value, left = matrix.indices, matrix.data, _ROUNDS
    for _ in range(_ROUNDS + _MOST_WORK // (matrix.nnz + 10_000)):
        terms = value * np.where(value > 0, least[column], most[column])
        is_open = np.isinf(terms)
        terms[is_open] = 0.0
        slack = sum_from_above(row, -terms, sides)
        is_usable = np.bincount(row, is_open, len(sides))[row] == is_open
        limit = (slack[row] + terms) / value
        limit += np.where(limit % 1 == 0, 0.0, np.copysign(ROUNDING * limit, value))
        low, high = least.copy(), most.copy()
        np.minimum.at(high, column[is_usable & (value > 0)], limit[is_usable & (value > 0)])
        np.maximum.at(low, column[is_usable & (value < 0)], limit[is_usable & (value < 0)])
        low = np.where(program.integer, np.ceil(low - 1e-6), low)
        high = np.where(program.integer, np.floor(high + 1e-6), high)
        is_same = np.array_equal(low, least) and np.array_equal(high, most)
        if is_same or (low > high).any():  # crossing bounds would only run away
            return
        left = _ROUNDS if np.isinf([low, high]).sum() < np.isinf([least, most]).sum() else left - 1
        least[:], most[:] = low, high
        if not left:
            return


def sum_from_above(row: Ints, terms: Floats, constants: Floats) -> Floats:
    """Each row's constant and terms, added up to no less than their exact sum."""
    rows = len(constants)
    size = np.bincount(row, np.abs(terms), rows) + np.abs(constants)
    fractions = np.bincount(row, terms != np.round(terms), rows) + (constants % 1 != 0)
    margin = np.where((fractions == 0) & (size < _LARGEST_WHOLE), 0.0, ROUNDING * size)
    total: Floats = np.bincount(row, terms, rows) + constants + margin
    return total


def product_range(products: Products, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """The least and the most of each x[first] * x[second]."""
    first, second = products.first, products.second
    with np.errstate(invalid="ignore"):
        corners = np.array([a[first] * b[second] for a in (least, most) for b in (least, most)])
    corners[np.isnan(corners)] = 0.0  # of 0 and an infinite bound
    low, high = corners.min(axis=0), corners.max(axis=0)
    low = np.where(low == np.round(low), low, np.nextafter(low, -np.inf))
    high = np.where(high == np.round(high), high, np.nextafter(high, np.inf))
    return np.where(first == second, low.clip(min=0), low), high
