"""The two ways to anneal a population of replicas.

Population annealing cools once, and on the way replaces the high replicas by copies of the low
ones. Where good states differ in many separate parts, as on a lattice, it is better to keep the
replicas apart, reheat them often, and recombine them by those parts.
"""

from collections.abc import Callable

import numpy as np

from chap.kernels.cpu.qubo.metropolis import LANES
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.qubo.annealing.course import Course
from chap.qubo.annealing.model import Ladder, SpinModel
from chap.qubo.annealing.replicas import Team
from chap.qubo.resources import Resources

QUENCH = np.zeros(2)


class Population:
    """A search lasts until the epoch's progress is `end`, and gives a state for each replica."""

    def __init__(
        self,
        model: SpinModel,
        ladder: Ladder,
        team: Team,
        course: Course,
        random: np.random.Generator,
        resources: Resources,
    ) -> None:
        self._model, self._ladder, self._course, self._random = model, ladder, course, random
        self._resources, self._parameters = resources, resources.parameters.annealing
        self._replicas, self._cost, self._partners = team
        self._sweeps = course.steps(team.cost)
        shortest = self._parameters.least_reheat_sweeps / self._sweeps
        self._reheat_share = max(1 / self._parameters.reheats, shortest)
        self._load_entries = model.entries * min(self._replicas.count, LANES) // 16

    def cool(self, end: float, resamples: bool = True) -> Spins:
        shape = self._replicas.count, self._model.size
        states = 2 * self._random.integers(2, size=shape, dtype=np.int8) - 1
        heat = self._random.uniform(*self._parameters.first_heat)
        return self._anneal(states, heat, end, resamples)

    def reheat(self, states: Spins, end: float) -> Spins:
        """Once, and briefly. A single state is copied to all replicas."""
        copies = np.broadcast_to(states, (self._replicas.count, self._model.size))
        heat = self._random.uniform(*self._parameters.reheat)
        return self._anneal(copies, heat, min(self._course.progress() + self._reheat_share, end))

    def recombine(self, end: float, publish: Callable[[Spins], None]) -> Spins:
        """Partners give only small parts, or all would soon hold one state."""
        parameters, replicas, count = self._parameters, self._replicas, self._replicas.count
        elite = self.cool(min(parameters.first_share, end), resamples=False)
        while self._course.progress() < end:
            self.reheat(elite, end)
            replicas.give(elite, np.arange(count), 1.0)
            for _ in range(self._partners):
                self._resources.abandon_if_late(self._load_entries)
                replicas.give(elite, self._random.permutation(count), parameters.largest_gift)
            replicas.load(elite)
            order = np.argsort(replicas.energies(), kind="stable")
            replaced = int(parameters.replaced * len(elite))
            elite[order[len(order) - replaced :]] = elite[order[:replaced]]
            publish(elite[order[0]])
        return elite

    def quench(self, states: Spins) -> Spins:
        self._replicas.load(states)
        self._replicas.sweep(QUENCH)
        return self._replicas.states()

    def lowest(self, states: Spins) -> Spins:
        """Of these, which the replicas hold: as many as are worth merging on the host."""
        if len(states) <= self._parameters.most_merged:
            return states
        return states[np.argsort(self._replicas.energies())[: self._parameters.most_merged]]

    def _anneal(self, states: Spins, heat: float, end: float, resamples: bool = False) -> Spins:
        replicas, course = self._replicas, self._course
        self._resources.abandon_if_late(self._load_entries)
        replicas.load(states)
        start, colder = course.progress(), 0.0
        stages = min(self._parameters.stages, (end - start) * self._sweeps / 10) if resamples else 1
        for stage_end in np.linspace(start, end, max(int(stages), 1) + 1)[1:]:
            hotter = colder
            while (progress := course.progress()) < min(stage_end, end):
                count = course.take(int((stage_end - progress) * self._sweeps) + 1, self._cost)
                left = (end - progress - np.arange(count) / self._sweeps) / (end - start)
                replicas.sweep(temperatures := self._ladder.temperatures(heat * left))
                hotter, colder = hotter or temperatures[0], temperatures[-1]
            if resamples and replicas.count > 1 and colder < hotter and stage_end < end:
                self._resample((1 / colder - 1 / hotter) / 2)
        replicas.sweep(QUENCH)
        return replicas.states()

    def _resample(self, cooling: float) -> None:
        """Systematic resampling, by the Boltzmann weights of this rise in inverse temperature."""
        energies = self._replicas.energies()
        weights = np.exp(cooling * (energies.min() - energies)).cumsum()
        marks = (np.arange(len(weights)) + self._random.random()) / len(weights)
        self._replicas.resample(np.searchsorted(weights, marks * weights[-1]))
