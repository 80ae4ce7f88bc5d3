"""Implied-bound and clique cuts, from probing the fractional binaries.

If the literal z implies x <= v where otherwise x <= u, then x <= u - (u - v) z holds. Of literals
that all exclude each other, at most one holds. A literal is 2 column + is_up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import widen
from chap.kernels.cpu.cuts.mir import Cuts, Lp, end_cut, next_entry
from chap.kernels.cpu.idiom import inline, subroutine
from chap.kernels.cpu.tree.blocks import Problem
from chap.kernels.cpu.tree.box import ROUNDING, Box, undo
from chap.kernels.cpu.tree.branching import decide
from chap.runtime.arrays import Flags, Floats, Ints

LEAST_VIOLATION = 1e-3  # beside the largest coefficient
MOST_DYNAMISM = 1e6


class Conflicts(NamedTuple):
    literals: Ints  # of columns with the bounds 0 and 1, the greatest value first
    place: Ints  # of each literal among those, or -1
    excludes: NDArray[np.bool_]  # by places; it starts empty
    is_covered: Flags  # by place: it is in a violated clique
    members: Ints  # the literals of the clique at hand
    stamps: Ints  # by literal: the last probe up to which all members have excluded it
    reduced_cost: Floats  # by column: the cheapest literals are lifted first


@inline
def _value_of(lp: Lp, literal: int) -> float:
    return float(lp.x[literal >> 1] if literal & 1 else 1 - lp.x[literal >> 1])


@inline
def _cut_by_bound(lp: Lp, literal: int, j: int, sign: float, implied: float, cuts: Cuts) -> None:
    """The literal implies that sign x[j] <= implied."""
    usual = lp.upper[j] if sign > 0 else -lp.lower[j]
    fall, end = usual - implied, next_entry(cuts, 2)
    excess = sign * lp.x[j] + fall * _value_of(lp, literal) - usual
    if end >= 0 and 0 < fall < MOST_DYNAMISM and excess > LEAST_VIOLATION * max(fall, 1.0):
        cuts.matrix.other[end], cuts.matrix.value[end] = j, sign
        cuts.matrix.other[end + 1] = literal >> 1
        cuts.matrix.value[end + 1] = fall if literal & 1 else -fall
        error = 2 * ROUNDING * (abs(usual) + abs(implied))
        end_cut(cuts, end + 2, (usual if literal & 1 else implied) + error)


@subroutine
def probe(lp: Lp, problem: Problem, box: Box, conflicts: Conflicts, work: int, cuts: Cuts) -> None:
    """Note which literals exclude each other, and add the violated implied bounds."""
    mark, stop = box.counts.trail, box.counts.work + work
    for place in range(len(conflicts.literals)):
        literal = conflicts.literals[place]
        if box.counts.work > stop:
            break
        if not decide(problem, box, literal >> 1, 0.5, literal & 1 == 1):
            end = next_entry(cuts, 1)
            if end >= 0:
                cuts.matrix.other[end] = literal >> 1
                cuts.matrix.value[end] = 1.0 if literal & 1 else -1.0
                end_cut(cuts, end + 1, (literal & 1) - 1.0)
        else:
            for top in range(mark + 1, box.counts.trail):
                j = widen(box.changed[top])
                is_upper = box.upper[j] < box.old_upper[top]
                other = conflicts.place[2 * j + is_upper]
                if other >= 0:
                    conflicts.excludes[place, other] = conflicts.excludes[other, place] = True
                else:
                    implied = box.upper[j] if is_upper else -box.lower[j]
                    _cut_by_bound(lp, literal, j, 2.0 * is_upper - 1, implied, cuts)
        undo(box, mark)


@inline
def _grow_clique(lp: Lp, conflicts: Conflicts, first: int) -> int:
    """Greedily among the fractional literals. Its size, or 0 unless it is violated."""
    literals, members = conflicts.literals, conflicts.members
    members[0], size, total = literals[first], 1, _value_of(lp, literals[first])
    for other in range(len(literals)):
        at = 0
        while at < size and conflicts.excludes[conflicts.place[members[at]], other]:
            at += 1
        if at == size:
            members[size], size = literals[other], size + 1
            total += _value_of(lp, literals[other])
    return size if total > 1 + LEAST_VIOLATION else 0


@inline
def _lift_clique(
    lp: Lp, problem: Problem, box: Box, conflicts: Conflicts, size: int, stop: int
) -> int:
    """Add literals that the point does not use, or the LP would just turn to those. The size."""
    members, stamps, mark, at = conflicts.members, conflicts.stamps, box.counts.trail, 0
    stamp = box.counts.work  # it grows with each probe
    while at < size < len(members) and box.counts.work < stop:
        decide(problem, box, members[at] >> 1, 0.5, members[at] & 1 == 1)
        last_stamp, stamp, cheapest = stamp, box.counts.work, np.inf
        for top in range(mark + 1, box.counts.trail):
            j = widen(box.changed[top])
            excluded = 2 * j + (box.upper[j] == 0)
            is_binary = j < lp.integers and lp.lower[j] == 0 and lp.upper[j] == 1
            if is_binary and (at == 0 or stamps[excluded] == last_stamp):
                stamps[excluded] = stamp
                cost = abs(conflicts.reduced_cost[j]) - _value_of(lp, excluded)
                if cost < cheapest:
                    cheapest, members[size] = cost, excluded
        undo(box, mark)
        at += 1
        size += at == size and cheapest < np.inf
    return size


@subroutine
def cut_by_cliques(
    lp: Lp, problem: Problem, box: Box, conflicts: Conflicts, work: int, cuts: Cuts
) -> None:
    """From each literal that is in none yet. The work is for lifting them."""
    members, stop = conflicts.members, box.counts.work + work
    for first in range(len(conflicts.literals)):
        size = 0 if conflicts.is_covered[first] else _grow_clique(lp, conflicts, first)
        for literal in members[:size]:
            conflicts.is_covered[conflicts.place[literal]] = True
        size = _lift_clique(lp, problem, box, conflicts, size, stop)
        end, side = next_entry(cuts, size), 1.0
        if size and end >= 0:
            for literal in members[:size]:
                cuts.matrix.other[end] = literal >> 1
                cuts.matrix.value[end] = 1.0 if literal & 1 else -1.0
                end, side = end + 1, side - 1 + (literal & 1)
            end_cut(cuts, end, side)
