"""The annealer's points on the device, and the launches that change them."""

from typing import Any, NamedTuple

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu import mip as host
from chap.kernels.cpu.annealing import chain
from chap.kernels.cuda.annealing.layout import (
    BYTES_PER_SLOT,
    ID_BITS,
    Dependents,
    Replica,
    Replicas,
    Settings,
    Tally,
)
from chap.kernels.cuda.annealing.pairs import pairs_of
from chap.kernels.cuda.lines import BalancedLines
from chap.kernels.cuda.memory import fitting_in_memory
from chap.kernels.cuda.runtime import attribute, cycles_in, free_bytes, launch, resident_blocks
from chap.kernels.cuda.structs import LANES, dtype_of, pack
from chap.kernels.cuda.upload import upload, upload_mip, upload_sparse
from chap.runtime.arrays import Floats, Ints

SEARCH = "annealing/search.cu", "anneal"
REFRESH = "annealing/refresh.cu"


class Report(NamedTuple):
    replicas: NDArray[Any]  # of `Replica`
    tally: Tally


class Population:
    """Up to `capacity` points. One thread at a time may use it.

    A round is `refresh`, `start` and `finish`. Points are read and set between rounds.
    """

    def __init__(self, mip: host.MipArrays, scaled_cost: Floats, capacity: int) -> None:
        rows, columns = len(mip.rhs), len(mip.cost)
        if rows + columns >= 2**ID_BITS - 1:
            raise MemoryError("the model has too many rows and columns for an overlay")
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.count = 0
        self._host = mip
        self._finished = cp.cuda.Event(block=True, disable_timing=True)
        self._views: dict[int, tuple[chain.Dependents, Dependents, np.void]] = {}
        # All that a round sends and reports lies together, so that each takes one call.
        self._report_type = np.dtype(
            [
                ("tally", dtype_of(Tally)),
                ("replicas", dtype_of(Replica), capacity),
                ("parents", np.int32, capacity),
            ]
        )
        self._report = np.zeros(1, self._report_type)
        with self.stream:
            self.mip = upload_mip(mip, scaled_cost)
            self._rows = BalancedLines(mip.rows, self.mip.by_row)
            self._scalars = cp.zeros(self._report_type.itemsize, np.uint8)
            self._parents = self._scalars[-4 * capacity :]
            self.arrays = Replicas(
                low=cp.zeros((capacity, columns), np.float64),
                high=cp.zeros((capacity, columns), np.float64),
                residual=cp.zeros((capacity, rows), np.float64),
                weight=cp.zeros((capacity, rows), np.float32),
                is_violated=cp.zeros((capacity, -(-rows // 32)), np.uint32),
                scalars=self._scalars[dtype_of(Tally).itemsize :],
                tally=self._scalars,
            )
        self._structs = pack(self.mip), pack(self.arrays)

    @staticmethod
    def capacity(mip: host.MipArrays, wanted: int, part_of_memory: float) -> int:
        """As many of the wanted points as fit into this part of the GPU's free memory."""
        rows, columns = len(mip.rhs), len(mip.cost)
        common = 100 * len(mip.rows.value) + 80 * rows + 120 * columns  # with three views
        return fitting_in_memory(
            wanted, 13 * rows + 16 * columns, common, free_bytes(), part_of_memory
        )

    @staticmethod
    def warps(slots: int, most: int = LANES) -> int:
        """So many fit with overlays of this size, up to `most` on each multiprocessor."""
        resident = resident_blocks(*SEARCH, LANES, BYTES_PER_SLOT * slots)
        return attribute("MultiProcessorCount") * min(resident, most)

    @staticmethod
    def cycles(seconds: float) -> int:
        return cycles_in(seconds)

    def set_point(self, index: int, x: Floats) -> None:
        with self.stream:
            self.arrays.low[index].set(x)

    def set_last_rhs(self, rhs: float) -> None:
        with self.stream:
            self.mip.rhs[-1:].set(np.array([rhs]))

    def point(self, index: int) -> Floats:
        with self.stream:
            x: Floats = self.arrays.low[index].get()
        return x

    def refresh(self, parents: Ints, kept_weight: float) -> None:
        """There will be a point for each entry. A parent must be its own parent."""
        self.count, mip = len(parents), self.mip
        cleared = np.zeros(1, self._report_type)
        cleared["tally"]["small_rise"] = self._report["tally"]["small_rise"]
        cleared["parents"][0, : self.count] = parents
        threads = max(mip.columns, self.arrays.is_violated.shape[1])
        with self.stream:
            self._scalars.set(cleared.view(np.uint8))
            columns = *self._structs, self._parents
            launch(REFRESH, "refresh_columns", threads, *columns, height=self.count)
            rows = *self._structs, self._rows.struct, self._parents, np.float32(kept_weight)
            launch(REFRESH, "refresh_rows", self._rows.threads, *rows, height=self.count)

    def start(self, dependents: chain.Dependents, settings: Settings, warps: int) -> None:
        """Queue the search, and return at once."""
        mip, arrays = self._structs
        with self.stream:
            arguments = mip, self.upload(dependents), arrays, pack(settings)
            shared = BYTES_PER_SLOT * settings.slots
            launch(*SEARCH, warps * LANES, *arguments, block=LANES, shared=shared)
        self._finished.record(self.stream)

    def finish(self) -> Report:
        """Sleep until the search has ended."""
        self._finished.synchronize()
        with self.stream:
            self._report = self._scalars.get().view(self._report_type)
        tally = Tally._make(self._report["tally"].item())
        return Report(self._report["replicas"][0, : self.count], tally)

    def upload(self, dependents: chain.Dependents) -> np.void:
        """Each view is sent only once."""
        if id(dependents) not in self._views:
            with self.stream:
                uploaded = self._upload(dependents)
            self._views[id(dependents)] = dependents, uploaded, pack(uploaded)
        return self._views[id(dependents)][2]

    def _upload(self, dependents: chain.Dependents) -> Dependents:
        own, costly = dependents.own, np.flatnonzero(self._host.cost)
        owner = np.full(self.mip.rows, -1)
        owner[own.other] = np.repeat(np.arange(self.mip.columns), np.diff(own.start))
        partner, coupling = pairs_of(dependents, owner)
        binds_all = dependents.binding is self._host.columns
        return Dependents(
            own=upload_sparse(own),
            feeding=upload_sparse(dependents.feeding),
            binding=self.mip.by_column if binds_all else upload_sparse(dependents.binding),
            is_dependent=upload(dependents.rank >= 0, np.bool_),
            direction=upload(dependents.direction, np.float64),
            owner=upload(owner, np.int32),
            partner=upload(partner, np.int32),
            coupling=upload(coupling, np.float64),
            step=upload(dependents.step, np.float64),
            is_fed=upload(dependents.is_fed, np.bool_),
            row_unit=upload(dependents.row_unit, np.float32),
            decisions=upload(dependents.decisions, np.int32),
            costly=upload(costly, np.int32),
            decision_count=len(dependents.decisions),
            costly_count=len(costly),
        )
