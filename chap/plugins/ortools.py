"""CHAP as a solver for OR-Tools' model builder."""

import math
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

import chap
from chap.plugins._extras import needs_extra
from chap.plugins._layer import solve
from chap.plugins._ortools_model import first_violated, translate
from chap.plugins._search_process import Point
from chap.plugins._settings import Settings

with needs_extra("ortools"):
    import pandas as pd
    from ortools.linear_solver.python import model_builder
    from ortools.linear_solver.python.model_builder import SolveStatus
    from ortools.linear_solver.python.model_builder_helper import FlatExpr

__all__ = ["ChapSolver"]

_STATUSES = {
    "optimal": SolveStatus.OPTIMAL,
    "feasible": SolveStatus.FEASIBLE,
    "infeasible": SolveStatus.INFEASIBLE,
    "unbounded": SolveStatus.UNBOUNDED,
    "unknown": SolveStatus.NOT_SOLVED,
}
# A name and a value: "name:value" for CP-SAT, "name = value" for SCIP, "name value" for Gurobi.
_PARAMETER = re.compile(r"([^\s:=,;]+)(?:[ \t]*[:=][ \t]*|[ \t]+)([^\s:=,;]+)")
_SWITCHES = {"true": True, "false": False}


class ChapSolver:
    """In place of `model_builder.Solver(name)`. The options are those of `chap.solve`.

    As there, a value is `pandas.NA` if there is no solution. Only `stop_search` may be called from
    another thread.
    """

    def __init__(self, **options: Any) -> None:
        self.log_callback: Callable[[str], None] | None = None
        self._options, self._parameters = options, ""
        self._time_limit: float | None = None
        self._prints = False
        self._stopping = threading.Event()
        self._result: chap.Result | None = None
        self._x: list[float] | None = None

    def solver_is_supported(self) -> bool:
        return True

    def set_time_limit_in_seconds(self, limit: float) -> None:
        self._time_limit = limit

    def set_solver_specific_parameters(self, parameters: str) -> None:
        self._parameters = parameters

    def enable_output(self, enabled: bool) -> None:
        self._prints = enabled

    def stop_search(self) -> None:
        self._stopping.set()

    def solve(self, model: model_builder.Model) -> SolveStatus:
        """The model's hints are the start."""
        self._stopping.clear()
        self._result = self._x = None
        proto = model.export_to_proto()
        result = solve(translate(proto), self._settings(_hints(proto)), stopping=self._stopping)
        if result.x is not None and result.status != "unbounded":
            if violated := first_violated(proto, x := result.x.tolist()):
                raise RuntimeError(f"CHAP's solution violates {violated}")
            self._x = x
        if result.bound is None:
            result = replace(result, bound=math.inf if proto.maximize else -math.inf)
        self._result = result
        return _STATUSES[result.status]

    def value(self, expr: Any) -> Any:
        if self._x is None:
            return pd.NA
        if isinstance(expr, Real):
            return expr
        flat = FlatExpr(expr)
        return flat.offset + _sum(flat.variable_indices(), flat.coeffs, self._x)

    def values(self, variables: pd.Index | pd.Series) -> pd.Series:
        index = variables.index if isinstance(variables, pd.Series) else variables
        return pd.Series([self.value(variable) for variable in variables], index=index)

    def activity(self, ct: model_builder.LinearConstraint) -> Any:
        if self._x is None:
            return pd.NA
        columns = ct.helper.constraint_var_indices(ct.index)
        return _sum(columns, ct.helper.constraint_coefficients(ct.index), self._x)

    @property
    def objective_value(self) -> Any:
        return self._result.objective if self._result and self._x is not None else pd.NA

    @property
    def best_objective_bound(self) -> Any:
        return self._result.bound if self._result and self._x is not None else pd.NA

    @property
    def status_string(self) -> str:
        return f"{self._result.status}, ended by {self._result.ended_by}" if self._result else ""

    @property
    def wall_time(self) -> float:
        return self._result.seconds if self._result else 0.0

    def _settings(self, start: Point | None) -> Settings:
        parameters = {
            name: _SWITCHES.get(value, value)
            for name, value in _PARAMETER.findall(self._parameters)
        }
        prints = parameters.pop("log_search_progress", False) is True or self._prints
        settings = Settings.of(
            {"start": start},
            self._options,
            {"time_limit": self._time_limit},
            parameters,
            prints=prints,
            unused=re.findall(r"[^\s:=,;]+", _PARAMETER.sub("", self._parameters)),
            stacklevel=3,
        )
        return replace(settings, on_line=self.log_callback)


def _hints(proto: Any) -> Point | None:
    if not (hint := proto.solution_hint).var_index:
        return None
    start = np.full(len(proto.variable), np.nan)
    start[list(hint.var_index)] = list(hint.var_value)
    return start


def _sum(columns: Any, coefficients: Any, x: list[float]) -> float:
    return math.fsum(a * x[j] for j, a in zip(columns, coefficients, strict=True))
