"""Decides which methods search a component, and for how long."""

import functools
import logging
import math

from chap.model.options import QuboMethod
from chap.qubo import exhaustive
from chap.qubo.annealing.search import AnnealingSearch
from chap.qubo.component import Component
from chap.qubo.core import find_core
from chap.qubo.pruned import search_pruned
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.search import SemidefiniteSearch
from chap.qubo.warmup import load_annealing_kernels, load_semidefinite_kernels

log = logging.getLogger("chap")

REDUCTION_PASSES = 20  # if the time left is less, annealing makes better use of it
SET_UP_SECONDS = 6e-7  # of an exact search, for each entry of the dense matrix


def search_component(component: Component, method: QuboMethod, resources: Resources) -> bool:
    """Whether it is proven. If not, the search has stopped by its own rule."""
    spectrum, parameters = component.spectrum, resources.parameters
    has_begun = component.core or component.queue or component.snapshots or component.frontier
    is_reducible = spectrum.top == 1 and spectrum.terms.size >= parameters.least_reduced
    has_time = not resources.is_late(REDUCTION_PASSES * spectrum.terms.entries)
    if is_reducible and has_time and not has_begun and method != "exhaustive":
        resources.turn_to("elimination")
        component.core = find_core(component, parameters, resources.abandon_if_late)
    if not component.core:
        return _Strategy(component, resources).search(method)
    core = component.core.component
    is_proven = not core.spectrum.terms.size or _Strategy(core, resources).search(method)
    core.spectrum.on_lower(core.spectrum.ranking[0][0])
    return is_proven


class _Strategy:
    """Each of its searches returns whether the component is proven."""

    def __init__(self, component: Component, resources: Resources) -> None:
        self._component, self._resources = component, resources
        self._parameters, self._size = resources.parameters, component.spectrum.terms.size

    def search(self, method: QuboMethod) -> bool:
        parameters, size = self._parameters, self._size
        is_tiny = size <= parameters.most_tiny
        most = (
            parameters.most_semidefinite if method == "semidefinite" else parameters.most_provable
        )
        if size > most and method not in ("auto", "anneal"):
            log.warning("%d connected variables are too many to prove; annealing instead", size)
        is_affordable = size <= most and self._can_set_up(self._resources.seconds_left())
        if not is_tiny and (method == "anneal" or not is_affordable):
            return self._anneal()
        self._resources.check_time()
        if method == "pruned":
            return search_pruned(self._component, self._resources)
        if method == "semidefinite":
            return (not is_tiny and self._anneal_first()) or self._branch(math.inf)
        if method == "auto" and size > parameters.most_certain:
            return self._anneal_first() or self._race(self._trial_seconds()) or self._anneal()
        is_trivial = self._enumeration_seconds() < parameters.trivial_seconds
        is_worth_a_trial = method == "auto" and not self._component.queue and not is_trivial
        return (is_worth_a_trial and self._race(math.inf)) or self._enumerate()

    def _can_set_up(self, seconds: float) -> bool:
        return seconds >= SET_UP_SECONDS * self._size**2

    def _enumeration_seconds(self) -> float:
        return exhaustive.expected_seconds(self._size, self._resources)

    def _trial_seconds(self) -> float:
        """For the proofs, on a component that may be out of their reach."""
        parameters, is_hopeful = self._parameters, self._size <= self._parameters.most_hopeful
        if not self._resources.has_limit:
            return parameters.hopeful_seconds if is_hopeful else parameters.trial_seconds
        return math.inf if is_hopeful else parameters.trial_share * self._resources.seconds_left()

    def _race(self, seconds: float) -> bool:
        """The methods take turns of growing length, until enumeration would be the safer bet."""
        parameters, resources, component = self._parameters, self._resources, self._component
        branches = self._size <= parameters.most_semidefinite and self._can_set_up(seconds / 2)
        pruned_so_far = sum(snapshot.seconds for snapshot in component.snapshots.values())
        seconds += component.frontier.seconds if component.frontier else pruned_so_far

        def patience() -> float:
            return parameters.pruned_trial * self._enumeration_seconds()

        def most() -> float:
            return min(seconds, patience())

        def pruned_seconds() -> float:
            share = parameters.pruned_share if branches and not resources.on_gpu else 1
            return min(max(share * turn, parameters.first_turn), share * seconds, patience())

        def try_pruned() -> bool:
            is_affordable = self._can_set_up(pruned_seconds())
            return is_affordable and search_pruned(component, resources, pruned_seconds)

        def try_others() -> bool:
            if not branches or patience() <= parameters.first_turn:
                return False
            own = min(turn, most())
            return self._anneal_for(parameters.annealing_share * own) or self._branch(own)

        turn = parameters.first_turn
        while not (try_pruned() or try_others()):
            if turn >= most():
                return False
            resources.check_time()
            turn *= parameters.turn_growth
        return True

    def _enumerate(self) -> bool:
        self._component.snapshots, self._component.frontier = {}, None
        self._resources.wants_gpu(self._enumeration_seconds())
        exhaustive.Enumeration(self._component, self._resources).run()
        return True

    @functools.cached_property
    def _tree(self) -> SemidefiniteSearch:
        with self._resources.off_the_clock():
            load_semidefinite_kernels()
        return SemidefiniteSearch(self._component, self._resources)

    def _branch(self, seconds: float) -> bool:
        """Until the semidefinite search has had so many in all."""
        while self._tree.seconds < seconds:
            if not self._tree.advance():
                return True
        return False

    @functools.cached_property
    def _annealing(self) -> AnnealingSearch:
        with self._resources.off_the_clock():
            load_annealing_kernels()
        return AnnealingSearch(self._component, self._resources)

    def _anneal_for(self, seconds: float) -> bool:
        """As long as the next epoch fits into so many in all."""
        annealing = self._annealing
        while annealing.seconds + annealing.expected_seconds() <= seconds:
            if self._component.meets_its_bound():
                break
            annealing.advance()
        return self._component.meets_its_bound()

    def _anneal_first(self) -> bool:
        """For the incumbent of a proof."""
        annealing, parameters = self._annealing, self._parameters
        seconds = parameters.annealing_share * self._resources.seconds_left()
        while not self._component.meets_its_bound():
            if (
                annealing.has_stalled()
                or annealing.seconds + annealing.expected_seconds() > seconds
            ):
                return False
            annealing.advance()
        return True

    def _anneal(self) -> bool:
        """Until the time limit. Without one, until it stalls."""
        while not self._component.meets_its_bound():
            if not self._resources.has_limit and self._annealing.has_stalled():
                return False
            self._annealing.advance()
        return True
