"""Finds the followers: variables whose best value the others decide.

They are peeled off from the objective inwards. A follower takes over, or owns, the rows that push
it away from where it would like to be, and what else is in those rows then has a liking too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chap.arrays import Flags, Ints
from chap.kernels.cpu.containers import entries, widen
from chap.kernels.cpu.idiom import inline, kernel
from chap.kernels.cpu.problem import Problem

OPEN, CLOSED = -1, -2  # a row without an owner may still get one, or never will
DOWN, UP = 1, 2  # likings, as bits
FREE, DEFINED, SWITCHED, PUSHED = range(4)  # by an equality, by two big-M rows, or by any rows
MOST_DOUBT = 4**6
SWITCH_WEIGHT = 3.0  # a switch's coefficient is at least so many times any other binary's
WHOLE, ONE_POSITIVE, ONE_NEGATIVE, ONE_HEAVY = 1, 2, 4, 8  # traits of a row's entries, as bits


class Peeling(NamedTuple):
    may_follow: Flags
    can_define: Flags  # for each entry by columns: the variable can take up any change of the row
    is_switch: Flags  # likewise: the variable is a binary that outweighs the others in the row
    is_equality: Flags
    owner: NDArray[np.int32]
    liking: Ints
    is_peeled: Flags
    queue: Ints  # a ring
    is_queued: Flags


@inline
def _traits(problem: Problem, row: int) -> int:
    is_whole, positive, heavy = True, 0, 0
    for k in entries(problem.rows, row):
        j, a = problem.rows.other[k], problem.rows.value[k]
        is_whole &= j < problem.integers and a == np.floor(a)
        positive += a > 0
        heavy += j < problem.binaries and abs(a) * SWITCH_WEIGHT > problem.flip_reach[row]
    negative = len(entries(problem.rows, row)) - positive
    signs = ONE_POSITIVE * (positive == 1) + ONE_NEGATIVE * (negative == 1)
    return WHOLE * is_whole + signs + ONE_HEAVY * (heavy == 1)


@kernel
def mark_special_entries(
    problem: Problem, traits: NDArray[np.uint8], can_define: Flags, is_switch: Flags
) -> None:
    """Fill in these two of a `Peeling`. `traits` is scratch."""
    for row in range(len(traits)):
        traits[row] = _traits(problem, row)
    for j in range(len(problem.cost)):
        is_binary = j < problem.binaries
        for k in entries(problem.columns, j):
            row, a = problem.columns.other[k], problem.columns.value[k]
            # A binary must be the sum of the others; in a one-hot group, it is just one of them.
            needed = WHOLE + is_binary * (ONE_POSITIVE if a > 0 else ONE_NEGATIVE)
            can_define[k] = j >= problem.integers or (
                abs(a) == 1 and traits[row] & needed == needed
            )
            is_switch[k] = (
                is_binary and traits[row] & ONE_HEAVY != 0 and abs(a) == problem.flip_reach[row]
            )


@inline
def _opposes(liking: int, coefficient: float) -> bool:
    return bool(liking & (DOWN if coefficient < 0 else UP))


@inline
def _classify(problem: Problem, peeling: Peeling, j: int) -> tuple[int, int]:
    """How the variable could follow, and how much doubt the rows that it would not own leave."""
    rows = opposing = equalities = switches_on = switches_off = 0
    can_define, liking = True, peeling.liking[j]
    for k in entries(problem.columns, j):
        row, a = problem.columns.other[k], problem.columns.value[k]
        if peeling.owner[row] == OPEN:
            rows += 1
            opposing += _opposes(liking, a)
            equalities += peeling.is_equality[row]
            can_define &= peeling.can_define[k] or not peeling.is_equality[row]
            switches_on += peeling.is_switch[k] and a < 0
            switches_off += peeling.is_switch[k] and a > 0
    if equalities:
        closed = opposing - (2 if liking == DOWN | UP else 1) if liking else rows - 2
        return DEFINED if equalities == 2 and can_define else FREE, rows - 2 + 8 * closed
    if switches_on == 1 and switches_off == 1:
        return SWITCHED, rows - 2
    is_pushed = opposing > 0 and liking != DOWN | UP
    if switches_on + switches_off == 1 and rows == 1:
        return SWITCHED if opposing else FREE, 0
    return PUSHED if is_pushed else FREE, rows - opposing


@inline
def _peel(problem: Problem, peeling: Peeling, j: int, kind: int, tail: int) -> int:
    """Give the variable its rows, and queue their other variables. Returns the queue's tail."""
    for entry in entries(problem.columns, j) if kind != PUSHED else range(0):
        row = problem.columns.other[entry]
        is_owned = peeling.is_equality[row] if kind == DEFINED else peeling.is_switch[entry]
        if peeling.owner[row] == OPEN and not is_owned:
            peeling.liking[j] |= DOWN if problem.columns.value[entry] > 0 else UP
    for entry in entries(problem.columns, j):
        row = problem.columns.other[entry]
        opposes = _opposes(peeling.liking[j], problem.columns.value[entry])
        if peeling.owner[row] != OPEN:
            continue
        is_owned = peeling.is_equality[row] if kind == DEFINED else peeling.is_switch[entry]
        is_owned = opposes if kind == PUSHED else is_owned
        if not (is_owned or opposes or kind == SWITCHED):
            continue  # a later follower may own it, even if that makes a cycle
        peeling.owner[row] = j if is_owned else CLOSED
        for k in entries(problem.rows, row):
            other = widen(problem.rows.other[k])
            if peeling.is_peeled[other]:
                continue
            if opposes or not is_owned:
                peeling.liking[other] |= DOWN if problem.rows.value[k] > 0 else UP
            if peeling.may_follow[other] and not peeling.is_queued[other]:
                peeling.is_queued[other], peeling.queue[tail % len(peeling.queue)] = True, other
                tail += 1
    return tail


@kernel
def peel(problem: Problem, peeling: Peeling, order: Ints, work: int) -> None:
    """Fill in the owners and likings.

    Those without doubt go first. When there are none, `order` is searched for one with little, and
    each search allows more.
    """
    head, tail, searched = 0, len(order), len(order)
    for place in range(tail):
        peeling.queue[place], peeling.is_queued[order[place]] = order[place], True
    while work > 0:
        if head < tail:
            j, allowed = peeling.queue[head % len(peeling.queue)], 0
            peeling.is_queued[j] = False
            head += 1
        else:
            j, allowed = order[searched % len(order)], (1 << 2 * (searched // len(order))) >> 1
            searched += 1
            if allowed > MOST_DOUBT:
                break
        if not peeling.is_peeled[j]:
            work -= len(entries(problem.columns, j))
            kind, doubt = _classify(problem, peeling, j)
            if kind != FREE and doubt <= allowed:
                peeling.is_peeled[j] = True
                tail = _peel(problem, peeling, j, kind, tail)
