"""Seats the spins of a sparse Ising model in warps, for the sweeps of `metropolis.cu`.

A spin gets a team of neighbouring lanes, wider for a longer row, so that all lanes have about as
much to add. A warp's couplings are interleaved and padded to one length, as in the sliced ELLPACK
format, so that its loads coalesce. This needs neither CuPy nor a GPU.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.kernels.cpu.containers import compress
from chap.kernels.cpu.qubo.colouring import colour_greedily
from chap.kernels.cuda.ising.layout import SWEEPERS, TEAM_BITS, NarrowBond, WideBond
from chap.kernels.cuda.structs import LANES, dtype_of
from chap.runtime.arrays import Ints

LANE_BONDS = 4, 16  # a lane adds up so many: the fewer, where a colour leaves lanes idle


class Seating(NamedTuple):
    first_warp: Ints  # of each colour, and the end
    first_step: Ints  # of each warp, and the end
    seats: Ints  # for each lane: its spin, and in the low TEAM_BITS the logarithm of its team
    bonds: NDArray[Any]  # for each step, one for each lane


def seat_spins(couplings: sp.csr_array, pinned: int, is_narrow: bool) -> Seating:
    """The pinned spin gets no team. Its number marks the seats that are left empty."""
    degrees = np.diff(couplings.indptr).astype(np.int64)
    spins = np.argsort(-degrees, kind="stable")
    spins = spins[spins != pinned]
    colours, scratch = np.full((2, len(degrees)), -1)
    colour_greedily(compress(couplings), spins, colours, scratch)
    spins = spins[np.argsort(colours[spins], kind="stable")]
    colours, degrees = colours[spins], degrees[spins]

    # Widths are powers of two and fall within a colour, so no team straddles two warps.
    lane_bonds = np.clip(np.bincount(colours, degrees) / SWEEPERS, *LANE_BONDS)[colours]
    logarithms = np.ceil(np.log2(np.clip(degrees / lane_bonds, 1, LANES))).astype(np.int64)
    widths = 1 << logarithms
    colour_lanes = np.bincount(colours, widths).astype(np.int64)
    first_warp = _starts(-(-colour_lanes // LANES))
    first_lane = _starts(widths)[:-1] + (LANES * first_warp - _starts(colour_lanes))[colours]

    seats = np.full(LANES * first_warp[-1], pinned << TEAM_BITS)
    taken = np.repeat(first_lane, widths) + _ranks(widths)
    seats[taken] = np.repeat(spins << TEAM_BITS | logarithms, widths)
    steps = np.zeros(first_warp[-1], np.int64)
    np.maximum.at(steps, first_lane // LANES, -(-degrees // widths))
    first_step = _starts(steps)

    corners = LANES * first_step[first_lane // LANES] + first_lane % LANES
    step, member = np.divmod(_ranks(degrees), np.repeat(widths, degrees))
    places, rows = np.repeat(corners, degrees) + LANES * step + member, couplings[spins]
    bonds = np.zeros(LANES * first_step[-1], dtype_of(NarrowBond if is_narrow else WideBond))
    bonds["other"][places], bonds["value"][places] = rows.indices, rows.data
    return Seating(first_warp, first_step, seats, bonds)


def _starts(lengths: Ints) -> Ints:
    return np.append(0, np.cumsum(lengths))


def _ranks(lengths: Ints) -> Ints:
    """0, 1, ... within each of these runs."""
    ranks: Ints = np.arange(lengths.sum()) - np.repeat(_starts(lengths)[:-1], lengths)
    return ranks
