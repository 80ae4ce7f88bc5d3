"""The nodes of the semidefinite search, and the step that takes one further.

A node ties spins together, equal or opposite, so it is a smaller Ising model. A step needs nothing
but its node and the threshold, so a device could take a batch of them at once.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.qubo.simd import Singles
from chap.qubo.blocks import BlockEnumerator
from chap.qubo.ising import couplings_of, spins_of_state, states_of, terms_of
from chap.qubo.quantisation import IntegerQubo, quantisations
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.certificate import ROUNDOFF, Certificate
from chap.qubo.semidefinite.relaxation import Relaxation, improve, row_norms, with_new_triangles
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import Terms
from chap.runtime.arrays import Floats, Ints, Numbers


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


class Brancher:
    """One thread's. States that it finds go to the spectrum."""

    def __init__(
        self, ising: IntegerIsing, spectrum: Spectrum, resources: Resources, seed: tuple[int, ...]
    ) -> None:
        self._ising, self._spectrum, self._resources = ising, spectrum, resources
        self._parameters = resources.parameters.semidefinite
        self._random = np.random.default_rng(seed)

    def step(self, node: Node) -> list[Node]:
        """What takes the node's place: nothing, itself with more triangles, or two children."""
        ising, parameters, check = self._ising, self._parameters, self._resources.abandon_if_late
        if node.bound > (threshold := self._spectrum.threshold(ising.qubo)):
            return []
        if node.size <= parameters.most_leaf_spins:
            self._enumerate(node)
            return []
        cost, rest = ising.cost(node)
        start = node.relaxation or Relaxation.at_random(node.size, parameters, self._random)
        start = start.shaken(parameters.noise, self._random)
        relaxation, gram = improve(start, cost, parameters, check)

        def raised(proven: float | None) -> int:
            return (
                node.bound if proven is None else max(node.bound, ising.energy_from(proven, rest))
            )

        certificate, wanted = Certificate(cost, relaxation, check), ising.value_of(threshold) - rest
        if raised(certificate.proven_above(wanted)) > threshold:
            return []
        bound, estimates = node.bound, (*node.estimates, certificate.estimate)
        is_root = node.size == len(node.literals)
        branches = self._has_tailed_off(estimates, wanted, is_root)
        if branches or is_root:
            bound = raised(certificate.best(ising.value_of(bound) - rest, parameters.bisections))
        node = Node(
            node.literals, bound, with_new_triangles(relaxation, gram, parameters), estimates
        )
        if not branches:
            return [node]
        self._round(node, relaxation.vectors)
        return _children(node, *_pair_to_branch_on(cost, gram))

    def _has_tailed_off(self, estimates: tuple[float, ...], wanted: float, is_root: bool) -> bool:
        """Whether more steps at the latest rate would not close the gap soon."""
        parameters = self._parameters
        if len(estimates) < (parameters.root_steps if is_root else parameters.fewest_steps):
            return False
        reach = estimates[-1] + parameters.foresight * max(estimates[-1] - estimates[-2], 0)
        return reach < wanted or len(estimates) >= parameters.most_steps

    def _round(self, node: Node, vectors: Singles) -> None:
        """By a random hyperplane."""
        sides = np.einsum("r,ri", self._random.standard_normal(len(vectors)), vectors) > 0
        self._offer(node, np.where(sides, 1, -1)[None])

    def _enumerate(self, node: Node) -> None:
        spins, size = np.arange(len(node.literals)), node.size
        ties = sp.csr_array((node.signs, (spins, node.literals >> 1)), shape=(len(spins), size))
        couplings = (ties.T @ self._ising.couplings @ ties).toarray()
        np.fill_diagonal(couplings, 0)
        terms = terms_of(sp.csr_array(couplings))
        own, qubo = Spectrum(terms, self._spectrum.top), IntegerQubo.of(terms)
        BlockEnumerator(qubo, own, terms.size, self._resources.abandon_if_late).search(0)
        self._offer(node, spins_of_state(own.ranking[0]))

    def _offer(self, node: Node, spins: Numbers) -> None:
        self._spectrum.offer(states_of(spins[:, node.literals >> 1] * node.signs))


def _pair_to_branch_on(cost: Floats, gram: Singles) -> tuple[int, int]:
    """Heavy spins that the relaxation leaves undecided. The earlier one comes first."""
    norms = row_norms(cost)
    scores = np.outer(norms, norms) * (1.001 - np.abs(gram).clip(max=1))
    later, earlier = divmod(int(np.tril(scores, -1).argmax()), len(cost))
    return earlier, later


def _children(node: Node, stays: int, gone: int) -> list[Node]:
    spins, children = np.arange(node.size), []
    for is_opposite in (0, 1):
        literals = 2 * (spins - (spins > gone))
        literals[gone] = 2 * stays + is_opposite
        relaxation = node.relaxation and node.relaxation.merged(literals, gone)
        children.append(
            Node(literals[node.literals >> 1] ^ node.literals & 1, node.bound, relaxation)
        )
    return children
