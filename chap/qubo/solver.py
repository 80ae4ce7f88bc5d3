"""Searches the components of a QUBO, and shares the time among them."""

import contextlib
import math

from chap.model.options import QuboMethod
from chap.qubo.checkpoint import Checkpoint
from chap.qubo.component import Component
from chap.qubo.decomposition import Decomposition
from chap.qubo.local_search import descend_pending, search_tabu
from chap.qubo.merging import merging_seconds
from chap.qubo.resources import OutOfTimeError, Resources
from chap.qubo.spectrum import Spectrum
from chap.qubo.strategy import search_component


def search_components(
    decomposition: Decomposition, method: QuboMethod, resources: Resources, file: Checkpoint | None
) -> None:
    """Until each is proven or given up, or until the time limit, the target or Ctrl-C."""
    resources.reserve = lambda: merging_seconds(decomposition)
    if file:
        resources.save = lambda at_once: file.save(decomposition, at_once)
        resources.reserve = lambda: 3 * merging_seconds(decomposition) + 2 * file.write_seconds
    with contextlib.suppress(OutOfTimeError, KeyboardInterrupt):
        _search(decomposition, method, resources)
    if file:
        file.finish(decomposition)


def _search(decomposition: Decomposition, method: QuboMethod, resources: Resources) -> None:
    """Every component gets an incumbent before any gets a proof. The smallest are proven first."""

    def improved(component: Component) -> Component:
        _local_search(component.spectrum, resources)
        return component

    def finish(component: Component) -> None:
        component.is_proven = search_component(component, method, resources)
        if component.is_proven:
            component.snapshots, component.frontier, component.core = {}, None, None
        resources.save(False)

    terms, most_tiny = decomposition.terms, resources.parameters.most_tiny
    descend_pending(decomposition, resources)
    decomposition.split(method, resources)
    unproven = [improved(one) for one in decomposition.components if not one.is_proven]
    while len(decomposition.sizes) and (size := int(decomposition.sizes[-1])) > most_tiny:
        resources.abandon_if_late(2 * terms.entries * size // terms.size)
        unproven.append(improved(decomposition.next_component(largest=True)))
    while len(decomposition.sizes):
        finish(improved(decomposition.next_component(largest=False)))
    unproven.sort(key=lambda component: len(component.variables))
    while unproven:
        variables = sum(len(component.variables) for component in unproven)
        for at, component in enumerate(unproven):
            share = len(component.variables) / variables
            with resources.at_most(_turn_seconds(share, len(unproven) - at, resources)):
                finish(component)
            variables -= len(component.variables)
        unproven = [one for one in unproven if not one.is_proven and resources.has_limit]


def _turn_seconds(share: float, waiting: int, resources: Resources) -> float:
    """Time is shared by size, with a floor for the small. What one leaves goes to the larger."""
    if waiting == 1 or not resources.has_limit:
        return math.inf
    left = resources.seconds_left()
    return max(share * left, min(resources.parameters.least_turn, left / (2 * waiting)))


def _local_search(spectrum: Spectrum, resources: Resources) -> None:
    size, parameters = spectrum.terms.size, resources.parameters.one_flip
    if resources.parameters.most_tiny < size <= resources.parameters.most_provable:
        affordable = max(parameters.most_visits // size, parameters.fewest_steps)
        search_tabu(spectrum, resources, min(parameters.steps_per_pair * size**2, affordable))
