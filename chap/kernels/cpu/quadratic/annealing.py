"""Simulated annealing over ejection chains, on the objective plus the weighted violation.

Rows that stay violated gain weight, and the penalty falls while none is. In strict mode, a chain
from a solution must end in one.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.containers import (
    Changes,
    changes,
    entries,
    member,
    note,
    random_below,
    save,
    size,
)
from chap.kernels.cpu.idiom import inline, kernel, record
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
    rise_of,
    undo,
)
from chap.kernels.cpu.quadratic.problem import QuadraticArrays
from chap.kernels.cpu.quadratic.schedule import Schedule, cool, new_schedule, note_rise
from chap.runtime.arrays import Floats

_HEAVIEST, _LIGHTEST = 1e12, 1e-12


class Progress(Protocol):
    best_objective: float
    fewest_violated: int
    variable: int  # the last that a sweep has tried
    moves: int  # since the weights last changed
    # Settings:
    period: int  # of the weights
    weight_growth: float
    penalty_decay: float


class Annealer(NamedTuple):
    walk: Walk
    schedule: Schedule
    best: Floats  # the best solution, or else the point with the fewest violated rows
    unsaved: Changes
    progress: Progress


def new_annealer(problem: QuadraticArrays, random: np.random.Generator) -> Annealer:
    columns = len(problem.cost)
    progress = record(Progress, period=1)  # type: ignore[type-abstract]
    walk = new_walk(problem, random)
    return Annealer(walk, new_schedule(), np.zeros(columns), changes(columns), progress)


def restart(annealer: Annealer, x: Floats) -> None:
    annealer.walk.x[:] = annealer.best[:] = x
    annealer.progress.best_objective = math.inf
    annealer.progress.fewest_violated = len(annealer.walk.activity) + 1


@inline
def keep_if_best(annealer: Annealer) -> None:
    walk, progress = annealer.walk, annealer.progress
    violated, objective = size(walk.violated), walk.totals.objective
    is_better = not violated and objective < progress.best_objective - 1e-12 * abs(objective)
    if is_better or violated < progress.fewest_violated:
        progress.fewest_violated = violated
        progress.best_objective = math.inf if violated else objective
        walk.totals.work += save(annealer.unsaved, annealer.best, walk.x)


@inline
def accept(problem: QuadraticArrays, annealer: Annealer) -> None:
    walk = annealer.walk
    for at in range(walk.totals.links):
        note(annealer.unsaved, walk.variables[at])
    commit(problem, walk)
    keep_if_best(annealer)


@inline
def adapt_weights(annealer: Annealer) -> None:
    walk, progress = annealer.walk, annealer.progress
    for at in range(size(walk.violated)):
        row = member(walk.violated, at)
        walk.weight[row] = min(walk.weight[row] * progress.weight_growth, _HEAVIEST)
    if not size(walk.violated) and not walk.totals.is_strict:
        walk.totals.penalty = max(walk.totals.penalty * progress.penalty_decay, _LIGHTEST)
    walk.totals.work += size(walk.violated)


@kernel
def anneal(problem: QuadraticArrays, annealer: Annealer, work: int) -> int:
    """Until the work is done or the schedule ends. Returns the work."""
    walk, schedule, progress = annealer.walk, annealer.schedule, annealer.progress
    totals, cooling = walk.totals, schedule.cooling
    totals.work = 0
    refresh(problem, walk)
    keep_if_best(annealer)
    while totals.work < work and cooling.left > 0:
        cool(schedule)
        totals.work += 3
        progress.moves += 1
        if progress.moves >= progress.period:
            progress.moves = 0
            adapt_weights(annealer)
        allowed, violated = cooling.temperature * exponential(walk), size(walk.violated)
        totals.noise = cooling.temperature + 1e-9 * totals.penalty
        if violated and random_below(walk.random, 2):
            if not mend(problem, walk, member(walk.violated, random_below(walk.random, violated))):
                continue
        else:
            j = progress.variable = (
                progress.variable + 1 if progress.variable + 1 < len(walk.x) else 0
            )
            value = proposal(problem, walk, j)
            if not len(entries(problem.columns, j)):
                rise = rise_of(problem, walk, j, value)
                if rise > allowed:
                    note_rise(schedule, rise, totals.objective)
                    continue
            if value == walk.x[j] or not link(problem, walk, j, value):
                continue
        must_hold = totals.is_strict and not violated
        if totals.trailed:
            longest = LONGEST if must_hold else 1 << random_below(walk.random, 5)
            extend(problem, walk, longest)
        if not violated and not totals.broken:
            note_rise(schedule, totals.rise, totals.objective)
        if totals.rise + totals.penalty * totals.violation > allowed or (
            must_hold and totals.broken
        ):
            undo(walk)
        else:
            accept(problem, annealer)
    return totals.work
