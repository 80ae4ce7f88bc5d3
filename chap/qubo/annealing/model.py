"""An Ising model in the form that the annealing kernels take, and its temperatures."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.containers import compress, random_state
from chap.kernels.cpu.qubo.metropolis import (
    HIGHEST_FIELD,
    Couplings,
    Noise,
    fill_fields,
    sweep_chain,
)
from chap.kernels.cpu.qubo.partition_crossover import Spins, adopt_parts
from chap.kernels.cpu.qubo.simd import Singles
from chap.qubo.parameters import AnnealingParameters
from chap.qubo.resources import Resources
from chap.runtime.arrays import Floats

VARIATES = 2**16


def new_noise(random: np.random.Generator) -> Noise:
    return Noise(random.standard_exponential(VARIATES, np.float32), random_state(random))


class SpinModel:
    """Any thread may use it. Its energies count in its `unit`, and only guide the search."""

    def __init__(self, couplings: sp.csr_array, parameters: AnnealingParameters) -> None:
        self.size: int = couplings.shape[0]
        couplings.sort_indices()  # or SciPy would do so later, behind the views made here
        is_whole = couplings.dtype.kind == "i"
        unit = np.gcd.reduce(couplings.data) if is_whole else np.abs(couplings.data).max(initial=0)
        self.unit = float(unit or 1)
        values = couplings.data / self.unit
        self.matrix = sp.csr_array((values, couplings.indices, couplings.indptr), couplings.shape)
        self._exact = rows = compress(self.matrix)
        weights = abs(self.matrix).sum(axis=1)
        pinned = int(weights.argmax())
        weights[pinned] = 0
        self.is_dense = parameters.least_dense * self.size**2 <= len(values) and self.size < 2**16
        self.highest_field = float(weights.max()) or 1.0
        largest = np.abs(values).max(initial=0) if self.is_dense else self.highest_field
        narrow = values.astype(np.int16 if is_whole and largest <= HIGHEST_FIELD else np.float32)
        self.couplings = Couplings(rows.start, rows.other, narrow, pinned)
        if self.is_dense:
            full = sp.csr_array((narrow, couplings.indices, couplings.indptr), couplings.shape)
            starts = self.size * np.arange(self.size + 1, dtype=np.uint32)
            self.couplings = Couplings(starts, rows.other[:0], full.toarray().ravel(), pinned)

    @property
    def entries(self) -> int:
        return self.size + int(self.matrix.nnz)

    @property
    def sweep_trials(self) -> int:
        """A sweep's work, with that of its flips."""
        return self.size + self.entries // (200 if self.is_dense else 10)

    def fields(self, states: Spins) -> Singles:
        """Of one state, or of each row."""
        fields = np.zeros(states.shape, np.float32)
        for spins, own in zip(np.atleast_2d(states), np.atleast_2d(fields), strict=True):
            fill_fields(self.couplings, spins, own)
        return fields

    def energies(self, states: Spins) -> Floats:
        energies: Floats = (self.fields(states) * states).sum(axis=-1, dtype=np.float64) / 2
        return energies

    def adopt(self, own: Spins, other: Spins, largest_part: float = 1.0) -> float:
        """Improve `own` by parts of `other`, of up to this part of the spins. Returns the gain."""
        scratch = np.empty(self.size, np.int8), np.empty(self.size, np.uint32)
        return adopt_parts(self._exact, own, other, int(largest_part * self.size), *scratch)


@dataclass(frozen=True, eq=False)
class Ladder:
    """Temperatures by their heat: the square root of the part of all trials that go uphill.

    On a spin glass, heat is about proportional to temperature. Where penalties dwarf the costs, a
    schedule that is linear in heat spends its time on both scales, and none on the gap between.
    """

    heats: Floats  # ascending
    logarithms: Floats  # of the temperatures

    def temperatures(self, heats: Floats) -> Floats:
        temperatures: Floats = np.exp(np.interp(heats, self.heats, self.logarithms))
        return temperatures


def measure_ladder(model: SpinModel, resources: Resources) -> tuple[Ladder, Spins]:
    """By a quick anneal, whose last state is returned too."""
    parameters, random = resources.parameters.annealing, np.random.default_rng(resources.seed)
    noise, spins = new_noise(random), random.choice(np.array([-1, 1], np.int8), model.size)
    fields, chain = model.fields(spins), spins.astype(np.float32)
    sweeps = math.ceil(parameters.ladder_trials / model.size)
    temperature = math.sqrt(np.square(model.matrix.data).sum() / model.size) or 1.0
    heats, temperatures = list[float](), list[float]()
    while len(heats) < parameters.most_rungs and (not heats or heats[-1] > parameters.least_heat):
        resources.abandon_if_late(model.entries // 4)
        uphill = sweep_chain(model.couplings, chain, fields, np.full(sweeps, temperature), noise)
        heats.append(min([math.sqrt(uphill / sweeps / model.size), *heats[-1:]]))
        temperatures.append(temperature)
        temperature *= parameters.rung_ratio
    return Ladder(np.array(heats[::-1]), np.log(temperatures[::-1])), chain.astype(np.int8)
