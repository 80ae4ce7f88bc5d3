"""Sifting, for an LP with far more columns than rows.

It solves the LP over a core of the columns, with the others at their lower bounds, and adds those
whose reduced costs c - A'y are most negative, until there are none. A rough first-order point
chooses the first core.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from chap.kernels.cpu.lp.simplex import AT_LOWER
from chap.lp.relaxation import Basis, Relaxation
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, NonNegative, Parameters, Positive, PositiveCount


@dataclass(frozen=True)
class SiftingParameters(Parameters):
    least_width: Positive = 10  # columns for each row
    guide_iterations: Count = 200  # of PDHG, before its point is worth starting from
    # Columns for each row:
    first_core: Positive = 3
    added: Positive = 0.5  # in a round
    value_weight: NonNegative = 10  # of a column's rough value, against its relative reduced cost
    tolerance: NonNegative = 1e-7
    rounds: PositiveCount = 20

    def suit(self, program: LinearProgram) -> bool:
        rows, columns = program.matrix.shape
        return 0 < self.least_width * rows <= columns and bool(np.isfinite(program.lower).all())


def sift(
    program: LinearProgram,
    x: Floats,
    duals: Floats,
    relaxation_of: Callable[[LinearProgram], Relaxation],
    parameters: SiftingParameters = SiftingParameters(),
) -> Generator[int, None, Basis | None]:
    """The last core's optimal basis, as one of the whole LP. None if the first cores have none."""
    (rows, columns), transposed = program.matrix.shape, program.matrix.T
    reduced = program.cost - transposed @ duals
    rank = reduced / (np.abs(reduced).mean() or 1.0) - parameters.value_weight * (x - program.lower)
    order, is_core = np.argsort(rank), np.zeros(columns, bool)
    size, basis = int(parameters.first_core * rows) + 1, None
    for _ in range(parameters.rounds):
        is_core[order[:size]] = True
        core = np.flatnonzero(is_core)
        relaxation = relaxation_of(program.with_fixed(program.lower, core))
        relaxation.basis = basis and (basis[0][core], basis[1])
        point = yield from relaxation.solve(extras=("certificate", "basis"))
        yield 3 * program.matrix.nnz + columns
        if point.status != "optimal" or point.basis is None or point.duals is None:
            if basis or (size := 2 * size) > columns / 2:
                break
            continue
        status = np.full(columns, AT_LOWER, np.int8)
        status[core] = point.basis[0]
        basis, reduced = (status, point.basis[1]), program.cost - transposed @ point.duals
        wanted = np.flatnonzero((reduced < -parameters.tolerance) & ~is_core)
        if not len(wanted):
            break
        order, size = wanted[np.argsort(reduced[wanted])], int(parameters.added * rows) + 1
    return basis
