"""A lower bound on s'Cs from any multipliers, however poor, that holds in spite of rounding.

Take y for the diagonal, and λ >= 0 for the triangles 1 + s'T s >= 0. If S = C - Σ λT - Diag(y) is
positive semidefinite, then s'Cs >= Σ y - Σ λ at every state. y is lowered until Cholesky's method
succeeds on S.

In floats with the unit roundoff u, a success shows S + E = R'R with |E| <= (n + 2) u |R'| |R|, so
s'Ss >= -n (n + 2) u trace(S), to first order. Forming S and the sums adds at most (n² + m) u times
the sum of all absolute terms, for m triangles. The allowance is several times both.
"""

import math
from collections.abc import Callable

import numpy as np

from chap.kernels.cpu.qubo.semidefinite import is_positive_definite
from chap.qubo.semidefinite.relaxation import Relaxation, row_norms
from chap.runtime.arrays import Floats

ROUNDOFF = 2.0**-50  # 8u


class Certificate:
    def __init__(
        self, cost: Floats, relaxation: Relaxation, check_time: Callable[[], None]
    ) -> None:
        self._check_time = check_time
        size, (low, high, signs) = len(cost), relaxation.pairs()
        multipliers = relaxation.multipliers.astype(np.float64).clip(min=0)
        shares = np.bincount(
            (low * size + high).ravel(), (signs * multipliers[:, None] / 2).ravel(), size**2
        )
        self._upper = cost - shares.reshape(size, size)
        self._diagonal, self._norms = relaxation.diagonal.astype(np.float64), row_norms(cost)
        self._prices = float(multipliers.sum())
        self._terms = float(np.abs(cost).sum()) + 4 * self._prices
        self._error = ROUNDOFF * ((size + 2) ** 2 + len(multipliers))
        self.estimate = float(self._diagonal.sum()) - self._prices  # if S were semidefinite

    def proven_above(self, value: float) -> float | None:
        """A bound just above this value, if that can be shown."""
        value += 8 * self._allowance(self._diagonal)
        return self._proven_near(value) if value < self.estimate else None

    def best(self, known: float, trials: int) -> float | None:
        """A bound above the known one, by bisection on the logarithm of its way to the estimate."""
        far, best = self.estimate - known, None
        near = far / 4**trials
        for _ in range(trials if far > 0 else 0):
            middle = math.sqrt(near * far)
            if (proven := self._proven_near(self.estimate - middle)) is None:
                near = middle
            else:
                best, far = proven, middle
        return best

    def _proven_near(self, value: float) -> float | None:
        self._check_time()
        diagonal = self._diagonal - (self.estimate - value) * self._norms / self._norms.sum()
        slack = self._upper.copy()
        np.fill_diagonal(slack, -diagonal)
        if not is_positive_definite(slack):
            return None
        return float(diagonal.sum()) - self._prices - self._allowance(diagonal)

    def _allowance(self, diagonal: Floats) -> float:
        return self._error * (self._terms + float(np.abs(diagonal).sum()))
