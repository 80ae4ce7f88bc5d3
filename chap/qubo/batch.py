"""Low states of small problems, for callers that have many and want no proof.

A problem is a symmetric matrix of pair terms with the linear terms on its diagonal. States are bit
masks, lowest first.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from chap.arrays import Floats, Ints
from chap.qubo.blocks import Blocks
from chap.qubo.leaders import Leaders
from chap.qubo.rounding import Copy, copies, rounded, total
from chap.qubo.terms import Terms

LEAST_GPU_SIZE = 21


def _in_32_bits(problem: Floats) -> Copy:
    """Exact if the terms allow it. Otherwise each errs by under 1e-9 of their absolute sum."""
    linear = problem.diagonal()
    pairs = problem - np.diag(linear)
    return rounded(linear, pairs, lambda *terms: total(*terms) / (2**31 - 1))


def low_states(problem: Floats, wanted: int) -> Ints:
    copy = _in_32_bits(problem)
    terms = Terms(copy.linear, sp.csr_array(copy.pairs))
    leaders = Leaders(terms, wanted)
    Blocks(next(copies(copy.linear, copy.pairs, ())), leaders, len(problem)).search(0)
    masks: Ints = leaders.ranking[0] @ (1 << np.arange(len(problem)))
    return masks


class GpuBatch:
    """Up to 32 variables each. A problem's first state is lowest; the others are the lowest of
    their own parts of the space."""

    def __init__(self) -> None:
        from chap.kernels.cuda.enumeration import Batch

        self._batch = Batch()
        self.is_busy = self._batch.is_busy

    def start(self, problems: Sequence[Floats], wanted: int) -> None:
        self._sizes, self._wanted = [len(problem) for problem in problems], wanted
        size = max(LEAST_GPU_SIZE, *self._sizes)
        terms = np.zeros((len(problems), size, size), np.int64)
        for padded, problem in zip(terms, problems, strict=True):
            copy = _in_32_bits(problem)
            padded[: len(problem), : len(problem)] = copy.pairs + np.diag(copy.linear)
        self._batch.start(terms, wanted)

    def collect(self) -> list[Ints]:
        # Padding repeats each state. Among equals, the one without padding bits sorts first.
        found = zip(self._batch.collect(), self._sizes, strict=True)
        return [states[states < 1 << size][: self._wanted] for states, size in found]
