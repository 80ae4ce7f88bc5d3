"""The log that a modelling layer shows, in the manner of other solvers'."""

from __future__ import annotations  # `chap.milp` imports this while `chap` is being imported

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial

import chap
from chap.model.result import relative_gap
from chap.plugins._settings import Settings

BOUND_SECONDS = 1.0  # the least between two lines that tell only of a better bound
_ENDINGS = {"proof": "a proof", "interrupt": "an interrupt", "exhaustion": "exhaustion"}


class Log:
    """A line for each new best solution and for a better bound, and then a summary."""

    def __init__(self, writers: list[Callable[[str], object]]) -> None:
        self._writers = writers
        self._bound: float | None = None  # the last that was shown
        self._bound_time = -math.inf

    def begin(self, model: chap.Model | None) -> None:
        """None stands for a model whose bounds cross."""
        if model is None:
            self._write(f"CHAP {chap.__version__}: a lower bound lies above its upper bound")
        elif self._writers:
            sense = "maximising" if model.maximize else "minimising"
            self._write(f"CHAP {chap.__version__}: {sense}, {model}")
            self._row("Time", "Objective", "Bound", "Gap", "Found by")

    def solution(self, incumbent: chap.Incumbent, bound: float | None) -> None:
        self._progress(incumbent.time, incumbent.objective, bound, incumbent.worker)

    def bound(self, seconds: float, objective: float | None, bound: float | None) -> None:
        if bound not in (None, self._bound) and seconds >= self._bound_time + BOUND_SECONDS:
            self._bound_time = seconds
            self._progress(seconds, objective, bound, "")

    def end(self, result: chap.Result) -> None:
        ending = _ENDINGS.get(result.ended_by, f"the {result.ended_by.replace('_', ' ')}")
        ending += " of HiGHS's tree" * (result.ended_by == "proof" and result.proven_by == "highs")
        self._write(f"Ended by {ending} after {result.seconds:.2f} s")
        self._write(f"Objective  {_number(result.objective)}")
        self._write(f"Bound      {_number(result.bound)}")
        self._write(f"Gap        {_gap(result.objective, result.bound)}")
        self._write(f"Status     {result.status}")

    def _progress(
        self, seconds: float, objective: float | None, bound: float | None, worker: str
    ) -> None:
        self._bound = bound
        numbers = _number(objective), _number(bound), _gap(objective, bound)
        self._row(f"{seconds:.2f} s", *numbers, worker)

    def _row(self, seconds: str, objective: str, bound: str, gap: str, worker: str) -> None:
        self._write(f"{seconds:>10}  {objective:>18}  {bound:>18}  {gap:>9}  {worker}".rstrip())

    def _write(self, line: str) -> None:
        for write in self._writers:
            write(line)


@contextlib.contextmanager
def open_log(settings: Settings) -> Iterator[Log]:
    with contextlib.ExitStack() as files:
        writers: list[Callable[[str], object]] = [settings.on_line] if settings.on_line else []
        if settings.prints:
            writers.append(partial(print, flush=True))
        if settings.log_path:
            file = files.enter_context(open(settings.log_path, "w", encoding="utf-8"))
            writers.append(partial(print, file=file, flush=True))
        yield Log(writers)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.12g}"


def _gap(objective: float | None, bound: float | None) -> str:
    if objective is None or bound is None:
        return "-"
    return f"{100 * relative_gap(objective, bound):.2f} %"
