"""Recombines two states of an Ising model by the connected parts in which they differ.

No coupling joins two such parts, so what each one gains is independent of the others.
"""

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import Indices, Sparse, entries
from chap.kernels.cpu.idiom import kernel

Spins = NDArray[np.int8]

SAME, DIFFERENT, REACHED = 0, 1, 2


@kernel
def adopt_parts(
    couplings: Sparse, own: Spins, other: Spins, largest: int, marks: Spins, part: Indices
) -> float:
    """Flip each part of up to `largest` spins that does not lose. Returns the gain in energy.

    The opposite of a state has the same energy, so the parts in which they agree are tried too.
    """
    total = 0.0
    for sign in (1, -1):
        for i in range(len(own)):
            marks[i] = DIFFERENT if own[i] != sign * other[i] else SAME
        for seed in range(len(own)):
            if marks[seed] != DIFFERENT:
                continue
            part[0], marks[seed], size, done, gain = seed, REACHED, 1, 0, 0.0
            while done < size:
                i, done = part[done], done + 1
                for k in entries(couplings, i):
                    j = couplings.other[k]
                    gain += (marks[j] == SAME) * 2 * own[i] * own[j] * couplings.value[k]
                    if marks[j] == DIFFERENT:
                        part[size], marks[j], size = j, REACHED, size + 1
            if gain >= 0 and size <= largest:
                total += gain
                for i in part[:size]:
                    own[i] = -own[i]
    return total
