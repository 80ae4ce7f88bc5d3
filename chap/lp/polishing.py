"""Feasibility polishing, after Applegate et al., "PDLP" (arXiv 2501.07018).

PDHG is slow to reach an optimum within the tolerance, but fast to reach a feasible point once it
has no objective, and that point is seldom far from where it started.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.lp.pdhg import FirstOrder
from chap.lp.relaxation import LpPoint
from chap.model.feasibility import TOLERANCE
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, Parameters, PositiveCount


@dataclass(frozen=True)
class PolishingParameters(Parameters):
    first_iterations: PositiveCount = 200  # each later round has twice as many
    rounds: PositiveCount = 7
    # It gives up when the total violation is above this part of what it was so many rounds ago:
    progress: Fraction = 0.7
    patience: Count = 2
    accuracy: Fraction = 0.1  # as a part of the tolerance


def polish(
    solver: FirstOrder,
    program: LinearProgram,
    x: Floats,
    parameters: PolishingParameters = PolishingParameters(),
) -> Generator[int, None, Floats | None]:
    """A point near x that meets the rows, or None. The program's solver loses its cost."""
    solver.cost = np.zeros(len(x))
    solver.start_from(LpPoint("unfinished", x, 0, duals=np.zeros(len(program.row_lower))))
    totals = [np.inf] * parameters.patience
    for doublings in range(parameters.rounds):
        point = yield from solver.solve(parameters.first_iterations << doublings, 0.0)
        if point.x is None:
            break
        activity = program.matrix @ point.x
        violation = np.abs(activity - activity.clip(program.row_lower, program.row_upper))
        if violation.max(initial=0) <= parameters.accuracy * TOLERANCE:
            return point.x
        totals.append(violation.sum())
        if totals[-1] > parameters.progress * totals[doublings]:
            break
    return None
