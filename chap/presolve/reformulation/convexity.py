"""Finds the parts of a quadratic objective or row that are convex, and share no variable."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from chap.model.products import Products
from chap.runtime.arrays import Flags, Floats, Ints

LARGEST = 1000  # variables; the test takes cubic time
_EIGENVALUE_ERROR = 1e-14  # of the largest


class ConvexForm(NamedTuple):
    """sign * x[columns] @ matrix @ x[columns], in a row. The matrix is positive semidefinite."""

    row: int
    sign: float
    columns: Ints
    matrix: Floats


def convex_forms(products: Products, sign: Floats) -> tuple[list[ConvexForm], Flags]:
    """Those of two or more variables, and which terms they hold.

    A term's sign is 1 if its row is bounded from above only, -1 if from below only, and else 0.
    """
    width = int(products.second.max(initial=0)) + 1
    keys = (products.row + 1) * width + np.array([products.first, products.second])
    nodes, ends = np.unique(keys.ravel(), return_inverse=True)
    first, second = ends.reshape(2, -1)
    graph = sp.coo_array((np.ones(products.size), (first, second)), (len(nodes),) * 2)
    count, part_of = connected_components(graph, directed=False)
    sizes, part = np.bincount(part_of, minlength=count), part_of[first]
    squares = np.bincount(part, (first == second) & (sign * products.value > 0), count)
    order = np.argsort(part, kind="stable")
    starts = np.searchsorted(part[order], np.arange(count + 1))
    forms, is_taken = [], np.zeros(products.size, bool)
    for candidate in np.flatnonzero((squares == sizes) & (sizes > 1) & (sizes <= LARGEST)):
        terms = order[starts[candidate] : starts[candidate + 1]]
        row, left, right, value = products.where(terms)
        columns = np.unique(left)
        half = np.zeros((len(columns),) * 2)
        half[columns.searchsorted(left), columns.searchsorted(right)] = sign[terms] * value / 2
        eigenvalues = np.linalg.eigvalsh(matrix := half + half.T)
        if eigenvalues[0] >= -_EIGENVALUE_ERROR * eigenvalues[-1]:
            forms.append(ConvexForm(int(row[0]), float(sign[terms[0]]), columns, matrix))
            is_taken[terms] = True
    return forms, is_taken
