"""Foresees whether the tree will end in time, so that a hopeless proof costs the search little."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from chap.portfolio.pool import Pool
from chap.portfolio.worker import Context
from chap.runtime.parameters import Count, Fraction, NonNegative, Parameters


@dataclass(frozen=True)
class PaceParameters(Parameters):
    # The tree goes ahead while its end is expected within this part of the time that is left,
    hope: NonNegative = 1.0
    patience: NonNegative = 20.0  # and within so many times its effort so far.
    # A bound can stand still until just before the end, and in a small gap the others have little
    # to win. So there it also goes ahead for a part of the effort since the last gain:
    small_gap: Fraction = 0.02  # or one step of the objective
    part_of_stall: Fraction = 0.4
    most_granted: NonNegative = 5.0  # seconds
    largest: Count = 100_000  # nonzeros


class Reading(NamedTuple):
    effort: float
    bound: float
    closed: float  # the part of the blocks, and of the last one's tree


class Pace:
    """It extends the progress of the later half of the effort in a straight line."""

    def __init__(self, parameters: PaceParameters = PaceParameters()) -> None:
        self._parameters = parameters
        self._readings: list[Reading] = []

    def claim_time(self, context: Context, now: Reading, nonzeros: int) -> None:
        """Tell the pool whether the tree should get most of a core."""
        pool, parameters = context.pool, self._parameters
        remaining = self.remaining_effort(now, pool.incumbent_objective())
        if remaining is not None:
            allowed = min(parameters.hope * context.time_left(), parameters.patience * now.effort)
            is_granted = nonzeros <= parameters.largest and now.effort < self._grant(
                pool, now.bound
            )
            pool.is_near_proof = bool(remaining < allowed or is_granted)

    def _grant(self, pool: Pool, bound: float) -> float:
        """The effort that it may have spent, whatever its pace."""
        parameters, gap = self._parameters, pool.incumbent_objective() - bound
        small_gap = max(
            parameters.small_gap * abs(pool.outcome.value), 1.5 * pool.space.granularity
        )
        if not pool.has_solution or gap > small_gap:
            return 0.0
        stalled_effort = pool.stall() * pool.rewards.effort()
        return min(parameters.part_of_stall * stalled_effort, parameters.most_granted)

    def remaining_effort(self, now: Reading, incumbent: float) -> float | None:
        """None at the first reading."""
        readings = self._readings
        if not readings or now.effort > 1.1 * readings[-1].effort:
            readings.append(now)
        while len(readings) > 1 and readings[1].effort <= now.effort / 2:
            del readings[0]
        if (before := readings[0]) is now:
            return None
        by_bound = _steps(before.bound, now.bound, incumbent)
        steps = min(by_bound, _steps(before.closed, now.closed, 1.0))
        return steps * (now.effort - before.effort) if steps < math.inf else math.inf


def _steps(before: float, now: float, goal: float) -> float:
    return (goal - now) / (now - before) if -math.inf < before < now else math.inf
