"""What a search hands back."""

import math
from dataclasses import dataclass, field
from typing import Literal

from chap.runtime.arrays import Floats

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "unknown"]
Ending = Literal[
    "proof",
    "time_limit",
    "work_limit",
    "gap",
    "absolute_gap",
    "target",
    "stall",
    "interrupt",
    "exhaustion",
]


def relative_gap(objective: float, bound: float) -> float:
    """|objective - bound| / |objective|, as HiGHS and Gurobi define it."""
    if objective == bound:
        return 0.0
    return abs(objective - bound) / abs(objective) if objective else math.inf


@dataclass(frozen=True)
class Improvement:
    """When a new best solution was found, its objective in the model's own sense, and by whom."""

    time: float
    objective: float
    worker: str


@dataclass(frozen=True)
class Incumbent(Improvement):
    """A new best solution, verified, with its values."""

    x: Floats = field(repr=False, compare=False)


@dataclass(frozen=True)
class WorkerStats:
    """Seconds used, slices run and incumbents found by all copies of one worker."""

    time: float
    calls: int
    improvements: int


@dataclass(frozen=True, eq=False)
class Result:
    """`optimal`, `infeasible` and `unbounded` are proven; `x` is None if no solution was found."""

    status: Status
    objective: float | None
    x: Floats | None = field(repr=False)
    bound: float | None
    incumbents: tuple[Improvement, ...] = field(repr=False)
    workers: dict[str, WorkerStats] = field(repr=False)
    device: Literal["cpu", "gpu"]
    seconds: float
    ended_by: Ending = "proof"

    @property
    def gap(self) -> float | None:
        """|objective - bound| / |objective|, if there are both."""
        if self.objective is None or self.bound is None:
            return None
        return relative_gap(self.objective, self.bound)
