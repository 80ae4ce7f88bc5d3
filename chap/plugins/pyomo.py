"""CHAP as a solver for Pyomo. Importing this makes `SolverFactory("chap")` known."""

from types import TracebackType
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._extras import needs_extra

with needs_extra("pyomo"):
    import pyomo.environ as pyo
    from pyomo.common.collections import Bunch, ComponentMap
    from pyomo.opt import Solution, SolutionStatus, SolverResults, SolverStatus
    from pyomo.opt import TerminationCondition as Termination
    from pyomo.repn import generate_standard_repn

__all__ = ["ChapSolver"]

_STATUSES = {
    "optimal": (SolverStatus.ok, Termination.optimal),
    "feasible": (SolverStatus.ok, Termination.feasible),
    "infeasible": (SolverStatus.warning, Termination.infeasible),
    "unbounded": (SolverStatus.warning, Termination.unbounded),
    "unknown": (SolverStatus.aborted, Termination.maxTimeLimit),
}
_HARMLESS = ("Block", "Constraint", "Objective", "Suffix", "Var", "Param", "Set", "RangeSet")


@pyo.SolverFactory.register("chap", doc="CHAP, a heuristic for mixed-integer programs")
class ChapSolver:
    """Its `options` are those of `chap.solve`."""

    def __init__(self, options: dict[str, Any] | None = None) -> None:
        self.options = Bunch(**(options or {}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        pass

    def available(self, exception_flag: bool = True) -> bool:
        return True

    def license_is_valid(self) -> bool:
        return True

    def warm_start_capable(self) -> bool:
        return True

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in chap.__version__.split(".") if part.isdigit())

    def solve(
        self,
        model: Any,
        *,
        tee: bool = False,
        timelimit: float | None = None,
        warmstart: bool = False,
        load_solutions: bool = True,
        options: dict[str, Any] | None = None,
    ) -> SolverResults:
        linear, variables = _translate(model)
        settings: dict[str, Any] = {"on_incumbent": print} if tee else {}
        if timelimit is not None:
            settings["time_limit"] = timelimit
        if warmstart:
            settings["start"] = np.array([variable.value for variable in variables], float)
        result = chap.solve(linear, **settings | dict(self.options) | (options or {}))
        results = _results(result, linear.maximize)
        if result.x is None or result.status == "unbounded":
            return results
        if load_solutions:
            for variable, value in zip(variables, result.x.tolist(), strict=True):
                variable.set_value(value, skip_validation=True)
        else:  # for `model.solutions.load_from(results)`
            solution = Solution()
            solution._cuid = False
            is_proven = result.status == "optimal"
            solution.status = SolutionStatus.optimal if is_proven else SolutionStatus.feasible
            for variable, value in zip(variables, result.x.tolist(), strict=True):
                solution.variable[variable.name] = {"Value": value}
            results.solution.insert(solution)
        return results


def _results(result: chap.Result, maximize: bool) -> SolverResults:
    results, sign = SolverResults(), -1 if maximize else 1
    results.solver.name, results.solver.wallclock_time = "chap", result.seconds
    results.solver.status, results.solver.termination_condition = _STATUSES[result.status]
    found = sign * np.inf if result.objective is None else result.objective
    bound = -sign * np.inf if result.bound is None else result.bound
    results.problem.sense = pyo.maximize if maximize else pyo.minimize
    results.problem.lower_bound, results.problem.upper_bound = (bound, found)[::sign]
    return results


def _translate(model: Any) -> tuple[chap.Model, list[Any]]:
    """The model, and the variables that its columns stand for. Fixed ones count as constants."""
    for kind in model.collect_ctypes(active=True):
        if hasattr(kind, "deactivate") and kind.__name__ not in _HARMLESS:
            raise chap.InputError(f"{kind.__name__} components are not supported")
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) > 1:
        raise chap.InputError("the model has more than one active objective")
    rows = list(model.component_data_objects(pyo.Constraint, active=True))
    expressions = [(row, row.body) for row in rows]
    expressions.append((objectives[0], objectives[0].expr) if objectives else (model, 0.0))
    column, constants = ComponentMap(), np.zeros(len(expressions))
    values, indices, starts = [], [], [0]
    for at, (component, expression) in enumerate(expressions):
        terms = generate_standard_repn(expression, quadratic=False)
        if not terms.is_linear():
            raise chap.InputError(f"{component.name} is not linear")
        indices += [column.setdefault(variable, len(column)) for variable in terms.linear_vars]
        values += terms.linear_coefs
        starts.append(len(values))
        constants[at] = terms.constant
    variables = list(column)
    if odd := [v for v in variables if not (v.is_integer() or v.is_continuous())]:
        raise chap.InputError(f"the domain of {odd[0].name} is not supported")
    matrix = sp.csr_array((values, indices, starts), (len(expressions), len(variables)), float)
    linear = chap.Model(
        matrix[[-1]].toarray()[0],
        matrix[:-1],
        row_lower=[-np.inf if row.lb is None else row.lb for row in rows] - constants[:-1],
        row_upper=[np.inf if row.ub is None else row.ub for row in rows] - constants[:-1],
        lower=[-np.inf if variable.lb is None else variable.lb for variable in variables],
        upper=[np.inf if variable.ub is None else variable.ub for variable in variables],
        integer=[variable.is_integer() for variable in variables],
        offset=constants[-1],
        maximize=bool(objectives and objectives[0].sense == pyo.maximize),
    )
    return linear, variables
