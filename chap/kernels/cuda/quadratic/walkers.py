"""The walkers' points on the device, and the launches of `search.cu`."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import Sparse
from chap.kernels.cpu.quadratic.chain import Walk
from chap.kernels.cpu.quadratic.problem import QuadraticArrays
from chap.kernels.cuda.memory import fitting_in_memory
from chap.kernels.cuda.quadratic.layout import Problem, Settings, Status, Walkers
from chap.kernels.cuda.runtime import attribute, cycles_in, free_bytes, launch, resident_blocks
from chap.kernels.cuda.structs import LANES, dtype_of, pack
from chap.kernels.cuda.upload import upload, upload_sparse
from chap.runtime.arrays import Floats, Ints

UNIT = "quadratic/search.cu"


class GpuWalkers:
    """As many as run at once. One thread at a time may use them."""

    def __init__(self, host: QuadraticArrays, most_warps: int, part_of_memory: float) -> None:
        """`most_warps` is for each multiprocessor."""
        width, height = len(host.cost), len(host.row_lower)
        self._stream = cp.cuda.Stream(non_blocking=True)
        self._finished = cp.cuda.Event(block=True, disable_timing=True)
        warps = min(resident_blocks(UNIT, "walk", LANES, 0), most_warps)
        wanted, each = attribute("MultiProcessorCount") * warps, 28 * width + 16 * height
        with self._stream:
            self._problem = _upload_problem(host)
            self.count = count = fitting_in_memory(wanted, each, 0, free_bytes(), part_of_memory)
            self.arrays = Walkers(
                x=cp.empty((count, width), np.float64),
                gradient=cp.empty((count, width), np.float64),
                activity=cp.empty((count, height), np.float64),
                weight=cp.empty((count, height), np.float64),
                best=cp.empty((count, width), np.float64),
                free_from=cp.empty((count, width), np.int32),
                status=cp.empty(count * dtype_of(Status).itemsize, np.uint8),
            )
        self._structs = pack(self._problem), pack(self.arrays)

    def restart(self, walk: Walk) -> None:
        """All begin where this one is, whose fields must be fresh."""
        arrays, status = self.arrays, np.zeros(self.count, dtype_of(Status))
        status["objective"], status["penalty"] = walk.totals.objective, walk.totals.penalty
        status["violated"], status["best_objective"] = walk.violated.size[0], np.inf
        status["fewest_violated"] = len(walk.activity) + 1
        with self._stream:
            arrays.status.set(status.view(np.uint8))
            arrays.free_from[0].set(np.zeros(len(walk.x), np.int32))
            for name in ("x", "gradient", "activity", "weight"):
                if len(values := getattr(walk, name)):
                    getattr(arrays, name)[0].set(values)
        self.inherit(np.zeros(self.count, np.int64))

    def inherit(self, parents: Ints) -> None:
        """A parent must be its own parent."""
        with self._stream:
            self._launch("inherit", upload(parents, np.int32))

    def walk(self, settings: Settings, seconds: float, seed: int) -> NDArray[Any]:
        """Sleeps until they are done. Returns the `Status` of each."""
        with self._stream:
            self._launch("walk", pack(settings), np.int64(cycles_in(seconds)), np.uint32(seed))
            self._finished.record(self._stream)
            self._finished.synchronize()
            status: NDArray[Any] = self.arrays.status.get().view(dtype_of(Status))
        return status

    def best(self, walker: int) -> Floats:
        with self._stream:
            x: Floats = self.arrays.best[walker].get()
        return x

    def _launch(self, name: str, *arguments: Any) -> None:
        launch(UNIT, name, LANES * self.count, *self._structs, *arguments, block=LANES)


def _upload_problem(host: QuadraticArrays) -> Problem:
    def copy(value: Any) -> Any:
        if isinstance(value, Sparse):
            return upload_sparse(value)
        return upload(value) if isinstance(value, np.ndarray) else value

    fields = host._replace(twin=host.twin.view(np.int32))._asdict()
    sizes = {"width": len(host.cost), "height": len(host.row_lower), "has_table": host.table.any()}
    return Problem(**{name: copy(value) for name, value in (fields | sizes).items()})
