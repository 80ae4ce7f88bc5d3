"""Adaptive large neighbourhood search (Hendel, ZIB-Report 18-60).

A call draws a neighbourhood and a fixing rule from two bandits, fixes the variables outside the
neighbourhood at a reference point, and solves the rest under a work limit. Its gain for its effort
rewards the bandits, and whether the subproblem was closed adapts the neighbourhood's size.

One kernel takes call after call through its stages, so that Python is needed only between slices
and where there is a solution to offer.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.bandit import Arms, draw_arm, reward_arm
from chap.kernels.cpu.containers import (
    random_below,
    random_between,
    random_unit,
    transpose,
    widen,
)
from chap.kernels.cpu.idiom import kernel, subroutine
from chap.kernels.cpu.lns.adaptation import Limits, adapt_size, adapt_work, reward_for, size_for
from chap.kernels.cpu.lns.branching import BranchAndBound, branch, restart, work_done
from chap.kernels.cpu.lns.fixing import CORE, DECISIONS, fix_variables, make_tentative
from chap.kernels.cpu.lns.neighbourhoods import (
    CROSSOVER,
    PROXIMITY,
    RENS,
    REPAIR,
    RINS,
    Features,
    Neighbourhood,
    free_variables,
)
from chap.kernels.cpu.lns.reductions import Locks, fix_and_propagate, fix_dual
from chap.kernels.cpu.lns.subproblem import (
    Subproblem,
    arrays_of,
    copy_columns,
    copy_rows,
    make_proximity,
)
from chap.kernels.cpu.mip import MipArrays
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, NonNegative, Parameters, Positive

# The stages of a call. The kernel returns at two of them: at OFFER, the tree has a new solution,
# and at FALL_BACK, it has found none around an infeasible point.
DRAW, BUILD, START, BRANCH, OFFER, FALL_BACK, LEARN = range(7)
NEVER = -1

ROUNDING = 1e-3  # of the least gain: a point that is worse by no more counts as equally good
CALL_WORK, COLUMN_WORK = 5000, 10  # of drawing a call and copying its subproblem


@dataclass(frozen=True)
class CallParameters(Parameters):
    sideways: Fraction = 0.4  # the chance of accepting an equally good point, to cross a plateau
    proximity_digits: tuple[NonNegative, NonNegative] = (2, 4)  # it asks for a gain of 10^-this
    propagation_sweeps: Count = 60  # after which the building of a subproblem is given up
    extra_propagation_work: Count = 10**6
    dive_from_feasible: Fraction = 0.1  # the chance of a dive, against pseudocost branching
    dive_from_infeasible: Fraction = 0.6
    # One of these is drawn: the fractional part from which the up branch goes first.
    up_from: tuple[Fraction, Fraction, Fraction] = (0.0, 0.3, 0.5)
    up_from_in_dives: tuple[Fraction, Fraction] = (0.0, 0.2)
    # In units of the work limit:
    infeasible_work: Positive = 4  # around a point that is no solution
    extension: NonNegative = 0.5  # is left at least after each solution
    longest: Positive = 3  # with all extensions
    least_effort: Positive = 0.1  # that a call counts as
    # Rewards:
    local_reward: NonNegative = 0.2  # for improving on a point that is no longer the best
    hopeless_size: Count = 2  # if a neighbourhood so small is not closed, the fixing rule is wrong
    hopeless_effort: Positive = 10  # and the call's effort counts so many times against it
    longest_slice: Positive = 3  # usual ones: a slice ends within a call only after so long


class Call:
    stage: int
    pause_at: int  # a stage that Python takes over
    number: int  # of calls so far
    kind: int
    rule: int
    freed: int  # candidates
    is_feasible: bool  # the reference point
    objective: float  # at the reference point
    tentative: int  # so many of the variables reached are fixed only if no conflict shows
    cutoff: float  # from BUILD on, for the subproblem's objective
    least_gain: float
    work: float  # the limit
    started: int  # the work done at DRAW
    stop: float  # the work done at which BRANCH ends
    last_stop: float  # with all extensions
    is_closed: bool
    # Python reports:
    found: float  # the objective of the last solution that was offered
    gain: float  # of the incumbent
    outside_work: float


class PoolView(NamedTuple):
    """What a slice sees of the pool. A point that the pool does not have is empty."""

    best: Floats
    other: Floats  # to cross it with: an elite point, or the mean of several
    partial: Floats
    lp_point: Floats
    reduced_costs: Floats
    cutoff: float
    least_gain: float


class Lns(NamedTuple):
    kinds: Arms
    rules: Arms
    limits: Limits
    neighbourhood: Neighbourhood
    locks: Locks
    subproblem: Subproblem
    tree: BranchAndBound  # its domain also serves to build the subproblem
    call: Call
    parameters: CallParameters


@subroutine
def _draw(features: Features, pool: PoolView, lns: Lns) -> bool:
    """False if the pool has nothing to start from."""
    call, random, has_lp = lns.call, lns.tree.random, len(pool.lp_point) > 0
    forbidden = 0 if len(pool.best) else ~(1 << RENS | 1 << REPAIR)
    forbidden |= 0 if has_lp else 1 << RINS | 1 << RENS
    forbidden |= 0 if len(pool.other) else 1 << CROSSOVER
    forbidden |= 0 if len(pool.partial) else 1 << REPAIR
    call.kind = draw_arm(lns.kinds, forbidden, random)
    forbidden = (0 if has_lp else 1 << CORE) | widen(features.decisions_are_integers) << DECISIONS
    call.rule = draw_arm(lns.rules, forbidden, random)
    call.is_feasible = call.kind != RENS and call.kind != REPAIR
    call.work = lns.limits.levels.work * (1 if call.is_feasible else lns.parameters.infeasible_work)
    call.started, call.found, call.gain, call.outside_work = work_done(lns.tree), np.inf, 0.0, 0.0
    return call.kind >= 0


@subroutine
def _set_reference(mip: MipArrays, pool: PoolView, lns: Lns) -> None:
    call, reference = lns.call, lns.neighbourhood.reference
    infeasible = pool.lp_point if call.kind == RENS else pool.partial
    source = pool.best if call.is_feasible else infeasible
    call.objective = 0.0
    for j in range(len(reference)):
        value = min(max(source[j], mip.lower[j]), mip.upper[j]) if call.kind == RENS else source[j]
        reference[j] = np.rint(value) if j < mip.integers else value
        call.objective += mip.cost[j] * reference[j]


@subroutine
def _choose_neighbourhood(mip: MipArrays, features: Features, pool: PoolView, lns: Lns) -> None:
    call, neighbourhood, costs = lns.call, lns.neighbourhood, pool.reduced_costs
    candidates = fix_variables(mip, features.is_decision, neighbourhood, call.rule, costs)
    call.freed = size_for(lns.limits, call.kind, call.rule, call.is_feasible, candidates)
    if call.freed:
        other = pool.other if call.kind == CROSSOVER else pool.lp_point
        free_variables(mip, features, neighbourhood, call.kind, call.freed, other, costs)
    call.tentative = 0 if call.is_feasible else make_tentative(mip, neighbourhood)
    lns.tree.domain.counts.work += CALL_WORK + COLUMN_WORK * len(mip.cost)


@subroutine
def _set_cutoff(pool: PoolView, lns: Lns) -> None:
    call, parameters, random = lns.call, lns.parameters, lns.tree.random
    call.least_gain = step = pool.least_gain
    if call.kind == PROXIMITY:
        digits = random_between(random, parameters.proximity_digits)
        step = max(step, abs(call.objective) * 10.0**-digits)
    elif random_unit(random) < parameters.sideways:
        step *= -ROUNDING
    call.cutoff = call.objective - step if call.is_feasible else pool.cutoff


@subroutine
def _build(mip: MipArrays, lns: Lns) -> bool:
    """False if there is no subproblem to solve: it is closed already, or too large."""
    call, parameters, subproblem, domain = lns.call, lns.parameters, lns.subproblem, lns.tree.domain
    x, is_fixed = lns.neighbourhood.reference, lns.neighbourhood.is_fixed
    tentative = lns.neighbourhood.growth.reached[: call.tentative]
    sweep = len(mip.rows.value) + len(mip.cost)
    work = parameters.propagation_sweeps * sweep + parameters.extra_propagation_work
    call.is_closed = not fix_and_propagate(mip, domain, x, is_fixed, tentative, call.cutoff, work)
    if call.is_closed:
        return False
    fix_dual(mip, domain, lns.locks)
    if not copy_columns(mip, domain, subproblem):
        return False
    copy_rows(mip, lns.locks.max_violation, subproblem)
    call.cutoff -= subproblem.header.offset
    if call.kind == PROXIMITY:
        make_proximity(subproblem, call.cutoff)
        call.cutoff = call.least_gain = np.inf
    arrays = arrays_of(subproblem)
    transpose(arrays.rows, arrays.columns)
    return True


@subroutine
def _start(lns: Lns) -> None:
    call, parameters, tree, settings = lns.call, lns.parameters, lns.tree, lns.tree.settings
    restart(arrays_of(lns.subproblem), tree, call.cutoff)
    chance = parameters.dive_from_feasible if call.is_feasible else parameters.dive_from_infeasible
    settings.dives = random_unit(tree.random) < chance
    if settings.dives:
        settings.rounds_up_from = parameters.up_from_in_dives[random_below(tree.random, 2)]
    else:
        settings.rounds_up_from = parameters.up_from[random_below(tree.random, 3)]
    settings.least_gain = call.least_gain
    settings.excludes = call.is_feasible and lns.subproblem.header.holds_reference
    call.stop = work_done(tree) + call.work
    call.last_stop = work_done(tree) + parameters.longest * call.work


@subroutine
def _branch(lns: Lns, work: int) -> int:
    """Returns the next stage."""
    call, tree, progress = lns.call, lns.tree, lns.tree.progress
    solutions, left = progress.solutions, call.stop - work_done(tree)
    if left <= 0 or progress.is_closed or progress.has_failed:
        call.is_closed = progress.is_closed
        return LEARN if call.is_feasible or call.is_closed or solutions else FALL_BACK
    branch(arrays_of(lns.subproblem), tree, widen(min(work, left)) + 1)
    if progress.solutions == solutions:
        return BRANCH
    extended = work_done(tree) + lns.parameters.extension * call.work
    call.stop = min(max(call.stop, extended), call.last_stop)
    return OFFER


@subroutine
def _learn(pool: PoolView, lns: Lns) -> None:
    call, parameters, limits = lns.call, lns.parameters, lns.limits
    is_lower = call.found < call.objective - pool.least_gain / 2
    if call.is_closed or not is_lower:  # a size that was too large, but paid, stays
        adapt_size(limits, call.kind, call.rule, call.is_closed)
    is_better = call.is_feasible and is_lower
    reward = max(reward_for(limits, call.gain), parameters.local_reward * is_better)
    used = (work_done(lns.tree) - call.started + call.outside_work) / limits.levels.work
    effort = parameters.least_effort + used
    reward_arm(lns.kinds, call.kind, reward, effort)
    if not call.is_closed and call.freed <= parameters.hopeless_size and call.found == np.inf:
        effort *= parameters.hopeless_effort
    reward_arm(lns.rules, call.rule, reward, effort)
    adapt_work(limits, reward, used)


@kernel
def search(
    mip: MipArrays, features: Features, pool: PoolView, lns: Lns, work: int
) -> tuple[int, int]:
    """Go on for at least so much work, or until Python is needed.

    Returns the stage that has been reached and the work done. The bounds must be finite.
    """
    call, started, spent = lns.call, work_done(lns.tree), 0
    while spent < (work if call.stage == DRAW else lns.parameters.longest_slice * work):
        if call.stage == DRAW:
            if not _draw(features, pool, lns):
                break
            _set_reference(mip, pool, lns)
            _choose_neighbourhood(mip, features, pool, lns)
            _set_cutoff(pool, lns)
            call.stage = BUILD
        elif call.stage == BUILD:
            call.stage = START if _build(mip, lns) else LEARN
        elif call.stage == START:
            _start(lns)
            call.stage = BRANCH
        elif call.stage == BRANCH or call.stage == OFFER:
            call.stage = _branch(lns, work)
        else:
            _learn(pool, lns)
            call.stage, call.number = DRAW, call.number + 1
        spent = work_done(lns.tree) - started
        if call.stage == OFFER or call.stage == FALL_BACK or call.stage == call.pause_at:
            break
    return call.stage, spent
