"""Metropolis sweeps over an Ising model: of many replicas at once, or of one.

The energy is Σ J_ij s_i s_j over the pairs, and h = Js are the fields. A flip of spin i gains
2 s_i h_i. It is made if -s_i h_i <= T e, for an exponential variate e, so T is half of the
physicists' temperature. The variates are windows of a fixed table, which spares the logarithms.

Fields are kept up to date, so a spin that stays costs next to nothing. Flipping all spins changes
no energy, so the heaviest one is pinned. Its field is never read, and may overflow.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.containers import Indices, Random, random_below, widen
from chap.kernels.cpu.idiom import inline, kernel
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cpu.qubo.simd import Singles
from chap.runtime.arrays import Floats

Narrow = NDArray[Any]  # int16 or float32

LANES = 32  # replicas side by side: in 16 bits, a cache line
WINDOW = 1024  # of the variates, for one sweep of all lanes or so many spins of one replica
HIGHEST_FIELD = 2**15 - 1  # in 16 bits


class Couplings(NamedTuple):
    """J in CSR form. If `other` is empty, the rows are dense."""

    start: Indices
    other: Indices
    value: Narrow
    pinned: int


class Noise(NamedTuple):
    variates: Singles
    random: Random


class Lanes(NamedTuple):
    """A row for each spin and a column for each replica, so that SIMD runs across replicas."""

    spins: Narrow
    fields: Narrow
    change: Narrow  # of the spin in hand
    allowed: Narrow  # a window of T e


@inline
def _window(noise: Noise) -> int:
    return random_below(noise.random, len(noise.variates) - WINDOW - LANES)


@inline
def _at(i: int, lane: int) -> np.uint64:
    return np.uint64(i * LANES + lane)


@kernel
def sweep_lanes(couplings: Couplings, lanes: Lanes, temperatures: Floats, noise: Noise) -> None:
    """One sweep of all replicas at each temperature."""
    spins, fields, change, allowed = lanes
    narrow, highest = spins.dtype.type, np.float32(HIGHEST_FIELD)
    width = len(change) & LANES  # LLVM would unroll a loop of constant length, not vectorise it
    for temperature in temperatures:
        variates = noise.variates[_window(noise) :]
        for at in range(WINDOW + LANES):
            allowed[at] = min(np.float32(temperature) * variates[at], highest)
        for i in range(len(spins) // LANES):
            if i == couplings.pinned:
                continue
            first, has_flips = random_below(noise.random, WINDOW), False
            for lane in range(width):
                spin = spins[_at(i, lane)]
                flips = narrow(-spin * fields[_at(i, lane)]) <= allowed[np.uint64(first + lane)]
                step = narrow(-2 * spin) if flips else narrow(0)
                change[lane], spins[_at(i, lane)] = step, spin + step
                has_flips |= flips
            if has_flips:
                for k in range(couplings.start[i], couplings.start[i + 1]):
                    j, value = widen(couplings.other[k]), couplings.value[k]
                    for lane in range(width):
                        fields[_at(j, lane)] += value * change[lane]


@kernel
def sweep_chain(
    couplings: Couplings, spins: Singles, fields: Singles, temperatures: Floats, noise: Noise
) -> int:
    """One sweep of one replica at each temperature. Returns how many flips went uphill."""
    uphill = 0
    for temperature in temperatures:
        for first in range(0, len(spins), WINDOW):
            variates = noise.variates[_window(noise) :]
            for at in range(min(WINDOW, len(spins) - first)):
                i = np.uint64(first + at)
                loss = -spins[i] * fields[i]
                if (
                    loss <= np.float32(temperature) * variates[at]
                    and first + at != couplings.pinned
                ):
                    uphill += loss > 0
                    spins[i] = -spins[i]
                    add_row(couplings, first + at, np.float32(2) * spins[i], fields)
    return uphill


@kernel
def fill_fields(couplings: Couplings, spins: Spins, fields: Singles) -> None:
    """`fields` must be zero."""
    for i in range(len(spins)):
        if len(couplings.other):
            total = 0.0
            for k in range(couplings.start[i], couplings.start[i + 1]):
                total += couplings.value[k] * spins[couplings.other[k]]
            fields[i] = total
        else:
            add_row(couplings, i, np.float32(spins[i]), fields)


@inline
def add_row(couplings: Couplings, i: int, factor: np.float32, fields: Singles) -> None:
    first, last = widen(couplings.start[i]), widen(couplings.start[i + 1])
    values, others = couplings.value[first:last], couplings.other[first:last]
    if len(couplings.other):
        for k in range(len(values)):
            fields[others[k]] += factor * np.float32(values[k])
    else:
        for j in range(len(values)):
            fields[j] += factor * np.float32(values[j])
