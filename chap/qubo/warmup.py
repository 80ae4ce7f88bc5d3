"""Compiles the QUBO kernels, or loads them from the cache, by solving tiny problems."""

import functools

import numpy as np

from chap.kernels.cpu.idiom import compilation_notice
from chap.qubo.blocks import Blocks
from chap.qubo.effort import Effort
from chap.qubo.leaders import Leaders
from chap.qubo.pruned import search_pruned
from chap.qubo.rounding import Copy, copies
from chap.qubo.terms import Terms


def _tiny(bits: int) -> tuple[Copy, Leaders]:
    terms = Terms.of(np.diag([2**bits, -1, 1]))
    return next(copies(terms.linear, terms.pairs.toarray(), ())), Leaders(terms, top=1)


@functools.cache
def load_qubo_kernels() -> None:
    with compilation_notice():
        for bits in (0, 20, 40):
            Blocks(*_tiny(bits), bits=3).search(0)
        for bits in (0, 40):
            search_pruned(*_tiny(bits), Effort(1, "cpu"))
