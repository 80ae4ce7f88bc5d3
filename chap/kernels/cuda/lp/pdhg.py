"""Runs `pdhg.cu`, a CUDA Graph for each period."""

import cupy as cp
import numpy as np

from chap.kernels.cpu.idiom import bytes_of
from chap.kernels.cpu.lp.pdhg import PERIOD, Lp, Pdhg
from chap.kernels.cuda.lines import BalancedLines
from chap.kernels.cuda.lp.layout import SUMS, Side
from chap.kernels.cuda.runtime import captured, launch
from chap.kernels.cuda.structs import pack
from chap.kernels.cuda.upload import upload


class GpuPdhg:
    """The device's copy of a `Pdhg`. One thread at a time may use it."""

    def __init__(self, lp: Lp, pdhg: Pdhg) -> None:
        self._host = pdhg
        self._host_control = bytes_of(pdhg.control)
        # Its kernels are short, and must not queue behind the climbers' long ones.
        self._stream = cp.cuda.Stream(non_blocking=True, priority=-1)
        with self._stream:
            self._rows, self._columns = BalancedLines(lp.rows), BalancedLines(lp.columns)
            self._cost = cp.zeros(len(lp.cost), np.float64)
            vectors = len(pdhg.primal) + 2  # and the bounds
            self._primal = cp.zeros((vectors, len(lp.lower)), np.float64)
            self._dual = cp.zeros((vectors, len(lp.row_lower)), np.float64)
            self._control = upload(self._host_control)
            self._sums = cp.zeros(len(SUMS), np.float64)
            self._sides = [
                pack(Side._make([*side, side.shape[1]])) for side in (self._primal, self._dual)
            ]
        self._graph = captured(self._stream, self._period)

    def load(self, lp: Lp) -> None:
        """Send the LP's vectors, and the host's iterates and control."""
        with self._stream:
            self._cost.set(lp.cost)
            self._primal.set(np.stack([*self._host.primal, lp.lower, lp.upper]))
            self._dual.set(np.stack([*self._host.dual, lp.row_lower, lp.row_upper]))
            self._control.set(self._host_control)

    def start(self, periods: int) -> None:
        for _ in range(periods):
            self._graph.launch(self._stream)

    def is_busy(self) -> bool:
        return not self._stream.done

    def wait(self) -> None:
        self._stream.synchronize()

    def fetch_control(self) -> None:
        with self._stream:
            self._host_control[:] = self._control.get()

    def fetch_iterates(self) -> None:
        with self._stream:
            for side, device in ((self._host.primal, self._primal), (self._host.dual, self._dual)):
                for vector, fetched in zip(side, device.get(), strict=False):
                    vector[:] = fetched

    def _period(self) -> None:
        columns, rows = self._columns.threads, self._rows.threads
        by_columns = (self._columns.struct, *self._sides, self._cost)
        by_rows = (self._rows.struct, *self._sides)
        for turn in range(PERIOD):
            launch("lp/pdhg.cu", "step_primal", columns, *by_columns, self._control, turn)
            launch("lp/pdhg.cu", "step_dual", rows, *by_rows, self._control, turn)
            if turn in (0, PERIOD - 1):
                launch(
                    "lp/pdhg.cu", "measure_primal", columns, *by_columns, self._control, self._sums
                )
                launch("lp/pdhg.cu", "measure_dual", rows, *by_rows, self._control, self._sums)
                launch(
                    "lp/pdhg.cu",
                    "take_stock",
                    1,
                    self._control,
                    self._sums,
                    turn and PERIOD,
                    block=1,
                )
        longer = max(self._primal.shape[1], self._dual.shape[1])
        launch("lp/pdhg.cu", "restart_if_due", longer, *self._sides, self._control)
