"""The steps of tabu search and of path relinking, with SIMD along the spins.

`metropolis` defines the energy and the fields. Gains are compared as whole numbers, since LLVM
vectorises a maximum of those, and not one of floats.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import Random, random_below
from chap.kernels.cpu.idiom import inline, kernel
from chap.kernels.cpu.qubo.metropolis import Couplings, add_row
from chap.kernels.cpu.qubo.simd import Singles

NEVER = 2**31 - 1


class Walker(NamedTuple):
    spins: Singles
    fields: Singles
    free_from: NDArray[np.int32]  # the step from which a spin may flip
    ranks: NDArray[np.int32]
    best: Singles
    scale: float  # that takes each s_i h_i into 31 bits
    random: Random


class Rule(NamedTuple):
    least_tenure: int
    spread: int  # a tenure is longer by up to so many steps, at random
    aspires: bool  # a spin that is tabu may flip if that beats the best state


@kernel
def walk(
    couplings: Couplings, walker: Walker, rule: Rule, first: int, last: int, excess: float
) -> tuple[float, int]:
    """Flip the best spin that is free, at each step from `first` to before `last`.

    The walker is `excess` above its best state, in s_i h_i. Returns the new excess, and the last
    step that gave a best state, or -1.
    """
    spins, fields, improved = walker.spins, walker.fields, -1
    for step in range(first, last):
        fields[couplings.pinned] = 0
        i = _best_flip(walker, np.int32(step), np.float32(excess if rule.aspires else np.inf))
        if i < 0:
            continue
        excess -= spins[i] * fields[i]
        spins[i] = -spins[i]
        add_row(couplings, i, np.float32(2) * spins[i], fields)
        tenure = rule.least_tenure + random_below(walker.random, rule.spread + 1)
        walker.free_from[i] = min(step + 1 + tenure, NEVER)
        if excess < 0:
            excess, improved = 0.0, step
            for j in range(len(spins)):
                walker.best[j] = spins[j]
    return excess, improved


@inline
def _best_flip(walker: Walker, step: np.int32, aspiration: np.float32) -> int:
    """Or -1 if none is allowed. A random mask decides among equals."""
    spins, fields, free_from, ranks = walker.spins, walker.fields, walker.free_from, walker.ranks
    scale, lowest, nowhere = np.float32(walker.scale), np.int32(-NEVER), np.int32(-1)
    highest, place = lowest, nowhere
    for i in range(len(spins)):
        gain = spins[i] * fields[i]
        is_allowed = (free_from[i] <= step) | (gain > aspiration)
        ranks[i] = rank = np.int32(gain * scale) if is_allowed else lowest
        highest = max(highest, rank)
    mask = np.int32(random_below(walker.random, NEVER))
    for i in range(len(spins)):
        place = max(place, np.int32(np.int32(i) ^ mask) if ranks[i] == highest else nowhere)
    return int(place ^ mask) if highest > lowest else -1
