"""Strengthens the tree's root by rounds of cuts. They keep every solution that it still wants."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.kernels.cpu.containers import Sparse, compress
from chap.kernels.cpu.cuts.aggregation import Rules, new_aggregation
from chap.kernels.cpu.cuts.covers import new_knapsack
from chap.kernels.cpu.cuts.implications import Conflicts
from chap.kernels.cpu.cuts.mir import Cuts, Lp
from chap.kernels.cpu.cuts.paths import new_flows
from chap.kernels.cpu.cuts.selection import choose_cuts
from chap.kernels.cpu.cuts.separation import Effort, Separators, separate
from chap.kernels.cpu.idiom import record
from chap.kernels.cpu.lp.simplex import BASIC
from chap.kernels.cpu.tree.blocks import Problem
from chap.kernels.cpu.tree.state import BRANCHING, LOADING, Tree
from chap.presolve.rowwise import by_row, for_each_entry, with_values
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.parameters import Count, Fraction, NonNegative, Parameters, PositiveCount

LEAST_FRACTION = 0.005  # of a variable whose tableau row is rounded


@dataclass(frozen=True)
class CutParameters(Parameters):
    most_rounds: Count = 60
    stalled_rounds: PositiveCount = 5  # it stops if so many have brought
    least_gain: Fraction = 0.01  # less than this part of what all have brought
    gap_weight: NonNegative = 5.0  # and of so many times the gap that is left
    least_closed: Fraction = 0.01  # of the gap: cuts that close less are dropped again
    longest_path: PositiveCount = 8  # rows in a sum, without the variable bounds
    longest_flow_path: PositiveCount = 20  # likewise, for a path inequality
    most_probed: Count = 200  # binaries
    least_efficacy: NonNegative = 1e-4
    most_cuts: PositiveCount = 500  # of a round
    most_parallelism: Fraction = 0.9  # the cosine of two cuts of a round
    longest_cut: tuple[Count, Fraction] = (100, 0.15)  # entries, and more for each column
    nonzeros: tuple[PositiveCount, PositiveCount] = (5000, 50_000)  # of a round: the least and most
    nonzero_part: NonNegative = 0.3  # of the model's, between those
    kept_rounds: PositiveCount = 4  # there is room for the cuts of so many full rounds
    # The work of each separator, for each of a round's nonzeros:
    path_work: Count = 400
    flow_work: Count = 200
    tableau_work: Count = 200
    cover_work: Count = 100
    probing_work: Count = 200
    lifting_work: Count = 1000  # of cliques

    def most_nonzeros(self, model_nonzeros: int) -> int:
        least, most = self.nonzeros
        return int(min(max(self.nonzero_part * model_nonzeros, least), most))


class RootCuts:
    """The rounds at one root. Call `next_round` whenever the tree's stage is CUTTING."""

    def __init__(self, tree: Tree, random: np.random.Generator, parameters: CutParameters) -> None:
        self._tree, self._random, self._parameters = tree, random, parameters
        problem, shape = tree.problem, tree.problem.shape
        self._width, self._height = int(shape.columns), int(shape.own_rows)
        self._first_basis = self._last_basis = self._basis()
        self._objectives: list[float] = []
        own = rows_of(problem)[0]
        self._nonzeros = parameters.most_nonzeros(own.nnz)
        self._is_whole = np.zeros(len(problem.row_upper), bool)
        self._is_whole[: self._height] = self._has_whole_slack(own)
        rules = record(Rules, **{name: vars(parameters)[name] for name in Rules.__annotations__})
        self._aggregation = new_aggregation(len(problem.row_upper), self._width, random, rules)
        self._flows, self._knapsack = new_flows(self._width), new_knapsack(self._width)

    def next_round(self) -> int:
        """Change the cuts, or let the tree branch. Returns the work."""
        progress, problem = self._tree.progress, self._tree.problem
        self._objectives.append(float(progress.objective))
        if not progress.is_solved:
            self._end_at(self._last_basis)
            return 1
        if not self._tree.branching.tally.fractional or self._has_stalled():
            self._end()
            return 1
        x, (matrix, _) = self._tree.lp.certificate.x[: self._width], rows_of(problem)
        found, sides, work = self.separate(matrix, x)
        kept = self._tight_cuts()
        room = len(problem.rows.value) - matrix.nnz
        found, sides = select(found, sides, x, min(self._nonzeros, room), self._parameters)
        if 0 < len(sides) <= len(problem.row_upper) - self._height - len(kept):
            self._keep_cuts(kept)
            self._last_basis = self._basis()
            self._append(found, sides)
            progress.stage = LOADING
        else:
            self._end()
        return work

    def separate(self, matrix: sp.csr_array, x: Floats) -> tuple[sp.csr_array, Floats, int]:
        """Rows a'x <= b that the root's vertex violates, and the work that it took."""
        tree, parameters, nonzeros = self._tree, self._parameters, self._nonzeros
        lp = self._lp(matrix, x)
        part = np.abs(x[: lp.integers] - np.round(x[: lp.integers]))
        fractional = np.flatnonzero(part > LEAST_FRACTION)
        fractional = fractional[
            np.argsort(-part[fractional] * self._random.random(len(fractional)))
        ]
        effort = record(
            Effort,
            paths=parameters.path_work * nonzeros,
            flows=parameters.flow_work * nonzeros,
            tableau=parameters.tableau_work * nonzeros,
            covers=parameters.cover_work * nonzeros,
            probing=parameters.probing_work * nonzeros,
            lifting=parameters.lifting_work * nonzeros,
        )
        conflicts = _conflicts(lp, fractional, tree.lp.certificate.reduced_cost, parameters)
        starts = self._random.permutation(matrix.shape[0])
        separators = Separators(
            self._aggregation, self._flows, self._knapsack, conflicts, starts, fractional, effort
        )
        room, most = 6 * nonzeros, 6 * parameters.most_cuts
        found = Sparse(np.zeros(most + 1, np.uint32), np.empty(room, np.uint32), np.empty(room))
        cuts = Cuts(found, np.empty(most), np.zeros(1, np.int64))
        work = separate(lp, tree.lp.simplex, tree.problem, tree.box, separators, cuts)
        count = int(cuts.stored[0])
        return _as_matrix(found, count, self._width), cuts.side[:count], work

    def _lp(self, matrix: sp.csr_array, x: Floats) -> Lp:
        """A continuous variable keeps its own bounds, at which the vertex lies, if it has them."""
        problem, box, (height, width) = self._tree.problem, self._tree.box, matrix.shape
        integers = int(problem.shape.integers)
        lower, upper = problem.lower[:width].copy(), problem.upper[:width].copy()
        for own, implied in (lower, box.lower), (upper, box.upper):
            own[:integers] = np.inf
            np.copyto(own, implied[:width], where=np.isinf(own))
        rows = compress(matrix), compress(matrix.tocsc())
        sides = problem.row_lower[:height], problem.row_upper[:height]
        x = np.clip(x, lower, upper)
        return Lp(
            *rows, *sides, lower, upper, x, matrix @ x, self._is_whole, integers, self._height
        )

    def _has_whole_slack(self, own: sp.csr_array) -> Flags:
        problem = self._tree.problem
        is_broken = (own.indices >= problem.shape.integers) | (own.data != np.round(own.data))
        sides = np.array([problem.row_lower[: self._height], problem.row_upper[: self._height]])
        is_whole: Flags = (sides == np.round(sides)).all(axis=0)
        is_whole &= ~by_row(np.logical_or, own, is_broken)
        return is_whole

    def _has_stalled(self) -> bool:
        objectives, parameters = self._objectives, self._parameters
        if len(objectives) <= parameters.stalled_rounds:
            return len(objectives) > parameters.most_rounds
        recent = objectives[-1] - objectives[-1 - parameters.stalled_rounds]
        closed, left = objectives[-1] - objectives[0], self._tree.progress.limit - objectives[-1]
        is_slow = recent <= parameters.least_gain * min(closed, parameters.gap_weight * left) + 1e-9
        return is_slow or len(objectives) > parameters.most_rounds

    def _has_paid(self) -> bool:
        first, cutoff = self._objectives[0], self._tree.progress.cutoff
        gap = cutoff - first if cutoff < np.inf else 0.0
        return bool(self._objectives[-1] - first > self._parameters.least_closed * gap + 1e-9)

    def _basis(self) -> NDArray[np.int8]:
        problem = self._tree.problem
        return problem.status[: self._width + problem.shape.rows].copy()

    def _end(self) -> None:
        """Slack cuts go, and all go if they only slow the LP down."""
        if self._has_paid() or not self._tree.branching.tally.fractional:
            self._keep_cuts(self._tight_cuts())
            self._end_at(self._basis())
        else:
            self._end_at(self._first_basis)

    def _end_at(self, basis: NDArray[np.int8]) -> None:
        """With as many rows as this basis has."""
        problem, progress = self._tree.problem, self._tree.progress
        problem.shape.rows, problem.status[: len(basis)] = len(basis) - self._width, basis
        is_loaded = problem.shape.rows == self._tree.lp.simplex.lp.shape.rows
        progress.stage, progress.wants_cuts = BRANCHING if is_loaded else LOADING, False

    def _tight_cuts(self) -> Ints:
        problem = self._tree.problem
        status = problem.status[self._width :][self._height : problem.shape.rows]
        return self._height + np.flatnonzero(status != BASIC)

    def _keep_cuts(self, kept: Ints) -> None:
        problem = self._tree.problem
        matrix, sides = rows_of(problem)
        status = problem.status[self._width :]
        cuts, sides, kept_status = matrix[kept], sides[kept], status[kept]
        problem.shape.rows = self._height
        self._append(cuts, sides)
        status[self._height : problem.shape.rows] = kept_status

    def _append(self, cuts: sp.csr_array, sides: Floats) -> None:
        problem, rows = self._tree.problem, self._tree.problem.rows
        first, last = int(problem.shape.rows), int(problem.shape.rows) + len(sides)
        start = int(rows.start[first])
        rows.start[first : last + 1] = start + cuts.indptr
        rows.other[start : start + cuts.nnz] = cuts.indices
        rows.value[start : start + cuts.nnz] = cuts.data
        problem.row_lower[first:last], problem.row_upper[first:last] = -np.inf, sides
        problem.status[self._width :][first:last] = BASIC
        problem.shape.rows = last


def rows_of(problem: Problem) -> tuple[sp.csr_array, Floats]:
    """With its cuts, and their upper sides. They share the problem's memory."""
    count = int(problem.shape.rows)
    return _as_matrix(problem.rows, count, int(problem.shape.columns)), problem.row_upper[:count]


def _as_matrix(rows: Sparse, count: int, width: int) -> sp.csr_array:
    start, end = rows.start[: count + 1].view(np.int32), rows.start[count]
    return sp.csr_array((rows.value[:end], rows.other[:end].view(np.int32), start), (count, width))


def _conflicts(
    lp: Lp, fractional: Ints, reduced_cost: Floats, parameters: CutParameters
) -> Conflicts:
    binaries = fractional[(lp.lower[fractional] == 0) & (lp.upper[fractional] == 1)]
    binaries = binaries[: parameters.most_probed]
    literals = np.concatenate([2 * binaries, 2 * binaries + 1])
    literals = literals[np.argsort(np.concatenate([lp.x[binaries] - 1, -lp.x[binaries]]))]
    place, count = np.full(2 * len(lp.x), -1), len(literals)
    place[literals] = np.arange(count)
    return Conflicts(
        literals,
        place,
        excludes=np.zeros((count, count), bool),
        is_covered=np.zeros(count, bool),
        members=np.empty(count + parameters.longest_cut[0], np.int64),
        stamps=np.full(len(place), -1),
        reduced_cost=reduced_cost,
    )


def select(
    matrix: sp.csr_array, sides: Floats, x: Floats, most_nonzeros: int, parameters: CutParameters
) -> tuple[sp.csr_array, Floats]:
    """The most violated cuts, none nearly parallel to a better one, each with a norm near 1."""
    norms, lengths = np.sqrt(by_row(np.add, matrix, matrix.data**2)), np.diff(matrix.indptr)
    norms[norms == 0] = 1.0
    efficacy = (matrix @ x - sides) / norms
    unit = with_values(matrix, matrix.data / for_each_entry(matrix.indptr, norms))
    longest = parameters.longest_cut[0] + parameters.longest_cut[1] * len(x)
    ranked = np.flatnonzero((efficacy > parameters.least_efficacy) & (lengths <= longest))
    ranked = ranked[np.argsort(-efficacy[ranked], kind="stable")]
    limits = parameters.most_cuts, int(most_nonzeros), float(parameters.most_parallelism)
    chosen = ranked[: choose_cuts(compress(unit), ranked, np.zeros(len(x)), *limits)]
    best = matrix[chosen]
    factor = 2 ** -np.round(np.log2(norms[chosen]))  # a power of two keeps every digit
    best.data *= for_each_entry(best.indptr, factor)
    return best, factor * sides[chosen]
