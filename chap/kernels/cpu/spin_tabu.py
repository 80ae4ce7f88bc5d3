"""One-flip tabu search for a low state of a spin glass. Exact searches start from it."""

import numpy as np

from chap.arrays import Floats, Ints
from chap.kernels.cpu.containers import Random, Sparse, copy_into, entries, random_below
from chap.kernels.cpu.idiom import inline, kernel


@inline
def _add_to_fields(couplings: Sparse, fields: Floats, spin: int, change: float) -> None:
    for k in entries(couplings, spin):
        if couplings.other[k] >= len(fields):
            break
        fields[couplings.other[k]] += change * couplings.value[k]


@kernel
def descend(
    couplings: Sparse,
    spins: Floats,
    fields: Floats,
    free_from: Ints,
    best: Floats,
    steps: int,
    random: Random,
) -> None:
    """`fields` and `free_from` must be zero, and `best` equal to `spins`."""
    size = len(spins)
    for spin in range(size):
        _add_to_fields(couplings, fields, spin, spins[spin])
    above_best = 0.0
    for step in range(steps):
        chosen, gain = random_below(random, size), -np.inf
        if step % (8 * size) < 8 * size - size // 4:  # the other steps shake the state up
            for spin in range(size):
                own = 2 * spins[spin] * fields[spin]
                if own > gain and (free_from[spin] <= step or own > above_best):
                    chosen, gain = spin, own
        above_best -= 2 * spins[chosen] * fields[chosen]
        spins[chosen] = -spins[chosen]
        _add_to_fields(couplings, fields, chosen, 2 * spins[chosen])
        free_from[chosen] = step + 2 + size // 50 + random_below(random, min(size // 3, 12) + 1)
        if above_best < 0:
            above_best = 0.0
            copy_into(best, spins)
