"""Ejection chains with exact values of quadratic moves.

A chain changes one variable, and then mends each row that this breaks by the variable that does
least harm. Rows follow each link at once. The objective's gradient follows only when the chain is
committed; until then, a link's value adds its couplings with the links before it.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.containers import (
    IndexSet,
    Indices,
    Random,
    entries,
    include,
    index_set,
    random_below,
    random_state,
    random_unit,
    size,
    span,
    widen,
)
from chap.kernels.cpu.idiom import inline, record, subroutine
from chap.kernels.cpu.mip import TOLERANCE
from chap.kernels.cpu.quadratic.problem import (
    QuadraticArrays,
    coupling,
    evaluate,
    excess,
    factor,
    row_change,
)
from chap.runtime.arrays import Flags, Floats

LONGEST = 64  # links
LARGEST_VALUE = 1e9
_NOISE_SAMPLES = 4096
_SCAN = 1024  # entries of a row


class Totals(Protocol):
    objective: float
    work: int
    # Settings:
    penalty: float  # the objective that a unit of weighted violation is worth
    noise: float  # on the harm of a mending variable
    candidates: int  # for mending a row
    is_strict: bool  # a chain from a solution is given up at a row that cannot be mended
    # Of the chain:
    links: int
    rise: float
    violation: float  # its change, weighted
    broken: int  # the change in the number of violated rows
    trailed: int
    looked_at: int  # the part of the trail whose rows have been mended or left


class Walk(NamedTuple):
    x: Floats
    gradient: Floats  # without the squares
    activity: Floats
    weight: Floats
    violated: IndexSet  # as of the last commit
    variables: Indices  # of the chain
    old_values: Floats
    is_held: Flags  # it is in the chain, or tabu
    trail_rows: Indices
    trail_activities: Floats
    exponentials: Floats  # samples of -log(u)
    random: Random
    totals: Totals


def new_walk(problem: QuadraticArrays, random: np.random.Generator) -> Walk:
    columns, rows = len(problem.cost), len(problem.row_lower)
    trail = 8192 + 4 * int(np.diff(problem.columns.start).max(initial=0))
    return Walk(
        x=np.zeros(columns),
        gradient=np.zeros(columns),
        activity=np.zeros(rows),
        weight=np.ones(rows),
        violated=index_set(rows),
        variables=np.zeros(LONGEST, np.uint32),
        old_values=np.zeros(LONGEST),
        is_held=np.zeros(columns, np.bool_),
        trail_rows=np.zeros(trail, np.uint32),
        trail_activities=np.zeros(trail),
        exponentials=-np.log((np.arange(_NOISE_SAMPLES) + 0.5) / _NOISE_SAMPLES),
        random=random_state(random),
        totals=record(Totals, penalty=1.0, candidates=16),  # type: ignore[type-abstract]
    )


@subroutine
def refresh(problem: QuadraticArrays, walk: Walk) -> None:
    objective, work = evaluate(problem, walk.x, walk.gradient, walk.activity)
    walk.totals.objective = objective
    walk.totals.work += work
    for row in range(len(walk.activity)):
        include(walk.violated, row, excess(problem, row, walk.activity[row]) > TOLERANCE)


@inline
def exponential(walk: Walk) -> float:
    return float(walk.exponentials[np.uint32(random_below(walk.random, _NOISE_SAMPLES))])


@inline
def violation(problem: QuadraticArrays, row: int, activity: float) -> float:
    """Half for failing at all, so that a row is not left almost satisfied."""
    amount = excess(problem, row, activity)
    return 0.5 + 0.5 * amount / problem.row_scale[row] if amount > TOLERANCE else 0.0


@inline
def rise_of(problem: QuadraticArrays, walk: Walk, j: int, value: float) -> float:
    """Of the objective, by one more link."""
    slope = walk.gradient[j] + problem.square[j] * (value + walk.x[j])
    if len(problem.couplings.other):
        for at in range(walk.totals.links):
            other = widen(walk.variables[at])
            slope += coupling(problem, other, j) * (walk.x[other] - walk.old_values[at])
    return float(slope * (value - walk.x[j]))


@inline
def proposal(problem: QuadraticArrays, walk: Walk, j: int) -> float:
    """A value to start a chain with: a flip, a bound, the parabola's vertex, or a random step."""
    x, lower, upper = float(walk.x[j]), float(problem.lower[j]), float(problem.upper[j])
    is_integer = j < problem.integers
    if is_integer and upper - lower <= 1:
        return lower + upper - x
    kind, value = random_below(walk.random, 10), x
    is_up = x <= lower or (x < upper and random_below(walk.random, 2) == 0)
    bound, sign = (upper, 1.0) if is_up else (lower, -1.0)
    if kind == 0 and problem.square[j] > 0:
        value = -walk.gradient[j] / (2 * problem.square[j])
    elif kind <= 2 - is_integer and abs(bound) < LARGEST_VALUE:
        value = bound
    elif is_integer and kind < 8:
        value = x + sign
    else:
        scale = min(upper - lower, 2 + 2 * abs(x))
        value = x + sign * (is_integer + scale * math.exp(-6 * random_unit(walk.random) ** 2))
    value = np.rint(value) if is_integer else value
    return min(max(min(max(value, -LARGEST_VALUE), LARGEST_VALUE), lower), upper)


@inline
def link(problem: QuadraticArrays, walk: Walk, j: int, value: float) -> bool:
    """False if the chain has no room for it."""
    totals, old, trailed = walk.totals, walk.x[j], walk.totals.trailed
    start, end = span(problem.columns, j)
    if totals.links == LONGEST or trailed + end - start > len(walk.trail_rows):
        return False
    totals.rise += rise_of(problem, walk, j, value)
    change, broken = 0.0, 0
    for k in range(start, end):
        row = problem.columns.other[k]
        before = walk.activity[row]
        after = before + row_change(problem, k, walk.x, old, value)
        was, now = violation(problem, row, before), violation(problem, row, after)
        change += walk.weight[row] * (now - was)
        broken += widen(now > 0) - widen(was > 0)
        walk.activity[row] = after
        walk.trail_rows[np.uint32(trailed)] = row
        walk.trail_activities[np.uint32(trailed)] = before
        trailed += 1
    walk.variables[totals.links], walk.old_values[totals.links] = j, old
    walk.x[j], walk.is_held[j] = value, True
    totals.violation += change
    totals.broken += broken
    totals.trailed = trailed
    totals.links += 1
    totals.work += 10 + 3 * (end - start)
    return True


@inline
def _mending_value(problem: QuadraticArrays, walk: Walk, entry: int, j: int, need: float) -> float:
    """The nearest at which the row changes by `need`, or comes closest to that."""
    x, curvature = walk.x[j], problem.curvature[entry]
    slope = factor(problem, entry, walk.x) + 2 * curvature * x
    if curvature == 0:
        step = need / slope if slope != 0 else 0.0
    elif slope * slope + 4 * curvature * need < 0:
        step = -slope / (2 * curvature)
    else:
        root = math.sqrt(slope * slope + 4 * curvature * need)
        step = 2 * need / (slope + math.copysign(root, slope))
    if j < problem.integers:
        step = math.copysign(np.ceil(abs(step) - 1e-9), step)
    value = min(max(x + step, problem.lower[j]), problem.upper[j])
    return float(value if abs(value) <= LARGEST_VALUE else x)


@subroutine
def mend(problem: QuadraticArrays, walk: Walk, row: int) -> bool:
    """Add the link that does least harm among some that help this row. False if there is none."""
    totals, rows, activity = walk.totals, problem.rows, walk.activity[row]
    need = min(max(activity, problem.row_lower[row]), problem.row_upper[row]) - activity
    start, end = span(rows, row)
    at, left, work = start + random_below(walk.random, end - start), totals.candidates, 10
    best, best_value, least = -1, 0.0, math.inf
    for _ in range(min(end - start, _SCAN)):
        at = at + 1 if at + 1 < end else start
        j, work = widen(rows.other[np.uint32(at)]), work + 1
        if not problem.has_row_products:
            is_up = rows.value[np.uint32(at)] * need > 0
            if walk.x[j] == (problem.upper[j] if is_up else problem.lower[j]):
                continue
        if walk.is_held[j]:
            continue
        value = _mending_value(problem, walk, widen(problem.twin[at]), j, need)
        if value == walk.x[j]:
            continue
        change = 0.0
        for k in entries(problem.columns, j):
            other = problem.columns.other[k]
            before = walk.activity[other]
            after = before + row_change(problem, k, walk.x, walk.x[j], value)
            worse = violation(problem, other, after) - violation(problem, other, before)
            change += walk.weight[other] * worse
        harm = rise_of(problem, walk, j, value) + totals.penalty * change
        harm -= totals.noise * exponential(walk)
        if harm < least:
            best, best_value, least = j, value, harm
        work += 8 + totals.links + 2 * len(entries(problem.columns, j))
        left -= 1
        if left == 0:
            break
    totals.work += work
    return best >= 0 and link(problem, walk, best, best_value)


@subroutine
def extend(problem: QuadraticArrays, walk: Walk, longest: int) -> None:
    """Mend the rows that the chain has made worse, in the order in which it did."""
    totals = walk.totals
    while totals.looked_at < totals.trailed and totals.links < longest:
        at = np.uint32(totals.looked_at)
        row = widen(walk.trail_rows[at])
        before = max(excess(problem, row, walk.trail_activities[at]), 0.0)
        if excess(problem, row, walk.activity[row]) <= before + TOLERANCE:
            totals.looked_at += 1
        elif not mend(problem, walk, row):
            if totals.is_strict and not size(walk.violated):
                return
            totals.looked_at += 1


@inline
def _forget(walk: Walk) -> None:
    totals = walk.totals
    for at in range(totals.links):
        walk.is_held[walk.variables[at]] = False
    totals.links = totals.broken = totals.trailed = totals.looked_at = 0
    totals.rise = totals.violation = 0.0


@inline
def undo(walk: Walk) -> None:
    for at in range(walk.totals.trailed - 1, -1, -1):
        walk.activity[walk.trail_rows[np.uint32(at)]] = walk.trail_activities[np.uint32(at)]
    for at in range(walk.totals.links):
        walk.x[walk.variables[at]] = walk.old_values[at]
    _forget(walk)


@inline
def commit(problem: QuadraticArrays, walk: Walk) -> None:
    totals, couplings, width = walk.totals, problem.couplings, len(walk.x)
    for at in range(totals.links):
        j = widen(walk.variables[at])
        step, count = walk.x[j] - walk.old_values[at], len(entries(couplings, j))
        if len(problem.table) and 4 * count > width:  # this loop is vectorised
            line = problem.table[j * width : (j + 1) * width]
            for other in range(width):
                walk.gradient[other] += line[other] * step
            totals.work += width // 8
        else:
            for k in entries(couplings, j):
                walk.gradient[couplings.other[k]] += couplings.value[k] * step
            totals.work += count // 2
    for at in range(totals.trailed):
        row = widen(walk.trail_rows[at])
        include(walk.violated, row, excess(problem, row, walk.activity[row]) > TOLERANCE)
    totals.objective += totals.rise
    totals.work += totals.trailed
    _forget(walk)
