"""Gives HiGHS a solution outside its solve, by a run that checks a MIP start and does no more."""

import math
from dataclasses import dataclass
from typing import Any

import highspy

from chap.plugins._layer import relative_gap
from chap.plugins._search_process import LEAST_GAIN, Point

LAST_CHECK_SECONDS = 1.0  # for the LP by which HiGHS mends a start that misses its tolerances
_ONLY_THE_START = {
    "presolve": "off",
    "mip_max_nodes": 0,
    "mip_heuristic_run_feasibility_jump": False,
    "read_solution_file": "",
    "output_flag": False,
}
_WORK = ("mip_node_count", "simplex_iteration_count", "ipm_iteration_count", "primal_dual_integral")


@dataclass(frozen=True)
class _Report:
    """What a solve has found out, and the run time at which the check after it ended."""

    status: Any
    info: dict[str, Any]
    run_time: float


class Checks:
    """A check makes HiGHS forget its last solve, and HiGHS has no way to be told again.

    So the object's `getModelStatus`, `getInfo` and `getInfoValue` are wrapped. They give that
    solve's status, bound and counts until the model changes or HiGHS runs again.
    """

    def __init__(self, highs: highspy.Highs) -> None:
        self._highs, self._run = highs, highs.run
        self._status, self._info = highs.getModelStatus, highs.getInfo
        self._info_value = highs.getInfoValue
        self._report: _Report | None = None
        vars(highs).update(
            getModelStatus=self._get_status, getInfo=self._get_info, getInfoValue=self._get_value
        )

    def objective(self) -> float | None:
        """Of the solution that HiGHS holds."""
        info = self._info()
        is_feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
        return float(info.objective_function_value) if info.valid and is_feasible else None

    def check(self, x: Point | list[float], seconds: float) -> float | None:
        """The objective, if HiGHS accepts the solution. The user's callbacks then get it."""
        highs, options = self._highs, _ONLY_THE_START | {"time_limit": seconds}
        before = {name: highs.getOptionValue(name)[1] for name in options}
        solution = highspy.HighsSolution()
        solution.col_value = x
        try:
            for name, value in options.items():
                highs.setOptionValue(name, value)
            highs.setSolution(solution)
            self._run()
        finally:
            for name, value in before.items():
                highs.setOptionValue(name, value)
        return self.objective()

    def improve(self, x: Point) -> None:
        """After a solve, put a better solution in the place of HiGHS's own, if it accepts that."""
        highs = self._highs
        status, info, held = self._status(), self._info(), self.objective()
        own, bound = highs.getSolution().col_value, info.mip_dual_bound
        sign = -1 if highs.getObjectiveSense()[1] == highspy.ObjSense.kMaximize else 1
        objective = self.check(x, LAST_CHECK_SECONDS)
        if held is not None and (objective is None or sign * objective > sign * held):
            objective = self.check(own, LAST_CHECK_SECONDS)
        gap = math.inf
        if objective is not None:
            if sign * (bound - objective) > LEAST_GAIN * max(1.0, abs(objective)):
                return  # a solution beyond the bound voids what the solve has claimed
            bound = sign * min(sign * bound, sign * objective)
            gap = relative_gap(objective, bound)
        kept = {name: getattr(info, name) for name in _WORK}
        kept |= {"mip_dual_bound": bound, "mip_gap": gap}
        self._report = _Report(status, kept, highs.getRunTime())

    def _current(self) -> _Report | None:
        if report := self._report:
            is_changed = self._status() == highspy.HighsModelStatus.kNotset
            if is_changed or self._highs.getRunTime() != report.run_time:
                self._report = None
        return self._report

    def _get_status(self) -> Any:
        return report.status if (report := self._current()) else self._status()

    def _get_info(self) -> Any:
        info = self._info()  # a copy
        if report := self._current():
            for name, value in report.info.items():
                setattr(info, name, value)
        return info

    def _get_value(self, name: str) -> Any:
        status, value = self._info_value(name)
        return status, report.info.get(name, value) if (report := self._current()) else value
