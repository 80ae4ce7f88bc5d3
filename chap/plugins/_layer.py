"""The solve behind every modelling layer: its log, and the checks of its answer."""

from __future__ import annotations  # `chap.milp` imports this while `chap` is being imported

import contextlib
import math
import queue
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import chap
from chap.model import feasibility
from chap.plugins._log import Log, open_log
from chap.plugins._settings import Settings

TOLERANCE = 2e-6  # CHAP's own, and as much again for bounds that cross by rounding
POLL_SECONDS = 0.02  # between two looks at the search's news; its end is seen at once


def solve(
    model: chap.Model | None,
    settings: Settings,
    catch_ctrl_c: bool = True,
    stopping: threading.Event | None = None,
) -> chap.Result:
    """As `chap.solve`, but a solution within the gap is `optimal`, as other solvers call it.

    None stands for a model whose bounds cross. Another thread may set `stopping`.
    """
    with open_log(settings) as log:
        log.begin(model)
        if model is None:
            result = chap.Result("infeasible", None, None, None, (), {}, "cpu", 0.0)
        else:
            result = _search(model, settings, log, catch_ctrl_c, stopping or threading.Event())
        log.end(result)
    return result


def relative_gap(objective: float | None, bound: float | None) -> float:
    """|objective - bound| / |objective|, as HiGHS and Gurobi define it."""
    if objective is None or bound is None:
        return math.inf
    if objective == bound:
        return 0.0
    return abs(objective - bound) / abs(objective) if objective else math.inf


def row_sizes(model: chap.Model, x: NDArray[np.float64]) -> list[float]:
    """The sum of each row's terms without their signs, by which its tolerance grows."""
    return list(feasibility.row_sizes(model, x).tolist())


def is_within(value: Any, lower: Any, upper: Any, size: float = 0.0) -> bool:
    """For a value and bounds as a layer gives them, with None for what is missing."""
    if value is None:
        return False
    value = float(value)
    allowed = TOLERANCE * max(1.0, abs(value), size)
    is_high_enough = lower is None or value >= float(lower) - allowed
    return is_high_enough and (upper is None or value <= float(upper) + allowed)


def is_ordered_set(values: Iterable[Any], most: int) -> bool:
    """Whether all that are not zero lie among so many neighbours."""
    places = [place for place, value in enumerate(values) if not is_within(value, 0, 0)]
    return not places or places[-1] - places[0] < most


def _search(
    model: chap.Model, settings: Settings, log: Log, catch_ctrl_c: bool, stopping: threading.Event
) -> chap.Result:
    incumbents: queue.SimpleQueue[chap.Incumbent] = queue.SimpleQueue()
    on_incumbent = settings.search.get("on_incumbent")
    objective: float | None = None  # the last that was reported

    def report() -> None:
        nonlocal objective
        while not incumbents.empty():
            incumbent = incumbents.get()
            objective = incumbent.objective
            log.solution(incumbent, search.bound)
            if on_incumbent:
                on_incumbent(incumbent)

    arguments: dict[str, Any] = settings.search | {"on_incumbent": incumbents.put}
    search = chap.Search(model, **arguments)
    with search, contextlib.suppress(chap.StopSearch):
        with contextlib.suppress(KeyboardInterrupt) if catch_ctrl_c else contextlib.nullcontext():
            while not stopping.is_set() and not search.wait(POLL_SECONDS):
                report()
                log.bound(search.seconds, objective, search.bound)
        search.stop()
        report()
    result = search.stop()
    is_close = result.status == "feasible" and _is_close(result, settings)
    return replace(result, status="optimal") if is_close else result


def _is_close(result: chap.Result, settings: Settings) -> bool:
    """Whatever ended the search."""
    if result.objective is None or result.bound is None:
        return False
    gap, absolute_gap = (settings.search.get(name, 0.0) for name in ("gap", "absolute_gap"))
    is_near = abs(result.objective - result.bound) <= absolute_gap
    return bool(is_near or relative_gap(result.objective, result.bound) <= gap)
