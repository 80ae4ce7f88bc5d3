"""States that are annealed together, in the layout that is fastest for their model."""

from typing import Protocol

import numpy as np

from chap.kernels.cpu.qubo.metropolis import LANES, WINDOW, Lanes, sweep_chain, sweep_lanes
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cpu.qubo.simd import aligned
from chap.qubo.annealing.model import SpinModel, new_noise
from chap.qubo.parameters import AnnealingParameters
from chap.runtime.arrays import Floats, Ints


class Replicas(Protocol):
    """All that an epoch needs of a device. States have a row each."""

    count: int
    cost: int  # of a sweep of all, in sweeps of a single chain

    def load(self, states: Spins) -> None: ...

    def sweep(self, temperatures: Floats) -> None: ...

    def energies(self) -> Floats: ...

    def resample(self, parents: Ints) -> None: ...

    def states(self) -> Spins: ...


def choose_replicas(
    model: SpinModel, sweeps: int, random: np.random.Generator, parameters: AnnealingParameters
) -> Replicas:
    """Given the sweeps of one chain that are affordable. Few long anneals beat many short ones."""
    if not model.is_dense and sweeps >= parameters.lanes_from * model.size:
        return LaneReplicas(model, random)
    length = max(parameters.least_chain_sweeps, model.size // 2)
    return ChainReplicas(model, random, min(max(sweeps // length, 1), LANES))


class LaneReplicas:
    """SIMD runs across the replicas, which pays if the rows are short."""

    count, cost = LANES, 5

    def __init__(self, model: SpinModel, random: np.random.Generator) -> None:
        self._model, self._noise = model, new_noise(random)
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


class ChainReplicas:
    """One after the other. SIMD runs along the rows, if they are dense."""

    def __init__(self, model: SpinModel, random: np.random.Generator, count: int) -> None:
        self._model, self._noise = model, new_noise(random)
        self.count = self.cost = count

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
