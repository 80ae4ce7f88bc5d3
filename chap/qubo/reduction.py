"""Splits a QUBO into smaller ones, and puts their states together again."""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from chap.arrays import Ints
from chap.qubo.terms import Numbers, States, Terms


def fix_dominated(terms: Terms) -> tuple[States, Ints, Terms]:
    """Fix each variable for which one value is never worse, until none is left.

    Returns the fixed values, the free variables and their terms. Some lowest state survives.
    """
    fixed, free = np.zeros(terms.size, np.uint8), np.arange(terms.size)
    while len(free):
        ones = np.ones(len(free), terms.linear.dtype)
        stays_off = terms.linear + terms.pairs.minimum(0) @ ones >= 0
        goes_on = ~stays_off & (terms.linear + terms.pairs.maximum(0) @ ones <= 0)
        undecided = np.flatnonzero(~(stays_off | goes_on))
        if len(undecided) == len(free):
            break
        fixed[free[goes_on]] = 1
        terms = Terms(terms.linear + terms.pairs @ (ones * goes_on), terms.pairs).among(undecided)
        free = free[undecided]
    return fixed, free, terms


def components(terms: Terms) -> list[Ints]:
    """Groups of variables that share no term, smallest first."""
    if terms.size == 0:
        return []
    labels = connected_components(terms.pairs.astype(bool), directed=False)[1]
    by_label = np.argsort(labels, kind="stable")
    return sorted(np.split(by_label, np.cumsum(np.bincount(labels))[:-1]), key=len)


def combine(base: States, parts: Sequence[tuple[Ints, States, Numbers]], top: int) -> States:
    """The lowest states of the whole, from each part's variables, lowest states and energies."""
    # A combination is its rise above the lowest, and the parts that leave their lowest state.
    lowest: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0, ())]
    for part, (_, _, energies) in enumerate(parts):
        rises = (energies - energies[0]).tolist()
        extended = (
            (rise + rises[rank], (*changes, (part, rank)))
            for place, (rise, changes) in enumerate(lowest, 1)
            for rank in range(1, min(len(rises), top // place))  # any later one has `top` betters
        )
        lowest = heapq.nsmallest(top, [*lowest, *extended])
    base = base.copy()
    for variables, states, _ in parts:
        base[variables] = states[0]
    whole = np.tile(base, (len(lowest), 1))
    for state, (_, changes) in zip(whole, lowest, strict=True):
        for part, rank in changes:
            variables, states, _ = parts[part]
            state[variables] = states[rank]
    return whole
