"""The launcher of `bifurcation.cu`. cuBLAS forms the fields, in half precision."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cuda.ising.layout import Phases
from chap.kernels.cuda.runtime import launch
from chap.kernels.cuda.structs import pack
from chap.kernels.cuda.upload import upload
from chap.runtime.arrays import Floats

UNIT = "ising/bifurcation.cu"
ALIGNMENT = 8  # of a row's length, for the tensor cores
HIGHEST = 2.0**14  # of a coupling; a half holds four times that


class Oscillators:
    """A row for each replica."""

    def __init__(self, couplings: NDArray[Any], pinned: int, count: int) -> None:
        self.count, self._size = count, len(couplings)
        self._pitch = pitch = -(-self._size // ALIGNMENT) * ALIGNMENT
        scaled = np.pad(couplings, (0, pitch - self._size)).astype(np.float32)
        squares = np.einsum("ij,ij->i", scaled, scaled).astype(np.float64)
        norm = np.sqrt(np.delete(squares - np.square(scaled[pinned]), pinned).sum().clip(1e-12))
        scaled *= 0.5 * np.sqrt(self._size - 1) / norm  # Goto's c
        self._couplings = upload(scaled.clip(-HIGHEST, HIGHEST, out=scaled), np.float16)
        positions, momenta = (cp.empty((count, pitch), np.float32) for _ in range(2))
        self._signs, self._fields = (cp.empty((count, pitch), np.float16) for _ in range(2))
        signs, fields = self._signs.view(np.uint16), self._fields.view(np.uint16)
        time_steps = cp.empty(count, np.float32)
        self._phases = Phases(positions, momenta, signs, fields, time_steps, pitch, pinned)

    def restart(self, time_steps: Floats, seed: int) -> None:
        self._phases.time_steps.set(time_steps.astype(np.float32))
        arguments = pack(self._phases), np.uint32(seed)
        launch(UNIT, "scatter", self._pitch, *arguments, height=self.count)

    def advance(self, pressures: Floats) -> None:
        """A step at each. They fall from 1 to 0 in a search."""
        phases = pack(self._phases)
        for pressure in pressures.astype(np.float32):
            self._find_fields()
            launch(UNIT, "oscillate", self._pitch, phases, pressure, height=self.count)
        cp.cuda.get_current_stream().synchronize()

    def lowest(self, count: int) -> Spins:
        self._find_fields()
        spins, fields = self._signs.get().astype(np.int8), self._fields.get()
        pinned = self._phases.pinned
        fields[:, pinned] = 0  # it may have overflowed
        linear = spins @ self._couplings[pinned].get().astype(np.float32)
        energies = (spins * fields.astype(np.float32)).sum(axis=1) + linear
        return np.ascontiguousarray(spins[np.argsort(energies)[:count], : self._size])

    def _find_fields(self) -> None:
        cp.dot(self._signs, self._couplings, out=self._fields)
