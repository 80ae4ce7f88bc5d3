"""CHAP as a solver for CVXPY."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import chap
from chap.plugins._extras import needs_extra
from chap.plugins._layer import is_within, row_sizes, solve
from chap.plugins._settings import Settings
from chap.plugins._translation import new_model

with needs_extra("cvxpy"):
    from cvxpy import settings
    from cvxpy.error import SolverError
    from cvxpy.reductions.solution import Solution, failure_solution
    from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
    from cvxpy.reductions.solvers.utilities import stack_vals

__all__ = ["ChapSolver"]

_STATUSES = {
    "optimal": settings.OPTIMAL,
    "feasible": settings.USER_LIMIT,
    "infeasible": settings.INFEASIBLE,
    "unbounded": settings.UNBOUNDED,
    "unknown": settings.SOLVER_ERROR,
}
# CVXPY's interfaces to other solvers take options in dictionaries of these names.
_GROUPS = ("highs_options", "scipy_options", "scip_params", "cplex_params")


class ChapSolver(ConicSolver):  # type: ignore[misc]
    """`problem.solve(solver=ChapSolver(), time_limit=10)`, with the options of `chap.solve`."""

    MIP_CAPABLE = True
    BOUNDED_VARIABLES = True
    MI_SUPPORTED_CONSTRAINTS = ConicSolver.SUPPORTED_CONSTRAINTS

    def name(self) -> str:
        return "CHAP"

    def supports_quad_obj(self) -> bool:
        return True

    def import_solver(self) -> None:
        pass

    def cite(self, data: dict[str, Any]) -> str:
        return "CHAP: A Hybrid GPU-CPU Heuristic for MIP, arXiv 2605.05086"

    def apply(self, problem: Any) -> tuple[dict[str, Any], Any]:
        data, inverse_data = super().apply(problem)
        data[settings.BOOL_IDX] = [int(index[0]) for index in problem.x.boolean_idx]
        data[settings.INT_IDX] = [int(index[0]) for index in problem.x.integer_idx]
        data[settings.OFFSET] = float(inverse_data[settings.OFFSET])  # a relative gap needs it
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
        groups = [options.pop(name, None) or {} for name in _GROUPS]
        variables = data[settings.PARAM_PROB].variables
        start = {"start": _start(variables)} if warm_start else {}
        chosen = Settings.of(start, *groups, options, prints=verbose, stacklevel=5)
        model = _model(data, variables)
        result = solve(model, chosen)
        if model is not None and result.x is not None:
            _require_in_cones(data, result.x, row_sizes(model, result.x))
        return result

    def invert(self, solution: chap.Result, inverse_data: Any) -> Solution:
        status = _STATUSES[solution.status]
        details = {settings.SOLVE_TIME: solution.seconds, settings.EXTRA_STATS: solution}
        if status not in settings.SOLUTION_PRESENT:
            return failure_solution(status, details)
        values = {inverse_data[self.VAR_ID]: solution.x}
        return Solution(status, solution.objective, values, {}, details)


def _start(variables: list[Any]) -> Any:
    """The values that the user, or the last solve, gave the variables."""
    values = stack_vals(variables, np.nan)
    return np.where(np.isfinite(values), values, np.nan) if np.isfinite(values).any() else None


def _names(variables: list[Any]) -> Iterator[str]:
    """The columns hold each variable's entries in column-major order."""
    for variable in variables:
        name = variable.name()
        for index in np.ndindex(variable.shape[::-1]):
            yield f"{name}{list(index[::-1])}" if index else name


def _model(data: dict[str, Any], variables: list[Any]) -> chap.Model | None:
    """CVXPY's rows are A x <= b, and the first of them equalities."""
    cost, rhs = data[settings.C], data[settings.B]
    columns = np.arange(len(cost))
    is_binary = np.isin(columns, data[settings.BOOL_IDX])
    lower, upper = data.get(settings.LOWER_BOUNDS), data.get(settings.UPPER_BOUNDS)
    return new_model(
        _names(variables),
        cost=cost,
        matrix=data[settings.A],
        row_lower=np.where(np.arange(len(rhs)) < data[ConicSolver.DIMS].zero, rhs, -np.inf),
        row_upper=rhs,
        lower=np.maximum(np.where(is_binary, 0, -np.inf), -np.inf if lower is None else lower),
        upper=np.minimum(np.where(is_binary, 1, np.inf), np.inf if upper is None else upper),
        integer=is_binary | np.isin(columns, data[settings.INT_IDX]),
        offset=data[settings.OFFSET],
        quadratic_cost=data[settings.P] / 2 if settings.P in data else None,
    )


def _require_in_cones(data: dict[str, Any], x: Any, sizes: list[float]) -> None:
    """A solver sees only CVXPY's cone program, so that is what judges the solution."""
    slacks, equalities = (
        (data[settings.B] - data[settings.A] @ x).tolist(),
        data[ConicSolver.DIMS].zero,
    )
    for row, (slack, size) in enumerate(zip(slacks, sizes, strict=True)):
        if not is_within(slack, 0, 0 if row < equalities else None, size):
            raise SolverError(f"CHAP's solution violates row {row} of the cone program")
