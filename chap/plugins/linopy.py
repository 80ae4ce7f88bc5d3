"""CHAP as a solver for linopy, which has no way to register one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins import _layer
from chap.plugins._extras import needs_extra
from chap.plugins._search_process import Point
from chap.plugins._settings import Settings
from chap.plugins._translation import host_model

with needs_extra("linopy"):
    import linopy
    from linopy.constants import (
        SOS_DIM_ATTR,
        SOS_TYPE_ATTR,
        Result,
        Solution,
        SolverReport,
        Status,
    )

__all__ = ["solve"]

_LOG_SWITCHES = ("log_to_console", "output_flag", "LogToConsole", "OutputFlag")


def solve(model: linopy.Model, *, warm_start: bool = False, **options: Any) -> tuple[str, str]:
    """In place of `model.solve(...)`. It returns the status and the termination condition.

    The options are those of `chap.solve`, and the usual ones of other solvers. With `warm_start`,
    the variables' present `solution` is the start.
    """
    matrices = model.matrices
    switches = [options.pop(name) for name in _LOG_SWITCHES if name in options]
    start = {"start": _start(model, matrices)} if warm_start else {}
    settings = Settings.of(start, options, prints=bool(switches) and all(switches), stacklevel=2)
    translated = _model(model, matrices)
    result = _layer.solve(translated, settings)
    model.reset_solution()
    model.solver, solution = None, Solution()
    if translated is not None and result.x is not None and result.status != "unbounded":
        if violated := _first_violated(model, matrices, result.x):
            raise RuntimeError(f"CHAP's solution violates {violated}")
        ends = (variable.range[1] for _, variable in model.variables.items())
        by_label = np.full(max(ends, default=0), np.nan)  # masked variables leave gaps
        by_label[matrices.vlabels] = result.x
        solution = Solution(by_label, objective=result.objective * model.objective.scaling)
    report = SolverReport(runtime=result.seconds, mip_gap=result.gap, dual_bound=result.bound)
    status, condition = model.assign_result(
        Result(_status(result), solution, solver_name="chap", report=report)
    )
    return status, condition


def _status(result: chap.Result) -> Status:
    """linopy calls every limit "ok", which here is kept for a search that has a solution."""
    limit = "time_limit" if result.ended_by == "time_limit" else "terminated_by_limit"
    condition = limit if result.status in ("feasible", "unknown") else result.status
    return Status.process(
        "ok" if result.status in ("optimal", "feasible") else "warning", condition
    )


def _start(model: linopy.Model, matrices: Any) -> Point | None:
    parts = [np.empty(0)]
    for _, variable in model.variables.items():
        is_used = variable.labels.values != -1
        known = variable.data.get("solution")
        values = np.nan if known is None else known.transpose(*variable.labels.dims).values
        parts.append(np.broadcast_to(values, is_used.shape)[is_used])
    start: Point = np.concatenate(parts) * matrices.var_scaling
    return None if np.isnan(start).all() else start


def _rows(matrices: Any) -> tuple[sp.csr_array, Any, Any]:
    """The matrix, the senses and the sides, with the indicators' rows last."""
    empty = sp.csr_array((0, len(matrices.vlabels)))
    blocks = [empty if block is None else block for block in (matrices.A, matrices.indicator_A)]
    return (
        sp.vstack(blocks, format="csr"),
        np.concatenate([matrices.sense, matrices.indicator_sense]).astype(str),
        np.concatenate([matrices.b, matrices.indicator_b]),
    )


def _sets(model: linopy.Model) -> Iterator[tuple[int, str, list[int]]]:
    """Each special ordered set's type, its variable's name, and its columns in order."""
    column = model.variables.label_index.label_to_pos
    for name, variable in model.variables.sos.items():
        labels = variable.labels.transpose(..., variable.attrs[SOS_DIM_ATTR]).values
        for members in labels.reshape(-1, labels.shape[-1]):
            if len(used := members[members != -1]):
                yield int(variable.attrs[SOS_TYPE_ATTR]), name, column[used].tolist()


def _name(group: Any, label: int) -> str:
    name, coordinates = group.get_label_position(int(label))
    return f"{name}[{', '.join(map(str, coordinates.values()))}]" if coordinates else str(name)


def _row_name(model: linopy.Model, matrices: Any, row: int) -> str:
    if row < len(matrices.b):
        return _name(model.constraints, matrices.clabels[row])
    return f"indicator {row - len(matrices.b) + 1}"


def _model(model: linopy.Model, matrices: Any) -> chap.Model | None:
    """The objective is unscaled, so that a target, a gap and the log are in the user's units."""
    matrix, sense, rhs = _rows(matrices)
    is_binary, scaling = matrices.vtypes == "B", model.objective.scaling
    switches = zip(
        matrices.indicator_binvar.tolist(), matrices.indicator_binval.tolist(), strict=True
    )
    sets = list(_sets(model))
    return host_model(
        lambda: (
            (_name(model.variables, label) for label in matrices.vlabels),
            (_row_name(model, matrices, row) for row in range(len(rhs))),
        ),
        cost=matrices.c / scaling,
        matrix=matrix,
        row_lower=np.where(sense == "<", -np.inf, rhs),
        row_upper=np.where(sense == ">", np.inf, rhs),
        lower=np.where(is_binary, matrices.lb.clip(min=0), matrices.lb),
        upper=np.where(is_binary, matrices.ub.clip(max=1), matrices.ub),
        integer=is_binary | (matrices.vtypes == "I"),
        semicontinuous=matrices.vtypes == "S",
        maximize=model.sense == "max",
        quadratic_cost=None if matrices.Q is None else matrices.Q / (2 * scaling),
        indicators=dict(enumerate(switches, len(matrices.b))),
        sos1=[members for kind, _, members in sets if kind == 1],
        sos2=[members for kind, _, members in sets if kind == 2],
    )


def _first_violated(model: linopy.Model, matrices: Any, x: Point) -> str | None:
    """Judged by linopy's own matrices, so that a mistake in the translation cannot pass."""
    for j, value in enumerate(x.tolist()):
        is_off = matrices.vtypes[j] == "S" and _layer.is_within(value, 0, 0)
        if not is_off and not _layer.is_within(value, matrices.lb[j], matrices.ub[j]):
            return f"the bounds of {_name(model.variables, matrices.vlabels[j])}"
    matrix, senses, rhs = _rows(matrices)
    is_on = x[matrices.indicator_binvar].round() == matrices.indicator_binval
    activities, sizes = matrix @ x, abs(matrix) @ abs(x)
    for row in np.flatnonzero(np.concatenate([np.ones(len(matrices.b), bool), is_on])).tolist():
        lower, upper = (None if senses[row] == open_side else rhs[row] for open_side in "<>")
        if not _layer.is_within(activities[row], lower, upper, sizes[row]):
            return _row_name(model, matrices, row)
    for kind, name, members in _sets(model):
        if not _layer.is_ordered_set(x[members], kind):
            return f"the SOS{kind} on {name}"
    return None
