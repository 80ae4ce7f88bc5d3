"""One-flip local search: the first incumbents, or the answer if time is short."""

import numpy as np

from chap.kernels.cpu.containers import compress
from chap.kernels.cpu.qubo.spin_tabu import flip_downhill
from chap.qubo.decomposition import Decomposition
from chap.qubo.ising import SpinTabu, couplings_of, states_of
from chap.qubo.resources import Resources
from chap.qubo.spectrum import Spectrum
from chap.runtime.arrays import Numbers

NEIGHBOUR_VALUES = 10_000_000  # in one batch of states


def descend_pending(decomposition: Decomposition, resources: Resources) -> None:
    """Towards a local minimum of all pending variables at once. One sweep is always made."""
    resources.turn_to("descent")
    terms, state = decomposition.pending_terms(), decomposition.incumbent[decomposition.pending]
    pairs = compress(terms.pairs)
    x, fields = state.astype(np.float64), terms.fields(state).astype(np.float64)
    for sweep in range(resources.parameters.one_flip.most_sweeps):
        if not flip_downhill(pairs, x, fields, sweep == 0):
            break
        decomposition.incumbent[decomposition.pending] = x.astype(np.uint8)
        resources.abandon_if_late(terms.entries // 4)


def search_tabu(spectrum: Spectrum, resources: Resources, steps: int) -> None:
    terms, parameters = spectrum.terms, resources.parameters.one_flip
    resources.turn_to("tabu")
    resources.abandon_if_late(2 * terms.entries)
    tabu = SpinTabu(couplings_of(terms.linear, terms.pairs), parameters, resources.seed)
    resources.abandon_if_late(terms.entries // 2)
    # A start at all ones leads lower than one at the descent's end.
    offer_with_neighbours(spectrum, tabu.improve(np.ones(terms.size + 1), steps), resources)
    resources.check_time()


def offer_with_neighbours(spectrum: Spectrum, spins: Numbers, resources: Resources) -> None:
    """As many of the cheapest as the spectrum has room for."""
    terms, best = spectrum.terms, states_of(spins[None])
    energy = terms.energies(best)
    spectrum.offer(best, energy)
    if not (count := min(spectrum.top - 1, terms.size)):
        return
    deltas = np.where(best[0], -1, 1) * terms.fields(best[0])
    cheapest = np.argpartition(deltas, count - 1)[:count]
    cheapest = cheapest[np.argsort(deltas[cheapest])]
    for at in range(0, count, batch := max(NEIGHBOUR_VALUES // terms.size, 1)):
        resources.abandon_if_late()
        flips = cheapest[at : at + batch]
        neighbours = np.repeat(best, len(flips), axis=0)
        neighbours[np.arange(len(flips)), flips] ^= 1
        spectrum.offer(neighbours, energy + deltas[flips])
