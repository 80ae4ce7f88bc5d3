"""CHAP as a solver for PuLP."""

from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._extras import needs_extra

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


class ChapSolver(pulp.LpSolver):  # type: ignore[misc]
    """`problem.solve(ChapSolver(timeLimit=10))`. Further options are those of `chap.solve`."""

    name = "CHAP"

    def __init__(
        self,
        mip: bool = True,
        msg: bool = False,
        timeLimit: float | None = None,  # noqa: N803
        warmStart: bool = False,  # noqa: N803
        **options: Any,
    ) -> None:
        super().__init__(mip=mip, msg=msg, timeLimit=timeLimit)
        self._warm_start = warmStart
        self._options: dict[str, Any] = (
            {} if timeLimit is None else {"time_limit": timeLimit}
        ) | options

    def available(self) -> bool:
        return True

    def actualSolve(self, lp: pulp.LpProblem) -> int:  # noqa: N802
        if lp.sos1 or lp.sos2:
            raise pulp.PulpSolverError("CHAP does not support SOS constraints")
        variables = lp.variables()
        options: dict[str, Any] = {"on_incumbent": print} if self.msg else {}
        if self._warm_start:
            options["start"] = np.array([variable.varValue for variable in variables], float)
        model = _model(lp, variables, self.mip)
        result = chap.solve(model, **options | self._options)
        values = [None] * len(variables) if result.x is None else result.x.tolist()
        for variable, value in zip(variables, values, strict=True):
            variable.varValue = value
        if result.x is not None:
            activities = (model.matrix @ result.x).tolist()
            for row, activity in zip(lp.constraints(), activities, strict=True):
                row.slack = -row.constant - activity
        lp.assignStatus(*_STATUSES[result.status])
        return int(lp.status)


def _model(lp: pulp.LpProblem, variables: list[Any], mip: bool) -> chap.Model:
    column = {variable.name: j for j, variable in enumerate(variables)}
    rows, objective = list(lp.constraints()), lp.objective or pulp.LpAffineExpression()
    entries = [(i, column[v.name], a) for i, row in enumerate(rows) for v, a in row.items()]
    row_of, column_of, values = np.array(entries).reshape(-1, 3).T
    places = row_of.astype(int), column_of.astype(int)
    return chap.Model(
        [objective.get(variable, 0.0) for variable in variables],
        sp.coo_array((values, places), shape=(len(rows), len(variables))),
        row_lower=[-np.inf if row.sense == pulp.LpConstraintLE else -row.constant for row in rows],
        row_upper=[np.inf if row.sense == pulp.LpConstraintGE else -row.constant for row in rows],
        lower=[-np.inf if v.lowBound is None else v.lowBound for v in variables],
        upper=[np.inf if v.upBound is None else v.upBound for v in variables],
        integer=[mip and variable.cat == pulp.LpInteger for variable in variables],
        offset=objective.constant,
        maximize=lp.sense == pulp.LpMaximize,
    )
