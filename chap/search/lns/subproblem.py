"""What is left of the search space once a neighbourhood's outside is fixed."""

from dataclasses import dataclass, replace

import numpy as np

from chap.arrays import Flags, Floats, Ints
from chap.kernels.cpu.containers import Sparse
from chap.kernels.cpu.domain import load, new_domain
from chap.kernels.cpu.problem import Problem
from chap.kernels.cpu.restriction import Rows, copy_rows, fix_unopposed, narrow, new_rest, transpose
from chap.search.space import SearchSpace

MOST_SWEEPS = 60
_NONE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Subproblem:
    problem: Problem  # with finite bounds
    free: Ints  # its variables in the search space
    outside: Floats  # a point of the search space with the fixed variables' values
    start: Floats  # the neighbourhood's centre, within the bounds
    holds_centre: bool  # so the start is the centre
    cutoff: float  # for `problem.cost @ x`
    least_gain: float

    def lift(self, x: Floats) -> Floats:
        point = self.outside.copy()
        point[self.free] = x
        return point

    def as_proximity(self) -> "Subproblem":
        """The cutoff as a row, and the distance from the start as the objective.

        After Fischetti and Monaci, "Proximity search for 0-1 mixed-integer convex programming".
        """
        problem, rows = self.problem, self.problem.rows
        used = np.flatnonzero(problem.cost).astype(np.uint32)
        is_flip = used < problem.binaries
        end = np.uint32(len(rows.value))
        with_cutoff = Rows(
            Sparse(
                np.append(rows.start, end + np.uint32(len(used))),
                np.append(rows.other, used),
                np.append(rows.value, problem.cost[used]),
            ),
            np.append(problem.rhs, self.cutoff),
            np.append(problem.is_twin, False),
            np.append(problem.binary_end, end + np.uint32(is_flip.sum())),
            np.append(problem.flip_reach, np.abs(problem.cost[used[is_flip]]).max(initial=0)),
        )
        distance = np.where(np.arange(len(self.free)) < problem.binaries, 1 - 2 * self.start, 0.0)
        nearest = _with_rows(problem._replace(cost=distance), with_cutoff)
        return replace(self, problem=nearest, cutoff=np.inf, least_gain=np.inf)


class Restrictor:
    def __init__(self, space: SearchSpace, most_nonzeros: float = np.inf) -> None:
        self.was_too_large = False  # the last subproblem, which therefore was not made
        self._space = space
        self._most_nonzeros = most_nonzeros
        self._domain = new_domain(space.boxed)
        self._domain.counts.tightened = space.size
        self._rest = new_rest(space.boxed)

    def take_work(self) -> int:
        """The work done since this was last asked."""
        work, self._domain.counts.work = self._domain.counts.work, 0
        return int(work)

    def restrict(
        self, centre: Floats, fixed: Flags, cutoff: float, least_gain: float, gently: Ints = _NONE
    ) -> Subproblem | None:
        """Fix variables at the centre; those of `gently` only as far as no conflict shows.

        None if no point is left that reaches the cutoff.
        """
        problem, domain, self.was_too_large = self._space.boxed, self._domain, False
        domain.lower[:] = np.where(fixed, centre, problem.lower)
        domain.upper[:] = np.where(fixed, centre, problem.upper)
        domain.target[:] = centre
        load(problem, domain)
        if not narrow(problem, domain, gently, cutoff, MOST_SWEEPS * self._space.sweep + 10**6):
            return None
        fix_unopposed(problem, domain, self._rest)
        is_free = domain.upper - domain.lower > 1e-9
        free = np.flatnonzero(is_free)
        room = int((problem.columns.start[free + 1] - problem.columns.start[free]).sum())
        if room > self._most_nonzeros:
            self.was_too_large = True
            return None
        binaries, integers = np.searchsorted(free, [problem.binaries, problem.integers]).tolist()
        columns = problem._replace(
            cost=problem.cost[free],
            lower=domain.lower[free],
            upper=domain.upper[free],
            binaries=binaries,
            integers=integers,
        )
        outside = np.where(is_free, 0.0, domain.lower)
        return Subproblem(
            _with_rows(columns, self._rows(is_free, free, room)),
            free,
            outside,
            np.clip(centre[free], columns.lower, columns.upper),
            bool(((domain.lower <= centre + 1e-6) & (centre - 1e-6 <= domain.upper)).all()),
            cutoff - self._space.objective(outside),
            least_gain,
        )

    def _rows(self, is_free: Flags, free: Ints, room: int) -> Rows:
        problem = self._space.boxed
        height = np.count_nonzero(self._rest.overshoot > 0)
        matrix = Sparse(np.zeros(height + 1, np.uint32), np.empty(room, np.uint32), np.empty(room))
        vectors = [np.empty(height, kind) for kind in (float, bool, np.uint32, float)]
        renumbered = np.full(len(is_free), -1)
        renumbered[free] = np.arange(len(free))
        count = copy_rows(problem, self._domain, self._rest, renumbered, Rows(matrix, *vectors))
        end = matrix.start[count]
        filled = Sparse(matrix.start[: count + 1], matrix.other[:end], matrix.value[:end])
        return Rows(filled, *(vector[:count] for vector in vectors))


def _with_rows(problem: Problem, rows: Rows) -> Problem:
    _, other, value = rows.matrix
    start = np.zeros(len(problem.cost) + 1, np.uint32)
    columns = Sparse(start, np.empty_like(other), np.empty_like(value))
    transpose(rows.matrix, columns)
    return problem._replace(
        rows=rows.matrix,
        columns=columns,
        rhs=rows.rhs,
        is_twin=rows.is_twin,
        binary_end=rows.binary_end,
        flip_reach=rows.flip_reach,
    )
