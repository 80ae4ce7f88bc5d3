"""Puts the core that `elimination` leaves in a component's place."""

from collections.abc import Callable

import numpy as np

from chap.qubo.component import Component, Core
from chap.qubo.elimination import eliminate
from chap.qubo.ising import ising_form, spins_of_state, states_of, terms_of
from chap.qubo.parameters import SolverParameters
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import States

LARGEST_SUM = 2**56  # of the couplings, so that the core's terms still fit the exact kernels


def find_core(
    whole: Component, parameters: SolverParameters, before_pass: Callable[[int], None]
) -> Core | None:
    """None if no spin can be eliminated. Each state that enters its spectrum enters the whole's.

    One component always has the same core, which checkpoints rely on.
    """
    spectrum, terms = whole.spectrum, whole.spectrum.terms
    before_pass(terms.entries)
    couplings = ising_form(terms)
    if terms.is_integral and np.abs(couplings.data).sum(dtype=np.float64) > LARGEST_SUM:
        return None
    elimination = eliminate(couplings, before_pass)
    if not elimination.rounds:
        return None

    def lifted(state: States) -> States:
        return states_of(elimination.lift(spins_of_state(state))[None])

    def projected(state: States) -> States:
        projection: States = states_of(elimination.project(spins_of_state(state))[None])[0]
        return projection

    before_pass(2 * terms.entries)
    core = Spectrum(terms_of(elimination.core), 1, parameters.spectrum)
    core.offer(projected(spectrum.ranking[0][0])[None])
    energy = terms.energies(state := lifted(core.ranking[0][0]))
    spectrum.offer(state, energy)
    core.on_lower = lambda state: spectrum.offer(lifted(state))
    offset = energy.item() - core.ranking[1].item(0) - terms.tolerance
    return Core(Component(np.arange(core.terms.size), core), offset, projected)
