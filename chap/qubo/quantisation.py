"""Fixed-point quantisation: the integer QUBOs that the kernels search.

Floats are scaled by a power of two and rounded. With the excess e, the sum of all upward rounding
errors, every state has E_integer(x) <= scale E(x) + e. So listing the states up to a threshold
loses none that truly is lower than the incumbent, and those listed are evaluated again in floats.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from chap.model.qubo_matrix import LARGEST_EXACT
from chap.qubo.terms import TOLERANCE, Terms
from chap.runtime.arrays import Floats, Ints, Numbers

# Given the absolute linear and pair terms, the part of an integer type's range that a kernel needs.
RangeUse = Callable[[Numbers, Numbers], float]


@dataclass(frozen=True, eq=False)
class IntegerQubo:
    """A state's energy here exceeds `scale` times its true energy by at most `excess`."""

    linear: Ints
    pairs: Ints  # dense and symmetric
    scale: Fraction
    excess: Fraction

    @classmethod
    def of(cls, terms: Terms) -> "IntegerQubo":
        """Whole terms, as they are."""
        return cls(terms.linear, terms.pairs.toarray(), Fraction(1), Fraction(0))

    def true_bound(self, bound: int) -> Fraction:
        """What a bound on the energies here says of the true ones, to within their tolerance."""
        return (bound - max(self.excess, Fraction(0))) / self.scale

    @cached_property
    def _highest(self) -> int:
        return int(self.linear.clip(min=0).sum() + self.pairs.clip(min=0).sum() // 2)

    def threshold(self, energy: float) -> int:
        """The highest energy here that a state can have if it truly is below `energy`."""
        if energy == math.inf:
            return self._highest
        return min(math.ceil(Fraction(energy) * self.scale + self.excess) - 1, self._highest)


def total(linear: Numbers, pairs: Numbers) -> float:
    """Given absolute terms, a bound on every sum of terms. Exact for integers."""
    bound: float = (linear.sum() + np.triu(pairs).sum()).item()
    return bound


def touching(linear: Numbers, pairs: Numbers, count: int) -> float:
    """Likewise, for the terms in which one of the first so many variables appears."""
    bound: float = (linear[:count].sum() + np.triu(pairs[:count]).sum()).item()
    return bound


def quantisations(
    linear: Numbers, pairs: Numbers, uses: Sequence[RangeUse]
) -> Iterator[IntegerQubo]:
    """Integers as they are. Floats rounded to fill each narrow width in turn, then 64 bits."""
    if linear.dtype == np.int64:
        yield _exact(linear, pairs, Fraction(1))
        return
    sizes = np.abs(linear), np.abs(pairs)
    widest = rounded(linear, pairs, lambda *terms: total(*terms) / LARGEST_EXACT)
    if widest.excess == 0 and total(np.abs(widest.linear), np.abs(widest.pairs)) < 2**53:
        yield widest  # halves, quarters and the like
        return
    for use in uses:
        yield rounded(linear, pairs, use)
    allowance = Fraction(TOLERANCE * total(*sizes)) * widest.scale
    yield IntegerQubo(widest.linear, widest.pairs, widest.scale, -allowance)


def _exact(linear: Ints, pairs: Ints, scale: Fraction) -> IntegerQubo:
    divisor = math.gcd(int(np.gcd.reduce(linear)), int(np.gcd.reduce(pairs, axis=None))) or 1
    return IntegerQubo(linear // divisor, pairs // divisor, scale / divisor, Fraction(0))


def rounded(linear: Floats, pairs: Floats, use: RangeUse) -> IntegerQubo:
    # Scaling by a power of two is exact, and so are the rounding errors below.
    largest = math.frexp(max(np.abs(linear).max(), np.abs(pairs).max()))[1]
    near_one = np.ldexp(np.abs(linear), -largest), np.ldexp(np.abs(pairs), -largest)
    exponent = -largest - math.frexp(use(*near_one))[1]
    while True:
        scaled = np.ldexp(linear, exponent), np.ldexp(pairs, exponent)
        whole_linear, whole_pairs = (np.round(terms).astype(np.int64) for terms in scaled)
        if use(np.abs(whole_linear), np.abs(whole_pairs)) <= 1:
            break
        exponent -= 1
    errors = whole_linear - scaled[0], whole_pairs - scaled[1]
    if not any(error.any() for error in errors):
        return _exact(whole_linear, whole_pairs, Fraction(2) ** exponent)
    excess = total(*(error.clip(min=0) for error in errors)) + 1  # the 1 covers float64's own noise
    return IntegerQubo(whole_linear, whole_pairs, Fraction(2) ** exponent, Fraction(excess))
