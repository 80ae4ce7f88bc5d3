"""The dives' arrays on the device, and the CUDA Graphs that advance them."""

from typing import Any

import cupy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.kernels.cuda.diving.layout import (
    DEEPEST,
    ROUNDS,
    WARPS,
    Batch,
    Dives,
    Entry,
    Level,
    Segment,
    Side,
)
from chap.kernels.cuda.runtime import captured, launch
from chap.kernels.cuda.structs import LANES, dtype_of, pack
from chap.kernels.cuda.upload import upload, upload_structs
from chap.runtime.arrays import Floats, Ints

PDHG, FIXING, PROPAGATION = (f"diving/{name}.cu" for name in ("pdhg", "fixing", "propagation"))
ENTRIES_PER_WARP = 24
BACKTRACKS_PER_STEP = 2  # that propagation alone may cause


def segments_of(start: Ints) -> NDArray[Any]:
    """Lines get warps by their length. The widest come first, so that no team spans two blocks."""
    length = np.diff(start)
    width = (2 ** np.ceil(np.log2(np.clip(length / ENTRIES_PER_WARP, 1, WARPS)))).astype(np.int64)
    order = np.argsort(-width, kind="stable")
    line = np.repeat(order, width[order])
    place = np.arange(len(line)) % width[line]
    first, end = (start[line] + length[line] * (place + k) // width[line] for k in (0, 1))
    segments = np.full(-(-len(line) // WARPS) * WARPS, np.array((-1, 0, 0, 1), dtype_of(Segment)))
    segments[: len(line)] = np.rec.fromarrays([line, first, end, width[line]], dtype_of(Segment))
    return segments


def _per_dive(size: int, kind: type = np.float32) -> Any:
    return cp.zeros((size, LANES), kind)


def upload_side(matrix: sp.csr_array, lower: Floats, upper: Floats, scale: Floats) -> Side:
    entries = np.rec.fromarrays([matrix.indices, matrix.data], dtype_of(Entry))
    return Side(
        segments=upload_structs(segments_of(matrix.indptr.astype(np.int64))),
        entries=upload_structs(entries),
        lower=upload(lower, np.float32),
        upper=upload(upper, np.float32),
        step=upload(scale**2, np.float32),
        root=cp.zeros(len(scale), np.float32),
        current=_per_dive(len(scale)),
        anchor=_per_dive(len(scale)),
        size=len(scale),
    )


class DiveBatch:
    """32 dives. One thread at a time may use it.

    `dives` holds their scalars. It is sent by `begin`, and fetched by `advance`.
    """

    def __init__(
        self,
        matrix: sp.csr_array,
        cost: Floats,
        columns: tuple[Floats, Floats, Floats],
        rows: tuple[Floats, Floats, Floats],
        integers: int,
        epoch_iterations: int,
    ) -> None:
        """`columns` and `rows` are the lower and upper bounds, and the scales for PDHG."""
        self.stream = cp.cuda.Stream(non_blocking=True)
        self._finished = cp.cuda.Event(block=True, disable_timing=True)
        self._scalars = np.zeros(1, dtype_of(Dives))
        self.dives: Any = self._scalars.view(np.recarray)[0]
        height, width = matrix.shape
        with self.stream:
            self.arrays = Batch(
                x=upload_side(matrix.T.tocsr(), *columns),
                y=upload_side(matrix, *rows),
                cost=upload(cost, np.float32),
                reflected=_per_dive(width),
                lower=_per_dive(width),
                upper=_per_dive(width),
                changed_at=_per_dive(width, np.uint8),
                room_up=_per_dive(height),
                room_down=_per_dive(height),
                bid=_per_dive(height, np.uint64),
                levels=upload_structs(np.zeros((DEEPEST + 1, LANES), dtype_of(Level))),
                dives=upload_structs(self._scalars),
                integers=integers,
            )
            self._masks, self._reference = cp.zeros(width, np.uint32), cp.zeros(width, np.float32)
        self._struct = pack(self.arrays)
        self._column_warps, self._row_warps = (
            side.segments.nbytes // dtype_of(Segment).itemsize for side in self.arrays[:2]
        )
        self._items = max(height, width)
        self._epoch = captured(self.stream, lambda: self._queue_epoch(epoch_iterations))
        self._step = captured(self.stream, self._queue_step)

    @staticmethod
    def bytes_for(matrix: sp.csr_array) -> int:
        height, width = matrix.shape
        return int(18 * matrix.nnz + (24 * LANES + 40) * (height + width))

    def set_root(self, x: Floats, duals: Floats) -> None:
        with self.stream:
            self.arrays.x.root.set(x.astype(np.float32))
            self.arrays.y.root.set(duals.astype(np.float32))

    def begin(self, masks: NDArray[np.uint32], reference: Floats) -> None:
        """Dive d keeps variable j at the reference point if bit d of its mask is set."""
        self.dives.has_changed[0] = True
        with self.stream:
            self.arrays.dives.set(self._scalars.view(np.uint8))
            self._masks.set(masks)
            self._reference.set(reference.astype(np.float32))
            self._launch(FIXING, "begin_dives", self._items, self._masks, self._reference)
            self._queue_propagation()

    def advance(self, steps: int, epochs: int) -> None:
        """So many steps, each after so many epochs of PDHG. It sleeps until they have ended."""
        for graph in ([self._epoch] * epochs + [self._step]) * steps:
            graph.launch(self.stream)
        self._finished.record(self.stream)
        self._finished.synchronize()
        with self.stream:
            self._scalars.view(np.uint8)[:] = self.arrays.dives.get()

    def points(self) -> NDArray[np.float32]:
        """A column for each dive."""
        with self.stream:
            points: NDArray[np.float32] = self.arrays.x.current.get()
        return points

    def _launch(self, unit: str, name: str, warps: int, *arguments: object) -> None:
        launch(unit, name, warps * LANES, self._struct, *arguments, block=WARPS * LANES)

    def _queue_epoch(self, iterations: int) -> None:
        launch(PDHG, "open_epoch", LANES, self._struct, block=LANES)
        for turn in range(iterations):
            share = np.float32((turn + 1) / (turn + 2) if turn + 1 < iterations else 0)
            self._launch(PDHG, "step_primal", self._column_warps, share, int(turn == 0))
            self._launch(PDHG, "step_dual", self._row_warps, share, int(turn == 0))
        self._launch(PDHG, "measure_columns", self._column_warps)
        self._launch(PDHG, "measure_rows", self._row_warps)

    def _queue_step(self) -> None:
        for attempt in range(1 + BACKTRACKS_PER_STEP):
            launch(FIXING, "decide", LANES, self._struct, int(attempt == 0), block=LANES)
            self._launch(FIXING, "backtrack", self._items)
            if attempt == 0:
                self._launch(FIXING, "bid_for_rows", self._column_warps)
                self._launch(FIXING, "fix_winners", self._column_warps)
            self._queue_propagation()

    def _queue_propagation(self) -> None:
        for number in range(ROUNDS):
            self._launch(PROPAGATION, "measure_room", self._row_warps, number)
            self._launch(PROPAGATION, "tighten_bounds", self._column_warps, number)
