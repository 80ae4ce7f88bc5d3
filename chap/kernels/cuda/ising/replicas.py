"""The launcher of `metropolis.cu` and `recombination.cu`."""

import functools

import cupy as cp
import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.containers import compress
from chap.kernels.cpu.qubo.metropolis import Couplings
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cuda.ising.layout import SWEEPERS, Part, Replicas, Seats
from chap.kernels.cuda.ising.seating import seat_spins
from chap.kernels.cuda.layout import BLOCK
from chap.kernels.cuda.runtime import attribute, launch, resident_blocks
from chap.kernels.cuda.structs import LANES, dtype_of, pack
from chap.kernels.cuda.upload import upload, upload_sparse, upload_structs
from chap.runtime.arrays import Floats, Ints

SWEEPS, PARTS = "ising/metropolis.cu", "ising/recombination.cu"
SPINS_TO_FILL = 2**21  # replicas that take a row of the grid need so many in all
MOST_NARROW_SPINS = 2**16  # every GPU holds so many in shared memory


class GpuReplicas:
    """As many replicas as keep the GPU busy. States have a row each."""

    def __init__(self, matrix: sp.csr_array, couplings: Couplings, seed: int) -> None:
        """`couplings` is the matrix in the form that suits it: narrow or wide, sparse or dense."""
        self._size, self._pinned = size, pinned = matrix.shape[0], couplings.pinned
        self._random = np.random.default_rng(seed)
        is_narrow = couplings.value.dtype == np.int16 and size <= MOST_NARROW_SPINS
        self._kind = "narrow" if is_narrow else "wide"
        self.count, self._is_dense = attribute("MultiProcessorCount"), not len(couplings.other)
        if self._is_dense:
            self._bonds, self._sweep = upload(couplings.value), self._sweep_dense
        else:
            *places, bonds = seating = seat_spins(matrix, pinned, is_narrow)
            self._bonds, self._warps = upload_structs(bonds), np.diff(seating.first_warp).tolist()
            first_warp, first_step, seats = (upload(values, np.int32) for values in places)
            self._seats = Seats(first_warp, first_step, seats, len(self._warps), pinned)
            self._sweep = self._sweep_resident
            if not resident_blocks(SWEEPS, f"sweep_resident_{self._kind}", SWEEPERS, size):
                self.count, self._sweep = max(SPINS_TO_FILL // size, 1), self._sweep_by_colours
        shape = self.count, size
        team = min(1 << (matrix.nnz // size // 4).bit_length(), LANES)
        spins, fields = cp.empty(shape, np.int8), cp.empty(shape, np.float32)
        self._replicas = Replicas(upload_sparse(compress(matrix)), spins, fields, size, team)

    def load(self, states: Spins) -> None:
        self._replicas.spins.set(np.ascontiguousarray(states))
        if self._is_dense:
            self.energies()

    def states(self) -> Spins:
        states: Spins = self._replicas.spins.get()
        return states

    def resample(self, parents: Ints) -> None:
        self.load(self.states()[parents])

    def energies(self) -> Floats:
        """This also brings the fields up to date."""
        replicas, sums = self._replicas, upload(np.zeros(self.count))
        threads = self._size * replicas.team
        launch(PARTS, "fill_fields", threads, pack(replicas), sums, height=self.count)
        energies: Floats = sums.get()
        return energies

    def sweep(self, temperatures: Floats) -> None:
        self._sweep(temperatures)
        cp.cuda.get_current_stream().synchronize()

    def give(self, receivers: Spins, donors: Ints, largest_part: float) -> None:
        own, parts = self._replicas._replace(spins=upload(receivers)), self._parts
        run = functools.partial(launch, PARTS, height=self.count)
        shared, given = (pack(own), parts), (self._replicas.spins, upload(donors, np.int32))
        for sign in (1, -1):
            run("mark_differences", self._size, *shared, *given, sign)
            run("join_parts", self._size * own.team, *shared)
            run("weigh_parts", self._size * own.team, *shared)
            run("flip_parts", self._size, *shared, int(largest_part * self._size))
        receivers[:] = own.spins.get()

    @functools.cached_property
    def _parts(self) -> cp.ndarray:
        return cp.empty(self.count * self._size * dtype_of(Part).itemsize, np.uint8)

    def _seed(self) -> np.uint32:
        return self._random.integers(2**32, dtype=np.uint32)

    def _sweep_dense(self, temperatures: Floats) -> None:
        model = pack(self._replicas), self._bonds, self._pinned
        schedule = upload(temperatures, np.float32), len(temperatures), self._seed()
        launch(SWEEPS, f"sweep_dense_{self._kind}", BLOCK, *model, *schedule, height=self.count)

    def _sweep_resident(self, temperatures: Floats) -> None:
        model = pack(self._replicas), pack(self._seats), self._bonds
        schedule = upload(temperatures, np.float32), len(temperatures), self._seed()
        shape = {"height": self.count, "block": SWEEPERS, "shared": self._size}
        launch(SWEEPS, f"sweep_resident_{self._kind}", SWEEPERS, *model, *schedule, **shape)

    def _sweep_by_colours(self, temperatures: Floats) -> None:
        model = pack(self._replicas), pack(self._seats), self._bonds
        for temperature in temperatures.astype(np.float32):
            for colour, warps in enumerate(self._warps):
                step = colour, temperature, self._seed()
                launch(SWEEPS, "sweep_colour", LANES * warps, *model, *step, height=self.count)
