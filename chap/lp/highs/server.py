"""The child processes. One imports HiGHS, and forks a session for each socket that it is sent.

It imports neither SciPy nor Numba, so that it starts fast.
"""

import os
import signal
import socket
import time
from collections.abc import Collection
from multiprocessing.connection import Connection
from typing import Any

import highspy
import numpy as np

from chap.runtime.child import fork

# Probing, enumeration and dual probing take most of presolve's time and remove little more.
_SLOW_PRESOLVE_RULES = 1 << 15 | 1 << 16 | 1 << 20
_SUB_MIP = {
    "mip_heuristic_run_feasibility_jump": False,  # it ignores interrupts
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 1,
    "mip_rel_gap": 1e-6,
    "presolve_rule_off": _SLOW_PRESOLVE_RULES,
}
_TREE = {
    "presolve": "off",  # its reductions have given false proofs
    "mip_heuristic_run_feasibility_jump": False,
    "mip_rel_gap": 0.0,
}
_LP_STATUS = {
    highspy.HighsModelStatus.kOptimal: "optimal",
    highspy.HighsModelStatus.kInfeasible: "infeasible",
    highspy.HighsModelStatus.kUnbounded: "unbounded",
    highspy.HighsModelStatus.kObjectiveBound: "cut off",
}
_BASIS_STATUS = [highspy.HighsBasisStatus(code) for code in range(5)]


class Session:
    """One HiGHS instance. `HighsProcess.call` names its methods."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._highs = connection, highspy.Highs()
        self._highs.silent()
        self._set_options({"threads": 1, "small_matrix_value": 1e-12, "large_matrix_value": 1e20})

    def _set_options(self, options: dict[str, Any]) -> None:
        for name, value in options.items():
            if self._highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
                raise ValueError(f"HiGHS refused the option {name}={value!r}")

    def load(self, program: dict[str, Any]) -> bool:
        """Take a model. False if HiGHS altered it, so that its proofs would not hold."""
        status = self._highs.passModel(
            len(program["cost"]),
            len(program["row_lower"]),
            len(program["value"]),
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMinimize),
            0.0,
            *(program[key] for key in ("cost", "lower", "upper", "row_lower", "row_upper")),
            *(program[key].astype(np.int32) for key in ("start", "index")),
            program["value"],
            program["integer"].astype(np.int32),
        )
        if status == highspy.HighsStatus.kError:
            raise ValueError("HiGHS refused the model; its numbers may be too large")
        return bool(status == highspy.HighsStatus.kOk)

    def solve_mip(
        self, program: dict[str, Any], options: dict[str, Any], seconds: float
    ) -> dict[str, Any]:
        """`seconds` limits the CPU time, since the wall clock runs on during a pause."""
        highs, deadline = self._highs, time.process_time() + seconds

        def interrupt_when_due(event: Any) -> None:
            event.interrupt(time.process_time() > deadline)

        self._set_options(_SUB_MIP | options)
        self.load(program)
        highs.cbMipInterrupt.subscribe(interrupt_when_due)
        highs.run()
        highs.cbMipInterrupt.clear()
        solution = highs.getSolution()
        return {
            "x": np.array(solution.col_value) if solution.value_valid else None,
            "is_closed": highs.getModelStatus() != highspy.HighsModelStatus.kInterrupt
            and highs.getInfo().mip_node_count < options["mip_max_nodes"],
            "nodes": max(highs.getInfo().mip_node_count, 0),
        }

    def branch_and_cut(
        self, program: dict[str, Any], options: dict[str, Any], start: Any, interval: float
    ) -> dict[str, Any]:
        """Reports after each interval of CPU time, and waits for a call with a solution or None.

        The last report has the key `is_proven`.
        """
        highs, due = self._highs, 0.0
        ours, theirs = None, start

        def keep(event: Any) -> None:
            nonlocal ours
            ours = np.array(event.data_out.mip_solution)

        def report(event: Any) -> None:
            nonlocal ours, theirs, due
            if ours is not None or time.process_time() >= due:
                self._connection.send({"x": ours, "bound": event.data_out.mip_dual_bound})
                _, (given,) = self._connection.recv()
                ours, theirs = None, theirs if given is None else given
                due = time.process_time() + interval

        def hand_in(event: Any) -> None:
            nonlocal theirs
            if theirs is not None:
                event.data_in.setSolution(theirs)
                theirs = None

        self._set_options(_TREE | options)
        is_unaltered = self.load(program)
        highs.cbMipImprovingSolution.subscribe(keep)
        highs.cbMipInterrupt.subscribe(report)
        highs.cbMipUserSolution.subscribe(hand_in)
        highs.run()
        is_optimal = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        bound = highs.getInfo().mip_dual_bound
        return {"x": ours, "bound": bound, "is_proven": is_optimal and is_unaltered}

    def solve(
        self, options: dict[str, Any], changes: dict[str, Any], extras: Collection[str]
    ) -> dict[str, Any]:
        """Apply `changes` (cost, bounds, sides, basis) and solve the LP.

        `extras` may ask for a "certificate" (duals or a ray) and for the "basis".
        """
        highs = self._highs
        self._set_options(options)
        if (cost := changes.get("cost")) is not None:
            highs.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), cost)
        for name, change in (("bounds", highs.changeColsBounds), ("sides", highs.changeRowsBounds)):
            if name in changes:
                index, lower, upper = changes[name]
                change(len(index), index.astype(np.int32), lower, upper)
        if (statuses := changes.get("basis")) is not None:
            basis = highspy.HighsBasis()
            basis.col_status, basis.row_status = (
                [_BASIS_STATUS[code] for code in part.tolist()] for part in statuses
            )
            basis.valid, basis.alien = True, False
            highs.setBasis(basis)
        highs.run()
        info, solution = highs.getInfo(), highs.getSolution()
        answer = {
            "status": _LP_STATUS.get(highs.getModelStatus(), "unfinished"),
            "x": np.array(solution.col_value) if solution.value_valid else None,
            "iterations": max(info.simplex_iteration_count, 0),
        }
        if "certificate" in extras and solution.dual_valid:
            answer["duals"] = np.array(solution.row_dual)
        if "certificate" in extras and answer["status"] in ("infeasible", "unbounded"):
            is_dual = answer["status"] == "infeasible"
            _, has_ray, ray = highs.getDualRay() if is_dual else highs.getPrimalRay()
            answer["ray"] = np.array(ray) if has_ray else None
        if "basis" in extras and (basis := highs.getBasis()).valid:
            answer["reduced_costs"] = np.array(solution.col_dual) if solution.dual_valid else None
            answer["basis"] = _as_arrays(basis)
        return answer

    def cross_over(self, program: dict[str, Any], point: dict[str, Any]) -> Any:
        """A basis near a primal and dual point, or None. It is as optimal as that is accurate."""
        self.load(program)
        solution = highspy.HighsSolution()
        solution.col_value, solution.row_value = point["x"], point["activity"]
        solution.col_dual, solution.row_dual = point["reduced_costs"], point["duals"]
        solution.value_valid = solution.dual_valid = True
        self._highs.crossover(solution)
        return _as_arrays(basis) if (basis := self._highs.getBasis()).valid else None


def _as_arrays(basis: Any) -> tuple[Any, ...]:
    return tuple(np.array(part, dtype=np.int8) for part in (basis.col_status, basis.row_status))


def serve(connection: Connection) -> None:
    session = Session(connection)
    connection.send(os.getpid())
    while True:
        method, arguments = connection.recv()
        try:
            answer = getattr(session, method)(*arguments)
        except Exception as error:
            answer = RuntimeError(str(error))
        connection.send(answer)


def fork_sessions(descriptor: int) -> None:
    """Serve the parent's socket: a message brings a socket for a new session, or a pid to end.

    A session is reaped only on that request, so until then the parent can safely signal its pid.
    """
    parent, sessions = socket.socket(fileno=descriptor), set()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # comes when the parent dies with a session paused
    try:
        parent.send(b"!")
        while (received := socket.recv_fds(parent, 4, 1))[0]:  # nothing once the parent is gone
            message, descriptors, *_ = received
            if descriptors:
                sessions.add(_fork(parent, descriptors[0]))
            elif (pid := int.from_bytes(message)) in sessions:
                sessions.remove(pid)
                _end([pid])
    finally:
        _end(sessions)


def _fork(parent: socket.socket, descriptor: int) -> int:
    if pid := fork():
        os.close(descriptor)
        return pid
    try:
        parent.close()
        serve(Connection(descriptor))
    finally:
        os._exit(0)


def _end(sessions: Collection[int]) -> None:
    for pid in sessions:
        os.kill(pid, signal.SIGKILL)
    for pid in sessions:
        os.waitpid(pid, 0)
