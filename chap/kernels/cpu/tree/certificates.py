"""Bounds from duals that may be inexact: the formula of `chap.lp.certificates`, for a node.

Each sum carries a running bound on its rounding error, which is the unit roundoff times the sizes
of its terms and of its partial sums.
"""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import entries
from chap.kernels.cpu.idiom import inline, subroutine
from chap.kernels.cpu.tree.blocks import Problem
from chap.kernels.cpu.tree.box import ROUNDING, Box, limit, propagate
from chap.runtime.arrays import Floats

CANCELLATION = 1e-15  # a sum so small beside its terms is zero, within the rounding of the data
DRIFT = 1e-9  # a reduced cost so small beside its terms would be zero with exact duals
WEAK_GAP, WEAK_RELATIVE_GAP = 1e-7, 1e-10  # a bound that is further below the LP's value is weak


class Certificate(NamedTuple):
    duals: Floats
    x: Floats  # stands in for a bound where a reduced cost cancels to zero
    reduced_cost: Floats  # no larger in size than the exact one, and of its sign
    residual: Floats  # the reduced cost as computed
    size: Floats  # of a reduced cost's terms
    error: Floats  # of its partial sums


def new_certificate(rows: int, columns: int) -> Certificate:
    x, reduced_cost, residual, size, error = np.zeros((5, columns))
    return Certificate(np.zeros(rows), x, reduced_cost, residual, size, error)


@inline
def is_weak(bound: float, objective: float) -> bool:
    return not bound >= objective - WEAK_GAP - WEAK_RELATIVE_GAP * abs(objective)


@inline
def step_margin(bound: float) -> float:
    """A bound so little past a step of the objective is not raised to the next."""
    return 1e-5 + 1e-7 * abs(bound)


@subroutine
def raised(bound: float, step: float) -> float:
    """The next value that a solution can have, if the objective is a multiple of the step."""
    if step == 0 or abs(bound) == np.inf:
        return bound
    return float(max(bound, np.ceil((bound - step_margin(bound)) / step) * step))


@subroutine
def dual_bound(
    problem: Problem, box: Box, certificate: Certificate, cost_factor: float, dual_factor: float
) -> float:
    """No point in the box costs less. Without the costs, more than zero says that there is none."""
    rows, reduced, size = problem.rows, certificate.residual, certificate.size
    total = error = 0.0
    for j in range(problem.shape.columns):
        reduced[j] = cost_factor * problem.objective.value[j]
        size[j], certificate.error[j] = abs(reduced[j]), 0.0
    for i in range(problem.shape.rows):
        y = dual_factor * certificate.duals[i]
        side = problem.row_lower[i] if y > 0 else problem.row_upper[i]
        if y != 0 and abs(side) < np.inf:
            total += y * side
            error += abs(y * side) + abs(total)
            for k in entries(rows, i):
                j, term = rows.other[k], y * rows.value[k]
                reduced[j] -= term
                size[j] += abs(term)
                certificate.error[j] += abs(reduced[j])
            box.counts.work += 2 * len(entries(rows, i))
    for j in range(problem.shape.columns):
        d, doubt = reduced[j], size[j] + certificate.error[j]
        end = box.lower[j] if d > 0 else box.upper[j]
        certificate.reduced_cost[j] = np.sign(d) * max(abs(d) - ROUNDING * doubt, 0.0)
        if abs(d) <= CANCELLATION * size[j]:
            end, certificate.reduced_cost[j] = (
                min(max(certificate.x[j], box.lower[j]), box.upper[j]),
                0.0,
            )
        if end != 0:
            total += d * end
            error += (doubt + abs(d)) * abs(end) + abs(total)
    box.counts.work += 4 * problem.shape.columns + problem.shape.rows
    bound = total - ROUNDING / 2 * error
    return bound if abs(bound) < np.inf else -np.inf


@subroutine
def fix_by_reduced_cost(problem: Problem, box: Box, reduced_cost: Floats, room: float) -> bool:
    """A variable can leave its cheap bound by at most room / reduced cost. Then propagate."""
    holds = room >= 0
    for j in range(problem.shape.integers if holds else 0):
        d = reduced_cost[j]
        if abs(d) * (box.upper[j] - box.lower[j]) > room:
            steps = np.floor(room / abs(d) * (1 + 4 * ROUNDING))
            holds &= limit(
                problem, box, j, d, box.lower[j] + steps if d > 0 else box.upper[j] - steps
            )
    return propagate(problem, box, holds)
