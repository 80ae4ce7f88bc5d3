"""One population's life, from random states to a few low ones. It may run anywhere.

There are two ways to spend it. Population annealing cools once, and on the way replaces the high
replicas by copies of the low ones. Where good states differ in many separate parts, as on a
lattice, it is better to keep the replicas apart, reheat them often, and recombine them by those
parts. Either ends by reheating the best state that is known.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.qubo.metropolis import LANES
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.qubo.annealing.model import Ladder, SpinModel
from chap.qubo.annealing.replicas import Team, cpu_team
from chap.qubo.resources import Resources

SLICE_ENTRIES = 30_000_000  # that the sweeps between two looks at the clock may visit
QUENCH = np.zeros(2)


class Length(NamedTuple):
    sweeps: int  # of one chain: the work to do,
    seconds: float  # unless it has to hurry to end within these
    by_the_clock: bool  # it takes all the seconds, and the sweeps are only an estimate


class Outcome(NamedTuple):
    best: Spins
    last: Spins  # the replicas, as they ended
    recombined: float  # the gain from recombining the population's best with the incumbent


@dataclass(frozen=True, eq=False)
class Epoch:
    model: SpinModel
    ladder: Ladder
    incumbent: Spins
    recombines: bool
    length: Length
    seed: tuple[int, ...]
    publish: Callable[[Spins], None] | None = None  # takes states on the way
    gpu: Team | None = None

    def run(self, resources: Resources) -> Outcome | None:
        """None if the GPU has failed."""
        with resources.falling_back_to_cpu() if self.gpu else nullcontext():
            return _Population(self, resources).live()
        return None


class _Population:
    def __init__(self, epoch: Epoch, resources: Resources) -> None:
        self._epoch, self._model, self._resources = epoch, epoch.model, resources
        self._parameters = parameters = resources.parameters.annealing
        self._random = np.random.default_rng(epoch.seed)
        team = epoch.gpu or cpu_team(epoch.model, epoch.length.sweeps, self._random, parameters)
        self._replicas, self._cost, self._partners = team
        self._sweeps, self._done = max(int(epoch.length.sweeps / team.cost), 1), 0
        self._share = max(1 / parameters.reheats, parameters.least_reheat_sweeps / self._sweeps)
        self._load_entries = epoch.model.entries * min(self._replicas.count, LANES) // 16
        self._started = resources.elapsed()

    def live(self) -> Outcome:
        parameters, shape = self._parameters, (self._replicas.count, self._model.size)
        states = 2 * self._random.integers(2, size=shape, dtype=np.int8) - 1
        heat, end = self._random.uniform(*parameters.first_heat), 1 - parameters.last_share
        if self._epoch.recombines:
            states = self._recombine(self._anneal(states, heat, parameters.first_share), end)
        else:
            states = self._anneal(states, heat, end, resamples=True)
        both = np.stack([self._merged(self._lowest(states)), self._epoch.incumbent])
        best, recombined = merge(self._model, both, self._resources)
        self._publish(best)
        while (progress := self._progress()) < 1:
            copies = np.tile(best, (len(states), 1))
            states = self._anneal(copies, self._reheat(), min(progress + self._share, 1))
            best = self._merged(np.vstack([best, self._lowest(states)]))
        return Outcome(best, states, recombined)

    def _progress(self) -> float:
        length = self._epoch.length
        timed = (self._resources.elapsed() - self._started) / length.seconds
        return timed if length.by_the_clock else max(self._done / self._sweeps, timed)

    def _reheat(self) -> float:
        return self._random.uniform(*self._parameters.reheat)

    def _publish(self, spins: Spins) -> None:
        if self._epoch.publish:
            self._epoch.publish(spins)

    def _anneal(self, states: Spins, heat: float, end: float, resamples: bool = False) -> Spins:
        """Cool from this heat, until the epoch's progress is `end`."""
        replicas, ladder = self._replicas, self._epoch.ladder
        self._resources.abandon_if_late(self._load_entries)
        replicas.load(states)
        start, colder = self._progress(), 0.0
        stages = min(self._parameters.stages, (end - start) * self._sweeps / 10) if resamples else 1
        longest = max(int(SLICE_ENTRIES / (self._model.entries * self._cost)), 1)
        for stage_end in np.linspace(start, end, max(int(stages), 1) + 1)[1:]:
            hotter = colder
            while (progress := self._progress()) < min(stage_end, end):
                self._resources.abandon_if_late()
                count = min(int((stage_end - progress) * self._sweeps) + 1, longest)
                left = (end - progress - np.arange(count) / self._sweeps) / (end - start)
                replicas.sweep(temperatures := ladder.temperatures(heat * left))
                self._done += count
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

    def _recombine(self, elite: Spins, end: float) -> Spins:
        """Partners give only small parts, or all would soon hold one state."""
        parameters, replicas, count = self._parameters, self._replicas, len(elite)
        while (progress := self._progress()) < end:
            self._anneal(elite, self._reheat(), min(progress + self._share, end))
            replicas.give(elite, np.arange(count), 1.0)
            for _ in range(self._partners):
                self._resources.abandon_if_late(self._load_entries)
                replicas.give(elite, self._random.permutation(count), parameters.largest_gift)
            replicas.load(elite)
            order = np.argsort(replicas.energies(), kind="stable")
            replaced = int(parameters.replaced * len(elite))
            elite[order[len(order) - replaced :]] = elite[order[:replaced]]
            self._publish(elite[order[0]])
        return elite

    def _lowest(self, states: Spins) -> Spins:
        """Of these, which the replicas hold: as many as are worth merging on the host."""
        if len(states) <= self._parameters.most_merged:
            return states
        return states[np.argsort(self._replicas.energies())[: self._parameters.most_merged]]

    def _merged(self, states: Spins) -> Spins:
        return merge(self._model, states, self._resources)[0]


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
