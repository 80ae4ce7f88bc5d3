"""The solve behind every modelling layer: it stops at a gap, and its answer is checked."""

from __future__ import annotations  # `chap.milp` imports this while `chap` is being imported

import contextlib
import math
import queue
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import chap
from chap.model import feasibility
from chap.plugins._settings import Settings

TOLERANCE = 2e-6  # CHAP's own, and as much again for bounds that cross by rounding


def solve(model: chap.Model | None, settings: Settings, catch_ctrl_c: bool = True) -> chap.Result:
    """As `chap.solve`, but a solution within the gap is `optimal`, as other solvers call it.

    None stands for a model whose bounds cross.
    """
    with _log(settings) as write:
        if model is None:
            result = chap.Result("infeasible", None, None, None, (), {}, "cpu", 0.0)
        else:
            result = _search(model, settings, write, catch_ctrl_c)
        write(f"{result.seconds:8.2f} s  {result.status}")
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
    model: chap.Model, settings: Settings, write: Callable[[str], None], catch_ctrl_c: bool
) -> chap.Result:
    incumbents: queue.SimpleQueue[chap.Incumbent] = queue.SimpleQueue()
    on_incumbent = settings.search.get("on_incumbent")

    def report() -> None:
        while not incumbents.empty():
            incumbent = incumbents.get()
            write(f"{incumbent.time:8.2f} s  {incumbent.objective:18.12g}  {incumbent.worker}")
            if on_incumbent:
                on_incumbent(incumbent)

    has_closed = False
    arguments: dict[str, Any] = settings.search | {"on_incumbent": incumbents.put}
    search = chap.Search(model, **arguments)
    with search, contextlib.suppress(chap.StopSearch):
        with contextlib.suppress(KeyboardInterrupt) if catch_ctrl_c else contextlib.nullcontext():
            while not has_closed and not search._wait_for_news():
                report()
                if best := search.best:
                    has_closed = _is_close(best.objective, search.bound, settings)
        search.stop()
        report()
    result = search.stop()
    if result.status != "feasible" or result.bound is None:
        return result
    # Moving the last solution to a vertex may worsen it slightly; the gap still counts as met.
    has_closed = has_closed or _is_close(result.objective, result.bound, settings)
    return replace(result, status="optimal") if has_closed else result


def _is_close(objective: float | None, bound: float | None, settings: Settings) -> bool:
    if objective is None or bound is None:
        return False
    is_near = abs(objective - bound) <= settings.absolute_gap
    return is_near or relative_gap(objective, bound) <= settings.relative_gap


@contextlib.contextmanager
def _log(settings: Settings) -> Iterator[Callable[[str], None]]:
    with contextlib.ExitStack() as files:
        streams = [sys.stdout] if settings.prints else []
        if settings.log_path:
            streams.append(files.enter_context(open(settings.log_path, "w", encoding="utf-8")))

        def write(line: str) -> None:
            for stream in streams:
                print(line, file=stream, flush=True)

        yield write
