"""Merges the components' spectra into that of the whole, as far as the time allows."""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chap.qubo.component import Component
from chap.qubo.decomposition import Decomposition
from chap.qubo.resources import GRACE_SECONDS, Resources
from chap.qubo.terms import States, Terms
from chap.runtime.arrays import Numbers

# Nominal seconds, with a margin: to return and print a state and each of its values, to combine
# a state from several components, and to look at a component.
STATE_SECONDS, VALUE_SECONDS, COMBINING_SECONDS, COMPONENT_SECONDS = 1.5e-6, 3e-8, 6e-6, 1e-5
AFFORDABLE_ENTRIES = 50_000_000  # for evaluating all states from scratch


class LowestStates(NamedTuple):
    states: States
    energies: Numbers
    is_whole: bool  # False if the time cut it short


def merging_seconds(decomposition: Decomposition) -> float:
    """How long `merge_spectra` and the output are expected to take."""
    components, terms = decomposition.components, decomposition.terms
    if len(components) <= 1:
        states = sum(len(one.spectrum.ranking[1]) for one in components) * _state_seconds(terms)
    else:
        count = min(decomposition.top, 2 ** min(terms.size, 64))
        states = count * (_state_seconds(terms) + COMBINING_SECONDS)
    return states + len(components) * COMPONENT_SECONDS + terms.entries * VALUE_SECONDS / 4


def _state_seconds(terms: Terms) -> float:
    return STATE_SECONDS + terms.size * VALUE_SECONDS


def merge_spectra(decomposition: Decomposition, resources: Resources) -> LowestStates:
    def affordable() -> float:
        seconds = resources.time_limit + 2 * GRACE_SECONDS - resources.elapsed()
        return seconds / _state_seconds(terms)

    terms, lowest = decomposition.terms, decomposition.lowest_state()
    varying = [one for one in decomposition.components if len(one.spectrum.ranking[1]) > 1]
    if len(varying) == 1:
        own, energies = varying[0].spectrum.ranking
        count = int(max(min(len(own), affordable()), 1))
        states, deltas = np.tile(lowest, (count, 1)), energies[:count] - energies[0]
        states[:, varying[0].variables] = own[:count]
        is_whole = count == len(own)
    else:
        rows, steps, is_whole = [lowest], list[float](), True
        others = min(decomposition.top, 2**62) - 1
        for delta, state in itertools.islice(_combinations(lowest, varying), others):
            if not (is_whole := len(rows) < affordable()):
                break
            rows.append(state)
            steps.append(delta)
        states, deltas = np.array(rows), np.array([0, *steps], terms.linear.dtype)
    # A sum of deltas is exact for integers, and for floats differs in the last digits only.
    if terms.is_integral or len(states) * terms.entries > AFFORDABLE_ENTRIES:
        return LowestStates(states, terms.energies(states[:1]) + deltas, is_whole)
    energies = terms.energies(states)
    order = np.argsort(energies, kind="stable")
    return LowestStates(states[order], energies[order], is_whole)


def _combinations(lowest: States, components: list[Component]) -> Iterator[tuple[float, States]]:
    """All other states with their energy above the lowest, in ascending order: best-first search.

    The components are sorted by the gap between their two lowest states. A state is an earlier one
    with one later component changed. It has three successors, none of them lower: that component
    takes its next state, the next one changes as well, or the next one changes instead. This
    reaches each state once.
    """
    rankings = [(component.variables, *component.spectrum.ranking) for component in components]
    rankings.sort(key=lambda ranking: ranking[2].item(1) - ranking[2].item(0))
    heap: list[tuple[float, int, int, int, float, States]] = []
    ties = itertools.count()

    def push(at: int, place: int, delta: float, state: States) -> None:
        if at < len(rankings) and place < len(energies := rankings[at][2]):
            step = energies.item(place) - energies.item(0)
            heapq.heappush(heap, (delta + step, next(ties), at, place, delta, state))

    push(0, 1, 0, lowest)
    while heap:
        delta, _, at, place, earlier_delta, earlier = heapq.heappop(heap)
        variables, states, _ = rankings[at]
        state = earlier.copy()
        state[variables] = states[place]
        yield delta, state
        push(at, place + 1, earlier_delta, earlier)
        push(at + 1, 1, delta, state)
        if place == 1:
            push(at + 1, 1, earlier_delta, earlier)
