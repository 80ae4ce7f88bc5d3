"""From a nearly optimal point of an LP to an optimal vertex (Megiddo, ORSA J. Comput. 3, 1991).

HiGHS pushes the primal and dual values to a basis, and simplex mends what their errors leave. From
an accurate point of PDHG, that takes a small part of the pivots of a cold start.
"""

from collections.abc import Generator

import numpy as np

from chap.lp.highs.process import HighsProcess
from chap.lp.relaxation import LpPoint, Relaxation
from chap.model.model import INFINITY
from chap.presolve.program import LinearProgram


def cross_over(
    highs: HighsProcess, program: LinearProgram, point: LpPoint
) -> Generator[int, None, LpPoint | None]:
    """The vertex, with its certificate and basis. None if there is none, or no basis near."""
    if point.x is None or point.duals is None or not (np.abs(point.duals) < INFINITY).all():
        return None
    values = {
        "x": point.x,
        "activity": program.matrix @ point.x,
        "duals": point.duals,
        "reduced_costs": program.cost - program.matrix.T @ point.duals,
    }
    basis = yield from highs.call("cross_over", program.for_highs(relaxed=True), values)
    if basis is None:
        return None
    relaxation = Relaxation(highs, program)
    relaxation.basis = basis
    vertex = yield from relaxation.solve(extras=("certificate", "basis"))
    return vertex if vertex.is_optimal_vertex else None
