"""CHAP as a solver for Pyomo. Importing this makes `SolverFactory("chap")` known."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._extras import needs_extra
from chap.plugins._layer import is_ordered_set, is_within, row_sizes, solve
from chap.plugins._settings import Settings
from chap.plugins._translation import OBJECTIVE, as_products, by_weight, new_model

with needs_extra("pyomo"):
    import pyomo.environ as pyo
    from pyomo.common.collections import Bunch, ComponentMap
    from pyomo.core.expr import SymbolMap, identify_variables
    from pyomo.core.kernel.block import IBlock
    from pyomo.core.kernel.sos import ISOS
    from pyomo.core.staleflag import StaleFlagManager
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
# The components that CHAP reads or can safely ignore. Those of pyomo.kernel start with an I.
_SUPPORTED = (
    *("Block", "Constraint", "Objective", "Suffix", "Var", "Param", "Set", "RangeSet"),
    *("SOSConstraint", "ISOS"),
    *("IBlock", "IConstraint", "IObjective", "ISuffix", "IVariable", "IParameter", "IExpression"),
)


@pyo.SolverFactory.register("chap", doc="CHAP, a heuristic for mixed-integer programs")
class ChapSolver:
    """Its `options` are those of `chap.solve`, and the usual ones of other solvers."""

    name = "chap"

    def __init__(self, options: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        self.options = Bunch()
        self.set_options(options or {})
        self.set_options(keywords.pop("solver_options", None) or {})
        self.set_options(_given(keywords))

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

    def set_options(self, options: Mapping[str, Any] | str) -> None:
        for name, value in _parse(options).items():
            self.options[name] = value

    def solve(
        self,
        model: Any,
        *,
        tee: bool = False,
        timelimit: float | None = None,
        warmstart: bool = False,
        load_solutions: bool = True,
        options: Mapping[str, Any] | None = None,
        solver_options: Mapping[str, Any] | None = None,
        options_string: str = "",
        **keywords: Any,
    ) -> SolverResults:
        parts = _Parts.of(model)
        translated = parts.translate()
        start = np.array([v.value for v in parts.variables], float) if warmstart else None
        settings = Settings.of(
            {"timelimit": timelimit, "start": start},
            self.options,
            _given(keywords),
            options or {},
            solver_options or {},
            _parse(options_string),
            prints=bool(tee),
            unused=[
                f"the suffix {suffix.name}"
                for suffix in model.component_objects(pyo.Suffix, active=True, descend_into=False)
                if suffix.import_enabled()
            ],
            stacklevel=2,
        )
        result = solve(translated, settings)
        results = _results(result, parts.maximize)
        if translated is None or result.x is None or result.status == "unbounded":
            return results
        x = result.x.tolist()
        if violated := parts.first_violated(x, row_sizes(translated, result.x)):
            raise RuntimeError(f"CHAP's solution violates {violated}")
        if load_solutions:
            StaleFlagManager.mark_all_as_stale()
            _assign(parts.variables, x)
            StaleFlagManager.mark_all_as_stale(delayed=True)
        else:
            variables = dict(zip(translated.names, parts.variables, strict=True))
            results.add_solution(variables, x, is_kernel=isinstance(model, IBlock))
        return results


def _given(keywords: dict[str, Any]) -> dict[str, Any]:
    """Without those that ask for nothing, such as `keepfiles=False`."""
    return {
        name: value
        for name, value in keywords.items()
        if value is not False and not (isinstance(value, list) and not value)
    }


def _parse(options: Mapping[str, Any] | str) -> Mapping[str, Any]:
    """Pyomo also takes options as "name=value name=value"."""
    if not isinstance(options, str):
        return options
    return {
        name: value for name, _, value in (word.partition("=") for word in shlex.split(options))
    }


def _assign(variables: list[Any], values: list[float]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.set_value(value, skip_validation=True)


class _Results(SolverResults):  # type: ignore[misc]
    """The one use of a private name of Pyomo.

    `load_from` needs `_smap` or `_cuid`, for which there is no public setter; Pyomo's own solvers
    set `_smap`. It finds variables by identity. It is kept after a load, to allow another.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "_smap" or value is not None:
            super().__setattr__(name, value)

    def add_solution(self, variables: dict[str, Any], x: list[float], is_kernel: bool) -> None:
        """For `model.solutions.load_from(results)`, or a kernel block's `load_solution`."""
        solution, symbols = Solution(), SymbolMap()
        is_optimal = self.solver.termination_condition == Termination.optimal
        solution.status = SolutionStatus.optimal if is_optimal else SolutionStatus.feasible
        for (symbol, variable), value in zip(variables.items(), x, strict=True):
            symbols.addSymbol(variable, symbol)
            solution.variable[symbol] = {"Value": value}
        if is_kernel:
            solution.symbol_map = symbols
        else:
            self._smap = symbols
        self.solution.insert(solution)


def _results(result: chap.Result, maximize: bool) -> _Results:
    results, sign = _Results(), -1 if maximize else 1
    results.solver.name, results.solver.wallclock_time = "chap", result.seconds
    results.solver.status, results.solver.termination_condition = _STATUSES[result.status]
    found = sign * np.inf if result.objective is None else result.objective
    bound = -sign * np.inf if result.bound is None else result.bound
    results.problem.sense = pyo.maximize if maximize else pyo.minimize
    results.problem.lower_bound, results.problem.upper_bound = (bound, found)[::sign]
    return results


def _members(sos: Any) -> list[Any]:
    if sos.level not in (1, 2):
        raise chap.InputError(f"sets of level {sos.level}, such as {sos.name}, are not supported")
    items = list(sos.items() if isinstance(sos, ISOS) else sos.get_items())
    return by_weight((variable for variable, _ in items), (pyo.value(w) for _, w in items))


@dataclass(frozen=True)
class _Parts:
    """The active components of a model. Fixed variables count as constants, except in a set."""

    variables: list[Any]
    rows: list[Any]
    objective: Any
    sets: list[tuple[Any, list[Any]]]  # each with its members in order

    @classmethod
    def of(cls, model: Any) -> Self:
        if not isinstance(model, IBlock) and not model.is_constructed():
            raise chap.InputError(f"the model {model.name} is abstract: call create_instance first")
        for kind in model.collect_ctypes(active=True):
            if hasattr(kind, "deactivate") and kind.__name__ not in _SUPPORTED:
                name = next(iter(model.component_objects(kind, active=True))).name
                raise chap.InputError(
                    f"{kind.__name__} components such as {name} are not supported"
                )
        objectives = list(model.component_data_objects(pyo.Objective, active=True))
        if len(objectives) > 1:
            names = ", ".join(str(objective.name) for objective in objectives[:3])
            raise chap.InputError(f"the model has more than one active objective: {names}")
        rows = list(model.component_data_objects(pyo.Constraint, active=True))
        expressions = [*(row.body for row in rows), *(each.expr for each in objectives)]
        variables = {
            id(variable): variable
            for expression in expressions
            for variable in identify_variables(expression, include_fixed=False)
        }
        sets = [
            (sos, _members(sos))
            for sos in model.component_data_objects(pyo.SOSConstraint, active=True)
        ]
        variables |= {id(member): member for _, members in sets for member in members}
        return cls(list(variables.values()), rows, objectives[0] if objectives else None, sets)

    @property
    def maximize(self) -> bool:
        return self.objective is not None and self.objective.sense == pyo.maximize

    def translate(self) -> chap.Model | None:
        variables, rows = self.variables, self.rows
        if odd := [v for v in variables if not (v.is_integer() or v.is_continuous())]:
            raise chap.InputError(f"the domain of {odd[0].name} is not supported")
        expressions = [(row, row.body) for row in rows]
        expressions.append((self.objective, 0.0 if self.objective is None else self.objective.expr))
        column = ComponentMap((variable, j) for j, variable in enumerate(variables))
        values, indices, starts, constants = [], [], [0], np.zeros(len(expressions))
        products = []
        for at, (component, expression) in enumerate(expressions):
            terms = generate_standard_repn(expression, quadratic=True)
            if terms.nonlinear_expr is not None:
                raise chap.InputError(f"{component.name} is not linear or quadratic")
            products += [
                (at if at < len(rows) else OBJECTIVE, column[first], column[second], value)
                for (first, second), value in zip(
                    terms.quadratic_vars, terms.quadratic_coefs, strict=True
                )
            ]
            indices += [column[variable] for variable in terms.linear_vars]
            values += terms.linear_coefs
            starts.append(len(values))
            constants[at] = terms.constant
        matrix = sp.csr_array((values, indices, starts), (len(expressions), len(variables)), float)
        return new_model(
            (variable.name for variable in variables),
            (row.name for row in rows),
            cost=matrix[[-1]].toarray()[0],
            matrix=matrix[:-1],
            row_lower=[-np.inf if row.lb is None else row.lb for row in rows] - constants[:-1],
            row_upper=[np.inf if row.ub is None else row.ub for row in rows] - constants[:-1],
            lower=[v.value if v.fixed else -np.inf if v.lb is None else v.lb for v in variables],
            upper=[v.value if v.fixed else np.inf if v.ub is None else v.ub for v in variables],
            integer=[variable.is_integer() for variable in variables],
            offset=constants[-1],
            maximize=self.maximize,
            quadratic_rows=as_products(products),
            sos1=[[column[v] for v in members] for sos, members in self.sets if sos.level == 1],
            sos2=[[column[v] for v in members] for sos, members in self.sets if sos.level == 2],
        )

    def first_violated(self, x: list[float], sizes: list[float]) -> str | None:
        """Judged by Pyomo, so that a mistake in the translation cannot pass."""
        before = [(variable.value, variable.stale) for variable in self.variables]
        _assign(self.variables, x)
        try:
            for variable in self.variables:
                if not is_within(variable.value, variable.lb, variable.ub):
                    return f"the bounds of {variable.name}"
            for row, size in zip(self.rows, sizes, strict=True):
                if not is_within(pyo.value(row.body), row.lb, row.ub, size):
                    return str(row.name)
            for sos, members in self.sets:
                if not is_ordered_set((member.value for member in members), sos.level):
                    return str(sos.name)
            return None
        finally:
            for variable, (value, stale) in zip(self.variables, before, strict=True):
                variable.set_value(value, skip_validation=True)
                variable.stale = stale
