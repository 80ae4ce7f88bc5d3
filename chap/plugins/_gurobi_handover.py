"""Gives Gurobi a solution after its solve, by a second one that ends once it has seen it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import gurobipy
from gurobipy import GRB

from chap.plugins._search_process import Point

# A callback can set these limits to 0, and so end the second solve with the status of the first.
_SETTABLE = {GRB.TIME_LIMIT: "TimeLimit", GRB.WORK_LIMIT: "WorkLimit", GRB.NODE_LIMIT: "NodeLimit"}
# These count over both solves, and would end the second at once.
_LIFTED = ("NodeLimit", "IterationLimit", "SolutionLimit", "BestObjStop", "BestBdStop")
_UNFINISHED = (
    *_SETTABLE,
    *(GRB.INTERRUPTED, GRB.ITERATION_LIMIT, GRB.SOLUTION_LIMIT, GRB.USER_OBJ_LIMIT),
)


class Handover:
    """Gurobi looks at a callback's solution only at a node, and at a MIP start before all else.

    A start would cost it its tree. So it gets one only if it has stopped before its first node.
    """

    def __init__(self, model: gurobipy.Model, optimize: Callable[..., None]) -> None:
        self._model, self._optimize = model, optimize
        self._added = range(0)  # the numbers of our starts

    def is_possible(self) -> bool:
        return self._model.Status in _UNFINISHED

    def give(self, x: Point, has_tree: bool, judge: Callable[[Any, int], None] | None) -> None:
        """`judge` is the user's callback, which may reject a solution with a lazy constraint."""
        model, codes = self._model, GRB.Callback
        variables, status = model.getVars(), model.Status
        limit = _SETTABLE.get(status)
        is_given = not has_tree

        def callback(model: gurobipy.Model, where: int) -> None:
            nonlocal is_given
            if where == codes.MIPSOL:
                if judge:
                    judge(model, where)
                return
            if where == codes.MIPNODE and not is_given:
                model.cbSetSolution(variables, x.tolist())
                model.cbUseSolution()
                is_given = True
            if is_given and limit:
                model.cbSetParam(limit, 0)
            elif is_given:
                model.terminate()

        if not has_tree:
            own = [model.getAttr("X", variables)] if model.SolCount else []
            self._add_starts([x.tolist(), *own])
        wheres = [codes.PRESOLVE, codes.MIP, codes.MIPSOL, codes.MIPNODE]
        with _without_limits(model):
            self._optimize(callback, wheres)
        if has_tree and model.Status != status and model.Status == GRB.INTERRUPTED:
            self._optimize(callback, wheres)  # the limit is back, and ends this one at once

    def remove_starts(self) -> None:
        """Before the next solve. Right after the last one, it would discard the solution."""
        if self._added and self._model.NumStart == self._added.stop:
            self._model.NumStart = self._added.start
            self._model.update()
        self._added = range(0)

    def _add_starts(self, starts: list[list[float]]) -> None:
        model = self._model
        first, chosen = max(model.NumStart, 1), model.Params.StartNumber  # start 0 is the user's
        self._added = range(first, first + len(starts))
        model.NumStart = self._added.stop
        model.update()
        for number, start in zip(self._added, starts, strict=True):
            model.Params.StartNumber = number
            model.setAttr("Start", model.getVars(), start)
        model.update()
        model.Params.StartNumber = chosen


@contextlib.contextmanager
def _without_limits(model: gurobipy.Model) -> Iterator[None]:
    """Afterwards each limit is as it was. Only changes are made, since Gurobi logs each one."""
    before = {name: model.getParamInfo(name) for name in (*_LIFTED, *_SETTABLE.values())}
    try:
        for name in _LIFTED:
            _, _, value, *_, default = before[name]
            if value != default:
                model.setParam(name, default)
        yield
    finally:
        for name, (_, _, value, *_) in before.items():
            if model.getParamInfo(name)[2] != value:
                model.setParam(name, value)
