"""A short tabu search for a feasible point, where a whole search would take longer to start."""

from collections.abc import Generator

import numpy as np

from chap.kernels.cpu.tabu.search import StepParameters, new_tabu, restart, search
from chap.presolve.program import LinearProgram
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats

SLICES, SLICE_SWEEPS = 50, 10
LEAST_SWEEP = 1000  # since each step has a fixed cost


def repair(
    program: LinearProgram, start: Floats, random: np.random.Generator
) -> Generator[int, None, Floats | None]:
    if not len(start) or program.is_plainly_infeasible():
        return None
    space = SearchSpace(program)
    tabu = new_tabu(space.mip, random, StepParameters())
    restart(tabu, space.guess(start))
    for _ in range(SLICES):
        search(space.mip, tabu, work := SLICE_SWEEPS * max(space.sweep, LEAST_SWEEP))
        if tabu.progress.best_objective < np.inf:
            return space.lift(tabu.best)
        yield work
    return None
