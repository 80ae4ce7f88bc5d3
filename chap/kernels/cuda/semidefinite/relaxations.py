"""The launcher of `relax.cu`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from chap.kernels.cuda.memory import fitting_in_memory
from chap.kernels.cuda.runtime import attribute, free_bytes, launch, resident_blocks
from chap.kernels.cuda.semidefinite.layout import (
    MOST_SPINS,
    PADDING,
    RANK,
    WARP_SPINS,
    Advice,
    Batch,
    Job,
    Points,
    Settings,
)
from chap.kernels.cuda.structs import LANES, dtype_of, pack
from chap.kernels.cuda.upload import upload, upload_structs
from chap.runtime.arrays import Floats, Ints

UNIT = "semidefinite/relax.cu"
ROOM_PER_SPIN = 40  # for triangles
WAVES = 2  # of blocks in a batch
PART_OF_MEMORY = 0.25


class Shape(NamedTuple):
    threads: int
    pitch: int
    shared_bytes: int

    @classmethod
    def of(cls, spins: int) -> "Shape":
        rows = -(-spins // WARP_SPINS) * WARP_SPINS
        return cls(
            LANES * rows // WARP_SPINS, rows + PADDING, 4 * rows * (rows + RANK + 2 * PADDING)
        )


def fits(spins: int) -> bool:
    threads, _, shared_bytes = Shape.of(spins)
    return spins <= MOST_SPINS and resident_blocks(UNIT, "relax", threads, shared_bytes) > 0


class GpuRelaxations:
    """Those of open nodes' parents stay on the device, in numbered slots."""

    def __init__(self, cost: Floats, settings: Settings, most_slots: int) -> None:
        spins, self._settings, self._shape = len(cost), settings, Shape.of(len(cost))
        self._cost, self._room = upload(cost, np.float32), ROOM_PER_SPIN * spins
        self.width = WAVES * attribute("MultiProcessorCount")
        slot_bytes = 4 * (2 * self._room + (RANK + 1) * spins + 1)
        common = self.width * (2 * slot_bytes + 4 * spins**2)
        self.slots = fitting_in_memory(most_slots, slot_bytes, common, free_bytes(), PART_OF_MEMORY)
        self._own, self._slots = self._points(self.width), self._points(self.slots)
        self._vectors = cp.empty((self.slots, spins, RANK), np.float32)
        self._costs = cp.empty((self.width, spins, spins), np.float32)
        self._penalties = cp.empty((self.width, self._room), np.float32)
        self._advice = cp.empty((self.width, dtype_of(Advice).itemsize), np.uint8)

    def _points(self, count: int) -> Points:
        return Points(
            cp.empty(count, np.int32),
            cp.empty((count, self._room), np.uint32),
            cp.empty((count, self._room), np.float32),
            cp.empty((count, len(self._cost)), np.float32),
        )

    def relax(
        self, jobs: Sequence[tuple[int, ...]], literals: Ints, goal: float, seed: int
    ) -> tuple[NDArray[Any], Points]:
        """The `Advice` and the relaxation for each `Job`, on the host."""
        count, (threads, pitch, shared_bytes) = len(jobs), self._shape
        batch = Batch(
            self._cost,
            upload_structs(np.array(jobs, dtype_of(Job))),
            upload(literals, np.int32),
            self._advice,
            self._own,
            self._costs,
            self._penalties,
            self._slots,
            self._vectors,
            spins=len(self._cost),
            pitch=pitch,
            room=self._room,
        )
        arguments = pack(batch), pack(self._settings), np.float32(goal), np.uint32(seed)
        launch(UNIT, "relax", threads, *arguments, height=count, block=threads, shared=shared_bytes)
        advice = self._advice[:count].get().view(dtype_of(Advice)).ravel()
        return advice, Points(*(values[:count].get() for values in self._own))
