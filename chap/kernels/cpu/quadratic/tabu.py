"""Tabu search over ejection chains, with the annealer's point, weights and best solution.

Each step makes the best move, even if it is a rise, and its variables then keep their values for
some steps. It tries every variable that is in no row, and as many chains as a step's work allows.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.containers import Indices, entries, random_below, size, widen
from chap.kernels.cpu.idiom import inline, kernel, record
from chap.kernels.cpu.quadratic.annealing import Annealer, accept, adapt_weights, keep_if_best
from chap.kernels.cpu.quadratic.chain import (
    LONGEST,
    extend,
    link,
    proposal,
    refresh,
    rise_of,
    undo,
)
from chap.kernels.cpu.quadratic.problem import QuadraticArrays
from chap.runtime.arrays import Floats, Ints


class Steps(Protocol):
    made: int
    links: int  # of the best move
    least: float  # its value
    # Settings:
    tenure: int  # the least; at most twice as many steps are added at random
    work: int  # for the chains of one step


class Tabu(NamedTuple):
    free_from: Ints  # the step
    variables: Indices  # of the best move
    values: Floats
    steps: Steps


def new_tabu(problem: QuadraticArrays) -> Tabu:
    steps = record(Steps, tenure=1, work=1)  # type: ignore[type-abstract]
    free_from = np.zeros(len(problem.cost), np.int64)
    return Tabu(free_from, np.zeros(LONGEST, np.uint32), np.zeros(LONGEST), steps)


@inline
def _try_single_moves(problem: QuadraticArrays, annealer: Annealer, tabu: Tabu) -> None:
    """One that is tabu may be made if it gives the best solution so far."""
    walk, steps, width = annealer.walk, tabu.steps, len(tabu.free_from)
    aspired = annealer.progress.best_objective - walk.totals.objective
    aspired = -math.inf if size(walk.violated) else aspired - 1e-9 * abs(walk.totals.objective)
    j, least = random_below(walk.random, width), math.inf
    for _ in range(width):
        j = j + 1 if j + 1 < width else 0
        walk.is_held[np.uint32(j)] = is_tabu = tabu.free_from[np.uint32(j)] > steps.made
        if not len(entries(problem.columns, j)):
            value = proposal(problem, walk, j)
            rise = rise_of(problem, walk, j, value)
            if rise < least and value != walk.x[j] and (not is_tabu or rise < aspired):
                least, steps.links, tabu.variables[0], tabu.values[0] = rise, 1, j, value
    steps.least = least
    walk.totals.work += width


@inline
def _try_chains(problem: QuadraticArrays, annealer: Annealer, tabu: Tabu) -> None:
    walk, progress, steps, totals = (
        annealer.walk,
        annealer.progress,
        tabu.steps,
        annealer.walk.totals,
    )
    must_hold, until = totals.is_strict and not size(walk.violated), totals.work + steps.work
    for _ in range(len(walk.x)):
        j = progress.variable = progress.variable + 1 if progress.variable + 1 < len(walk.x) else 0
        if walk.is_held[j] or not len(entries(problem.columns, j)):
            continue
        value = proposal(problem, walk, j)
        if value == walk.x[j] or not link(problem, walk, j, value):
            continue
        extend(problem, walk, LONGEST if must_hold else 1 << random_below(walk.random, 4))
        harm = totals.rise + totals.penalty * totals.violation
        if harm < steps.least and not (must_hold and totals.broken):
            steps.least, steps.links = harm, totals.links
            for at in range(totals.links):
                tabu.variables[at], tabu.values[at] = walk.variables[at], walk.x[walk.variables[at]]
        undo(walk)
        if totals.work > until:
            return


@kernel
def search(problem: QuadraticArrays, annealer: Annealer, tabu: Tabu, work: int) -> int:
    """Until the work is done, or the schedule's moves are. Returns the work."""
    walk, steps, cooling = annealer.walk, tabu.steps, annealer.schedule.cooling
    walk.totals.work, walk.totals.noise = 0, 1e-9 * walk.totals.penalty
    refresh(problem, walk)
    keep_if_best(annealer)
    while walk.totals.work < work and cooling.left > 0:
        steps.links, steps.made, cooling.left = 0, steps.made + 1, cooling.left - 1
        _try_single_moves(problem, annealer, tabu)
        if len(walk.activity):
            _try_chains(problem, annealer, tabu)
            adapt_weights(annealer)
        for at in range(steps.links):
            j = widen(tabu.variables[at])
            link(problem, walk, j, tabu.values[at])
            tabu.free_from[j] = (
                steps.made + 1 + steps.tenure + random_below(walk.random, 2 * steps.tenure + 1)
            )
        accept(problem, annealer)
    return walk.totals.work
