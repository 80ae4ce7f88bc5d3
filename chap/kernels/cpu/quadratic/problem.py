"""A quadratic model as kernels see it. Along one variable, each row is a parabola."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.containers import Indices, Sparse, compress, entries, widen
from chap.kernels.cpu.idiom import inline, subroutine
from chap.model.products import Products
from chap.runtime.arrays import Floats, Ints

LARGEST_TABLE = 2000  # variables; beyond them, a coupling is found by bisection


class QuadraticArrays(NamedTuple):
    """Integers come first. A variable has an entry in each row that it occurs in, in any way."""

    cost: Floats
    square: Floats  # each variable's coefficient of x² in the objective
    couplings: Sparse  # the objective's other products, under both of their variables
    table: Floats  # the same as a dense matrix, or empty
    columns: Sparse  # with the linear coefficients
    curvature: Floats  # for each entry of `columns`: the coefficient of x² in that row,
    partners: Sparse  # and the other products that the variable is in there
    rows: Sparse
    twin: Indices  # for each entry of `rows`, the one of `columns`
    row_lower: Floats
    row_upper: Floats
    row_scale: Floats  # the usual size of a row's coefficients
    lower: Floats
    upper: Floats
    integers: int
    has_row_products: bool


def quadratic_arrays(
    cost: Floats,
    of_objective: Products,
    matrix: sp.csr_array,
    of_rows: Products,
    sides: tuple[Floats, Floats],
    bounds: tuple[Floats, Floats],
    integers: int,
) -> QuadraticArrays:
    (height, width), linear = matrix.shape, matrix.tocoo()
    upper = sp.csr_array((of_objective.value, of_objective[1:3]), (width, width))
    off_diagonal = sp.triu(upper, 1, format="csr")
    couplings = sp.csr_array(off_diagonal + off_diagonal.T)
    couplings.sort_indices()

    row, first, second, value = of_rows
    places = linear.col.astype(np.int64) * height + linear.row, first * height + row
    keys, entry = np.unique(np.concatenate([*places, second * height + row]), return_inverse=True)
    of_linear, of_first, of_second = np.split(entry, [linear.nnz, linear.nnz + len(row)])
    column_of, row_of = np.divmod(keys, max(height, 1))
    coefficients, curvature, is_pair = np.zeros(len(keys)), np.zeros(len(keys)), first != second
    coefficients[of_linear], curvature[of_first[~is_pair]] = linear.data, value[~is_pair]
    ends = (
        np.append(of_first[is_pair], of_second[is_pair]),
        np.append(second[is_pair], first[is_pair]),
    )
    partners = sp.csr_array((np.tile(value[is_pair], 2), ends), (len(keys), width))
    twin = np.argsort(row_of, kind="stable")
    sizes = np.abs(coefficients) + np.abs(curvature) + abs(partners).max(axis=1).toarray().ravel()
    lengths = np.bincount(row_of, minlength=height)

    def lines(line: Ints, count: int, other: Ints, values: Floats) -> Sparse:
        start = line.searchsorted(np.arange(count + 1))
        return Sparse(start.astype(np.uint32), other.astype(np.uint32), values)

    return QuadraticArrays(
        cost=cost.copy(),
        square=upper.diagonal(),
        couplings=compress(couplings),
        table=couplings.toarray().ravel()
        if couplings.nnz and width <= LARGEST_TABLE
        else np.zeros(0),
        columns=lines(column_of, width, row_of, coefficients),
        curvature=curvature,
        partners=compress(partners),
        rows=lines(row_of[twin], height, column_of[twin], coefficients[twin]),
        twin=twin.astype(np.uint32),
        row_lower=sides[0].copy(),
        row_upper=sides[1].copy(),
        row_scale=np.where(lengths, np.bincount(row_of, sizes, height) / lengths.clip(min=1), 1.0),
        lower=bounds[0].copy(),
        upper=bounds[1].copy(),
        integers=integers,
        has_row_products=bool(len(row)),
    )


@inline
def coupling(problem: QuadraticArrays, first: int, second: int) -> float:
    if len(problem.table):
        return float(problem.table[np.uint64(first * len(problem.cost) + second)])
    couplings = problem.couplings
    low, high = widen(couplings.start[first]), widen(couplings.start[first + 1])
    while low < high:
        middle = (low + high) >> 1
        if couplings.other[middle] == second:
            return float(couplings.value[middle])
        if couplings.other[middle] < second:
            low = middle + 1
        else:
            high = middle
    return 0.0


@inline
def factor(problem: QuadraticArrays, entry: int, x: Floats) -> float:
    """What a variable is multiplied by in a row, apart from itself."""
    total = float(problem.columns.value[entry])
    if problem.has_row_products:
        for k in entries(problem.partners, entry):
            total += problem.partners.value[k] * x[problem.partners.other[k]]
    return total


@inline
def row_change(problem: QuadraticArrays, entry: int, x: Floats, old: float, new: float) -> float:
    if not problem.has_row_products:
        return float((new - old) * problem.columns.value[entry])
    return float((new - old) * (factor(problem, entry, x) + problem.curvature[entry] * (new + old)))


@inline
def excess(problem: QuadraticArrays, row: int, activity: float) -> float:
    return float(max(problem.row_lower[row] - activity, activity - problem.row_upper[row]))


@subroutine
def evaluate(
    problem: QuadraticArrays, x: Floats, gradient: Floats, activity: Floats
) -> tuple[float, int]:
    """From scratch. The gradient leaves out the squares. Returns the objective and the work."""
    couplings, columns = problem.couplings, problem.columns
    objective, work = 0.0, 2 * len(x) + len(activity)
    activity[:] = 0.0
    for j in range(len(x)):
        gradient[j] = problem.cost[j]
    for j in range(len(x)):
        if x[j] != 0:
            for k in entries(couplings, j):
                gradient[couplings.other[k]] += couplings.value[k] * x[j]
            for k in entries(columns, j):
                mean = (columns.value[k] + factor(problem, k, x)) / 2
                activity[columns.other[k]] += x[j] * (mean + problem.curvature[k] * x[j])
            work += len(entries(couplings, j)) + 2 * len(entries(columns, j))
    for j in range(len(x)):
        objective += x[j] * ((problem.cost[j] + gradient[j]) / 2 + problem.square[j] * x[j])
    return objective, work
