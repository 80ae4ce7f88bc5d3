"""Exact reduction of a sparse Ising model, by the rules of Rehfeldt, Koch and Shinano (MPC 2023).

At its best, a spin adds -|Σ J_ij s_j| to the energy. That is a quadratic in its neighbours if it
has at most three, or if one coupling outweighs all of its others. The spin can then be replaced by
couplings among them. Each round replaces an independent set of such spins.

The couplings of a QUBO in whole numbers add up to an even number in each row. Every rule keeps that
so, which is why its halves are whole as well.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.runtime.arrays import Ints, Numbers

MOST_NEIGHBOURS = 3
# A round must remove a spin for so many entries, beyond the first. Checkpoints depend on both.
ENTRIES_PER_SPIN, FREE_ENTRIES = 300, 50_000


class _Round(NamedTuple):
    kept: Ints
    removed: Ints
    rows: sp.csr_array  # the couplings of the removed spins


@dataclass(frozen=True, eq=False)
class Elimination:
    """The `core` has the same ground-state energy as the whole, but for a constant."""

    core: sp.csr_array
    rounds: list[_Round]

    def project(self, spins: Spins) -> Spins:
        for step in self.rounds:
            spins = spins[step.kept]
        return spins

    def lift(self, spins: Spins) -> Spins:
        """The lowest state of the whole with these spins in the core."""
        for kept, removed, rows in reversed(self.rounds):
            whole = np.zeros(rows.shape[1], np.int8)
            whole[kept] = spins
            whole[removed] = np.where(rows @ whole > 0, -1, 1)
            spins = whole
        return spins


def eliminate(couplings: sp.csr_array, before_pass: Callable[[int], None]) -> Elimination:
    """Until a round would remove too few spins to pay for itself. One spin always stays.

    `before_pass` is told the entries of each round, and may end it by raising.
    """
    rounds = []
    while couplings.shape[0] > 1:
        before_pass(2 * couplings.nnz)
        is_removed = _independent(couplings, _removable(couplings))
        is_removed[0] &= not is_removed.all()
        removed, kept = np.flatnonzero(is_removed), np.flatnonzero(~is_removed)
        if len(removed) <= max(couplings.nnz - FREE_ENTRIES, 0) / ENTRIES_PER_SPIN:
            break
        rounds.append(_Round(kept, removed, couplings[removed]))
        added = _replacements(rounds[-1].rows[:, kept])
        couplings = couplings[kept][:, kept] + (added + added.T)
    return Elimination(couplings, rounds)


def _by_row(reduce: np.ufunc, matrix: sp.csr_array, values: Numbers) -> Numbers:
    """Zero for an empty row."""
    is_filled = np.diff(matrix.indptr) > 0
    reduced = np.zeros(matrix.shape[0], values.dtype)
    reduced[is_filled] = reduce.reduceat(values, matrix.indptr[:-1][is_filled])
    return reduced


def _removable(couplings: sp.csr_array) -> Ints:
    sizes = np.abs(couplings.data)
    is_dominated = 2 * _by_row(np.maximum, couplings, sizes) >= _by_row(np.add, couplings, sizes)
    return np.flatnonzero(is_dominated | (np.diff(couplings.indptr) <= MOST_NEIGHBOURS))


def _independent(couplings: sp.csr_array, spins: Ints) -> NDArray[np.bool_]:
    """Those that go before all their neighbours, in an order that looks random but never varies."""
    rank = np.zeros(couplings.shape[0], np.uint32)
    rank[spins] = (spins + 1).astype(np.uint32) * np.uint32(2654435761)
    rows, is_chosen = couplings[spins], np.zeros(len(rank), bool)
    is_chosen[spins] = rank[spins] > _by_row(np.maximum, rows, rank[rows.indices])
    return is_chosen


def _replacements(rows: sp.csr_array) -> sp.csr_array:
    """The couplings that stand for these spins, each on one side of the diagonal."""
    degrees, starts = np.diff(rows.indptr), rows.indptr[:-1]
    owners, sizes = np.repeat(np.arange(len(degrees)), degrees), np.abs(rows.data)
    strongest = np.zeros(len(degrees), np.int64)
    ties = np.flatnonzero(sizes == _by_row(np.maximum, rows, sizes)[owners])
    strongest[owners[ties]] = ties

    # Any but a star of three follows its strongest neighbour, which takes over its couplings.
    is_star = degrees == MOST_NEIGHBOURS
    passed = np.flatnonzero(~is_star[owners] & (strongest[owners] != np.arange(rows.nnz)))
    heirs = strongest[owners[passed]]
    first, second, values = [heirs], [passed], [-np.sign(rows.data[heirs]) * rows.data[passed]]

    # A star becomes a triangle.
    for turn in range(MOST_NEIGHBOURS):
        one, two, third = (starts[is_star] + (turn + step) % 3 for step in range(3))
        a, b, c = rows.data[one], rows.data[two], sizes[third]
        twice = np.maximum(np.abs(a - b), c) - np.maximum(np.abs(a + b), c)
        first.append(one)
        second.append(two)
        values.append(twice // 2 if rows.dtype.kind == "i" else twice / 2)

    ends = rows.indices[np.concatenate(first)], rows.indices[np.concatenate(second)]
    return sp.csr_array((np.concatenate(values), ends), shape=(rows.shape[1],) * 2)
