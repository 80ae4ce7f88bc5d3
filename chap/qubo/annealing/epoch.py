"""One core's or GPU's way from random states to a few low ones. It may run anywhere.

Its methods search one after the other. It ends by reheating the best state that is known.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.qubo.annealing.bifurcation import Bifurcation
from chap.qubo.annealing.contest import Method
from chap.qubo.annealing.course import Course, Length
from chap.qubo.annealing.model import Ladder, SpinModel
from chap.qubo.annealing.population import Population
from chap.qubo.annealing.relinking import PathRelinking
from chap.qubo.annealing.replicas import Team, cpu_team
from chap.qubo.resources import Resources


class Outcome(NamedTuple):
    best: Spins
    last: Spins  # the replicas or the elite, as they ended
    recombined: float  # the gain from recombining the methods' best with the incumbent
    reached: dict[Method, float]  # the energy of each method by itself


class Gpu(NamedTuple):
    team: Team
    bifurcation: Bifurcation | None


@dataclass(frozen=True, eq=False)
class Epoch:
    model: SpinModel
    ladder: Ladder
    incumbent: Spins
    recombines: bool
    length: Length
    seed: tuple[int, ...]
    methods: tuple[Method, ...] = ("annealing",)
    publish: Callable[[Spins], None] | None = None  # takes states on the way
    gpu: Gpu | None = None

    def run(self, resources: Resources) -> Outcome | None:
        """None if the GPU has failed."""
        with resources.falling_back_to_cpu() if self.gpu else nullcontext():
            return _Life(self, resources).live()
        return None


class _Life:
    def __init__(self, epoch: Epoch, resources: Resources) -> None:
        self._epoch, self._resources, model = epoch, resources, epoch.model
        self._random = random = np.random.default_rng(epoch.seed)
        self._parameters = parameters = resources.parameters.annealing
        sweeps = epoch.length.sweeps // len(epoch.methods)
        team = epoch.gpu.team if epoch.gpu else cpu_team(model, sweeps, random, parameters)
        self._course = Course(epoch.length, model.entries, resources)
        self._population = Population(model, epoch.ladder, team, self._course, random, resources)

    def live(self) -> Outcome:
        epoch, population, bests = self._epoch, self._population, {}
        share = (1 - self._parameters.last_share) / len(epoch.methods)
        for number, method in enumerate(epoch.methods, 1):
            bests[method] = self._merged(states := self._search(method, number * share))
        reached = {method: float(epoch.model.energies(best)) for method, best in bests.items()}
        all_of_them = np.stack([*bests.values(), epoch.incumbent])
        best, recombined = merge(epoch.model, all_of_them, self._resources)
        self._publish(best)
        while self._course.progress() < 1:
            states = population.reheat(best, end=1)
            best = self._merged(np.vstack([best, population.lowest(states)]))
        return Outcome(best, states, recombined, reached)

    def _search(self, method: Method, end: float) -> Spins:
        """A few low states."""
        epoch, population, course = self._epoch, self._population, self._course
        if method == "relinking":
            parameters = self._resources.parameters.relinking
            relinking = PathRelinking(epoch.model, course, self._random, parameters)
            return relinking.search(end, self._publish)
        if method == "bifurcation":
            assert epoch.gpu is not None
            assert epoch.gpu.bifurcation is not None
            return population.lowest(population.quench(epoch.gpu.bifurcation.search(course, end)))
        if epoch.recombines:
            return population.lowest(population.recombine(end, self._publish))
        return population.lowest(population.cool(end))

    def _publish(self, spins: Spins) -> None:
        if self._epoch.publish:
            self._epoch.publish(spins)

    def _merged(self, states: Spins) -> Spins:
        return merge(self._epoch.model, states, self._resources)[0]


def merge(model: SpinModel, states: Spins, resources: Resources) -> tuple[Spins, float]:
    """The lowest state with all parts of the others that improve it, and what they gained."""
    if len(states) == 1:
        return states[0], 0.0
    lowest, *others = states[np.argsort(model.energies(states), kind="stable")]
    gain = 0.0
    for other in others:
        if resources.is_late(model.entries // 4):
            break
        gain += model.adopt(lowest, other)
    return lowest, gain
