"""Checks what an LP solver claims, by its certificates. Its tolerances could hide anything."""

import math

import numpy as np

from chap.arrays import Floats
from chap.search.program import Program
from chap.search.relaxation import LpPoint
from chap.search.rowwise import with_values

ROUNDING = float(np.finfo(np.float64).eps)
CANCELLED = 1e-12  # a sum so small beside its terms is zero
DUAL_TOLERANCE = 1e-7  # HiGHS's; granted to well-scaled programs where a bound is missing
DUST = (0.0, 1e-14, 1e-10)  # of a certificate's largest entry: what is below may be noise


class Prover:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._sizes = with_values(program.matrix, np.abs(program.matrix.data))
        self._transposed, self._transposed_sizes = program.matrix.T, self._sizes.T
        self._slack = DUAL_TOLERANCE * program.is_well_scaled

    def bound(self, point: LpPoint, lower: Floats, upper: Floats) -> float:
        """A proven bound on the LP within these bounds: infinite if it is infeasible."""
        if point.status == "infeasible" and point.ray is not None and point.ray.any():
            ray, no_cost = point.ray / np.abs(point.ray).max(), np.zeros(len(lower))
            near_zero = np.clip(no_cost, lower, upper)
            if any(self._dual_bound(no_cost, y, lower, upper, near_zero) > 0 for y in (ray, -ray)):
                return math.inf
        if point.status == "optimal" and point.duals is not None and point.x is not None:
            return self._dual_bound(self._program.cost, point.duals, lower, upper, point.x)
        return -math.inf

    def plain_bound(self, lower: Floats, upper: Floats) -> float:
        """Likewise, from the bounds and each row by itself. Exact where all is fixed."""
        program = self._program
        if np.isfinite([lower, upper]).all():
            middle, spread = program.matrix @ ((lower + upper) / 2), (upper - lower) / 2
            reach = self._sizes @ (spread + CANCELLED * np.maximum(-lower, upper))
            if ((middle - reach > program.row_upper) | (middle + reach < program.row_lower)).any():
                return math.inf
        return least_objective(program.cost, lower, upper)

    def is_unbounded(self, point: LpPoint) -> bool:
        """Whether the objective falls for ever from any solution, along a ray or a column."""
        program = self._program
        if point.status == "unbounded" and point.ray is not None:
            ray = np.clip(point.ray, *_recession(program.lower, program.upper))
            if any(self._is_ray(_without_dust(ray, dust)) for dust in DUST):
                return True
        way = np.clip(-np.sign(program.cost), *_recession(program.lower, program.upper))
        entries = program.matrix.tocoo()
        slope = entries.data * way[entries.col]
        least, most = _recession(program.row_lower, program.row_upper)
        way[entries.col[(slope < least[entries.row]) | (slope > most[entries.row])]] = 0.0
        return bool(way.any())

    def _is_ray(self, ray: Floats) -> bool:
        program = self._program
        slope, costs = program.matrix @ ray, program.cost * ray
        excess = np.abs(slope - np.clip(slope, *_recession(program.row_lower, program.row_upper)))
        falls = costs.sum() < -1e3 * CANCELLED * np.abs(costs).sum()
        return bool(falls and (excess <= 1e-2 * CANCELLED * (self._sizes @ np.abs(ray))).all())

    def _dual_bound(
        self, cost: Floats, duals: Floats, lower: Floats, upper: Floats, x: Floats
    ) -> float:
        """Weak duality holds for any duals. `x` stands in where a reduced cost is mere noise."""
        program = self._program
        sides = np.where(duals > 0, program.row_lower, program.row_upper)
        duals, sides = (np.where(np.isfinite(sides), values, 0.0) for values in (duals, sides))
        for dust in DUST:
            duals = _without_dust(duals, dust)
            reduced = cost - self._transposed @ duals
            size = np.abs(cost) + self._transposed_sizes @ np.abs(duals)
            cheapest = np.where(reduced > 0, lower, upper)
            slack = (self._slack if cost is program.cost else self._slack / 100) * np.isinf(
                cheapest
            )
            cheapest = np.where(np.abs(reduced) <= CANCELLED * size + slack, x, cheapest)
            if np.isfinite(cheapest).all():
                by_rows = duals * sides
                error = ROUNDING * (np.abs(by_rows).sum() + (size * np.abs(cheapest)).sum())
                return float(by_rows.sum() + (reduced * cheapest).sum() - 2 * error)
        return -math.inf


def least_objective(cost: Floats, lower: Floats, upper: Floats) -> float:
    used = cost != 0
    return math.fsum(memoryview(cost[used] * np.where(cost > 0, lower, upper)[used]))


def _recession(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The bounds of a direction that never leaves these."""
    return np.where(np.isinf(lower), lower, 0.0), np.where(np.isinf(upper), upper, 0.0)


def _without_dust(vector: Floats, dust: float) -> Floats:
    if not dust:
        return vector
    return np.where(np.abs(vector) < dust * np.abs(vector).max(initial=0), 0.0, vector)
