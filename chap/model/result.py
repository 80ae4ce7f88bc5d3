"""What a search hands back."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from chap.model.display import facts_table, list_table, short_repr
from chap.model.names import Names
from chap.runtime.arrays import Floats, Ints

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "unknown"]
Prover = Literal["chap", "highs"]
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
class Solution:
    """A verified solution, and its objective in the model's own sense."""

    objective: float
    x: Floats = field(repr=False)


@dataclass(frozen=True, eq=False)
class LeastViolation:
    """A point that keeps the bounds, the integers, the sets and the functions, but breaks rows.

    `broken` maps their names to how far each is above its upper side, or with a minus sign below
    its lower side, the worst first. `total` adds those sizes up. No such point has a smaller total
    than `bound`; if it is `proven`, the two meet.
    """

    total: float
    x: Floats
    bound: float
    _rows: Ints
    _amounts: Floats
    _names: Names

    @property
    def proven(self) -> bool:
        return self.bound >= self.total

    @cached_property
    def broken(self) -> dict[str, float]:
        # With millions of rows, sorting and naming them would hold up the end of the search.
        names, order = self._names.unpack(), np.argsort(-np.abs(self._amounts), kind="stable")
        pairs = zip(self._rows[order].tolist(), self._amounts[order].tolist(), strict=True)
        return {names[row]: amount for row, amount in pairs}

    def __repr__(self) -> str:
        return f"<LeastViolation: {self}>"

    def __str__(self) -> str:
        count, proof = len(self._rows), "proven least" if self.proven else "the least found"
        if 0 < self.bound < self.total:
            proof += f"; none is below {self.bound:.10g}"
        return f"{count:,} row{'s' * (count != 1)} broken by {self.total:.10g} in all ({proof})"

    def _repr_html_(self) -> str:
        return list_table(str(self), ("row", "off by"), list(self.broken.items()))


@dataclass(frozen=True, eq=False)
class Result:
    """`optimal`, `infeasible` and `unbounded` are proven; `x` is None if no solution was found."""

    status: Status
    objective: float | None
    x: Floats | None
    bound: float | None
    incumbents: tuple[Improvement, ...]
    workers: dict[str, WorkerStats]
    device: Literal["cpu", "gpu"]
    seconds: float
    ended_by: Ending = "proof"
    top: tuple[Solution, ...] = ()
    least_violation: LeastViolation | None = None
    proven_by: Prover | None = None

    @property
    def gap(self) -> float | None:
        """|objective - bound| / |objective|, if there are both."""
        if self.objective is None or self.bound is None:
            return None
        return relative_gap(self.objective, self.bound)

    def __repr__(self) -> str:
        facts = {"status": self.status, "objective": self.objective, "bound": self.bound}
        return short_repr(
            self, facts | {"ended_by": self.ended_by, "seconds": round(self.seconds, 2)}
        )

    def _repr_html_(self) -> str:
        facts = {
            "status": self.status,
            "objective": self.objective,
            "bound": self.bound,
            "gap": None if self.gap is None else f"{100 * self.gap:.2f} %",
            "found by": self.incumbents[-1].worker if self.incumbents else None,
            "ended by": self.ended_by.replace("_", " "),
            "time": f"{self.seconds:.2f} s on the {self.device.upper()}",
        }
        tables = [facts_table("CHAP's result", facts)]
        if len(self.top) > 1:
            rows = [(at, solution.objective) for at, solution in enumerate(self.top)]
            tables.append(list_table("Different solutions", ("top", "objective"), rows))
        if self.least_violation:
            tables.append(self.least_violation._repr_html_())
        return "".join(tables)
