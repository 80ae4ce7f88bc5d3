"""A compound move in the making: decisions change one by one, and the followers follow them."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from chap.arrays import Flags, Floats, Ints
from chap.kernels.cpu.containers import IndexSet, Sparse, entries, include, index_set, widen
from chap.kernels.cpu.idiom import inline, record
from chap.kernels.cpu.problem import TOLERANCE, Problem, row_residual

LONGEST_CHAIN = 256  # in decisions
MOST_ROUNDS = 20  # of a circle
FAR = 1e6


class Followers(NamedTuple):
    """A follower takes the best value that its own rows allow. All other variables are decisions.

    Followers that depend on each other form a circle; most circles have one member.
    """

    in_order: Ints  # each circle depends on decisions and earlier circles only
    rank: Ints  # for each variable, where its circle starts in that order, or -1
    circle_size: Ints  # by rank
    drift: Floats  # where a follower goes if its rows let it: -1, +1, or 0 to stay
    owner_rank: NDArray[np.int32]  # for each row, or -1
    step: Floats  # how much its owner's least step changes a row
    is_fed: Flags  # the row holds a follower
    own: Sparse  # by columns: the entries in a follower's own rows
    inner: Sparse  # those in its circle's rows
    feeding: Sparse  # those in any follower's rows
    binding: Sparse  # those in the other rows
    decisions: Ints  # or all variables, if all follow
    row_unit: Floats  # makes the violations of differently scaled rows comparable


class Ledger:
    objective: float
    penalty: float
    moved: int  # the trail's length
    fed: int  # so many of the trail's moves have reached the followers' rows
    first_suspect: int
    suspects: int
    number: int  # of this chain
    stale: int  # so many bits are set
    work: int


class Chain(NamedTuple):
    x: Floats
    residual: Floats
    weight: Floats
    violated: IndexSet  # as of the last commit
    active: IndexSet  # likewise: the variables that are not at their cheapest, or lower, bound
    trail: Ints
    former: Floats  # the values that the trail's variables had
    shift: Floats
    trial: Floats  # a circle's values while it finds its balance
    moved_in: Ints  # the last chain that moved each decision
    suspects: Ints  # rows that this chain has made worse
    stale: NDArray[np.uint64]  # a bit for each follower, by rank
    ledger: Ledger


def new_chain(problem: Problem) -> Chain:
    rows, columns = len(problem.rhs), len(problem.cost)
    capacity = 3 * columns + LONGEST_CHAIN
    return Chain(
        x=np.zeros(columns),
        residual=np.zeros(rows),
        weight=np.ones(rows),
        violated=index_set(rows),
        active=index_set(columns),
        trail=np.zeros(capacity, np.int64),
        former=np.zeros(capacity),
        shift=np.zeros(capacity),
        trial=np.zeros(columns),
        moved_in=np.zeros(columns, np.int64),
        suspects=np.zeros(4 * LONGEST_CHAIN, np.int64),
        stale=np.zeros(columns // 64 + 1, np.uint64),
        ledger=record(Ledger),
    )


@inline
def violation(followers: Followers, chain: Chain, row: int, residual: float) -> float:
    if residual <= TOLERANCE:
        return 0.0
    return float(chain.weight[row] * (0.5 + 0.5 * residual / followers.row_unit[row]))


@inline
def suspect(chain: Chain, row: int) -> None:
    if chain.ledger.suspects < len(chain.suspects):
        chain.suspects[chain.ledger.suspects] = row
        chain.ledger.suspects += 1


@inline
def assign(problem: Problem, followers: Followers, chain: Chain, j: int, value: float) -> None:
    """Move a variable. The followers' rows learn of it in `settle`."""
    ledger, binding, shift = chain.ledger, followers.binding, value - chain.x[j]
    chain.trail[ledger.moved], chain.former[ledger.moved] = j, chain.x[j]
    chain.shift[ledger.moved], chain.x[j] = shift, value
    ledger.moved += 1
    ledger.objective += problem.cost[j] * shift
    for k in entries(binding, j):
        row = binding.other[k]
        before = chain.residual[row]
        after = chain.residual[row] = before + binding.value[k] * shift
        if max(before, after) > TOLERANCE:
            ledger.penalty += violation(followers, chain, row, after)
            ledger.penalty -= violation(followers, chain, row, before)
            if after > before:
                suspect(chain, row)
    ledger.work += 10 + 3 * len(entries(binding, j))


@inline
def mark_stale(chain: Chain, rank: int) -> None:
    bit = np.uint64(1) << np.uint64(rank & 63)
    chain.ledger.stale += chain.stale[rank >> 6] & bit == 0
    chain.stale[rank >> 6] |= bit


@inline
def _feed(followers: Followers, chain: Chain, j: int, shift: float) -> int:
    """Pass a move on to the followers' rows. Returns the lowest rank that it made stale."""
    feeding, lowest, own_rank = followers.feeding, len(followers.in_order), followers.rank[j]
    for k in entries(feeding, j):
        row = feeding.other[k]
        before = chain.residual[row]
        after = chain.residual[row] = before + feeding.value[k] * shift
        rank = followers.owner_rank[row]
        if max(before, after) > TOLERANCE:
            chain.ledger.penalty += violation(followers, chain, row, after)
            chain.ledger.penalty -= violation(followers, chain, row, before)
        edge = TOLERANCE - followers.step[row]  # above it, the row holds its owner back
        if (max(before, after) > TOLERANCE or after <= edge < before) and rank != own_rank:
            mark_stale(chain, rank)
            lowest = min(lowest, rank)
    chain.ledger.work += 4 * len(entries(feeding, j))
    return lowest


@inline
def _shift_rows(matrix: Sparse, chain: Chain, j: int, shift: float) -> None:
    for k in entries(matrix, j):
        chain.residual[matrix.other[k]] += matrix.value[k] * shift


@inline
def _best_value(problem: Problem, followers: Followers, chain: Chain, j: int) -> tuple[float, bool]:
    """Where the follower goes from its trial value, and whether its own rows then hold."""
    own, value, is_integer = followers.own, chain.trial[j], j < problem.integers
    least, most = -np.inf, np.inf
    for k in entries(own, j):
        excess = chain.residual[own.other[k]] - (TOLERANCE if is_integer else 0.0)
        if own.value[k] > 0:
            most = min(most, value - excess / own.value[k])
        else:
            least = max(least, value - excess / own.value[k])
    if is_integer:
        least, most = np.ceil(least), np.floor(most)
    wanted = min(max(value + followers.drift[j] * 1e30, least), most)
    wanted = min(max(wanted, problem.lower[j]), problem.upper[j])
    chain.ledger.work += 15 + 3 * len(entries(own, j))
    return wanted, least - 1e-9 <= wanted <= most + 1e-9


@inline
def _follow(problem: Problem, followers: Followers, chain: Chain, rank: int) -> None:
    """A circle starts from rest, or its members would hold each other where they are."""
    members = followers.in_order[rank : rank + followers.circle_size[rank]]
    for j in members:
        chain.trial[j] = chain.x[j]
        if len(members) > 1:
            rest = chain.x[j] + followers.drift[j] * FAR
            chain.trial[j] = min(max(rest, problem.lower[j]), problem.upper[j])
            _shift_rows(followers.inner, chain, j, chain.trial[j] - chain.x[j])
    has_moved = all_hold = False
    for _ in range(MOST_ROUNDS):
        has_moved, all_hold = False, True
        for j in members:
            wanted, holds = _best_value(problem, followers, chain, j)
            all_hold &= holds
            if abs(wanted - chain.trial[j]) > 1e-9:
                _shift_rows(followers.inner, chain, j, wanted - chain.trial[j])
                chain.trial[j], has_moved = wanted, len(members) > 1
        if not has_moved:
            break
    if has_moved or not all_hold:
        for j in members:
            for k in entries(followers.own, j):
                if chain.residual[followers.own.other[k]] > TOLERANCE:
                    suspect(chain, followers.own.other[k])
    for j in members:
        if chain.trial[j] != chain.x[j]:
            _shift_rows(followers.inner, chain, j, chain.x[j] - chain.trial[j])
            if abs(chain.trial[j] - chain.x[j]) > 1e-9:
                assign(problem, followers, chain, j, chain.trial[j])


@inline
def settle(problem: Problem, followers: Followers, chain: Chain, word: int) -> None:
    """Bring the followers up to date. No word of `stale` before this one has a bit set."""
    ledger, passed = chain.ledger, 0
    while True:
        if ledger.fed < ledger.moved:
            lowest = _feed(followers, chain, chain.trail[ledger.fed], chain.shift[ledger.fed])
            word = min(word, lowest >> 6)
            ledger.fed += 1
            continue
        if ledger.stale == 0:
            ledger.work += passed // 2
            return
        while chain.stale[word] == 0:
            word, passed = word + 1, passed + 1
        ledger.stale -= 1
        bits = chain.stale[word]
        chain.stale[word] = bits & (bits - np.uint64(1))
        rank = 64 * word + widen(trailing_zeros(bits))
        _follow(problem, followers, chain, rank)


@inline
def roll_back(followers: Followers, chain: Chain, objective: float, penalty: float) -> None:
    ledger = chain.ledger
    for top in range(ledger.moved - 1, -1, -1):
        j = chain.trail[top]
        chain.x[j] = chain.former[top]
        _shift_rows(followers.binding, chain, j, -chain.shift[top])
        if top < ledger.fed:
            _shift_rows(followers.feeding, chain, j, -chain.shift[top])
    ledger.objective, ledger.penalty = objective, penalty


@inline
def _note_activity(problem: Problem, chain: Chain, j: int) -> None:
    rest = problem.upper[j] if problem.cost[j] < 0 else problem.lower[j]
    include(chain.active, j, chain.x[j] != rest)


@inline
def commit(problem: Problem, chain: Chain) -> None:
    """Keep the moves, which must be settled."""
    ledger = chain.ledger
    is_clean = ledger.penalty < 0.25 and chain.violated.size[0] == 0
    for j in chain.trail[: ledger.moved]:
        _note_activity(problem, chain, j)
        for k in range(0) if is_clean else entries(problem.columns, j):
            row = problem.columns.other[k]
            include(chain.violated, row, chain.residual[row] > TOLERANCE)
    if chain.violated.size[0] == 0:
        ledger.penalty = 0.0


@inline
def begin(chain: Chain) -> None:
    ledger = chain.ledger
    ledger.moved = ledger.fed = ledger.first_suspect = ledger.suspects = 0
    ledger.number += 1


@inline
def recompute(problem: Problem, followers: Followers, chain: Chain) -> None:
    """Derive everything from the point, which also clears any drift."""
    ledger = chain.ledger
    ledger.objective = ledger.penalty = 0.0
    for row in range(len(problem.rhs)):
        chain.residual[row] = row_residual(problem, row, chain.x)
        include(chain.violated, row, chain.residual[row] > TOLERANCE)
        ledger.penalty += violation(followers, chain, row, chain.residual[row])
    for j in range(len(chain.x)):
        ledger.objective += problem.cost[j] * chain.x[j]
        _note_activity(problem, chain, j)
    ledger.work += len(problem.rows.value) + 3 * len(chain.x)
