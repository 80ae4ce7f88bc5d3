"""Structure that heuristics use: equalities, cliques, one-hot groups and dependent variables."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.kernels.cpu.annealing.chain import Dependents
from chap.kernels.cpu.containers import Sparse
from chap.kernels.cpu.lns.neighbourhoods import Features
from chap.kernels.cpu.mip import TOLERANCE
from chap.kernels.cpu.presolve.dependents import (
    CLOSED,
    DOWN,
    OPEN,
    UP,
    Elimination,
    eliminate,
    mark_special_entries,
)
from chap.presolve.rowwise import by_row, count_by_line, for_each_entry
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.parameters import Count, Parameters

# What pushes a dependent variable against its rows, and so decides which variables are dependent:
#   objective  its cost, or that of a dependent variable which it bounds
#   plain      the same, but no binary is dependent
#   costless   the same, but no variable with a cost is dependent
#   demands    the inequalities that the zero point violates; this serves a first solution
View = Literal["objective", "plain", "costless", "demands"]


@dataclass(frozen=True)
class StructureParameters(Parameters):
    elimination_sweeps: Count = 40  # after which the search for dependent variables stops


class Structure:
    """Each part is worked out on first use. Any thread may ask."""

    def __init__(
        self, space: SearchSpace, parameters: StructureParameters = StructureParameters()
    ) -> None:
        self._space, self._parameters = space, parameters
        self._dependents: dict[View, Dependents] = {}
        self._lock = threading.Lock()

    @cached_property
    def is_equality(self) -> Flags:
        """For the rows of `space.matrix`, which has an equality's two sides as two rows."""
        mip = self._space.mip
        second = mip.is_twin & (mip.rhs == -np.roll(mip.rhs, 1))
        both: Flags = second | np.roll(second, -1)
        return both

    @cached_property
    def cliques(self) -> Ints:
        """The rows over binaries in which no two can take the value that raises the row.

        The test is 2 min |a| > b - the least activity.
        """
        mip, matrix = self._space.mip, self._space.matrix
        length = np.diff(matrix.indptr)
        smallest = by_row(np.minimum, matrix, np.abs(matrix.data))
        slack = mip.rhs - by_row(np.add, matrix, np.minimum(matrix.data, 0))
        only_binaries = mip.binary_end == matrix.indptr[1:]
        return np.flatnonzero(only_binaries & (length > 1) & (2 * smallest > slack + TOLERANCE))

    @cached_property
    def one_hot_groups(self) -> Ints:
        """The cliques in which exactly one binary is 1: set-partitioning rows."""
        rows, matrix = self.cliques, self._space.matrix
        all_positive = by_row(np.minimum, matrix, matrix.data)[rows] > 0
        return rows[self.is_equality[rows] & all_positive & (self._space.mip.rhs[rows] > 0)]

    @cached_property
    def is_dependent(self) -> Flags:
        """For each variable, in the view "objective"."""
        return self._eliminate("objective").is_dependent

    @cached_property
    def features(self) -> Features:
        is_decision = ~self.is_dependent
        are_integers = bool((is_decision == self._space.program.integer).all())
        order = self._space.model_order
        return Features(is_decision, are_integers, order, self.one_hot_groups, self.cliques)

    def dependents(self, view: View = "objective") -> Dependents:
        """The variables that an equality defines, or that their rows push against their cost."""
        with self._lock:
            if view not in self._dependents:
                self._dependents[view] = self.unshared_dependents(view)
        return self._dependents[view]

    def unshared_dependents(self, view: View) -> Dependents:
        """The same without keeping them, since they take as much memory as the matrix."""
        return self._arrange(self._eliminate(view))

    def _eliminate(self, view: View) -> Elimination:
        space, mip = self._space, self._space.mip
        index = np.arange(space.size)
        may_depend = (index >= space.binaries) | (view != "plain")
        may_depend &= (mip.cost == 0) | (view != "costless")
        owner = np.full(len(mip.rhs), OPEN, np.int32)
        falling, rising = mip.cost > 0, mip.cost < 0
        if view == "demands":
            is_demand = space.residual(space.zero()) > TOLERANCE
            is_demand &= ~self.is_equality
            owner[is_demand], columns = CLOSED, mip.columns
            in_demand = is_demand[columns.other]
            falling = count_by_line(columns.start, in_demand & (columns.value > 0)) > 0
            rising = count_by_line(columns.start, in_demand & (columns.value < 0)) > 0
        elimination = Elimination(
            may_depend,
            *self._special_entries,
            self.is_equality,
            owner=owner,
            preference=DOWN * falling + UP * rising,
            is_dependent=np.zeros(space.size, np.bool_),
            queue=np.zeros(space.size + 1, np.int64),
            is_queued=np.zeros(space.size, np.bool_),
        )
        # Continuous before integer before binary, and within each kind those with a cost first.
        kind = np.searchsorted([space.binaries, space.integers], index, side="right")
        priority = (2 * kind + (mip.cost != 0)).astype(np.int8)
        order = np.argsort(-priority, kind="stable")
        if may_depend.any():
            work = self._parameters.elimination_sweeps * space.sweep
            eliminate(mip, elimination, order[may_depend[order]], work)
        return elimination

    @cached_property
    def _special_entries(self) -> tuple[Flags, Flags]:
        """`can_define` and `is_switch` of an `Elimination`."""
        mip = self._space.mip
        can_define, is_switch = np.zeros((2, len(mip.columns.value)), np.bool_)
        traits = np.zeros(len(mip.rhs), np.uint8)
        mark_special_entries(mip, traits, can_define, is_switch)
        return can_define, is_switch

    def _arrange(self, elimination: Elimination) -> Dependents:
        """Sort the dependents topologically, and split the matrix by who owns each row."""
        space, columns, owner = self._space, self._space.mip.columns, elimination.owner
        is_feeding = (owner >= 0)[columns.other]
        feeding, binding = _select(columns, is_feeding), _select(columns, ~is_feeding)
        dependent = owner[feeding.other]
        column = for_each_entry(feeding.start, np.arange(space.size, dtype=np.int32))
        is_own = dependent == column
        is_edge = elimination.is_dependent[column] & ~is_own
        in_order, rank = _topological_order(
            elimination.is_dependent, dependent[is_edge], column[is_edge]
        )
        own, is_inner = _select(feeding, is_own), rank[dependent] == rank[column]
        inner = own if np.array_equal(is_own, is_inner) else _select(feeding, is_inner)
        step = np.zeros(len(owner))
        step[own.other] = np.where(
            column[is_own] < space.integers, np.abs(own.value), 2 * TOLERANCE
        )
        pushed_up = count_by_line(own.start, own.value < 0) > 0
        pushed_down = count_by_line(own.start, own.value > 0) > 0
        direction = np.select(
            [
                pushed_up & (elimination.preference == DOWN),
                pushed_down & (elimination.preference == UP),
            ],
            [-1.0, 1.0],
        )
        return Dependents(
            in_order=in_order,
            rank=rank,
            component_size=np.bincount(rank[in_order], minlength=len(in_order)),
            direction=direction,
            owner_rank=np.where(owner >= 0, rank[np.maximum(owner, 0)], -1).astype(np.int32),
            step=step,
            is_fed=by_row(
                np.logical_or, space.matrix, elimination.is_dependent[space.matrix.indices]
            ),
            own=own,
            inner=inner,
            feeding=feeding,
            binding=binding,
            decisions=np.flatnonzero((rank < 0) | (len(in_order) == space.size)),
            row_unit=self.row_unit,
        )

    @cached_property
    def row_unit(self) -> Floats:
        """The mean size of each row's coefficients."""
        matrix = self._space.matrix
        total = by_row(np.add, matrix, np.abs(matrix.data))
        unit: Floats = total / np.maximum(np.diff(matrix.indptr), 1) + 1e-9
        return unit


def _topological_order(
    is_dependent: Flags, dependent: NDArray[Any], on: NDArray[Any]
) -> tuple[Ints, Ints]:
    """`in_order` and `rank` of `Dependents`, from the edges "dependent depends on"."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    graph = sp.csr_array((np.ones(len(on)), (dependent, on)), (len(is_dependent),) * 2)
    # SciPy numbers a component only after all that it reaches.
    component = connected_components(graph, connection="strong")[1]
    in_order = np.flatnonzero(is_dependent)
    in_order = in_order[np.argsort(component[in_order], kind="stable")]
    rank = np.full(len(is_dependent), -1)
    rank[in_order] = np.searchsorted(component[in_order], component[in_order])
    return in_order, rank


def _select(matrix: Sparse, wanted: Flags) -> Sparse:
    if wanted.all():
        return matrix
    start = np.append(0, count_by_line(matrix.start, wanted).cumsum()).astype(np.uint32)
    return Sparse(start, matrix.other[wanted], matrix.value[wanted])
