"""Solves a solution's continuous part to a vertex, with its integers fixed."""

from collections.abc import Generator

import numpy as np

from chap.lp.highs.process import HighsProcess
from chap.lp.relaxation import Relaxation, RelaxationParameters
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats

ITERATIONS = 50_000  # a safeguard against cycling


def solve_to_vertex(
    highs: HighsProcess,
    program: LinearProgram,
    x: Floats,
    parameters: RelaxationParameters = RelaxationParameters(),
) -> Generator[int, None, Floats | None]:
    """None if the LP is not solved, as when only the tolerance makes these integers feasible."""
    continuous = np.flatnonzero(~program.integer)
    fixed = program.with_fixed(x, continuous)
    fixed = fixed.with_rows(np.flatnonzero(np.diff(fixed.matrix.indptr)))
    relaxation = Relaxation(highs, fixed, parameters)
    point = yield from relaxation.solve(iterations=ITERATIONS, is_strict=True)
    if point.status != "optimal" or point.x is None:
        return None
    vertex = x.copy()
    vertex[continuous] = point.x
    return vertex
