"""The annealer's structs and constants. `kernels/cpu/annealing` explains those that both have."""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.annealing.search import CLEAN, LARGEST
from chap.kernels.cuda.layout import Sparse
from chap.kernels.cuda.structs import Array, Float32, Int32, ReadOnly, Uint64, header

BYTES_PER_SLOT = 16  # of an overlay: see `overlay.cuh`
ID_BITS = 27  # so many name a row or a variable there


class Dependents(NamedTuple):
    own: Sparse
    feeding: Sparse
    binding: Sparse
    is_dependent: ReadOnly[np.bool_]
    direction: ReadOnly[np.float64]
    owner: ReadOnly[np.int32]  # for each row: its dependent, or -1
    partner: ReadOnly[np.int32]  # the other of two dependents that bound each other, or -1
    coupling: ReadOnly[np.float64]  # for each row: the coefficient of its owner's partner
    step: ReadOnly[np.float64]
    is_fed: ReadOnly[np.bool_]
    row_unit: ReadOnly[np.float32]
    decisions: ReadOnly[np.int32]
    costly: ReadOnly[np.int32]  # the variables with a cost
    decision_count: Int32
    costly_count: Int32


class Replica:
    """The scalars of one point."""

    objective: float
    violated: Int32  # rows
    was_violated: Int32  # when the launch began: its warps then repair it, and do nothing else


class Tally(NamedTuple):
    """What all warps did in one launch, apart from `small_rise`, which lasts."""

    chains: Uint64
    overflows: Uint64  # chains that did not fit their overlay
    large: Uint64  # chains that would not fit one of half the size
    accepted: Uint64
    committed: Uint64  # of those; the rest clashed with another warp's
    uphill: Uint64  # of those
    descent: float
    small_rise: float


class Replicas(NamedTuple):
    """The arrays have a row for each point."""

    # A variable's value if all commits under way that lower it, or that raise it, succeed.
    # At rest the two are equal.
    low: Array[np.float64]
    high: Array[np.float64]
    residual: Array[np.float64]
    weight: Array[np.float32]
    is_violated: Array[np.uint32]  # a bit for each row
    scalars: Array[Replica]
    tally: Array[Tally]


class Settings(NamedTuple):
    cutoff: float  # a point that reaches it goes uphill no more, so that the host finds it there
    cycles: int  # of the GPU's clock: the length of the launch
    seed: Int32
    replicas: Int32
    slots: Int32  # of an overlay; a power of two
    longest: Int32
    breadth: Int32  # the nonzeros spent on choosing one link
    temperature: Float32  # in units of the objective
    greed: Float32
    costly_opening: Float32  # the chance that a chain starts by making a variable cheaper
    rise_quantile: Float32
    quantile_step: Float32
    repair_temperature: Float32
    noise: Float32
    shortest_shift: Float32
    most_blockings: Int32
    weighting_period: Int32


HEADER = header(
    *(Dependents, Replica, Tally, Replicas, Settings), CLEAN=CLEAN, LARGEST=LARGEST, ID_BITS=ID_BITS
)
