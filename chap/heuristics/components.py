"""Splits a search space into blocks that share no row, so that each has a tree of its own."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.kernels.cpu.containers import compress
from chap.kernels.cpu.lp.simplex import AT_LOWER, BASIC
from chap.kernels.cpu.tree.blocks import Blocks, label_components
from chap.kernels.cpu.tree.box import ROUNDING
from chap.kernels.cpu.tree.state import Tree, TreeParameters, new_tree
from chap.lp.cuts import CutParameters, rows_of
from chap.lp.relaxation import Basis, LpPoint
from chap.portfolio.pool import LpWithCuts
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats, Ints


class Partition:
    """Numbers the blocks, from the one with the fewest columns. It takes about one sweep."""

    def __init__(self, program: LinearProgram) -> None:
        matrix, (height, width) = program.matrix, program.matrix.shape
        label = np.arange(width)
        label_components(compress(matrix), label)
        roots = np.flatnonzero(label == np.arange(width))
        number = np.bincount(label)
        number[roots[np.argsort(number[roots], kind="stable")]] = np.arange(len(roots))
        lengths = np.diff(matrix.indptr)
        self.program, self.count = program, len(roots)
        self.of_column, self.of_row = number[label], np.zeros(height, np.int64)
        self.of_row[lengths > 0] = self.of_column[matrix.indices[matrix.indptr[:-1][lengths > 0]]]
        # The most rows, columns and nonzeros that a block has:
        self.largest = [
            int(np.bincount(block, weights).max(initial=0))
            for block, weights in (
                (self.of_row, None),
                (self.of_column, None),
                (self.of_row, lengths),
            )
        ]


class Components:
    """The blocks as the tree takes them. Points are in the program's own order."""

    def __init__(self, partition: Partition) -> None:
        program, of_column, of_row = partition.program, partition.of_column, partition.of_row
        matrix, (height, width) = program.matrix, program.matrix.shape
        self.program, self.count, self.largest = program, partition.count, partition.largest
        self._columns, self._rows = (np.argsort(of, kind="stable") for of in (of_column, of_row))
        if self.count > 1:
            matrix = sp.csr_array(matrix[self._rows][:, self._columns])
        self.blocks = Blocks(
            compress(matrix),
            program.row_lower[self._rows],
            program.row_upper[self._rows],
            program.cost[self._columns],
            program.lower[self._columns],
            program.upper[self._columns],
            first_row=self._starts(of_row),
            first_column=self._starts(of_column),
            integers=np.bincount(of_column[program.integer], minlength=self.count),
            row_status=np.full(height, BASIC, np.int8),
            column_status=np.full(width, AT_LOWER, np.int8),
            best=np.zeros(width),
            value=np.full(self.count, np.inf),
            is_vertex=np.zeros(self.count, bool),
            bound=np.full(self.count, -np.inf),
            is_open=np.ones(self.count, bool),
        )

    def _starts(self, block: Ints) -> Ints:
        return np.concatenate([[0], np.bincount(block, minlength=self.count).cumsum()])

    def start_from(self, basis: Basis) -> None:
        """Of the whole program. Each block's part of it is a basis of that block."""
        self.blocks.column_status[:] = basis[0][self._columns]
        self.blocks.row_status[:] = basis[1][self._rows]

    def take_better_parts(self, solution: Floats, leeway: float) -> None:
        """A part counts as worse by what the solution may owe to the rows' tolerance."""
        blocks, x = self.blocks, solution[self._columns]
        value = np.add.reduceat(blocks.cost * x, blocks.first_column[:-1]) + leeway
        is_better = value < blocks.value - 1e-12 * np.abs(value)
        np.copyto(blocks.best, x, where=np.repeat(is_better, np.diff(blocks.first_column)))
        blocks.value[is_better], blocks.is_vertex[is_better] = value[is_better], False

    def best(self) -> Floats:
        return _restored(self.blocks.best, self._columns)

    def with_cuts(self, tree: Tree) -> LpWithCuts:
        """The tree is at the root of the last block. The others stand at their best solutions."""
        blocks, problem, certificate = self.blocks, tree.problem, tree.lp.certificate
        left, top = blocks.first_column[-2], blocks.first_row[-2]
        width, own = int(problem.shape.columns), int(problem.shape.own_rows)
        matrix, sides = rows_of(problem)
        cuts = matrix[own:]
        shape = cuts.shape[0], len(blocks.cost)
        cuts = sp.csr_array((cuts.data, self._columns[left + cuts.indices], cuts.indptr), shape)
        x, reduced_costs = (
            _restored(np.append(others[:left], values[:width]), self._columns)
            for others, values in (
                (blocks.best, certificate.x),
                (np.zeros(left), certificate.reduced_cost),
            )
        )
        status = problem.status[: width + len(sides)]
        columns = _restored(np.append(blocks.column_status[:left], status[:width]), self._columns)
        rows = _restored(np.append(blocks.row_status[:top], status[width:][:own]), self._rows)
        basis = columns, np.append(rows, status[width + own :])
        vertex = LpPoint("optimal", x, 0, reduced_costs=reduced_costs, basis=basis)
        return LpWithCuts(self.program.with_added_rows(cuts, sides[own:]), vertex)

    def root_box(self, tree: Tree) -> tuple[Floats, Floats]:
        """The program's bounds, with the integers' as the root of the tree's block has them."""
        box, block, program = tree.box, tree.progress.block, self.program
        columns = self._columns[self.blocks.first_column[block] :][: self.blocks.integers[block]]
        changed, first = np.unique(box.changed[: box.counts.trail], return_index=True)
        lower, upper = program.lower.copy(), program.upper.copy()
        for ends, now, old in (lower, box.lower, box.old_lower), (upper, box.upper, box.old_upper):
            at_root = now.copy()
            at_root[changed] = old[first]
            ends[columns] = at_root[: len(columns)]
        return lower, upper

    def bound(self, without: int | None = None) -> float:
        """The sum of the blocks' bounds, rounded down."""
        bounds = self.blocks.bound if without is None else np.delete(self.blocks.bound, without)
        if not np.isfinite(bounds).all():
            return math.inf if (bounds == np.inf).any() else -math.inf
        terms = min(len(bounds) - 1, 128)  # NumPy sums longer arrays pairwise
        return float(bounds.sum() - terms * ROUNDING * np.abs(bounds).sum())


def new_tree_for(
    components: Components,
    random: np.random.Generator,
    parameters: TreeParameters,
    cuts: CutParameters,
) -> Tree:
    """With room for the largest block and its cuts."""
    rows, columns, nonzeros = components.largest
    rows += cuts.kept_rounds * cuts.most_cuts
    nonzeros += cuts.kept_rounds * cuts.most_nonzeros(nonzeros)
    tree = new_tree(rows, columns, nonzeros, random, parameters)
    tree.orders.step = components.program.granularity()
    return tree


def node_program(tree: Tree) -> LinearProgram:
    """The LP of the tree's block, with its cuts and within its box."""
    problem, box, (matrix, row_upper) = tree.problem, tree.box, rows_of(tree.problem)
    height, width = matrix.shape
    limits = problem.row_lower[:height], row_upper, box.lower[:width], box.upper[:width]
    integer = np.arange(width) < problem.shape.integers
    return LinearProgram(problem.objective.value[:width], 0.0, matrix, *limits, integer)


def _restored(values: NDArray[Any], order: Ints) -> NDArray[Any]:
    restored = np.empty_like(values)
    restored[order] = values
    return restored
