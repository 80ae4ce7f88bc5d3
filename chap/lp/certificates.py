"""Checks what an LP solver claims, by its certificates. Its tolerances could hide anything.

For min c'x with L <= Ax <= U and l <= x <= u, any duals y give the bound

    Σ y[i] (L[i] if y[i] > 0 else U[i]) + Σ d[j] (l[j] if d[j] > 0 else u[j]),  d = c - A'y,

however inexact they are (Neumaier and Shcherbina, "Safe bounds in linear and mixed-integer linear
programming", Math. Prog. 99, 2004). A margin for rounding takes the place of their directed
rounding. With c = 0, a positive bound is Farkas's proof of infeasibility.
"""

import math
from collections.abc import Collection, Generator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.tree.box import ROUNDING
from chap.kernels.cpu.tree.certificates import CANCELLATION, DRIFT, is_weak
from chap.lp.farkas import refutes_ray
from chap.lp.relaxation import UNLIMITED, Extra, LpPoint, Method, Relaxation
from chap.model.model import INFINITY
from chap.presolve.footprint import Footprint
from chap.presolve.program import LinearProgram
from chap.presolve.rowwise import for_each_entry, with_values
from chap.runtime.arrays import Floats, Ints
from chap.runtime.parameters import Count, Parameters, PositiveCount

DROP_TOLERANCES = (0.0, 1e-14, 1e-10)  # of a certificate's largest entry, tried in turn
OUTWARD_ROUNDING = 1e-9  # of an implied bound, beside the terms of its row


@dataclass(frozen=True)
class ProverParameters(Parameters):
    """They decide how often a proof succeeds, never whether it is valid."""

    strict_iterations: PositiveCount = 2000  # of simplex, to strengthen a weak certificate
    refinement_iterations: PositiveCount = 200  # of LSQR, to cancel the drift of duals
    propagation_rounds: Count = 8  # to find the finite bounds that a certificate needs


class Prover:
    """Proves bounds and infeasibility of one LP, whose bounds may be tightened."""

    FOOTPRINT = Footprint(nonzero=70, row=40, column=60)  # most of it while it implies bounds

    def __init__(
        self, program: LinearProgram, parameters: ProverParameters = ProverParameters()
    ) -> None:
        self._program, self._parameters = program, parameters
        self._absolute = with_values(program.matrix, np.abs(program.matrix.data))
        self._transposed, self._absolute_transposed = program.matrix.T, self._absolute.T
        # A reduced cost errs by at most so many times ROUNDING, beside its terms:
        self._steps = np.bincount(program.matrix.indices, minlength=len(program.cost)) / 2 + 1

    def solve(
        self,
        relaxation: Relaxation,
        method: Method = "dual",
        extras: Collection[Extra] = (),
        iterations: int = UNLIMITED,
    ) -> Generator[int, None, tuple[LpPoint, float]]:
        """The LP's answer and what it proves. A weak certificate gets a second, stricter solve."""
        extras, lower, upper = ("certificate", *extras), relaxation.lower, relaxation.upper
        point = yield from relaxation.solve(method, iterations=iterations, extras=extras)
        bound = self.bound(point, lower, upper)
        if point.status == "optimal" and point.x is not None:
            objective = float((self._program.cost * point.x).sum())
            if is_weak(bound, objective):
                again = yield from relaxation.solve(
                    iterations=self._parameters.strict_iterations, extras=extras, is_strict=True
                )
                if (stricter := self.bound(again, lower, upper)) > bound:
                    return again, stricter
        return point, bound

    def bound(self, point: LpPoint, lower: Floats, upper: Floats) -> float:
        """A proven bound on the LP within these bounds: infinite if it is infeasible."""
        if point.status == "infeasible" and point.ray is not None and point.ray.any():
            ray, no_cost = point.ray / np.abs(point.ray).max(), np.zeros(len(lower))
            near_zero = np.clip(no_cost, lower, upper)
            for y in ray, -ray:
                if self._dual_bound(no_cost, y, lower, upper, near_zero) > 0:
                    return -math.inf if self._refutes(y, lower, upper) else math.inf
        if point.duals is None:
            return -math.inf
        if point.status == "optimal" and point.x is not None:
            return self._dual_bound(self._program.cost, point.duals, lower, upper, point.x)
        return self.rough_bound(point.duals, lower, upper)

    def _refutes(self, ray: Floats, lower: Floats, upper: Floats) -> bool:
        if np.isinf([lower, upper]).any():
            lower, upper = np.where(np.isinf([lower, upper]), self._implied_bounds, [lower, upper])
        return refutes_ray(replace(self._program, lower=lower, upper=upper), ray)

    def rough_bound(self, duals: Floats, lower: Floats, upper: Floats) -> float:
        """Likewise from any duals, such as those of a solve that is far from its end.

        They may price a column towards a bound that it lacks. If its cost points the other way,
        shrinking all duals by one factor cures that.
        """
        if not (np.abs(duals) < INFINITY).all():
            return -math.inf
        cost, near_zero = self._program.cost, np.clip(0.0, lower, upper)
        duals = self._with_sides(duals)[0]
        price = self._transposed @ duals
        is_open = np.where(price > cost, np.isinf(upper), np.isinf(lower) & (price < cost))
        is_curable = is_open & (np.abs(cost) < np.abs(price)) & (cost * price > 0)
        factors = {1.0, float((cost[is_curable] / price[is_curable]).min(initial=1.0))}
        return max(self._dual_bound(cost, f * duals, lower, upper, near_zero) for f in factors)

    def _dual_bound(
        self, cost: Floats, duals: Floats, lower: Floats, upper: Floats, x: Floats
    ) -> float:
        """The module's formula. Where a reduced cost cancels to zero, `x` stands in for a bound."""
        duals, sides = self._with_sides(duals)
        for tolerance in DROP_TOLERANCES:
            duals = _without_small_entries(duals, tolerance)
            for is_refined in (False, True):
                reduced = cost - self._transposed @ duals
                size = np.abs(cost) + self._absolute_transposed @ np.abs(duals)
                is_zero = np.abs(reduced) <= CANCELLATION * size
                cheapest = np.where(is_zero, x, np.where(reduced > 0, lower, upper))
                if (is_missing := np.isinf(cheapest)).any():
                    cheapest[is_missing] = np.where(reduced > 0, *self._implied_bounds)[is_missing]
                if (is_finite := np.isfinite(cheapest)).all():
                    terms = np.append(duals * sides, reduced * cheapest)
                    error = np.abs(terms).sum() + (self._steps * size * np.abs(cheapest)).sum()
                    if not error < np.inf:
                        return -math.inf
                    return math.fsum(memoryview(terms[terms != 0])) - float(ROUNDING * error)
                is_drift = np.abs(reduced) < DRIFT * size
                if is_refined or not (is_finite | is_drift).all():
                    break
                is_drift &= np.isinf(lower) | np.isinf(upper)
                duals = self._refined(duals, np.flatnonzero(is_drift), reduced, size)
        return -math.inf

    def _refined(self, duals: Floats, columns: Ints, reduced: Floats, size: Floats) -> Floats:
        """Each dual changes by a tiny factor, so that these columns' reduced costs cancel."""
        from scipy.sparse.linalg import lsqr

        terms = sp.diags_array(1 / size[columns]) @ self._transposed.tocsr()[columns]
        residual, most = reduced[columns] / size[columns], self._parameters.refinement_iterations
        change = lsqr(terms @ sp.diags_array(duals), residual, iter_lim=most)[0]
        refined: Floats = duals + duals * np.clip(change, -0.5, 0.5)
        return refined

    def _with_sides(self, duals: Floats) -> tuple[Floats, Floats]:
        """The duals and the sides that they price, both zero where such a side is missing."""
        sides = np.where(duals > 0, self._program.row_lower, self._program.row_upper)
        has_side = np.isfinite(sides)
        return np.where(has_side, duals, 0.0), np.where(has_side, sides, 0.0)

    @cached_property
    def _implied_bounds(self) -> tuple[Floats, Floats]:
        """The bounds, with missing ones filled in from the rows where those imply any."""
        program = self._program
        lower, upper = program.lower, program.upper
        for _ in range(self._parameters.propagation_rounds):
            missing = np.isinf([lower, upper]).sum()
            for sign, side in ((1.0, program.row_upper), (-1.0, -program.row_lower)):
                lower, upper = _propagate(program, sign, side, lower, upper)
            if np.isinf([lower, upper]).sum() == missing:
                break
        return lower, upper


def _propagate(
    program: LinearProgram, sign: float, side: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """One round of propagation through the rows `sign * a'x <= side`, rounded well outwards."""
    starts, column = program.matrix.indptr, program.matrix.indices
    row, a = for_each_entry(starts, np.arange(len(side))), sign * program.matrix.data
    least = a * np.where(a > 0, lower[column], np.where(a < 0, upper[column], 0.0))
    is_infinite = np.isinf(least)
    least[is_infinite] = 0.0
    total, size, infinite_terms = (
        np.bincount(row, terms, len(side))[row] for terms in (least, np.abs(least), is_infinite)
    )
    room = side[row] - (total - least) + OUTWARD_ROUNDING * (size + np.abs(side[row]))
    holds = (infinite_terms == is_infinite) & np.isfinite(room)
    floor, ceiling = np.full(len(lower), -np.inf), np.full(len(upper), np.inf)
    for tighten, ends, at in (np.maximum, floor, a < 0), (np.minimum, ceiling, a > 0):
        at = at & holds
        tighten.at(ends, column[at], room[at] / a[at])
    return np.where(np.isinf(lower), floor, lower), np.where(np.isinf(upper), ceiling, upper)


def least_objective(cost: Floats, lower: Floats, upper: Floats) -> float:
    """Within the bounds, whatever the rows say."""
    used = cost != 0
    return math.fsum(memoryview(cost[used] * np.where(cost > 0, lower, upper)[used]))


def _without_small_entries(vector: Floats, tolerance: float) -> Floats:
    if not tolerance:
        return vector
    return np.where(np.abs(vector) < tolerance * np.abs(vector).max(initial=0), 0.0, vector)
