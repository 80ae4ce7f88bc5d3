"""CHAP as a primal heuristic of HiGHS."""

import time
from collections.abc import Callable
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._highs_checks import Checks
from chap.plugins._search_process import SearchProcess
from chap.plugins._translation import host_model

__all__ = ["attach"]

# HiGHS stops early, so that the last solution is checked within the time limit: by so many checks,
# and so many seconds for both solvers to stop, but by no more than a part of its time.
RESERVED_CHECKS, RESERVED_SECONDS, MOST_RESERVED = 2.0, 0.2, 0.1
_Status = highspy.HighsModelStatus
# With any other status, there is no solution to improve on, or HiGHS has failed.
_IMPROVABLE = (
    _Status.kOptimal,  # within its gap
    _Status.kTimeLimit,
    _Status.kIterationLimit,
    _Status.kSolutionLimit,
    _Status.kObjectiveTarget,
    _Status.kInterrupt,
)


def attach(highs: highspy.Highs, *, lead: float | None = None, **options: Any) -> None:
    """Run CHAP during each `run`, `solve`, `optimize`, `minimize` or `maximize` of a MIP.

    The options are those of `chap.Search`. HiGHS checks each solution itself.
    """
    search, checks = SearchProcess(lead, options), Checks(highs)

    def with_chap(solve: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: _Solve(highs, search, checks).run(solve)

    for name in ("run", "solve"):  # the others call `solve`
        setattr(highs, name, with_chap(getattr(highs, name)))


class _Solve:
    """One solve of HiGHS, with CHAP's lead before it and CHAP's last solution after it.

    HiGHS's callback asks for solutions only after presolve, seldom, and not at the end.
    """

    def __init__(self, highs: highspy.Highs, search: SearchProcess, checks: Checks) -> None:
        self._highs, self._search, self._checks = highs, search, checks
        self._time_limit = highs.getOptionValue("time_limit")[1]
        self._started = time.monotonic()
        self._columns, self._takes_solutions = highs.getNumCol(), True

    def run(self, solve: Callable[[], Any]) -> Any:
        highs, search = self._highs, self._search
        try:
            with search.guarded():
                if self._begin():
                    self._lead()
            status = self._side_by_side(solve)
            with search.guarded():
                if highs.getModelStatus() in _IMPROVABLE:
                    self._hand_over()
            return status
        finally:
            search.end()
            highs.setOptionValue("time_limit", self._time_limit)

    def _left(self) -> float:
        return max(self._started + self._time_limit - time.monotonic(), 1e-3)

    def _begin(self) -> bool:
        """Start the search, and say whether this is a model for CHAP."""
        highs = self._highs
        lp, known = highs.getLp(), highs.getSolution()
        kinds = np.array(lp.integrality_, dtype=np.int8)
        if not kinds.any() or highs.getOptionValue("solve_relaxation")[1]:
            return False
        if highs.getHessianNumNz() or highs.getNumLinearObjectives():
            return False
        if (model := _model(lp, kinds)) is None:
            return False
        start = None
        if known.value_valid and len(values := np.array(known.col_value)) == lp.num_col_:
            start = np.where(np.isfinite(values), values, np.nan)
        # HiGHS 1.16 adds a column for each of these, and crashes on a solution from a callback.
        self._takes_solutions = not model.semicontinuous.any()
        self._search.begin(model, self._left(), start)
        return True

    def _lead(self) -> None:
        """Leave the best solution that HiGHS accepts, or else the user's, as its start."""
        highs, start, has_checked = self._highs, self._highs.getSolution(), False
        longest = time.monotonic() - self._started  # a check takes about as long as the translation
        for x in self._search.lead():
            started, has_checked = time.monotonic(), True
            if self._checks.check(x, self._left()) is not None:
                start = highs.getSolution()
            longest = max(longest, time.monotonic() - started)
            if highs.getModelStatus() in (_Status.kInterrupt, _Status.kObjectiveTarget):
                break
        if has_checked and start.value_valid:
            highs.setSolution(start)
        left, reserve = self._left(), RESERVED_CHECKS * longest + RESERVED_SECONDS
        highs.setOptionValue("time_limit", left - min(reserve, MOST_RESERVED * left))

    def _side_by_side(self, solve: Callable[[], Any]) -> Any:
        highs = self._highs
        highs.cbMipImprovingSolution.subscribe(self._send_to_chap)
        highs.cbMipUserSolution.subscribe(self._send_to_highs)
        try:
            return solve()
        finally:
            highs.cbMipImprovingSolution.unsubscribe(self._send_to_chap)
            highs.cbMipUserSolution.unsubscribe(self._send_to_highs)

    def _send_to_chap(self, event: Any) -> None:
        with self._search.guarded():
            found = event.data_out
            self._search.offer(found.objective_function_value, found.mip_solution[: self._columns])

    def _send_to_highs(self, event: Any) -> None:
        with self._search.guarded():
            # There is room for one solution, and that of the user's own callback comes first.
            has_room = self._takes_solutions and not event.data_in.user_has_solution
            if has_room and (x := self._search.poll()) is not None:
                event.data_in.setSolution(x)
                event.data_in.user_has_solution = True

    def _hand_over(self) -> None:
        if (x := self._search.last(self._checks.objective())) is not None:
            self._checks.improve(x)


def _model(lp: Any, kinds: Any) -> chap.Model | None:
    stored, known = lp.a_matrix_, highspy.HighsVarType
    layout = sp.csc_array if stored.format_ == highspy.MatrixFormat.kColwise else sp.csr_array
    return host_model(
        lambda: (lp.col_names_ or None, lp.row_names_ or None),
        cost=lp.col_cost_,
        matrix=layout(
            (stored.value_, stored.index_, stored.start_), shape=(lp.num_row_, lp.num_col_)
        ),
        row_lower=lp.row_lower_,
        row_upper=lp.row_upper_,
        lower=lp.col_lower_,
        upper=lp.col_upper_,
        integer=np.isin(kinds, (int(known.kInteger), int(known.kSemiInteger))),
        semicontinuous=np.isin(kinds, (int(known.kSemiContinuous), int(known.kSemiInteger))),
        offset=lp.offset_,
        maximize=lp.sense_ == highspy.ObjSense.kMaximize,
    )
