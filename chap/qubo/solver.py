"""Reduces a QUBO, searches its parts, and puts the answer together."""

import contextlib
import logging
import math
from collections.abc import Callable, Sequence

import numpy as np

from chap.options import QuboMethod
from chap.qubo import exhaustive
from chap.qubo.effort import Effort, OutOfTimeError
from chap.qubo.leaders import Leaders, TooCloseError
from chap.qubo.pruned import load_32, search_pruned
from chap.qubo.reduction import combine, components, fix_dominated
from chap.qubo.rounding import Copy, Load, copies
from chap.qubo.spins import SpinTabu, couplings_of, states_of
from chap.qubo.terms import States, Terms

log = logging.getLogger("chap")

MOST_VARIABLES = 2_000  # in one part: an exact search needs its matrix dense
TABU_VISITS = 10_000_000  # of spins, in one run
TABU_RUNS_WITHOUT_PROOF = 200
PRUNED_TRIAL = 0.25  # of the time that an exhaustive search would take
TRIVIAL_SECONDS = 0.002


def lowest_states(
    terms: Terms, method: QuboMethod, top: int, effort: Effort
) -> tuple[States, bool]:
    """Up to `top` states, and whether they are proven to be the lowest."""
    fixed, free = np.zeros(terms.size, np.uint8), np.arange(terms.size)
    if method == "exhaustive":
        groups = [free] if terms.size else []
    else:
        if top == 1:
            fixed, free, terms = fix_dominated(terms)
        groups = components(terms)
    # Light variables go first, where the kernels keep them in their narrowest integers.
    weight = np.abs(terms.linear) + abs(terms.pairs).sum(axis=1)
    groups = [group[np.argsort(weight[group], kind="stable")] for group in groups]
    parts = [Leaders(terms.among(group), top) for group in groups]
    for leaders in parts:
        leaders.offer(np.zeros((1, leaders.terms.size), np.uint8))
    proven = False
    with contextlib.suppress(OutOfTimeError, KeyboardInterrupt):
        for leaders in parts:
            _guess(leaders, effort, runs=1)
        outcomes = [_prove(leaders, method, effort) for leaders in parts]
        proven = all(outcomes)
    rankings = [(free[group], *part.ranking) for group, part in zip(groups, parts, strict=True)]
    return combine(fixed, rankings, top), proven


def _guess(leaders: Leaders, effort: Effort, runs: int) -> None:
    """Low states from a tabu search, with the neighbours of each to fill the list."""
    terms = leaders.terms
    if exhaustive.expected_seconds(terms.size, effort) < TRIVIAL_SECONDS / 1000:
        return
    tabu, spins = SpinTabu(couplings_of(terms.linear, terms.pairs)), np.ones(terms.size + 1)
    for _ in range(runs):
        spins = tabu.improve(spins, min(10 * terms.size**2, max(TABU_VISITS // terms.size, 100)))
        best = states_of(spins[None])
        neighbours = best ^ np.eye(
            min(4 * (leaders.top - 1), terms.size), terms.size, dtype=np.uint8
        )
        leaders.offer(np.concatenate([best, neighbours]))
        effort.check_time()


def _prove(leaders: Leaders, method: QuboMethod, effort: Effort) -> bool:
    size = leaders.terms.size
    if size > MOST_VARIABLES:
        log.warning("%d connected variables are too many to prove; using tabu search alone", size)
        _guess(leaders, effort, TABU_RUNS_WITHOUT_PROOF)
        return False

    def prune(copy: Copy) -> bool:
        trial = math.inf if method == "pruned" else PRUNED_TRIAL
        return search_pruned(
            copy, leaders, effort, lambda: trial * exhaustive.expected_seconds(size, effort)
        )

    def enumerate_all(copy: Copy) -> bool:
        exhaustive.search_all(copy, leaders, effort)
        return True

    effort.check_time()
    is_small = method == "auto" and exhaustive.expected_seconds(size, effort) < TRIVIAL_SECONDS
    if method != "exhaustive" and not is_small and _widening(leaders.terms, [load_32], prune):
        return True
    effort.wants_gpu(exhaustive.expected_seconds(size, effort))
    return _widening(leaders.terms, exhaustive.loads(effort), enumerate_all)


def _widening(terms: Terms, loads: Sequence[Load], search: Callable[[Copy], bool]) -> bool:
    """Search ever wider copies, until one can tell the lowest states from the rest."""
    for copy in copies(terms.linear, terms.pairs.toarray(), loads):
        with contextlib.suppress(TooCloseError):
            return search(copy)
    raise AssertionError("the widest copy never gives up")
