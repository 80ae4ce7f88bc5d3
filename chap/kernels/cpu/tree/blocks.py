"""A program as independent blocks, and the copy of one block that the tree works on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import Sparse, entries, span, transpose, widen
from chap.kernels.cpu.idiom import inline, kernel, record, subroutine
from chap.kernels.cpu.lp.scaled import first_lines
from chap.kernels.cpu.mip import TOLERANCE
from chap.runtime.arrays import Flags, Floats, Ints


class Blocks(NamedTuple):
    """A block-diagonal program, and what is known of each block. Its integers come first."""

    rows: Sparse
    row_lower: Floats
    row_upper: Floats
    cost: Floats
    lower: Floats
    upper: Floats
    first_row: Ints  # of each block, and one beyond the last
    first_column: Ints
    integers: Ints
    row_status: NDArray[np.int8]  # in a basis to start from
    column_status: NDArray[np.int8]
    best: Floats  # each block's best solution
    value: Floats  # its objective, or infinity
    is_vertex: Flags  # the tree has found it, in an LP without cuts
    bound: Floats  # proven
    is_open: Flags


class Shape:
    own_rows: int
    rows: int  # with the cuts
    columns: int
    integers: int


class Problem(NamedTuple):
    """One block and its cuts. It fills the beginnings of the arrays."""

    rows: Sparse
    columns: Sparse  # without the cuts
    row_lower: Floats
    row_upper: Floats
    objective: Sparse  # as its only row, with an entry for each column
    lower: Floats
    upper: Floats
    status: NDArray[np.int8]  # a basis: of the columns, and then of the rows
    shape: Shape


def new_problem(rows: int, columns: int, nonzeros: int) -> Problem:
    def matrix(lines: int) -> Sparse:
        start = np.zeros(lines + 1, np.uint32)
        return Sparse(start, np.empty(nonzeros, np.uint32), np.empty(nonzeros))

    (row_lower, row_upper), (cost, lower, upper) = np.empty((2, rows)), np.empty((3, columns))
    objective = Sparse(np.zeros(2, np.uint32), np.arange(columns, dtype=np.uint32), cost)
    status = np.empty(columns + rows, np.int8)
    parts = row_lower, row_upper, objective, lower, upper, status, record(Shape)
    return Problem(matrix(rows), matrix(columns), *parts)


@inline
def _root_of(parent: Ints, j: int) -> int:
    while parent[j] != j:
        parent[j] = parent[parent[j]]
        j = parent[j]
    return j


@kernel
def label_components(rows: Sparse, label: Ints) -> None:
    """Union-find. The labels start as the columns' numbers, and end as their components' least."""
    for row in range(len(rows.start) - 1):
        start, end = span(rows, row)
        for k in range(start + 1, end):
            one = _root_of(label, widen(rows.other[start]))
            other = _root_of(label, widen(rows.other[k]))
            label[max(one, other)] = min(one, other)
    for j in range(len(label)):
        label[j] = label[label[j]]


@subroutine
def load_block(problem: Problem, blocks: Blocks, block: int) -> None:
    shape, rows, end = problem.shape, problem.rows, widen(0)
    top, left = blocks.first_row[block], blocks.first_column[block]
    shape.rows = shape.own_rows = blocks.first_row[block + 1] - top
    shape.columns = problem.objective.start[1] = blocks.first_column[block + 1] - left
    shape.integers = blocks.integers[block]
    for j in range(shape.columns):
        problem.objective.value[j] = blocks.cost[left + j]
        problem.lower[j], problem.upper[j] = blocks.lower[left + j], blocks.upper[left + j]
        problem.status[j] = blocks.column_status[left + j]
    for i in range(shape.rows):
        for k in entries(blocks.rows, top + i):
            rows.other[end], rows.value[end] = blocks.rows.other[k] - left, blocks.rows.value[k]
            end += 1
        rows.start[i + 1] = end
        problem.row_lower[i] = blocks.row_lower[top + i]
        problem.row_upper[i] = blocks.row_upper[top + i]
        problem.status[shape.columns + i] = blocks.row_status[top + i]
    transpose(first_lines(rows, shape.rows), first_lines(problem.columns, shape.columns))


@inline
def has_cuts(problem: Problem) -> bool:
    return problem.shape.rows > problem.shape.own_rows


@inline
def keep_basis(problem: Problem, blocks: Blocks, block: int) -> None:
    """For the block's next turn. The problem must have no cuts."""
    for j in range(problem.shape.columns):
        blocks.column_status[blocks.first_column[block] + j] = problem.status[j]
    for i in range(problem.shape.rows):
        blocks.row_status[blocks.first_row[block] + i] = problem.status[problem.shape.columns + i]


@inline
def rounded(problem: Problem, x: Floats, j: int) -> float:
    return float(np.rint(x[j]) + 0.0 if j < problem.shape.integers else x[j])


@subroutine
def holds_rounded(problem: Problem, x: Floats) -> bool:
    rows = problem.rows
    for i in range(problem.shape.own_rows):
        activity = 0.0
        for k in entries(rows, i):
            activity += rows.value[k] * rounded(problem, x, widen(rows.other[k]))
        if not problem.row_lower[i] - TOLERANCE <= activity <= problem.row_upper[i] + TOLERANCE:
            return False
    return True


@inline
def keep_if_solution(problem: Problem, x: Floats, blocks: Blocks, block: int) -> bool:
    """If the rounded point is the block's best solution so far."""
    objective = 0.0
    for j in range(problem.shape.columns):
        objective += problem.objective.value[j] * rounded(problem, x, j)
    if objective >= blocks.value[block] or not holds_rounded(problem, x):
        return False
    for j in range(problem.shape.columns):
        blocks.best[blocks.first_column[block] + j] = rounded(problem, x, j)
    blocks.value[block] = objective
    return True
