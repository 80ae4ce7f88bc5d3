"""The pruned method: Russian doll search (Verfaillie, Lemaître and Schiex, AAAI 1996).

It replaces one branch and bound by n of them, on the first 2, 3, ... n spins alone. Each optimum
then bounds the free spins' energy in all later searches. The kernel has the bound. Here are the
order of the spins and the sequence of the nested problems.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.qubo.pruning import IsingModel, NestedProblem
from chap.qubo.component import Component, Snapshot
from chap.qubo.ising import SpinTabu, couplings_of, states_of
from chap.qubo.quantisation import IntegerQubo, quantisations, total
from chap.qubo.resources import Resources
from chap.qubo.spectrum import PrecisionError, Spectrum
from chap.qubo.terms import digest
from chap.qubo.tree_search import TreeSearch, energy, root, spins_of
from chap.runtime.arrays import Ints, Numbers


def _use_of_32_bits(linear: Numbers, pairs: Numbers) -> float:
    """The couplings add up to at most three times the terms, and no sum in a kernel is larger."""
    return 3 * total(linear, pairs) / (2**31 - 1)


def search_pruned(
    component: Component, resources: Resources, patience: Callable[[], float] = lambda: math.inf
) -> bool:
    """False if it gave up, after the seconds that `patience` allows.

    It searches ever wider quantisations, until one can tell the lowest states from the rest.
    """
    terms = component.spectrum.terms
    resources.turn_to("pruned")
    begun = {snapshot.digest for snapshot in component.snapshots.values()}
    wider = list(quantisations(terms.linear, terms.pairs.toarray(), [_use_of_32_bits]))
    first = next((at for at, qubo in enumerate(wider) if begun and _digest(qubo) in begun), 0)
    for qubo in wider[first:]:
        try:
            return _race(qubo, component, resources, patience)
        except PrecisionError:
            component.snapshots = {}
    raise AssertionError("the widest quantisation never gives up")


def _race(
    qubo: IntegerQubo, component: Component, resources: Resources, patience: Callable[[], float]
) -> bool:
    """Beside the nested search, a direct one branches on the whole problem with trivial bounds.

    It wins where the linear terms decide nearly everything, for the nested problems lack them and
    can then be far harder than the whole.
    """
    nested, direct = (
        RussianDollSearch(
            qubo, component.spectrum, resources, name == "nested", component.snapshots.get(name)
        )
        for name in ("nested", "direct")
    )
    direct_share = resources.parameters.pruned.direct_share
    while nested.snapshot.seconds + direct.snapshot.seconds <= patience():
        is_behind = direct.snapshot.seconds < direct_share * nested.snapshot.seconds
        if not (direct if is_behind else nested).advance():
            return True
        component.snapshots = {"nested": nested.snapshot, "direct": direct.snapshot}
        resources.save(False)
        resources.check_time()
        resources.report(nested.progress)
    return False


def _digest(qubo: IntegerQubo) -> str:
    return digest(qubo.linear, qubo.pairs)


def spin_order(couplings: Ints) -> Ints:
    """A greedy order of small cutwidth: each next spin adds least to the cut behind it.

    The couplings across that cut make the fields, which are where the bound is weak.
    """
    weights = np.abs(couplings).astype(np.float64)
    growth, order = weights.sum(axis=1), []
    for _ in range(len(weights)):
        order.append(int(growth.argmin()))
        growth -= 2 * weights[order[-1]]
        growth[order[-1]] = np.inf
    return np.array(order)


class RussianDollSearch:
    """If it is not `nested`, it starts with the whole problem, and weak bounds on the others."""

    def __init__(
        self,
        qubo: IntegerQubo,
        spectrum: Spectrum,
        resources: Resources,
        nested: bool,
        snapshot: Snapshot | None = None,
    ) -> None:
        self._qubo, self._spectrum, self._resources = qubo, spectrum, resources
        resources.abandon_if_late(4 * qubo.pairs.size)
        couplings = couplings_of(qubo.linear, sp.csr_array(qubo.pairs)).toarray()
        if snapshot is None or snapshot.digest != _digest(qubo):
            snapshot = _first_snapshot(qubo, couplings, nested)
        self.snapshot, self._spins = snapshot, len(couplings)
        resources.abandon_if_late(4 * qubo.pairs.size)
        couplings = couplings[np.ix_(snapshot.order, snapshot.order)]
        self._tabu = SpinTabu(
            sp.csr_array(couplings), resources.parameters.one_flip, resources.seed
        )
        self._constant = int(2 * qubo.linear.sum() + np.triu(qubo.pairs).sum())
        self.width = 32 if np.abs(np.tril(couplings)).sum() < 2**31 else 64
        narrow = np.ascontiguousarray(np.tril(couplings), f"int{self.width}")
        reach = np.abs(narrow).sum(axis=1, dtype=narrow.dtype)
        self._ising = IsingModel(narrow, reach, snapshot.ground.astype(narrow.dtype))
        self._tree_search = TreeSearch(self._ising, resources)

    def progress(self) -> str:
        size = min(self.snapshot.size, self._spins)
        return f"searching {size - 1} of {self._spins - 1} variables"

    def advance(self) -> bool:
        """Work for one round. False if the spectrum is proven, and there was nothing to do."""
        started, snapshot, ground = self._resources.elapsed(), self.snapshot, self._ising.ground
        if not len(snapshot.nodes):
            if snapshot.size > self._spins:
                return False
            snapshot = self._next_search(snapshot)
            if not len(snapshot.nodes):
                return False
            self._tree_search.begin()
        size, best, wants_lowest = snapshot.size, snapshot.best, snapshot.size <= self._spins
        if wants_lowest:
            problem = NestedProblem(size, threshold=int(ground[size]) - 1, margin=0)
        else:
            problem = self._spectrum_problem()
        nodes = self._tree_search.round(snapshot.nodes, problem, wants_lowest)
        found, nodes = spins_of(nodes[nodes[:, 0] == 0], problem.size), nodes[nodes[:, 0] > 0]
        for spins in found if wants_lowest else ():
            if (lower := energy(self._ising, spins)) < ground[size]:
                best, ground[size] = spins, lower
        if size >= self._spins:
            self._offer(best[None] if wants_lowest else found)
        seconds = snapshot.seconds + self._resources.elapsed() - started
        self.snapshot = replace(
            snapshot, ground=ground.copy(), best=best, nodes=nodes, seconds=seconds
        )
        return True

    def _next_search(self, snapshot: Snapshot) -> Snapshot:
        size, spins, ground = snapshot.size + 1, self._spins, self._ising.ground
        if size > spins:  # more states are wanted, or rounding may have hidden the lowest
            is_needed = self._spectrum_problem().threshold >= ground[spins]
            nodes = root(spins, spins) if is_needed else snapshot.nodes
            return replace(snapshot, size=size, nodes=nodes)
        start = np.append(snapshot.best, np.ones(size - len(snapshot.best)))
        parameters = self._resources.parameters.pruned
        steps = min(parameters.tabu_steps_per_pair * size**2, parameters.most_tabu_steps)
        best = self._tabu.improve(start, steps).astype(np.int64)
        ground[size] = energy(self._ising, best)
        return replace(snapshot, size=size, best=best, nodes=root(size, spins))

    def _spectrum_problem(self) -> NestedProblem:
        """Once the optimum is known: all states that could enter the spectrum."""
        threshold = 4 * self._spectrum.threshold(self._qubo) - self._constant
        threshold, size = min(threshold, int(self._ising.reach.sum())), self._spins
        # If a flip would take a state at the threshold below the ground, there is no such state.
        return NestedProblem(size, threshold, (threshold - int(self._ising.ground[size])) // 2 + 1)

    def _offer(self, spins: Ints) -> None:
        self._spectrum.offer_from(self._qubo, states_of(spins[:, np.argsort(self.snapshot.order)]))


def _first_snapshot(qubo: IntegerQubo, couplings: Ints, nested: bool) -> Snapshot:
    # A direct search fixes the spin that carries the linear terms first.
    spins = len(couplings)
    order = spin_order(couplings) if nested else np.append(spin_order(qubo.pairs), spins - 1)
    reach = np.abs(np.tril(couplings[np.ix_(order, order)])).sum(axis=1)
    ground = np.append(0, -reach.cumsum())  # a weak bound, until a search gives the exact one
    size, no_spins = 1 if nested else spins - 1, np.ones(0, np.int64)
    return Snapshot(_digest(qubo), order, size, ground, no_spins, root(spins, spins)[:0])
