"""A primal-dual interior-point method for a subproblem of `continuous`, convex or not.

    min f(z) + M sum(p + q)    with    g(z) - s - p + q = 0,    z and s within bounds,    p, q >= 0

The elastic p and q give every subproblem an interior, and one without a solution a least
violation. They and the slacks s are eliminated, which leaves the system [H + Θ, J'; J, -D]. Where
its inertia is wrong, H is shifted, as in Ipopt. The result is a local optimum, and proves nothing.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.idiom import inline, record, subroutine
from chap.kernels.cpu.quadratic.continuous import Continuous
from chap.kernels.cpu.quadratic.ldl import Ldl, analyse, factorise, new_ldl, solve
from chap.kernels.cpu.quadratic.problem import QuadraticArrays
from chap.runtime.arrays import Floats

GOING, ENDED, CUT_OFF = range(3)
_ELASTIC_COST = 1e5  # M, with the objective and the rows scaled to gradients of 1
_REGULARISATION = 1e-10
_FIRST_SHIFT, _SHIFTS = 1e-6, 12
_TO_BOUNDARY = 0.995
_CENTRING = 0.02, 0.7  # the least and the most of μ that a step aims to keep
_GAP, _PRIMAL_ERROR, _DUAL_ERROR = 1e-10, 1e-9, 1e-7
_MOST_ITERATIONS = 80
_ON_BOUND = 1e-10
_FILL, _MOST_FILL = 30, 30_000_000  # the room for L, for each entry and in all


class Status(Protocol):
    iterations: int
    operations: int  # of a factorisation, or -1
    objective_scale: float
    centring: float
    shift: float  # the last that was needed
    bound: float  # an estimate from below of the optimum
    error: float  # the largest of the dual residuals
    gap: float
    pairs: int  # of a bound and its dual


class Barrier(NamedTuple):
    # For z, and then for s, p and q of each row. One with equal bounds takes no part.
    value: Floats
    lower: Floats
    upper: Floats
    lower_dual: Floats
    upper_dual: Floats
    pull: Floats  # the Lagrangian's gradient, without the bounds' duals
    stiffness: Floats  # Θ
    step: Floats
    # For each row:
    dual: Floats
    scale: Floats
    residual: Floats
    jacobian: Floats  # for each entry, unscaled
    direction: Floats  # of z and the rows' duals
    ldl: Ldl
    status: Status


def new_barrier(part: Continuous) -> Barrier:
    columns, rows, count = len(part.variable), len(part.row), len(part.linear)
    order, off_diagonal = columns + rows, count + len(part.item_value)
    capacity = min(order * order // 2, _FILL * off_diagonal + 500_000, _MOST_FILL)
    return Barrier(
        value=np.zeros(columns + 3 * rows),
        lower=np.zeros(columns + 3 * rows),
        upper=np.zeros(columns + 3 * rows),
        lower_dual=np.zeros(columns + 3 * rows),
        upper_dual=np.zeros(columns + 3 * rows),
        pull=np.zeros(columns + 3 * rows),
        stiffness=np.zeros(columns + 3 * rows),
        step=np.zeros(columns + 3 * rows),
        dual=np.zeros(rows),
        scale=np.zeros(rows),
        residual=np.zeros(rows),
        jacobian=np.zeros(count),
        direction=np.zeros(order),
        ldl=new_ldl(order, off_diagonal, capacity),
        status=record(Status),  # type: ignore[type-abstract]
    )


@inline
def _sign(kind: int) -> float:
    """Of s, p and q in their row."""
    return 1.0 if kind == 2 else -1.0


@subroutine
def _differentiate(part: Continuous, barrier: Barrier) -> float:
    """Set the Jacobian, and `residual` to g(z) unscaled. Returns f(z)."""
    shape, jacobian, z = part.shape, barrier.jacobian, barrier.value
    for entry in range(shape.entries):
        jacobian[entry] = part.linear[entry]
    for item in range(shape.items):
        jacobian[part.item_entry[item]] += part.item_value[item] * z[part.item_column[item]]
    objective = shape.objective
    for row in range(shape.rows):
        barrier.residual[row] = part.constant[part.row[row]]
    for entry in range(shape.entries):
        term = z[part.entry_column[entry]] * (part.linear[entry] + jacobian[entry]) / 2
        if entry < shape.columns:
            objective += term
        else:
            barrier.residual[part.entry_row[entry]] += term
    return objective


@inline
def _place(barrier: Barrier, at: int, value: float, low: float, high: float, push: float) -> None:
    room = push * min(high - low, max(1.0, abs(min(max(value, low), high))))
    barrier.value[at] = min(max(value, low + room), high - room)
    barrier.lower[at], barrier.upper[at] = low, high


@subroutine
def begin(
    problem: QuadraticArrays, part: Continuous, barrier: Barrier, x: Floats, push: float
) -> None:
    """From x, pushed into the interior by a part of its bounds' width. The less, the warmer."""
    shape, status, columns = part.shape, barrier.status, part.shape.columns
    for column in range(columns):
        j = part.variable[column]
        _place(barrier, column, x[j], part.lower[j], part.upper[j], push)
    _differentiate(part, barrier)
    barrier.scale[: shape.rows] = 0.0
    steepest = 0.0
    for entry in range(shape.entries):
        size = abs(barrier.jacobian[entry])
        if entry < columns:
            steepest = max(steepest, size)
        else:
            barrier.scale[part.entry_row[entry]] = max(barrier.scale[part.entry_row[entry]], size)
    status.objective_scale = 1 / steepest if steepest > 1e-12 else 1.0
    size = 0.0
    for column in range(columns):
        width = barrier.upper[column] - barrier.lower[column]
        size += min(width, max(1.0, abs(barrier.value[column]))) / columns
    mu = push * size
    for row in range(shape.rows):
        scale = barrier.scale[row] = 1 / barrier.scale[row] if barrier.scale[row] > 1e-6 else 1.0
        low, high = problem.row_lower[part.row[row]], problem.row_upper[part.row[row]]
        at, barrier.dual[row] = columns + 3 * row, 0.0
        _place(barrier, at, scale * barrier.residual[row], scale * low, scale * high, push)
        for kind in range(1, 3):
            is_needed = abs(high if kind == 1 else low) < math.inf
            barrier.value[at + kind] = mu / _ELASTIC_COST * is_needed
            barrier.lower[at + kind], barrier.upper[at + kind] = 0.0, math.inf if is_needed else 0.0
    for at in range(columns + 3 * shape.rows):
        is_there = barrier.lower[at] < barrier.upper[at]
        barrier.lower_dual[at] = mu / (barrier.value[at] - barrier.lower[at]) if is_there else 0.0
        barrier.upper_dual[at] = mu / (barrier.upper[at] - barrier.value[at]) if is_there else 0.0

    ldl, count = barrier.ldl, 0
    for entry in range(columns, shape.entries):
        ldl.first[count], ldl.second[count] = (
            part.entry_column[entry],
            columns + part.entry_row[entry],
        )
        count += 1
    for item in range(shape.items):
        if part.entry_column[part.item_entry[item]] < part.item_column[item]:
            ldl.first[count] = part.entry_column[part.item_entry[item]]
            ldl.second[count] = part.item_column[item]
            count += 1
    status.operations = analyse(ldl, columns + shape.rows, count)
    status.iterations, status.centring, status.shift = 0, 0.2, 0.0
    shape.work += 20 * (count + columns + shape.rows)


@subroutine
def _measure(part: Continuous, barrier: Barrier) -> tuple[float, float]:
    """Set the residuals and the status. Returns f(z), and the largest residual of a row."""
    shape, status, columns, pull = part.shape, barrier.status, part.shape.columns, barrier.pull
    objective, largest = _differentiate(part, barrier), 0.0
    lagrangian = status.objective_scale * objective
    for column in range(columns):
        pull[column] = status.objective_scale * barrier.jacobian[column]
    for entry in range(columns, shape.entries):
        row = part.entry_row[entry]
        weight = barrier.dual[row] * barrier.scale[row]
        pull[part.entry_column[entry]] += weight * barrier.jacobian[entry]
    for row in range(shape.rows):
        residual = barrier.scale[row] * barrier.residual[row]
        for kind in range(3):
            at, cost = columns + 3 * row + kind, _ELASTIC_COST * (kind > 0)
            residual += _sign(kind) * barrier.value[at]
            pull[at] = cost + _sign(kind) * barrier.dual[row]
            lagrangian += cost * barrier.value[at]
        barrier.residual[row] = residual
        lagrangian += barrier.dual[row] * residual
        largest = max(largest, abs(residual) / min(barrier.scale[row], 1.0))
    gap, error, doubt, pairs = 0.0, 0.0, 0.0, 0
    for at in range(columns + 3 * shape.rows):
        if barrier.lower[at] < barrier.upper[at]:
            below, above = (
                barrier.value[at] - barrier.lower[at],
                barrier.upper[at] - barrier.value[at],
            )
            if below < math.inf:
                gap, pairs = gap + below * barrier.lower_dual[at], pairs + 1
            if above < math.inf:
                gap, pairs = gap + above * barrier.upper_dual[at], pairs + 1
            miss = abs(pull[at] - barrier.lower_dual[at] + barrier.upper_dual[at])
            error = max(error, miss / (1 + abs(pull[at])))
            doubt += miss * (abs(barrier.value[at]) + (at < columns))
    status.gap, status.pairs, status.error = gap, pairs, error
    status.bound = (lagrangian - gap - doubt) / status.objective_scale
    return objective, largest


@subroutine
def _find_direction(part: Continuous, barrier: Barrier, mu: float) -> bool:
    shape, status, ldl, columns = part.shape, barrier.status, barrier.ldl, part.shape.columns
    direction, force = barrier.direction, barrier.step
    for at in range(columns + 3 * shape.rows):
        force[at], barrier.stiffness[at] = 0.0, math.inf
        if barrier.lower[at] < barrier.upper[at]:
            below = 1 / (barrier.value[at] - barrier.lower[at])
            above = 1 / (barrier.upper[at] - barrier.value[at])
            force[at] = mu * (below - above) - barrier.pull[at]
            barrier.stiffness[at] = barrier.lower_dual[at] * below + barrier.upper_dual[at] * above
    for column in range(columns):
        ldl.diagonal[column] = barrier.stiffness[column] + _REGULARISATION
        direction[column] = force[column]
    for row in range(shape.rows):
        give, side = _REGULARISATION, -barrier.residual[row]
        for kind in range(3):
            at = columns + 3 * row + kind
            give += 1 / barrier.stiffness[at]
            side -= _sign(kind) * force[at] / barrier.stiffness[at]
        ldl.diagonal[columns + row], direction[columns + row] = -give, side
    count = 0
    for entry in range(columns, shape.entries):
        ldl.value[count] = barrier.scale[part.entry_row[entry]] * barrier.jacobian[entry]
        count += 1
    for item in range(shape.items):
        entry, weight = part.item_entry[item], status.objective_scale
        if entry >= columns:
            weight = barrier.dual[part.entry_row[entry]] * barrier.scale[part.entry_row[entry]]
        if part.entry_column[entry] == part.item_column[item]:
            ldl.diagonal[part.item_column[item]] += weight * part.item_value[item]
        elif part.entry_column[entry] < part.item_column[item]:
            ldl.value[count] = weight * part.item_value[item]
            count += 1
    shift = 0.0
    for _ in range(_SHIFTS):
        shape.work += status.operations // 2
        if factorise(ldl, columns + shape.rows) == shape.rows:
            status.shift = shift if shift else status.shift
            solve(ldl, columns + shape.rows, direction)
            return True
        more = 7 * shift if shift else max(status.shift / 3, _FIRST_SHIFT)
        for column in range(columns):
            ldl.diagonal[column] += more
        shift += more
    return False


@subroutine
def _move(part: Continuous, barrier: Barrier, mu: float) -> float:
    """As far as the bounds allow, the primal and the dual each for itself. Returns the shorter."""
    shape, columns, step = part.shape, part.shape.columns, barrier.step
    for column in range(columns):
        step[column] = barrier.direction[column]
    for row in range(shape.rows):
        for kind in range(3):
            at, change = columns + 3 * row + kind, barrier.direction[columns + row]
            step[at] = (step[at] - _sign(kind) * change) / barrier.stiffness[at]
    primal = dual = _TO_BOUNDARY  # the largest part of a distance that the full step would take
    for at in range(columns + 3 * shape.rows):
        lower_step = upper_step = 0.0
        if barrier.lower[at] < barrier.upper[at]:
            below = 1 / (barrier.value[at] - barrier.lower[at])
            above = 1 / (barrier.upper[at] - barrier.value[at])
            primal = max(primal, -step[at] * below, step[at] * above)
            if below:
                lower_step = (mu - barrier.lower_dual[at] * step[at]) * below - barrier.lower_dual[
                    at
                ]
                dual = max(dual, -lower_step / barrier.lower_dual[at])
            if above:
                upper_step = (mu + barrier.upper_dual[at] * step[at]) * above - barrier.upper_dual[
                    at
                ]
                dual = max(dual, -upper_step / barrier.upper_dual[at])
        barrier.pull[at], barrier.stiffness[at] = lower_step, upper_step  # both are free by now
    primal, dual = _TO_BOUNDARY / primal, _TO_BOUNDARY / dual
    for at in range(columns + 3 * shape.rows):
        moved = barrier.value[at] + primal * step[at]
        if barrier.lower[at] < moved < barrier.upper[at]:  # rounding may put it on a bound
            barrier.value[at] = moved
        barrier.lower_dual[at] += dual * barrier.pull[at]
        barrier.upper_dual[at] += dual * barrier.stiffness[at]
    for row in range(shape.rows):
        barrier.dual[row] += dual * barrier.direction[columns + row]
    return min(primal, dual)


@subroutine
def iterate(part: Continuous, barrier: Barrier, cutoff: float) -> int:
    """One step. It is `CUT_OFF` once the optimum seems to lie above the cutoff."""
    shape, status = part.shape, barrier.status
    objective, infeasibility = _measure(part, barrier)
    shape.work += 20 + 40 * (shape.columns + 2 * shape.rows) + 4 * (shape.entries + shape.items)
    if status.iterations and status.bound > cutoff:
        return CUT_OFF
    is_closed = status.gap <= _GAP * (1e-2 + status.objective_scale * abs(objective))
    if is_closed and infeasibility <= _PRIMAL_ERROR and status.error <= _DUAL_ERROR:
        return ENDED
    if status.iterations == _MOST_ITERATIONS or status.operations < 0:
        return ENDED
    mu = (1.0 if is_closed else status.centring) * status.gap / max(status.pairs, 1)
    if not _find_direction(part, barrier, mu):
        return ENDED
    shortfall = 1 - _move(part, barrier, mu)
    status.centring = min(max(shortfall * shortfall, _CENTRING[0]), _CENTRING[1])
    status.iterations += 1
    return GOING


@inline
def write_point(part: Continuous, barrier: Barrier, x: Floats) -> None:
    for j in range(len(x)):
        x[j] = part.origin[j]
    for column in range(part.shape.columns):
        value, low, high = barrier.value[column], barrier.lower[column], barrier.upper[column]
        nearest = low if value - low < high - value else high
        is_on_bound = abs(value - nearest) <= _ON_BOUND * (1 + abs(value))
        x[part.variable[column]] = nearest if is_on_bound else value
