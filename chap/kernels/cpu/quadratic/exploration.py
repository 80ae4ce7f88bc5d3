"""Annealing over the integers, with the continuous variables solved for at each move.

A move is one or two ejection chains through the rows of integers only. The duals of the last solve
say what each integer is worth, and a tournament prefers those that promise most. A solve is given
up as soon as its bound shows that the move will be refused.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import copy_into, entries, member, random_below, size
from chap.kernels.cpu.idiom import inline, kernel, record, subroutine
from chap.kernels.cpu.mip import TOLERANCE
from chap.kernels.cpu.quadratic.barrier import (
    CUT_OFF,
    GOING,
    Barrier,
    begin,
    iterate,
    new_barrier,
    write_point,
)
from chap.kernels.cpu.quadratic.chain import (
    LONGEST,
    Walk,
    commit,
    exponential,
    extend,
    link,
    mend,
    new_walk,
    proposal,
    refresh,
    undo,
)
from chap.kernels.cpu.quadratic.continuous import Continuous, fix_integers, new_continuous
from chap.kernels.cpu.quadratic.problem import QuadraticArrays, evaluate, excess, factor
from chap.kernels.cpu.quadratic.schedule import Schedule, cool, new_schedule, note_rise
from chap.runtime.arrays import Floats

STARTING, SOLVING_START, CHOOSING, SOLVING = range(4)
COLD_PUSH = 0.1
_MEMORY = 1 << 16  # patterns of the integers
_LAST_SLOT = np.uint64(_MEMORY - 1)
_TOURNAMENTS = 7  # their sizes are the powers of 2 up to so many
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Progress(Protocol):
    stage: int
    objective: float
    violation: float
    best_objective: float
    least_violation: float
    cutoff: float  # of the move that is being solved
    pattern: np.uint64  # likewise
    push: float  # for the starting point; see `begin`
    solves: int


class Explorer(NamedTuple):
    walk: Walk  # in the rows of integers; its gradient holds what they are worth
    schedule: Schedule
    part: Continuous
    barrier: Barrier
    trial: Floats
    gradient: Floats
    activity: Floats
    duals: Floats
    best: Floats  # the best solution, or else the point that violates least
    patterns: NDArray[np.uint64]  # of the integers that have been solved for
    values: Floats  # the least objective that each can have
    progress: Progress


def new_explorer(
    problem: QuadraticArrays, integer_rows: QuadraticArrays, random: np.random.Generator
) -> Explorer:
    columns, rows, part = len(problem.cost), len(problem.row_lower), new_continuous(problem)
    return Explorer(
        walk=new_walk(integer_rows, random),
        schedule=new_schedule(),
        part=part,
        barrier=new_barrier(part),
        trial=np.zeros(columns),
        gradient=np.zeros(columns),
        activity=np.zeros(rows),
        duals=np.zeros(rows),
        best=np.zeros(columns),
        patterns=np.zeros(_MEMORY, np.uint64),
        values=np.zeros(_MEMORY),
        progress=record(Progress),  # type: ignore[type-abstract]
    )


def restart(explorer: Explorer, x: Floats, push: float = COLD_PUSH) -> None:
    """The last episode must have ended."""
    explorer.walk.x[:] = explorer.best[:] = x
    progress = explorer.progress
    progress.stage, progress.push = STARTING, push
    progress.best_objective = progress.least_violation = math.inf


def has_ended(explorer: Explorer) -> bool:
    return explorer.progress.stage == CHOOSING and explorer.schedule.cooling.left <= 0


@inline
def _slope(problem: QuadraticArrays, explorer: Explorer, j: int) -> float:
    """The Lagrangian's derivative."""
    x = explorer.trial
    slope = explorer.gradient[j] + 2 * problem.square[j] * x[j]
    for k in entries(problem.columns, j):
        dual = explorer.duals[problem.columns.other[k]]
        if dual != 0:
            slope += dual * (factor(problem, k, x) + 2 * problem.curvature[k] * x[j])
    return float(slope)


@subroutine
def _price_integers(problem: QuadraticArrays, explorer: Explorer) -> None:
    """A row that became a bound has the dual that cancels its variable's reduced cost."""
    part, barrier, duals, walk = explorer.part, explorer.barrier, explorer.duals, explorer.walk
    duals[:] = 0.0
    for row in range(part.shape.rows):
        duals[part.row[row]] = (
            barrier.dual[row] * barrier.scale[row] / barrier.status.objective_scale
        )
    for j in range(problem.integers, len(walk.x)):
        reduced = _slope(problem, explorer, j)
        entry = part.lower_source[j] if reduced > 0 else part.upper_source[j]
        if entry >= 0:
            duals[problem.columns.other[entry]] -= reduced / factor(problem, entry, explorer.trial)
    total = 0.0
    for j in range(problem.integers):
        walk.gradient[j] = _slope(problem, explorer, j)
        total += abs(walk.gradient[j])
    walk.totals.penalty = 10 * total / max(problem.integers, 1) + 1e-9
    part.shape.work += 2 * len(problem.columns.other)


@inline
def _link_promising(integer_rows: QuadraticArrays, walk: Walk, direction: float) -> float:
    """Start a chain by a step in this direction, or in any if it is 0. Returns the step."""
    left, best, best_value, least = 1 << random_below(walk.random, _TOURNAMENTS), -1, 0.0, math.inf
    direction = direction if direction else 2.0 * random_below(walk.random, 2) - 1
    for _ in range(64 + 4 * left):
        j = random_below(walk.random, integer_rows.integers)
        value = proposal(integer_rows, walk, j)
        walk.totals.work += 5
        if (value - walk.x[j]) * direction > 0 and not walk.is_held[j]:
            if walk.gradient[j] * (value - walk.x[j]) < least:
                best, best_value, least = j, value, walk.gradient[j] * (value - walk.x[j])
            left -= 1
            if left == 0:
                break
    if best < 0 or not link(integer_rows, walk, best, best_value):
        return 0.0
    return direction


@subroutine
def _choose(integer_rows: QuadraticArrays, explorer: Explorer) -> bool:
    """Leaves a chain in the walk, unless it is not worth solving for."""
    walk, progress, cooling = explorer.walk, explorer.progress, explorer.schedule.cooling
    totals, violated = walk.totals, size(explorer.walk.violated)
    totals.candidates = 1 << random_below(walk.random, _TOURNAMENTS)
    totals.noise = totals.penalty / 100
    direction = 0.0
    for chain in range(1 + random_below(walk.random, 2)):
        if violated:
            mend(integer_rows, walk, member(walk.violated, random_below(walk.random, violated)))
        elif chain == 0 or direction:
            direction = _link_promising(integer_rows, walk, -direction)
        extend(integer_rows, walk, LONGEST)
    if totals.links == 0 or totals.broken > 0:
        return False
    pattern, bits = np.uint64(1), walk.x.view(np.uint64)
    for j in range(integer_rows.integers):
        pattern = (pattern ^ bits[j]) * _GOLDEN + np.uint64(1)
        pattern ^= pattern >> np.uint64(32)
    totals.work += integer_rows.integers
    progress.pattern, progress.cutoff = pattern, math.inf
    if progress.violation:
        return True
    progress.cutoff = progress.objective + cooling.temperature * exponential(walk)
    slot = pattern & _LAST_SLOT
    return bool(explorer.patterns[slot] != pattern or explorer.values[slot] <= progress.cutoff)


@subroutine
def _judge(problem: QuadraticArrays, explorer: Explorer, is_cut_off: bool) -> bool:
    """Whether to go to the point that has been solved for."""
    progress, walk, trial = explorer.progress, explorer.walk, explorer.trial
    objective, violation = explorer.barrier.status.bound, 0.0
    if not is_cut_off:
        write_point(explorer.part, explorer.barrier, trial)
        objective, work = evaluate(problem, trial, explorer.gradient, explorer.activity)
        for row in range(len(explorer.activity)):
            amount = excess(problem, row, explorer.activity[row])
            violation += 0.0 if amount <= TOLERANCE else amount / problem.row_scale[row]
        explorer.part.shape.work += work
        if not abs(objective) + violation < math.inf:
            objective, violation = math.inf, 1e300
    if progress.stage == SOLVING:
        slot = progress.pattern & _LAST_SLOT
        explorer.patterns[slot] = progress.pattern
        explorer.values[slot] = math.inf if violation else objective
        if progress.violation:
            if violation > progress.violation * (1 + 0.05 * exponential(walk)):
                return False
        elif violation:
            return False
        else:
            note_rise(explorer.schedule, objective - progress.objective, progress.objective)
            if objective > progress.cutoff:
                return False
    progress.objective, progress.violation = objective, violation
    if violation < progress.least_violation or (
        not violation and objective < progress.best_objective
    ):
        progress.least_violation = violation
        progress.best_objective = math.inf if violation else objective
        copy_into(explorer.best, trial)
    return True


@kernel
def explore(
    problem: QuadraticArrays, integer_rows: QuadraticArrays, explorer: Explorer, work: int
) -> int:
    """Solve for the starting point, and then follow the schedule. Returns the work."""
    walk, part, progress = explorer.walk, explorer.part, explorer.progress
    walk.totals.work = part.shape.work = 0
    while walk.totals.work + part.shape.work < work:
        if progress.stage == CHOOSING:
            if explorer.schedule.cooling.left <= 0:
                break
            cool(explorer.schedule)
            if not _choose(integer_rows, explorer):
                undo(walk)
                continue
        elif progress.stage == STARTING:
            refresh(integer_rows, walk)
            progress.cutoff = math.inf
        if progress.stage in (STARTING, CHOOSING):
            fix_integers(problem, part, walk.x)
            push = progress.push if progress.stage == STARTING else COLD_PUSH
            begin(problem, part, explorer.barrier, walk.x, push)
            progress.stage += 1
            progress.solves += 1
        outcome = iterate(part, explorer.barrier, progress.cutoff)
        if outcome != GOING:
            if _judge(problem, explorer, outcome == CUT_OFF):
                commit(integer_rows, walk)
                copy_into(walk.x, explorer.trial)
                _price_integers(problem, explorer)
            else:
                undo(walk)
            progress.stage = CHOOSING
    return walk.totals.work + part.shape.work
