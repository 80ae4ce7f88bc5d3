"""The score of a run and of a set of runs, in per cent. Lower is better."""

import math
from collections.abc import Sequence

NO_SOLUTION = 120.0
SHIFT = 1.0

Trace = Sequence[tuple[float, float]]  # the time and objective of each incumbent


def gap(objective: float, reference: float) -> float:
    if abs(objective - reference) <= 1e-9:
        return 0.0
    if objective * reference < 0:
        return 100.0
    return 100 * abs(objective - reference) / max(abs(objective), abs(reference))


def final_gap(trace: Trace, reference: float) -> float:
    return gap(trace[-1][1], reference) if trace else NO_SOLUTION


def score(trace: Trace, reference: float, time_limit: float) -> float:
    """The mean gap over the time limit, counting 100 before the first solution."""
    if not trace:
        return NO_SOLUTION
    area, since, current = 0.0, 0.0, 100.0
    for time, objective in trace:
        area += current * (time - since)
        since, current = time, gap(objective, reference)
    return (area + current * (time_limit - since)) / time_limit


def shifted_geometric_mean(values: Sequence[float]) -> float:
    return math.exp(sum(math.log(value + SHIFT) for value in values) / len(values)) - SHIFT
