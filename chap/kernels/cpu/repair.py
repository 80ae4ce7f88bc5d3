"""WalkMIP: mends the broken rows of a partial assignment by sliding whole intervals.

After Salvagnin, Roberti and Fischetti, "A fix-propagate-repair heuristic for mixed integer
programming".
"""

import numpy as np

from chap.kernels.cpu.containers import Random, entries, member, random_below, size, span, widen
from chap.kernels.cpu.domain import Domain, change_bounds, undo
from chap.kernels.cpu.idiom import inline
from chap.kernels.cpu.problem import Problem

STEPS = 100
STEPS_BEFORE_RETURN = 10  # to the best state seen
RECENT = 3  # moves whose variables stay put
CANDIDATES = 30
NOISE_PERCENT = 50


@inline
def _unit(problem: Problem, row: int) -> float:
    """Makes the violations of differently scaled rows comparable."""
    return max(float(problem.flip_reach[row]), 1.0)


@inline
def _violation(problem: Problem, domain: Domain) -> float:
    total = 0.0
    for place in range(size(domain.broken)):
        row = member(domain.broken, place)
        total -= domain.slack[row] / _unit(problem, row)
    return total


@inline
def _damage(problem: Problem, domain: Domain, j: int, shift: float) -> float:
    damage = 0.0
    for k in entries(problem.columns, j):
        row, loss = problem.columns.other[k], problem.columns.value[k] * shift
        if loss > 0 and loss > domain.slack[row] + domain.margin[row]:
            damage += (loss - max(domain.slack[row], 0.0)) / _unit(problem, row)
    domain.counts.work += len(entries(problem.columns, j))
    return damage


@inline
def _moved_recently(domain: Domain, j: int, walk_start: int) -> bool:
    found = False
    for top in range(max(walk_start, domain.counts.trail - RECENT), domain.counts.trail):
        found |= domain.trail.variable[top] == j
    return found


@inline
def _pick(
    problem: Problem, domain: Domain, row: int, walk_start: int, random: Random
) -> tuple[int, float]:
    """A harmless slide that helps the row; else a random one, or the one that does least harm."""
    start, end = span(problem.rows, row)
    noisy = random_below(random, 100) < NOISE_PERCENT
    chosen, chosen_shift, least_damage, candidates = -1, 0.0, np.inf, 0
    k = start + random_below(random, end - start)
    for _ in range(end - start):
        k = k + 1 if k + 1 < end else start
        j, a = widen(problem.rows.other[k]), problem.rows.value[k]
        room = domain.lower[j] - problem.lower[j] if a > 0 else problem.upper[j] - domain.upper[j]
        if room <= 0 or _moved_recently(domain, j, walk_start):
            continue
        distance = -domain.slack[row] / abs(a)
        if j < problem.integers:
            distance = np.ceil(distance - domain.margin[row] / abs(a))
        shift = -min(distance, room) if a > 0 else min(distance, room)
        damage = _damage(problem, domain, j, shift)
        if damage == 0:
            return j, shift
        candidates += 1
        if random_below(random, candidates) == 0 if noisy else damage < least_damage:
            chosen, chosen_shift, least_damage = j, shift, damage
        if candidates == CANDIDATES:
            break
    domain.counts.work += end - start
    return chosen, chosen_shift


@inline
def repair(problem: Problem, domain: Domain, tolerated: int, random: Random) -> bool:
    """Try to leave at most `tolerated` rows broken. On failure, end in the best state seen."""
    walk_start = best_mark = domain.counts.trail
    least_violation = _violation(problem, domain)
    for step in range(STEPS):
        row = member(domain.broken, random_below(random, size(domain.broken)))
        j, shift = _pick(problem, domain, row, walk_start, random)
        if j >= 0:
            change_bounds(problem, domain, j, domain.lower[j] + shift, domain.upper[j] + shift)
        if size(domain.broken) <= tolerated:
            return True
        violation = _violation(problem, domain)
        if violation < least_violation:
            least_violation, best_mark = violation, domain.counts.trail
        elif domain.counts.trail - best_mark >= STEPS_BEFORE_RETURN or step == STEPS - 1:
            undo(problem, domain, best_mark)
        domain.counts.work += 10 + size(domain.broken)
    return size(domain.broken) <= tolerated
