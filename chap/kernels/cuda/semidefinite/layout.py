"""The structs and constants of the semidefinite kernel."""

from typing import NamedTuple

import numpy as np

from chap.kernels.cuda.structs import LANES, Array, Float32, Int32, ReadOnly, header

RANK = LANES  # of X = V'V: a lane for each direction
WARP_SPINS = 8
MOST_SPINS = 192
LITERAL_BITS = 9  # three make a triangle
# Added to the length of a row in shared memory: its quadruples then spread over all banks.
PADDING = 4


class Settings(NamedTuple):
    """Those of `SemidefiniteParameters`."""

    iterations: Int32
    triangles_per_spin: Int32
    root_steps: Int32
    fewest_steps: Int32
    most_steps: Int32
    step: Float32
    curvature: Float32
    penalty: Float32
    momentum: Float32
    averaging: Float32
    noise: Float32
    least_violation: Float32
    faded: Float32
    foresight: Float32


class Points(NamedTuple):
    """Relaxations, each with room for the root's spins and for `Batch.room` triangles."""

    counts: Array[np.int32]  # of the triangles
    triangles: Array[np.uint32]
    multipliers: Array[np.float32]
    diagonals: Array[np.float32]


class Job:
    size: Int32
    slot: Int32  # for its relaxation, or -1
    parent: Int32  # the slot to start from, or -1
    gone: Int32  # the parent's spin that has joined another,
    joined: Int32  # and the literal that it now is


class Advice:
    closes: Int32
    stays: Int32  # otherwise, the pair to branch on
    gone: Int32


class Batch(NamedTuple):
    """A block takes a job. It works in `own`, which the host reads afterwards."""

    cost: ReadOnly[np.float32]  # of the root
    jobs: ReadOnly[Job]
    literals: ReadOnly[np.int32]
    advice: Array[Advice]
    own: Points
    own_costs: Array[np.float32]
    penalties: Array[np.float32]
    slots: Points
    slot_vectors: Array[np.float32]
    spins: Int32
    pitch: Int32  # of a matrix in shared memory
    room: Int32


HEADER = header(
    *(Settings, Points, Job, Advice, Batch),
    RANK=RANK,
    WARP_SPINS=WARP_SPINS,
    MOST_SPINS=MOST_SPINS,
    LITERAL_BITS=LITERAL_BITS,
    PADDING=PADDING,
)
