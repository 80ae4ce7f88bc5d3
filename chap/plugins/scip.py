"""CHAP as a primal heuristic of SCIP."""

import contextlib
import logging
import threading
import time
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._companion import Companion, Point
from chap.plugins._extras import needs_extra

with needs_extra("scip"):
    import pyscipopt
    from pyscipopt import SCIP_HEURTIMING, SCIP_LPSOLSTAT, SCIP_RESULT

__all__ = ["attach"]

log = logging.getLogger("chap")

WATCH_SECONDS = 0.02
_TIMING = (
    SCIP_HEURTIMING.BEFOREPRESOL
    | SCIP_HEURTIMING.DURINGPRESOLLOOP
    | SCIP_HEURTIMING.BEFORENODE
    | SCIP_HEURTIMING.DURINGLPLOOP
    | SCIP_HEURTIMING.AFTERLPNODE
    | SCIP_HEURTIMING.AFTERPSEUDONODE
)


def attach(model: pyscipopt.Model, *, lead: float | None = None, **options: Any) -> None:
    """Run CHAP during each `model.optimize()`. The options are those of `chap.Search`.

    CHAP sees the linear constraints only. SCIP checks each solution against all of them.
    """
    heuristic = _Heuristic(Companion(lead, options))
    model.includeHeur(heuristic, "chap", "CHAP", "C", priority=10**7, timingmask=_TIMING)


class _Heuristic(pyscipopt.Heur):  # type: ignore[misc]
    def __init__(self, companion: Companion) -> None:
        self._companion = companion
        self._variables: list[Any] = []
        self._has_begun = False

    def heurexec(self, heurtiming: int, nodeinfeasible: bool) -> dict[str, int]:
        model, companion = self.model, self._companion
        if self._has_begun:
            self._tell(has_lp=heurtiming & SCIP_HEURTIMING.DURINGLPLOOP)
            x = companion.news()
        else:
            x = self._begin()
        if x is None:
            return {"result": SCIP_RESULT.DIDNOTFIND}
        solution = model.createOrigSol(self)
        for j in np.flatnonzero(x).tolist():
            model.setSolVal(solution, self._variables[j], x[j])
        is_stored = model.trySol(solution, printreason=False)
        return {"result": SCIP_RESULT.FOUNDSOL if is_stored else SCIP_RESULT.DIDNOTFIND}

    def heurexit(self) -> None:
        self._has_begun = False
        self._companion.end()

    def _begin(self) -> Point | None:
        model, self._has_begun = self.model, True
        self._variables = model.getVars()
        try:
            linear = _linear_part(model, self._variables)
        except chap.InputError as error:
            log.warning("SCIP goes on without CHAP: %s", error)
            return None
        start = self._values(model.getBestSol()) if model.getNSols() else None
        x = self._companion.begin(
            linear, model.getParam("limits/time") - model.getSolvingTime(), start
        )
        threading.Thread(target=self._watch, name="chap-watch", daemon=True).start()
        return x

    def _tell(self, has_lp: bool) -> None:
        model, companion = self.model, self._companion
        if model.getNSols() and companion.wants(
            objective := model.getSolObjVal(model.getBestSol())
        ):
            companion.offer(objective, self._values(model.getBestSol()))
        if has_lp and companion.wants_lp() and model.getLPSolstat() == SCIP_LPSOLSTAT.OPTIMAL:
            companion.offer_lp(self._values(None))

    def _values(self, solution: Any) -> list[float]:
        return [self.model.getSolVal(solution, variable) for variable in self._variables]

    def _watch(self) -> None:
        """SCIP makes no call when it stops at a limit, so its status is watched."""
        try:
            while self._has_begun and self.model.getStatus() == "unknown":
                time.sleep(WATCH_SECONDS)
        except ReferenceError:  # the model is gone
            pass
        self.heurexit()


def _linear_part(model: pyscipopt.Model, variables: list[Any]) -> chap.Model:
    column = {variable.ptr(): j for j, variable in enumerate(variables)}
    rows, members = [], []
    for row in model.getConss(transformed=False):
        if row.isLinearType() and row.isChecked():
            with contextlib.suppress(KeyError):  # a negated variable: the row is left to SCIP
                members.append([column[variable.ptr()] for variable in model.getConsVars(row)])
                rows.append(row)
    values = np.fromiter(chain.from_iterable(map(model.getConsVals, rows)), float)
    indices = np.fromiter(chain.from_iterable(members), np.int64)
    starts = np.cumsum([0, *map(len, members)])
    return chap.Model(
        [variable.getObj() for variable in variables],
        sp.csr_array((values, indices, starts), shape=(len(rows), len(variables))),
        row_lower=[model.getLhs(row) for row in rows],
        row_upper=[model.getRhs(row) for row in rows],
        lower=[variable.getLbOriginal() for variable in variables],
        upper=[variable.getUbOriginal() for variable in variables],
        integer=[variable.vtype() in ("BINARY", "INTEGER") for variable in variables],
        offset=model.getObjoffset(),
        maximize=model.getObjectiveSense() == "maximize",
    )
