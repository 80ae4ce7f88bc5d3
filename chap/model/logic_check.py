"""How far a point is from satisfying each logical constraint, as the user stated it."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from chap.model.logic import GeneralConstraint, Logic
from chap.runtime.arrays import Floats, Ints


def rows_switched_off(logic: Logic, x: Floats) -> Ints:
    indicators = logic.indicators
    return indicators.row.compress(np.round(x[indicators.column]) != indicators.value)


def violations(logic: Logic, x: Floats) -> tuple[Floats, Floats]:
    """For each set and general constraint: by how much it fails, and the size of its result."""
    values = x.tolist() if logic.sos1 or logic.sos2 or logic.general else []
    excess = [
        *(_outside_window([abs(values[j]) for j in members], 1) for members in logic.sos1),
        *(_outside_window([abs(values[j]) for j in members], 2) for members in logic.sos2),
        *(_error(constraint, values) for constraint in logic.general),
    ]
    sizes = [0.0] * (len(logic.sos1) + len(logic.sos2)) + [values[c.result] for c in logic.general]
    return np.array(excess, float), np.abs(sizes, dtype=float)


def descriptions(logic: Logic, names: Sequence[str]) -> list[str]:
    """In the order of `violations`."""

    def listed(columns: Sequence[int]) -> str:
        return ", ".join(names[j] for j in columns[:3]) + ", ..." * (len(columns) > 3)

    return [
        *(f"SOS1({listed(members)})" for members in logic.sos1),
        *(f"SOS2({listed(members)})" for members in logic.sos2),
        *(f"{names[c.result]} = {c.function}({listed(c.operands)})" for c in logic.general),
    ]


def _outside_window(sizes: list[float], width: int) -> float:
    """The largest member outside the best choice of so many neighbours, which has the largest."""
    if len(sizes) <= width:
        return 0.0
    at = sizes.index(max(sizes))
    starts = range(max(at - width + 1, 0), at + 1)
    return min(max(sizes[:start] + sizes[start + width :]) for start in starts)


def _error(constraint: GeneralConstraint, values: list[float]) -> float:
    result, operands = values[constraint.result], [values[j] for j in constraint.operands]
    if constraint.constant is not None:
        operands.append(constraint.constant)
    match constraint.function:
        case "min":
            return abs(result - min(operands))
        case "max":
            return abs(result - max(operands))
        case "abs":
            return abs(result - abs(operands[0]))
        case "and":
            return abs(round(result) - all(map(round, operands)))
        case "or":
            return abs(round(result) - any(map(round, operands)))
        case "piecewise":
            return _off_graph(constraint.points, operands[0], result)


def _off_graph(points: Sequence[tuple[float, float]], x: float, y: float) -> float:
    distance = min(max(abs(x - at), abs(y - value)) for at, value in points)
    for piece, ((left, low), (right, high)) in enumerate(itertools.pairwise(points)):
        if left < right:
            start = -math.inf if piece == 0 else left
            end = math.inf if piece == len(points) - 2 else right
            at = min(max(x, start), end)
            value = low + (high - low) * (at - left) / (right - left)
            distance = min(distance, max(abs(x - at), abs(y - value)))
    return distance
