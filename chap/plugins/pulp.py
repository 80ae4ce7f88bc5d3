"""CHAP as a solver for PuLP. Importing this makes `pulp.getSolver("CHAP")` known."""

import copy
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._extras import needs_extra
from chap.plugins._layer import is_ordered_set, is_within, row_sizes, solve
from chap.plugins._settings import Settings
from chap.plugins._translation import by_weight, new_model

with needs_extra("pulp"):
    import pulp

__all__ = ["ChapSolver"]

# PuLP has no status for "feasible": only `sol_status` shows that there is no proof.
_STATUSES = {
    "optimal": (pulp.LpStatusOptimal, pulp.LpSolutionOptimal),
    "feasible": (pulp.LpStatusOptimal, pulp.LpSolutionIntegerFeasible),
    "infeasible": (pulp.LpStatusInfeasible, pulp.LpSolutionInfeasible),
    "unbounded": (pulp.LpStatusUnbounded, pulp.LpSolutionUnbounded),
    "unknown": (pulp.LpStatusNotSolved, pulp.LpSolutionNoSolutionFound),
}
_ATTRIBUTES = ("timeLimit", "gapRel", "gapAbs", "threads")  # of some of PuLP's own solvers


class ChapSolver(pulp.LpSolver):  # type: ignore[misc]
    """`problem.solve(ChapSolver(timeLimit=10))`, with PuLP's options and those of `chap.solve`."""

    name = "CHAP"

    def __init__(
        self,
        mip: bool = True,
        msg: bool = False,
        timeLimit: float | None = None,  # noqa: N803
        warmStart: bool = False,  # noqa: N803
        **options: Any,
    ) -> None:
        super().__init__(mip=mip, msg=msg, timeLimit=timeLimit, warmStart=warmStart, **options)

    def available(self) -> bool:
        return True

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.options, twin.optionsDict = copy.copy(self.options), dict(self.optionsDict)
        return twin

    def actualSolve(self, lp: pulp.LpProblem, **options: Any) -> int:  # noqa: N802
        members = (member for _, _, members in _sets(lp) for member in members)
        variables, rows = list(dict.fromkeys([*lp.variables(), *members])), list(lp.constraints())
        settings = self._settings(self.optionsDict | options, variables)
        model = _model(lp, variables, rows, self.mip)
        result = solve(model, settings)
        _assign(variables, rows, None)
        if model is not None and result.x is not None:
            _assign(variables, rows, result.x.tolist())
            sizes = row_sizes(model, result.x)
            if violated := _first_violated(variables, rows, model, sizes) or _violated_set(lp):
                _assign(variables, rows, None)
                lp.assignStatus(*_STATUSES["unknown"])
                raise pulp.PulpSolverError(f"CHAP's solution violates {violated}")
        lp.assignStatus(*_STATUSES[result.status])
        return int(lp.status)

    def _settings(self, options: dict[str, Any], variables: list[Any]) -> Settings:
        """They are read at each solve, since users change a solver's attributes."""
        attributes = {name: getattr(self, name, None) for name in _ATTRIBUTES}
        if options.pop("warmStart", False):
            attributes["start"] = np.array([variable.varValue for variable in variables], float)
        if not options.get("keepFiles"):
            options.pop("keepFiles", None)
        listed, unused = _parse(self.options)
        return Settings.of(
            attributes, listed, options, prints=self.msg, unused=unused, stacklevel=4
        )


# PuLP has no public way to add to the solvers that getSolver and getSolverFromJson know.
pulp.apis._all_solvers.append(ChapSolver)


def _parse(options: Iterable[Any]) -> tuple[dict[str, Any], list[str]]:
    """The values in PuLP's `options`, as pairs, "name value" or "name=value"; and the rest."""
    values, rest = {}, []
    for option in options.items() if isinstance(options, Mapping) else options:
        parts = (
            re.split(r"[\s=]+", option.strip(), maxsplit=1) if isinstance(option, str) else option
        )
        match parts:
            case (name, value):
                values[name] = value
            case _:
                rest.append(str(option))
    return values, rest


def _sets(lp: pulp.LpProblem) -> list[tuple[int, str, list[Any]]]:
    """Each special ordered set's type, name and members."""
    return [
        (kind, name, by_weight(weights.keys(), weights.values()))
        for kind, sets in ((1, lp.sos1), (2, lp.sos2))
        for name, weights in sets.items()
    ]


def _model(
    lp: pulp.LpProblem, variables: list[Any], rows: list[Any], mip: bool
) -> chap.Model | None:
    column = {variable: j for j, variable in enumerate(variables)}  # they hash by identity
    objective = lp.objective or pulp.LpAffineExpression()
    entries = [(i, column[v], a) for i, row in enumerate(rows) for v, a in row.items()]
    row_of, column_of, values = np.array(entries, float).reshape(-1, 3).T
    places = row_of.astype(int), column_of.astype(int)
    return new_model(
        [variable.name for variable in variables],
        [row.name or f"constraint {number}" for number, row in enumerate(rows, 1)],
        cost=[objective.get(variable, 0.0) for variable in variables],
        matrix=sp.coo_array((values, places), shape=(len(rows), len(variables))),
        row_lower=[-np.inf if row.sense == pulp.LpConstraintLE else -row.constant for row in rows],
        row_upper=[np.inf if row.sense == pulp.LpConstraintGE else -row.constant for row in rows],
        lower=[-np.inf if v.lowBound is None else v.lowBound for v in variables],
        upper=[np.inf if v.upBound is None else v.upBound for v in variables],
        integer=[bool(mip) and variable.cat == pulp.LpInteger for variable in variables],
        offset=objective.constant,
        maximize=lp.sense == pulp.LpMaximize,
        sos1=[[column[v] for v in members] for kind, _, members in _sets(lp) if kind == 1],
        sos2=[[column[v] for v in members] for kind, _, members in _sets(lp) if kind == 2],
    )


def _assign(variables: list[Any], rows: list[Any], x: list[float] | None) -> None:
    """This also clears the duals that another solver may have left."""
    for j, variable in enumerate(variables):
        variable.varValue, variable.dj = None if x is None else x[j], None
    for row in rows:
        row.slack, row.pi = None if x is None else -float(row.constant) - _activity(row), None


def _activity(row: Any) -> float:
    """PuLP's own `value` fails on coefficients that are Decimals."""
    return math.fsum(float(a) * variable.varValue for variable, a in row.items())


def _violated_set(lp: pulp.LpProblem) -> str | None:
    for kind, name, members in _sets(lp):
        if not is_ordered_set((member.varValue for member in members), kind):
            return f"the SOS{kind} {name}"
    return None


def _first_violated(
    variables: list[Any], rows: list[Any], model: chap.Model, sizes: list[float]
) -> str | None:
    """Judged by PuLP's objects, so that a mistake in the translation cannot pass."""
    for variable in variables:
        if not is_within(variable.varValue, variable.lowBound, variable.upBound):
            return f"the bounds of {variable.name}"
    for row, name, size in zip(rows, model.row_names, sizes, strict=True):
        if not is_within(_activity(row), row.getLb(), row.getUb(), size):
            return name
    return None
