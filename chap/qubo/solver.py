"""Searches the parts of a QUBO, each by the method that suits it."""

import contextlib
import logging
import math

import numpy as np

from chap.options import QuboMethod
from chap.qubo import exhaustive
from chap.qubo.checkpoint import Checkpoint
from chap.qubo.effort import Effort, OutOfTimeError
from chap.qubo.leaders import Leaders
from chap.qubo.plan import Part, Plan
from chap.qubo.pruned import search_pruned
from chap.qubo.spins import SpinTabu, couplings_of, states_of

log = logging.getLogger("chap")

MOST_VARIABLES = 2_000  # in one part: an exact search needs its matrix dense
TABU_VISITS = 10_000_000  # of spins, in one run
TABU_RUNS_WITHOUT_PROOF = 200
PRUNED_TRIAL = 0.25  # of the time that an exhaustive search would take
TRIVIAL_SECONDS = 0.002


def carry_out(plan: Plan, method: QuboMethod, effort: Effort, file: Checkpoint | None) -> None:
    """Until all is proven, or until the time limit or Ctrl-C."""
    if file:
        effort.save = lambda at_once: file.save(plan, at_once)
    unproven = [part for part in plan.parts if not part.is_proven]
    with contextlib.suppress(OutOfTimeError, KeyboardInterrupt):
        for part in unproven:
            _guess(part.leaders, effort, runs=1)
        for part in unproven:
            part.is_proven = _prove(part, method, effort)
            part.stages = {}
            effort.save(False)
    effort.save(True)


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


def _prove(part: Part, method: QuboMethod, effort: Effort) -> bool:
    size = len(part.variables)
    if size > MOST_VARIABLES:
        log.warning("%d connected variables are too many to prove; using tabu search alone", size)
        _guess(part.leaders, effort, TABU_RUNS_WITHOUT_PROOF)
        return False

    def expected() -> float:
        return exhaustive.expected_seconds(size, effort)

    effort.check_time()
    is_promising = method == "auto" and not part.ledger and expected() >= TRIVIAL_SECONDS
    trial = math.inf if method == "pruned" else PRUNED_TRIAL
    if (method == "pruned" or is_promising) and search_pruned(
        part, effort, lambda: trial * expected()
    ):
        return True
    part.stages = {}
    effort.wants_gpu(expected())
    exhaustive.Enumeration(part, effort).run()
    return True
