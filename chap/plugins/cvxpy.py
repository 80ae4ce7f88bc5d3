"""CHAP as a solver for CVXPY."""

from typing import Any

import numpy as np

import chap
from chap.plugins._extras import needs_extra

with needs_extra("cvxpy"):
    from cvxpy import settings
    from cvxpy.reductions.solution import Solution, failure_solution
    from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver

__all__ = ["ChapSolver"]

_STATUSES = {
    "optimal": settings.OPTIMAL,
    "feasible": settings.USER_LIMIT,
    "infeasible": settings.INFEASIBLE,
    "unbounded": settings.UNBOUNDED,
    "unknown": settings.SOLVER_ERROR,
}


class ChapSolver(ConicSolver):  # type: ignore[misc]
    """`problem.solve(solver=ChapSolver(), time_limit=10)`, with the options of `chap.solve`."""

    MIP_CAPABLE = True
    BOUNDED_VARIABLES = True
    MI_SUPPORTED_CONSTRAINTS = ConicSolver.SUPPORTED_CONSTRAINTS

    def name(self) -> str:
        return "CHAP"

    def import_solver(self) -> None:
        pass

    def cite(self, data: dict[str, Any]) -> str:
        return "CHAP: A Hybrid GPU-CPU Heuristic for MIP, arXiv 2605.05086"

    def apply(self, problem: Any) -> tuple[dict[str, Any], Any]:
        data, inverse_data = super().apply(problem)
        data[settings.BOOL_IDX] = [int(index[0]) for index in problem.x.boolean_idx]
        data[settings.INT_IDX] = [int(index[0]) for index in problem.x.integer_idx]
        return data, inverse_data

    def solve_via_data(
        self,
        data: dict[str, Any],
        warm_start: bool,
        verbose: bool,
        solver_opts: dict[str, Any],
        solver_cache: dict[str, Any] | None = None,
    ) -> chap.Result:
        options = {name: value for name, value in solver_opts.items() if name != "use_quad_obj"}
        if verbose:
            options.setdefault("on_incumbent", print)
        return chap.solve(_model(data), **options)

    def invert(self, solution: chap.Result, inverse_data: Any) -> Solution:
        status = _STATUSES[solution.status]
        details = {settings.SOLVE_TIME: solution.seconds, settings.EXTRA_STATS: solution}
        if status not in settings.SOLUTION_PRESENT:
            return failure_solution(status, details)
        objective = solution.objective + inverse_data[settings.OFFSET]
        return Solution(status, objective, {inverse_data[self.VAR_ID]: solution.x}, {}, details)


def _model(data: dict[str, Any]) -> chap.Model:
    """CVXPY's rows are A x <= b, and the first of them equalities."""
    cost, rhs = data[settings.C], data[settings.B]
    columns = np.arange(len(cost))
    is_binary = np.isin(columns, data[settings.BOOL_IDX])
    lower, upper = data.get(settings.LOWER_BOUNDS), data.get(settings.UPPER_BOUNDS)
    return chap.Model(
        cost,
        data[settings.A],
        row_lower=np.where(np.arange(len(rhs)) < data[ConicSolver.DIMS].zero, rhs, -np.inf),
        row_upper=rhs,
        lower=np.maximum(np.where(is_binary, 0, -np.inf), -np.inf if lower is None else lower),
        upper=np.minimum(np.where(is_binary, 1, np.inf), np.inf if upper is None else upper),
        integer=is_binary | np.isin(columns, data[settings.INT_IDX]),
    )
