"""Greedy choice of cuts that are not nearly parallel, as in SCIP's default cut selector."""

from chap.kernels.cpu.containers import Sparse, entries
from chap.kernels.cpu.idiom import inline, kernel
from chap.runtime.arrays import Floats, Ints


@inline
def _has_parallel(unit: Sparse, others: Ints, dense: Floats, most_cosine: float) -> bool:
    for other in others:
        cosine = 0.0
        for k in entries(unit, other):
            cosine += unit.value[k] * dense[unit.other[k]]
        if cosine > most_cosine:
            return True
    return False


@kernel
def choose_cuts(
    unit: Sparse, ranked: Ints, dense: Floats, most_cuts: int, room: int, most_cosine: float
) -> int:
    """Move the chosen to the front of `ranked`, and count them. `dense` is scratch, all zeros."""
    count = 0
    for cut in ranked:
        own = entries(unit, cut)
        if count < most_cuts and len(own) <= room:
            for k in own:
                dense[unit.other[k]] = unit.value[k]
            if not _has_parallel(unit, ranked[:count], dense, most_cosine):
                ranked[count], count, room = cut, count + 1, room - len(own)
            for k in own:
                dense[unit.other[k]] = 0.0
    return count
