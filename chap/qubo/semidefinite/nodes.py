"""The nodes of the semidefinite search, and their bounds in whole numbers.

A node ties spins together, equal or opposite, so it is a smaller Ising model.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy.sparse as sp

from chap.qubo.ising import couplings_of
from chap.qubo.quantisation import quantisations
from chap.qubo.semidefinite.certificate import ROUNDOFF, Certificate
from chap.qubo.semidefinite.relaxation import Relaxation
from chap.qubo.terms import Terms
from chap.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Node:
    literals: Ints  # for each spin: twice the node's spin that it follows, plus 1 if opposite
    bound: int  # on the energy in the integer QUBO
    relaxation: Relaxation | None = None  # where the next step starts
    estimates: tuple[float, ...] = ()  # of the relaxation's value, after each step on this node

    @property
    def size(self) -> int:
        return int(self.literals.max()) // 2 + 1

    @property
    def signs(self) -> Ints:
        return 1 - 2 * (self.literals & 1)

    def children(self, stays: int, gone: int) -> list["Node"]:
        """In the first, these two of its spins are equal. In the second, they are opposite."""
        spins, children = np.arange(self.size), []
        if not 0 <= stays < gone < len(spins):
            raise ValueError(f"{stays} and {gone} are no pair of {len(spins)} spins")
        for is_opposite in (0, 1):
            literals = 2 * (spins - (spins > gone))
            literals[gone] = 2 * stays + is_opposite
            relaxation = self.relaxation and self.relaxation.merged(literals, gone)
            children.append(
                Node(literals[self.literals >> 1] ^ self.literals & 1, self.bound, relaxation)
            )
        return children


class IntegerIsing:
    """The widest integer copy of a QUBO. Its energy is `constant / 4 + unit * s'Cs`."""

    def __init__(self, terms: Terms) -> None:
        self.qubo = qubo = next(quantisations(terms.linear, terms.pairs.toarray(), ()))
        self.couplings = couplings_of(qubo.linear, sp.csr_array(qubo.pairs))
        self.constant = int(2 * qubo.linear.sum() + np.triu(qubo.pairs).sum())
        exponent = int(np.abs(self.couplings.data).max(initial=1)).bit_length()
        self.unit = Fraction(2**exponent, 8)
        self._cost = np.ldexp(self.couplings.toarray().astype(np.float64), -exponent)
        # What rounding can add to s'Cs, in the conversion above and in the sums of `cost`.
        self._error = ROUNDOFF * self._cost.size * float(np.abs(self._cost).sum())

    def root(self) -> Node:
        lowest = self.constant - int(np.abs(self.couplings.data).sum()) // 2
        return Node(2 * np.arange(len(self._cost)), -(-lowest // 4))

    def cost(self, node: Node) -> tuple[Floats, float]:
        """The node's C without its diagonal, and a lower bound on the rest of s'Cs."""
        size, spins, signs = node.size, node.literals >> 1, node.signs
        places, values = spins[:, None] * size + spins, self._cost * np.outer(signs, signs)
        cost = (
            np.bincount(places.ravel(), values.ravel(), size**2).astype(float).reshape(size, size)
        )
        rest = float(cost.trace()) - self._error
        np.fill_diagonal(cost, 0)
        return cost, rest

    def energy_from(self, value: float, rest: float) -> int:
        """The lowest energy at which s'Cs is at least their sum."""
        return math.ceil(
            Fraction(self.constant, 4) + self.unit * (Fraction(value) + Fraction(rest))
        )

    def value_of(self, energy: int) -> float:
        return float((energy - Fraction(self.constant, 4)) / self.unit)


class NodeProof:
    """What the multipliers of a relaxation show about the energies in a node."""

    def __init__(
        self,
        ising: IntegerIsing,
        node: Node,
        relaxation: Relaxation,
        check_time: Callable[[], None],
        cost: tuple[Floats, float] | None = None,
    ) -> None:
        """`cost` is the node's, if that is at hand."""
        matrix, self._rest = cost or ising.cost(node)
        self._ising, self._bound = ising, node.bound
        self._certificate = Certificate(matrix, relaxation, check_time)
        self.estimate = self._certificate.estimate + self._rest  # of s'Cs

    def exceeds(self, threshold: int) -> bool:
        wanted = self._ising.value_of(threshold) - self._rest
        return self._raised(self._certificate.proven_above(wanted)) > threshold

    def best(self, trials: int) -> int:
        known = self._ising.value_of(self._bound) - self._rest
        return self._raised(self._certificate.best(known, trials))

    def _raised(self, proven: float | None) -> int:
        if proven is None:
            return self._bound
        return max(self._bound, self._ising.energy_from(proven, self._rest))
