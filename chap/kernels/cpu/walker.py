"""A point with its residuals, row weights and flip scores, all kept up to date as it moves."""

from typing import NamedTuple

import numpy as np

from chap.arrays import Floats
from chap.kernels.cpu.containers import IndexSet, entries, include, index_set, widen
from chap.kernels.cpu.idiom import inline, record
from chap.kernels.cpu.problem import TOLERANCE, Problem, reward, row_residual


class Totals:
    objective: float
    work: int  # nonzeros visited


class Walker(NamedTuple):
    x: Floats
    residual: Floats
    weight: Floats  # whole numbers, so that scores stay exact however often they are updated
    flip_score: Floats
    violated: IndexSet
    costly: IndexSet  # variables that are not at their cheapest bound
    totals: Totals


def new_walker(problem: Problem) -> Walker:
    rows, columns = len(problem.rhs), len(problem.cost)
    return Walker(
        np.zeros(columns),
        np.zeros(rows),
        np.ones(rows),
        np.zeros(problem.binaries),
        index_set(rows),
        index_set(columns),
        record(Totals),
    )


@inline
def _binary_entries(problem: Problem, row: int) -> range:
    return range(widen(problem.rows.start[row]), widen(problem.binary_end[row]))


@inline
def _is_costly(problem: Problem, j: int, value: float) -> bool:
    if problem.cost[j] > 0:
        return bool(value > problem.lower[j])
    return bool(problem.cost[j] < 0 and value < problem.upper[j])


@inline
def credit_row(problem: Problem, walker: Walker, row: int, weight: float) -> None:
    """Add to the flip scores what the row gives for so much weight."""
    excess = walker.residual[row]
    for k in _binary_entries(problem, row):
        j = problem.rows.other[k]
        step = problem.rows.value[k] * (1.0 - 2.0 * walker.x[j])
        walker.flip_score[j] += weight * reward(excess, excess + step)
    walker.totals.work += 1 + len(_binary_entries(problem, row))


@inline
def recompute(problem: Problem, walker: Walker) -> None:
    """Derive everything from the point and the weights, which also clears any drift."""
    walker.flip_score[:] = 0.0
    for row in range(len(problem.rhs)):
        walker.residual[row] = row_residual(problem, row, walker.x)
        include(walker.violated, row, walker.residual[row] > TOLERANCE)
        credit_row(problem, walker, row, walker.weight[row])
    walker.totals.objective = 0.0
    for j in range(len(walker.x)):
        walker.totals.objective += problem.cost[j] * walker.x[j]
        include(walker.costly, j, _is_costly(problem, j, walker.x[j]))
    walker.totals.work += len(problem.rows.value) + len(walker.x)


@inline
def move(problem: Problem, walker: Walker, j: int, value: float) -> None:
    shift = value - walker.x[j]
    own_score = walker.flip_score[j] if j < problem.binaries else 0.0
    work = 0
    for entry in entries(problem.columns, j):
        row = problem.columns.other[entry]
        before = walker.residual[row]
        after = before + problem.columns.value[entry] * shift
        walker.residual[row] = after
        if (before > TOLERANCE) != (after > TOLERANCE):
            include(walker.violated, row, after > TOLERANCE)
        work += 2
        reach = problem.flip_reach[row]
        if max(before, after) + reach <= TOLERANCE or min(before, after) - reach > TOLERANCE:
            continue  # no flip could carry the row across its side, before or after
        weight = walker.weight[row]
        for k in _binary_entries(problem, row):
            other = problem.rows.other[k]
            step = problem.rows.value[k] * (1.0 - 2.0 * walker.x[other])
            gain = reward(after, after + step) - reward(before, before + step)
            walker.flip_score[other] += weight * gain
        work += len(_binary_entries(problem, row))
    walker.x[j] = value
    if j < problem.binaries:
        walker.flip_score[j] = -own_score  # flipping back undoes every reward
    include(walker.costly, j, _is_costly(problem, j, value))
    walker.totals.objective += problem.cost[j] * shift
    walker.totals.work += work
