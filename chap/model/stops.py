"""The user's reasons to end a search before its limits or a proof."""

import math
from dataclasses import dataclass
from numbers import Real

from chap.model.result import Ending, relative_gap
from chap.runtime.errors import InputError

_ROUNDING = 1e-9  # relative: an objective of 0.1 + 0.2 reaches the target 0.3


@dataclass(frozen=True)
class Stops:
    """The first that is met ends the search. All need a solution."""

    gap: float | None = None
    absolute_gap: float | None = None
    target: float | None = None
    stall: float | None = None  # seconds

    def __post_init__(self) -> None:
        for label, gap in (("gap", self.gap), ("absolute gap", self.absolute_gap)):
            if gap is not None and not as_number(gap) >= 0:
                raise InputError(f"the {label} must be a number from 0, not {gap!r}")
        if self.target is not None and not math.isfinite(as_number(self.target)):
            raise InputError(f"the target must be a finite number, not {self.target!r}")
        if self.stall is not None and not as_number(self.stall) > 0:
            raise InputError(f"the stall must be a positive number of seconds, not {self.stall!r}")

    def met_by(self, objective: float, bound: float | None, maximize: bool) -> Ending | None:
        """The stop, other than the stall, for which such a solution is good enough."""
        if self.target is not None:
            shortfall = self.target - objective if maximize else objective - self.target
            if shortfall <= _ROUNDING * abs(self.target):
                return "target"
        if bound is None:
            return None
        if self.gap is not None and relative_gap(objective, bound) <= self.gap:
            return "gap"
        if self.absolute_gap is not None and abs(objective - bound) <= self.absolute_gap:
            return "absolute_gap"
        return None


def as_number(value: object) -> float:
    """NaN, which fails every comparison, for anything else."""
    return float(value) if isinstance(value, Real) else math.nan
