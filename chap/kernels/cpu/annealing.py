"""Simulated annealing over compound moves.

A move changes one decision, and then mends each row that this breaks by changing another. So it
swaps within one-hot and cardinality rows, exchanges within permutations, and runs along flows and
precedences, without being told which of these the model has.
"""

from typing import NamedTuple

import numpy as np

from chap.arrays import Floats
from chap.kernels.cpu.chain import (
    Chain,
    Followers,
    assign,
    begin,
    commit,
    mark_stale,
    new_chain,
    recompute,
    roll_back,
    settle,
    suspect,
    violation,
)
from chap.kernels.cpu.containers import (
    Changes,
    Random,
    changes,
    entries,
    member,
    note,
    note_all,
    random_below,
    random_state,
    random_unit,
    save,
    size,
    span,
    widen,
)
from chap.kernels.cpu.idiom import inline, kernel, record
from chap.kernels.cpu.problem import TOLERANCE, Problem

SMALL_RISES = 0.2  # the temperature is a multiple of this quantile of the objective's rises
REPAIR_TEMPERATURE = 0.15  # in violated rows
NOISE = 0.3  # in the choice of a link, in violated rows
LARGEST = 1e15  # an unbounded model must not overflow
MOST_BLAMES = 300
CLEAN = 0.25  # a smaller penalty is rounding error


class Climate:
    heat: float
    longest: int  # chain
    breadth: int  # the work spent on choosing one link
    greed: float  # for cheap links, against a row that a link breaks
    refresh_work: int


class Weather:
    small_rise: float
    best_objective: float
    fewest_violated: int
    next_refresh: int
    is_fresh: bool  # the followers have yet to follow the point
    descent: float  # the sum of all falls of the objective, or of the penalty while there is one


class Link:
    """The next change: a variable that must go some way up or down, or a row that must fall."""

    variable: int
    row: int
    amount: float


class Annealer(NamedTuple):
    chain: Chain
    pull: Floats
    best: Floats  # feasible if there is such a point, else with the fewest violated rows
    since_best: Changes
    climate: Climate
    weather: Weather
    link: Link
    random: Random


def new_annealer(problem: Problem, pull: Floats, generator: np.random.Generator) -> Annealer:
    records = record(Climate), record(Weather), record(Link)
    best, unsaved = np.zeros(len(pull)), changes(len(pull))
    return Annealer(new_chain(problem), pull, best, unsaved, *records, random_state(generator))


def restart(annealer: Annealer, x: Floats) -> None:
    annealer.chain.x[:], annealer.chain.weight[:] = x, 1.0
    note_all(annealer.since_best)
    weather = annealer.weather
    weather.best_objective, weather.fewest_violated = np.inf, len(annealer.chain.weight) + 1
    weather.next_refresh, weather.is_fresh = 0, True


@inline
def _damage(followers: Followers, chain: Chain, j: int, shift: float) -> float:
    damage, binding = 0.0, followers.binding
    for k in entries(binding, j):
        row = binding.other[k]
        before = chain.residual[row]
        after = before + binding.value[k] * shift
        if max(before, after) > TOLERANCE:
            damage += violation(followers, chain, row, after)
            damage -= violation(followers, chain, row, before)
    chain.ledger.work += 10 + 2 * len(entries(binding, j))
    return damage


@inline
def _choose_in_row(problem: Problem, followers: Followers, annealer: Annealer) -> None:
    """Turn the link's row into the variable that lowers it with the least harm, or -1."""
    chain, link, climate = annealer.chain, annealer.link, annealer.climate
    start, end = span(problem.rows, link.row)
    k = start + random_below(annealer.random, end - start)
    least, needed, stop = np.inf, link.amount, chain.ledger.work + climate.breadth
    link.variable, has_follower = -1, False
    is_circle = (
        followers.owner_rank[link.row] >= 0
        and followers.circle_size[followers.owner_rank[link.row]] > 1
    )
    for _ in range(end - start):
        k = k + 1 if k + 1 < end else start
        j, a = widen(problem.rows.other[k]), problem.rows.value[k]
        room = chain.x[j] - problem.lower[j] if a > 0 else problem.upper[j] - chain.x[j]
        if room <= 1e-9 or chain.moved_in[j] == chain.ledger.number:
            continue
        distance = (
            np.ceil((needed - TOLERANCE) / abs(a)) if j < problem.integers else needed / abs(a)
        )
        shift = -min(distance, room) if a > 0 else min(distance, room)
        harm = NOISE * random_unit(annealer.random)
        if followers.rank[j] < 0:
            harm += _damage(followers, chain, j, shift)
            harm += climate.greed * (annealer.pull[j] if shift > 0 else -annealer.pull[j])
        elif has_follower or (
            followers.rank[j] == followers.owner_rank[link.row] and not is_circle
        ):
            continue
        else:
            has_follower = True  # its harm is unknown, so one stands for all
        if harm < least:
            least, link.variable, link.amount = harm, j, shift
        if chain.ledger.work > stop:
            break
    chain.ledger.work += end - start


@inline
def _blame(followers: Followers, annealer: Annealer) -> None:
    """Turn the link's follower into one of the rows that hold it back, or -1."""
    chain, link, own = annealer.chain, annealer.link, followers.own
    link.row, shift, holding = -1, link.amount, 0
    for k in entries(own, link.variable):
        row, rise = own.other[k], own.value[k] * shift
        if rise > 0 and chain.residual[row] + followers.step[row] > TOLERANCE:
            holding += 1
            if random_below(annealer.random, holding) == 0:
                link.row, link.amount = row, max(chain.residual[row] + rise, 2 * TOLERANCE)
    chain.ledger.work += 10 + len(entries(own, link.variable))


@inline
def _open(problem: Problem, followers: Followers, annealer: Annealer) -> None:
    """Draw the first link: any decision either way, or an active variable towards rest."""
    chain, link, random = annealer.chain, annealer.link, annealer.random
    if size(chain.active) and random_below(random, 2):
        j = member(chain.active, random_below(random, size(chain.active)))
        up = problem.cost[j] < 0
    else:
        j = followers.decisions[random_below(random, len(followers.decisions))]
        up = chain.x[j] <= problem.lower[j] or (
            chain.x[j] < problem.upper[j] and random_below(random, 2) == 1
        )
    room = problem.upper[j] - chain.x[j] if up else chain.x[j] - problem.lower[j]
    distance = 1.0
    if j >= problem.binaries:
        distance = room if room < np.inf else 1.0 + abs(chain.x[j])
        start, end = span(problem.columns, j)
        kind = random_below(random, 4)
        if kind >= 2:
            distance *= np.exp(-7.0 * random_unit(random))
        elif kind == 1 and end > start:  # so far that one of its rows is tight
            k = start + random_below(random, end - start)
            distance = (
                abs(chain.residual[problem.columns.other[k]] / problem.columns.value[k]) or 1.0
            )
        distance = np.ceil(distance) if j < problem.integers else distance
    link.variable, link.amount = j, min(distance, room) * (1.0 if up else -1.0)


@inline
def _build(problem: Problem, followers: Followers, annealer: Annealer, bearable: float) -> bool:
    """Extend the chain until its penalty is bearable, and settle it. False if that fails."""
    chain, link, ledger = annealer.chain, annealer.link, annealer.chain.ledger
    links, blames, word = 0, 0, 0 if annealer.weather.is_fresh else len(chain.stale)
    stop = ledger.work + annealer.climate.refresh_work // 8
    longest = 1 + random_below(annealer.random, annealer.climate.longest)
    while True:
        if link.row >= 0:
            _choose_in_row(problem, followers, annealer)
            link.row = -1
            if link.variable < 0 and bearable < 2 * CLEAN:
                return False
            ledger.first_suspect += link.variable < 0
        j = link.variable
        if j >= 0 and followers.rank[j] >= 0:
            blames += 1
            if blames > MOST_BLAMES:
                return False
            _blame(followers, annealer)
            ledger.first_suspect += link.row < 0 and ledger.first_suspect < ledger.suspects
            link.variable = -1
            continue
        if j >= 0:
            value = min(max(chain.x[j] + link.amount, -LARGEST), LARGEST)
            value = min(max(value, problem.lower[j]), problem.upper[j])
            assign(problem, followers, chain, j, value)
            chain.moved_in[j], link.variable = ledger.number, -1
            links += 1
        while ledger.first_suspect < ledger.suspects and (
            chain.residual[chain.suspects[ledger.first_suspect]] <= TOLERANCE
        ):
            ledger.first_suspect += 1
        row = chain.suspects[ledger.first_suspect] if ledger.first_suspect < ledger.suspects else -1
        is_done = ledger.penalty <= bearable and (links > 0 or row < 0)
        if (ledger.fed < ledger.moved or word == 0) and (
            is_done or row < 0 or followers.is_fed[row]
        ):
            if ledger.moved > 2 * len(chain.x) or ledger.work > stop:
                return False
            settle(problem, followers, chain, word)
            word = len(chain.stale)
        elif is_done:
            return True
        elif row < 0 or links >= longest or ledger.penalty > bearable + 2 * (longest - links):
            return False
        else:
            link.row, link.amount = row, chain.residual[row]


@inline
def _keep_if_best(annealer: Annealer) -> None:
    chain, weather, violated = annealer.chain, annealer.weather, size(annealer.chain.violated)
    for j in chain.trail[: chain.ledger.moved]:
        note(annealer.since_best, j)
    is_cheaper = violated == 0 and chain.ledger.objective < weather.best_objective - 1e-9
    if is_cheaper or violated < weather.fewest_violated:
        weather.fewest_violated = violated
        weather.best_objective = np.inf if violated else chain.ledger.objective
        chain.ledger.work += save(annealer.since_best, annealer.best, chain.x)


@inline
def _bears_rise(annealer: Annealer, rise: float, luck: float) -> bool:
    weather = annealer.weather
    if rise <= 1e-9:
        return True
    if weather.small_rise == 0:
        weather.small_rise = rise
    weather.small_rise *= 1 + 0.05 * (SMALL_RISES - (rise < weather.small_rise))
    return bool(rise <= luck * annealer.climate.heat * weather.small_rise)


@kernel
def anneal(problem: Problem, followers: Followers, annealer: Annealer, work: int) -> None:
    """Try moves for so much work. While rows are violated, only they count."""
    chain, weather, link = annealer.chain, annealer.weather, annealer.link
    ledger, random = chain.ledger, annealer.random
    stop = ledger.work + work
    while ledger.work < stop:
        ledger.work += 40
        if ledger.work >= weather.next_refresh:
            recompute(problem, followers, chain)
            weather.next_refresh = ledger.work + annealer.climate.refresh_work
        begin(chain)
        objective, penalty, luck = ledger.objective, ledger.penalty, -np.log(random_unit(random))
        link.variable, link.row, bearable, row = -1, -1, CLEAN, -1
        if weather.is_fresh:
            bearable = np.inf
            for rank in range(len(followers.in_order)):
                mark_stale(chain, rank)
        elif size(chain.violated):
            bearable = penalty + REPAIR_TEMPERATURE * luck
            row = member(chain.violated, random_below(random, size(chain.violated)))
            suspect(chain, row)
        else:
            _open(problem, followers, annealer)
        is_kept = _build(problem, followers, annealer, bearable)
        if bearable == CLEAN:
            is_kept = is_kept and _bears_rise(annealer, ledger.objective - objective, luck)
        weather.is_fresh = False
        if is_kept:
            fall = objective - ledger.objective if row < 0 else penalty - ledger.penalty
            weather.descent += max(fall, 0.0)
            commit(problem, chain)
            _keep_if_best(annealer)
        else:
            roll_back(followers, chain, objective, penalty)
        if row >= 0 and ledger.penalty >= penalty - 1e-9 and random_below(random, 4) == 0:
            ledger.penalty -= violation(followers, chain, row, chain.residual[row])
            chain.weight[row] += 1.0
            ledger.penalty += violation(followers, chain, row, chain.residual[row])
