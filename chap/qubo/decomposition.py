"""How a QUBO is split, and how far each component has got: all that a checkpoint holds."""

import numpy as np

from chap.model.options import QuboMethod
from chap.qubo.component import Component
from chap.qubo.parameters import SolverParameters
from chap.qubo.reduction import components, fix_dominated
from chap.qubo.resources import Resources
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import States, Terms
from chap.runtime.arrays import Ints


class Decomposition:
    """A variable is fixed, belongs to a component, or is pending.

    There may be millions of connected components, so each stays pending until its turn has come.
    """

    def __init__(
        self, terms: Terms, top: int, parameters: SolverParameters, fixed: States | None = None
    ) -> None:
        """`fixed` has the values of the fixed variables, and zeros."""
        self.terms, self.top, self._parameters = terms, top, parameters
        self.fixed = np.zeros(terms.size, np.uint8) if fixed is None else fixed
        self.components: list[Component] = []
        self.pending: Ints = np.arange(terms.size)
        self.incumbent = np.zeros(terms.size, np.uint8)  # valid for the pending variables
        self.sizes: Ints = np.arange(0)  # of the groups that `split` has sorted them into
        self._rest = Terms(terms.fields(self.fixed), terms.pairs)

    def pending_terms(self) -> Terms:
        return self._rest.among(self.pending)

    def split(self, method: QuboMethod, resources: Resources) -> None:
        """Fix the dominated among the pending variables, and group the others."""
        if method == "exhaustive":
            self.sizes = np.array([len(self.pending)] if len(self.pending) else [], np.int64)
            return
        fixed, free, terms = self.fixed.copy(), self.pending, self.pending_terms()
        if self.top == 1:
            fixed[free], undecided, terms = fix_dominated(terms, resources)
            free = free[undecided]
        order, sizes = components(terms, resources)
        free, rest = free[order], Terms(self.terms.fields(fixed), self.terms.pairs)
        self.fixed, self._rest, self.pending, self.sizes = fixed, rest, free, sizes

    def next_component(self, largest: bool) -> Component:
        """Make a component of the largest or the smallest pending group."""
        if largest:
            cut, sizes = len(self.pending) - self.sizes[-1], self.sizes[:-1]
            group, others = self.pending[cut:], self.pending[:cut]
        else:
            cut, sizes = self.sizes[0], self.sizes[1:]
            group, others = self.pending[:cut], self.pending[cut:]
        if len(group) <= self._parameters.most_provable:
            # Light variables go first, where the kernels keep them in their narrowest integers.
            weight = np.abs(self._rest.linear[group]) + abs(self._rest.pairs[group]).sum(axis=1)
            group = group[np.argsort(weight, kind="stable")]
        component = self.new_component(group, self.incumbent[None, group])
        end = len(self.components)
        # In one statement without a call, so that Ctrl-C cannot leave the group in both or none.
        self.components[end:], self.pending, self.sizes = [component], others, sizes
        return component

    def new_component(self, variables: Ints, states: States) -> Component:
        spectrum = Spectrum(self._rest.among(variables), self.top, self._parameters.spectrum)
        for at in range(0, len(states), batch := max(spectrum.batch, len(states) // 8)):
            spectrum.offer(states[at : at + batch])
        return Component(variables, spectrum)

    def start_from(self, state: States) -> None:
        """Each part takes its values from the state, unless it has lower ones."""
        for component in self.components:
            component.offer(state[component.variables])
        both = np.stack([state[self.pending], self.incumbent[self.pending]])
        self.incumbent[self.pending] = both[self.pending_terms().energies(both).argmin()]

    def bound(self) -> float:
        """No state is lower."""
        bound: float = sum(component.bound() for component in self.components)
        if self.fixed.any():
            bound += self.terms.energies(self.fixed[None]).item()
        if len(self.pending):
            bound += self.pending_terms().termwise_bound()
        return bound - self.terms.tolerance

    def is_proven(self) -> bool:
        return not len(self.pending) and all(component.is_proven for component in self.components)

    def lowest_state(self) -> States:
        state = self.fixed.copy()
        state[self.pending] = self.incumbent[self.pending]
        for component in self.components:
            state[component.variables] = component.spectrum.ranking[0][0]
        return state
