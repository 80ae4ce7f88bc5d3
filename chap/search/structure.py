"""What a search needs to know about a model, and presolve does not say."""

import threading
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from chap.arrays import Flags, Floats, Ints
from chap.kernels.cpu.chain import Followers
from chap.kernels.cpu.containers import Sparse
from chap.kernels.cpu.peeling import CLOSED, DOWN, OPEN, UP, Peeling, peel
from chap.kernels.cpu.problem import TOLERANCE
from chap.search.space import SearchSpace

# Where the followers' likings come from: the objective, or the rows that the zero point violates.
# The plain view is the objective's, with no binaries among the followers.
View = Literal["objective", "plain", "demands"]

PEELING_SWEEPS = 40
SWITCH_WEIGHT = 3.0  # a switch's coefficient is at least so many times any other binary's


class Structure:
    """Each part is worked out on first use. Any thread may ask."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._followers: dict[View, Followers] = {}
        self._lock = threading.Lock()

    @cached_property
    def is_equality(self) -> Flags:
        """For the rows of `space.matrix`, where an equality stands twice."""
        problem = self._space.problem
        second = problem.is_twin & (problem.rhs == -np.roll(problem.rhs, 1))
        both: Flags = second | np.roll(second, -1)
        return both

    @cached_property
    def cliques(self) -> Ints:
        """The rows over binaries in which no two can take the value that raises the row."""
        problem, matrix = self._space.problem, self._space.matrix
        length = np.diff(matrix.indptr)
        smallest = _by_row(np.minimum, matrix, np.abs(matrix.data))
        slack = problem.rhs - _by_row(np.add, matrix, np.minimum(matrix.data, 0))
        only_binaries = problem.binary_end == matrix.indptr[1:]
        return np.flatnonzero(only_binaries & (length > 1) & (2 * smallest > slack + TOLERANCE))

    @cached_property
    def one_hot_groups(self) -> Ints:
        """The cliques in which exactly one binary is on."""
        rows, matrix = self.cliques, self._space.matrix
        all_positive = _by_row(np.minimum, matrix, matrix.data)[rows] > 0
        return rows[self.is_equality[rows] & all_positive & (self._space.problem.rhs[rows] > 0)]

    def followers(self, view: View = "objective") -> Followers:
        """The variables that an equality defines, or that their rows push against their cost."""
        with self._lock:
            if view not in self._followers:
                self._followers[view] = self._arrange(self._peel(view))
        return self._followers[view]

    def _peel(self, view: View) -> Peeling:
        space, problem = self._space, self._space.problem
        index = np.arange(space.size)
        may_follow = (index >= space.binaries) | (view != "plain")
        owner, falling, rising = np.full(len(problem.rhs), OPEN), problem.cost > 0, problem.cost < 0
        if view == "demands":
            is_demand = (
                space.residual(space.snap(np.zeros(space.size))) > TOLERANCE
            ) & ~self.is_equality
            owner[is_demand], demands = CLOSED, space.matrix[is_demand]
            falling = np.bincount(demands.indices, demands.data > 0, space.size) > 0
            rising = np.bincount(demands.indices, demands.data < 0, space.size) > 0
        peeling = Peeling(
            may_follow,
            *self._special_entries(),
            self.is_equality,
            owner=owner,
            liking=DOWN * falling + UP * rising,
            is_peeled=np.zeros(space.size, np.bool_),
            queue=np.zeros(space.size + 1, np.int64),
            is_queued=np.zeros(space.size, np.bool_),
        )
        kind = np.searchsorted([space.binaries, space.integers], index, side="right")
        order = np.lexsort((problem.cost == 0, -kind))  # the most pliable first
        if may_follow.any():
            peel(problem, peeling, order[may_follow[order]], PEELING_SWEEPS * space.sweep)
        return peeling

    def _special_entries(self) -> tuple[Flags, Flags]:
        """`can_define` and `is_switch` of a `Peeling`."""
        space, matrix, columns = self._space, self._space.matrix, self._space.problem.columns
        column, row, magnitude = _lines(columns), columns.other, np.abs(columns.value)
        is_whole = (matrix.indices < space.integers) & (matrix.data == np.round(matrix.data))
        divides = (magnitude == 1) & (_by_row(np.minimum, matrix, is_whole) > 0)[row]
        # A binary must be the sum of the others. One of a one-hot group is no more than its peers.
        same_sign = np.where(
            columns.value > 0,
            _by_row(np.add, matrix, matrix.data > 0)[row],
            _by_row(np.add, matrix, matrix.data < 0)[row],
        )
        is_binary = column < space.binaries
        can_define = (column >= space.integers) | (divides & (~is_binary | (same_sign == 1)))
        reach = space.problem.flip_reach
        heavy = np.abs(matrix.data) * SWITCH_WEIGHT > np.repeat(reach, np.diff(matrix.indptr))
        rivals = _by_row(np.add, matrix, heavy & (matrix.indices < space.binaries))
        return can_define, is_binary & (magnitude == reach[row]) & (rivals[row] == 1)

    def _arrange(self, peeling: Peeling) -> Followers:
        space, columns, owner = self._space, self._space.problem.columns, peeling.owner
        column = _lines(columns)
        dependent = owner[columns.other]
        is_own, is_feeding = dependent == column, dependent >= 0
        edges = np.flatnonzero(is_feeding & peeling.is_peeled[column])
        graph = sp.csr_array(
            (np.ones(len(edges)), (dependent[edges], column[edges])), (space.size,) * 2
        )
        # SciPy numbers a component only after all that it reaches.
        circle = connected_components(graph, connection="strong")[1]
        in_order = np.flatnonzero(peeling.is_peeled)
        in_order = in_order[np.argsort(circle[in_order], kind="stable")]
        rank = np.full(space.size, -1)
        rank[in_order] = np.searchsorted(circle[in_order], circle[in_order])
        step = np.zeros(len(owner))
        step[columns.other[is_own]] = np.where(
            column[is_own] < space.integers, np.abs(columns.value[is_own]), 2 * TOLERANCE
        )
        pushed_up = np.bincount(column[is_own], columns.value[is_own] < 0, space.size) > 0
        pushed_down = np.bincount(column[is_own], columns.value[is_own] > 0, space.size) > 0
        drift = np.select(
            [pushed_up & (peeling.liking == DOWN), pushed_down & (peeling.liking == UP)],
            [-1.0, 1.0],
        )
        typical = _by_row(np.add, space.matrix, np.abs(space.matrix.data))
        return Followers(
            in_order=in_order,
            rank=rank,
            circle_size=np.bincount(rank[in_order], minlength=len(in_order)),
            drift=drift,
            owner_rank=np.where(owner >= 0, rank[np.maximum(owner, 0)], -1).astype(np.int32),
            step=step,
            is_fed=_by_row(np.maximum, space.matrix, rank[space.matrix.indices] >= 0) > 0,
            own=_select(columns, is_own),
            inner=_select(columns, is_feeding & (rank[dependent] == rank[column])),
            feeding=_select(columns, is_feeding),
            binding=_select(columns, ~is_feeding),
            decisions=np.flatnonzero((rank < 0) | (len(in_order) == space.size)),
            row_unit=typical / np.maximum(np.diff(space.matrix.indptr), 1) + 1e-9,
        )


def _by_row(operation: np.ufunc, matrix: sp.csr_array, values: Floats | Flags) -> Floats:
    """Reduce one value for each entry over each row. An empty row gets 0."""
    filled = np.diff(matrix.indptr) > 0
    reduced = np.zeros(matrix.shape[0])
    if filled.any():
        reduced[filled] = operation.reduceat(values.astype(float), matrix.indptr[:-1][filled])
    return reduced


def _lines(matrix: Sparse) -> Ints:
    return np.repeat(np.arange(len(matrix.start) - 1), np.diff(matrix.start))


def _select(matrix: Sparse, wanted: Flags) -> Sparse:
    before = np.concatenate([[0], np.cumsum(wanted)])
    return Sparse(
        before[matrix.start].astype(np.uint32), matrix.other[wanted], matrix.value[wanted]
    )
