"""The structs and constants of the Ising kernels."""

from typing import Annotated, NamedTuple

import numpy as np

from chap.kernels.cuda.layout import Sparse
from chap.kernels.cuda.structs import Array, Float32, Int32, ReadOnly, header

SWEEPERS = 1024  # threads of a block that anneals a sparse replica
TEAM_BITS = 3


class Replicas(NamedTuple):
    couplings: Sparse
    spins: Array[np.int8]  # a row for each replica
    fields: Array[np.float32]  # likewise. Only dense sweeps keep them up to date
    size: Int32
    team: Int32  # of lanes for a row of the couplings: a power of two


class Seats(NamedTuple):
    """See `seating.py`."""

    first_warp: ReadOnly[np.int32]
    first_step: ReadOnly[np.int32]
    seats: ReadOnly[np.int32]
    colours: Int32
    pinned: Int32


class Phases(NamedTuple):
    """Of simulated bifurcation: a row of `pitch` for each replica."""

    positions: Array[np.float32]
    momenta: Array[np.float32]
    signs: Array[np.uint16]  # halves
    fields: Array[np.uint16]  # likewise
    time_steps: Array[np.float32]  # one for each replica
    pitch: Int32
    pinned: Int32


class NarrowBond:
    other: Annotated[int, np.uint16]
    value: Annotated[int, np.int16]


class WideBond:
    other: Int32
    value: Float32


class Part:
    """A spin in a union-find forest. The sums hold at the roots."""

    parent: Int32
    size: Int32
    gain: float


HEADER = header(
    *(Replicas, Seats, Phases, NarrowBond, WideBond, Part),
    aligned=(NarrowBond, WideBond),
    SWEEPERS=SWEEPERS,
    TEAM_BITS=TEAM_BITS,
)
