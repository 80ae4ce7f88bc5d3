"""States that are annealed together, in the layout that is fastest for their model."""

from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.qubo.metropolis import LANES, WINDOW, Lanes, sweep_chain, sweep_lanes
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cpu.qubo.simd import aligned
from chap.qubo.annealing.model import SpinModel, new_noise
from chap.qubo.parameters import AnnealingParameters
from chap.qubo.resources import Resources
from chap.runtime.arrays import Floats, Ints

LANES_COST = 5
TIMED_SWEEPS = 20


class Replicas(Protocol):
    """All that an epoch needs of a device. States have a row each."""

    count: int

    def load(self, states: Spins) -> None: ...

    def sweep(self, temperatures: Floats) -> None: ...

    def energies(self) -> Floats: ...

    def resample(self, parents: Ints) -> None: ...

    def states(self) -> Spins: ...

    def give(self, receivers: Spins, donors: Ints, largest_part: float) -> None:
        """Each receiver adopts the parts of its donor, a replica, that do not lose."""


class Team(NamedTuple):
    replicas: Replicas
    cost: float  # of a sweep of all, in sweeps of a single chain
    partners: int  # that give to each replica when they recombine


def cpu_team(
    model: SpinModel, sweeps: int, random: np.random.Generator, parameters: AnnealingParameters
) -> Team:
    """Given the sweeps of one chain that are affordable. Few long anneals beat many short ones."""
    if not model.is_dense and sweeps >= parameters.lanes_from * model.size:
        return Team(LaneReplicas(model, random), LANES_COST, parameters.partners)
    length = max(parameters.least_chain_sweeps, model.size // 2)
    count = min(max(sweeps // length, 1), LANES)
    return Team(ChainReplicas(model, random, count), count, parameters.partners)


def gpu_team(model: SpinModel, chain_seconds: float, resources: Resources) -> Team:
    """Given the seconds of one chain's sweep."""
    from chap.kernels.cuda.ising.replicas import GpuReplicas

    replicas = GpuReplicas(model.matrix, model.couplings, resources.seed)
    replicas.load(np.ones((replicas.count, model.size), np.int8))
    replicas.sweep(np.zeros(1))
    started = resources.elapsed()
    replicas.sweep(np.zeros(TIMED_SWEEPS))
    cost = (resources.elapsed() - started) / TIMED_SWEEPS / chain_seconds
    return Team(replicas, cost, resources.parameters.annealing.gpu_partners)


class _CpuReplicas(Replicas):
    def __init__(self, model: SpinModel, random: np.random.Generator, count: int) -> None:
        self._model, self._noise, self.count = model, new_noise(random), count

    def give(self, receivers: Spins, donors: Ints, largest_part: float) -> None:
        for own, other in zip(receivers, self.states()[donors], strict=True):
            self._model.adopt(own, other, largest_part)


class LaneReplicas(_CpuReplicas):
    """SIMD runs across the replicas, which pays if the rows are short."""

    def __init__(self, model: SpinModel, random: np.random.Generator) -> None:
        super().__init__(model, random, LANES)
        self._pinned_row = model.matrix[[model.couplings.pinned]].astype(np.float32)

    def load(self, states: Spins) -> None:
        fields = self._model.fields(states).T
        fields[self._model.couplings.pinned] = 0  # it may not fit
        parts = states.T, fields, np.zeros(LANES), np.zeros(WINDOW + LANES)
        self._lanes = Lanes(*(aligned(part, self._model.couplings.value.dtype) for part in parts))

    def sweep(self, temperatures: Floats) -> None:
        sweep_lanes(self._model.couplings, self._lanes, temperatures, self._noise)

    def energies(self) -> Floats:
        spins, fields = (values.reshape(-1, LANES) for values in self._lanes[:2])
        fields[pinned := self._model.couplings.pinned] = 0
        twice = (spins * fields).sum(axis=0, dtype=np.float64)
        energies: Floats = (twice + spins[pinned] * (self._pinned_row @ spins)[0]) / 2
        return energies

    def resample(self, parents: Ints) -> None:
        for values in (self._lanes.spins, self._lanes.fields):
            values[:] = values.reshape(-1, LANES).take(parents, axis=1).ravel()

    def states(self) -> Spins:
        return np.ascontiguousarray(self._lanes.spins.reshape(-1, LANES).T, np.int8)


class ChainReplicas(_CpuReplicas):
    """One after the other. SIMD runs along the rows, if they are dense."""

    def load(self, states: Spins) -> None:
        self._spins = states.astype(np.float32)
        self._fields = self._model.fields(states)

    def sweep(self, temperatures: Floats) -> None:
        for spins, fields in zip(self._spins, self._fields, strict=True):
            sweep_chain(self._model.couplings, spins, fields, temperatures, self._noise)

    def energies(self) -> Floats:
        energies: Floats = (self._spins * self._fields).sum(axis=1, dtype=np.float64) / 2
        return energies

    def resample(self, parents: Ints) -> None:
        self._spins, self._fields = self._spins[parents], self._fields[parents]

    def states(self) -> Spins:
        return self._spins.astype(np.int8)
