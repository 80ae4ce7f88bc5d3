"""The step that takes one node further on the CPU. It needs only that node and the threshold."""

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.qubo.simd import Singles
from chap.qubo.blocks import BlockEnumerator
from chap.qubo.ising import spins_of_state, states_of, terms_of
from chap.qubo.quantisation import IntegerQubo
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.nodes import IntegerIsing, Node, NodeProof
from chap.qubo.semidefinite.relaxation import Relaxation, improve, row_norms, with_new_triangles
from chap.qubo.spectrum import Spectrum
from chap.runtime.arrays import Floats, Numbers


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
        proof = NodeProof(ising, node, relaxation, check, (cost, rest))
        if proof.exceeds(threshold):
            return []
        estimates, is_root = (*node.estimates, proof.estimate), node.size == len(node.literals)
        branches = self._has_tailed_off(estimates, ising.value_of(threshold), is_root)
        bound = proof.best(parameters.bisections) if branches or is_root else node.bound
        node = Node(
            node.literals, bound, with_new_triangles(relaxation, gram, parameters), estimates
        )
        if not branches:
            return [node]
        self._round(node, relaxation.vectors)
        return node.children(*_pair_to_branch_on(cost, gram))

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
