"""CHAP as a primal heuristic of SCIP."""

import contextlib
import sys
import threading
from types import FrameType
from typing import Any

import numpy as np

from chap.plugins._extras import needs_extra
from chap.plugins._resumption import on_resumption
from chap.plugins._search_process import Point, SearchProcess
from chap.runtime.garbage import without_garbage_collection

with needs_extra("scip"):
    import pyscipopt
    from pyscipopt import SCIP_HEURTIMING, SCIP_LPSOLSTAT, SCIP_RESULT, SCIP_STAGE

    from chap.plugins._scip_model import Translation

__all__ = ["attach"]

WATCH_SECONDS = 0.02
_UNFINISHED = (SCIP_STAGE.PRESOLVING, SCIP_STAGE.PRESOLVED, SCIP_STAGE.SOLVING)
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

    CHAP sees what a `chap.Model` can hold. SCIP checks each solution against the whole model.
    """
    heuristic = _Heuristic(SearchProcess(lead, options))
    model.includeHeur(heuristic, "chap", "CHAP", "C", priority=10**7, timingmask=_TIMING)


class _Heuristic(pyscipopt.Heur):  # type: ignore[misc]
    """SCIP's thread calls all but `_watch`, which has its own and shares only `_end`."""

    def __init__(self, search: SearchProcess) -> None:
        self._search = search
        self._translation: Translation  # of each search
        self._ended = threading.Event()  # each search has its own
        self._ended.set()
        self._ending = threading.Lock()

    def heurexec(self, heurtiming: int, nodeinfeasible: bool) -> dict[str, int]:
        is_stored = False
        with self._search.guarded():
            if self._ended.is_set():
                is_stored = self._begin(sys._getframe().f_back)
            else:
                self._send_to_chap(has_lp=bool(heurtiming & SCIP_HEURTIMING.DURINGLPLOOP))
                is_stored = (x := self._search.poll()) is not None and self._try(x)
        return {"result": SCIP_RESULT.FOUNDSOL if is_stored else SCIP_RESULT.DIDNOTFIND}

    def heurexit(self) -> None:
        self._end(self._ended)
        self._search.end()  # its process waits even if no search has begun

    def _begin(self, caller: FrameType | None) -> bool:
        """Give CHAP its lead, and say whether SCIP has stored a solution of it."""
        model, is_stored = self.model, False
        ended = self._ended = threading.Event()
        try:
            with without_garbage_collection():  # which would take a third of the time
                self._translation = Translation(model)
            if (translated := self._translation.model) is not None:
                start = self._values(model.getBestSol()) if model.getNSols() else None
                left = model.getParam("limits/time") - model.getSolvingTime()
                self._search.begin(translated, left, start)
                for x in self._search.lead():
                    is_stored |= self._try(x)
            return is_stored
        finally:
            # SCIP calls nothing back when a limit stops its LP, and `optimize` cannot be wrapped.
            if not on_resumption(caller, lambda: self._hand_over(ended)):
                threading.Thread(None, self._watch, "chap-watch", [ended], daemon=True).start()

    def _hand_over(self, ended: threading.Event) -> None:
        """SCIP has just returned. Unless it has a proof, it still takes solutions."""
        with self._search.guarded():
            if not ended.is_set() and (model := self.model).getStage() in _UNFINISHED:
                held = model.getSolObjVal(model.getBestSol()) if model.getNSols() else None
                if (x := self._search.last(held)) is not None and self._try(x):
                    model.getBestSol()  # `getVal` reads the solution that this last returned
        self._end(ended)

    def _end(self, ended: threading.Event) -> None:
        with self._ending:
            if not ended.is_set():
                self._search.end()
                ended.set()

    def _try(self, x: Point) -> bool:
        solution, x = self.model.createOrigSol(self), self._translation.with_slacks(x)
        for j in np.flatnonzero(x).tolist():
            self.model.setSolVal(solution, self._translation.variables[j], x[j])
        return bool(self.model.trySol(solution, printreason=False))

    def _send_to_chap(self, has_lp: bool) -> None:
        model, search = self.model, self._search
        if model.getNSols() and search.is_improvement(
            objective := model.getSolObjVal(model.getBestSol())
        ):
            search.offer(objective, self._values(model.getBestSol()))
        if has_lp and search.is_lp_due() and model.getLPSolstat() == SCIP_LPSOLSTAT.OPTIMAL:
            search.offer_lp(self._values(None))

    def _values(self, solution: Any) -> Point:
        values = [self.model.getSolVal(solution, v) for v in self._translation.variables]
        return self._translation.without_slacks(np.array(values))

    def _watch(self, ended: threading.Event) -> None:
        """Under a debugger, end the search when SCIP stops or returns from `presolve`.

        A solve leaves the stage "presolved" at once, so staying there means `presolve` returned.
        """
        was_presolved = False
        with contextlib.suppress(ReferenceError):  # the model is gone
            while not ended.wait(WATCH_SECONDS) and self.model.getStatus() == "unknown":
                is_presolved = self.model.getStage() == SCIP_STAGE.PRESOLVED
                if is_presolved and was_presolved:
                    break
                was_presolved = is_presolved
        self._end(ended)
