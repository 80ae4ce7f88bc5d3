"""Rounds of cutting planes on the semidefinite relaxation of one node. None of it need be exact."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chap.kernels.cpu.containers import Indices
from chap.kernels.cpu.qubo.semidefinite import (
    TILE,
    Factor,
    Matrices,
    Triangles,
    descend,
    separate,
)
from chap.kernels.cpu.qubo.simd import Singles, aligned
from chap.qubo.parameters import SemidefiniteParameters
from chap.runtime.arrays import Floats, Ints

SLICE_ENTRIES = 10_000_000  # of X, in the iterations between two looks at the clock
FIRST, SECOND = [0, 0, 1], [1, 2, 2]  # the corners of a triangle's pairs


@dataclass(frozen=True, eq=False)
class Relaxation:
    """A primal and a dual point. A literal is twice a spin, plus 1 for its opposite."""

    vectors: Singles  # a unit column for each spin
    diagonal: Singles  # the multipliers of X_ii = 1
    triangles: Ints  # three ascending literals in each row, of which the first is even
    multipliers: Singles

    @classmethod
    def at_random(
        cls, size: int, parameters: SemidefiniteParameters, random: np.random.Generator
    ) -> "Relaxation":
        rank = min(parameters.rank_factor * math.sqrt(size), parameters.most_rank)
        vectors = random.standard_normal((math.ceil(rank / TILE) * TILE, size), np.float32)
        vectors /= np.linalg.norm(vectors, axis=0)
        none = np.zeros(0, np.float32)
        return cls(vectors, np.zeros(size, np.float32), np.zeros((0, 3), np.int64), none)

    def shaken(self, noise: float, random: np.random.Generator) -> "Relaxation":
        """Directions that are out of use die away, and without noise would take long to return."""
        vectors = random.standard_normal(self.vectors.shape, np.float32)
        vectors = self.vectors + vectors * np.float32(noise / len(vectors) ** 0.5)
        return replace(self, vectors=vectors / np.linalg.norm(vectors, axis=0))

    def merged(self, literals: Ints, gone: int) -> "Relaxation":
        """The start for a child, in which spin i is `literals[i]`, and one has joined another."""
        triangles = np.sort(literals[self.triangles >> 1] ^ self.triangles & 1, axis=1)
        is_proper = (np.diff(triangles >> 1, axis=1) > 0).all(axis=1)
        triangles = (triangles ^ triangles[:, :1] & 1)[is_proper]
        _, firsts, copies = np.unique(_keys(triangles), return_index=True, return_inverse=True)
        multipliers = np.bincount(copies, self.multipliers[is_proper]).astype(np.float32)
        vectors, diagonal = np.delete(self.vectors, gone, axis=1), np.delete(self.diagonal, gone)
        return Relaxation(vectors, diagonal, triangles[firsts], multipliers)

    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """For each pair of each triangle: its lower spin, its higher one, and its sign."""
        low, high = self.triangles.take(FIRST, axis=1), self.triangles.take(SECOND, axis=1)
        return low >> 1, high >> 1, 1 - 2 * ((low ^ high) & 1)


def _keys(triangles: Ints) -> Ints:
    keys: Ints = triangles[:, 0] << 40 | triangles[:, 1] << 20 | triangles[:, 2]
    return keys


def row_norms(cost: Floats) -> Floats:
    """The scale of each spin, which is never zero."""
    norms: Floats = np.sqrt(np.square(cost).sum(axis=1))
    return norms + (1e-3 * norms.mean() or 1.0)


def improve(
    start: Relaxation,
    cost: Floats,
    parameters: SemidefiniteParameters,
    check_time: Callable[[], None],
) -> tuple[Relaxation, Singles]:
    """Iterate with these triangles. Also returns X, which holds below the diagonal."""
    size, norms = len(cost), row_norms(cost)
    padded = math.ceil(size / TILE) * TILE
    low, high, signs = start.pairs()

    # Each spin's penalties add up to a fixed part of its scale, which keeps the steps stable.
    corners = start.triangles >> 1
    crowding = np.bincount(corners.ravel(), minlength=size) / norms
    penalties = parameters.penalty / crowding[corners].sum(axis=1)
    curvature = _largest_eigenvalue(cost, norms) + parameters.curvature
    steps = parameters.step / (curvature * norms)

    def places(rows: Ints, columns: Ints) -> Indices:
        return ((columns // TILE * padded + rows) * TILE + columns % TILE).astype(np.uint32)

    multipliers, vectors = start.multipliers.copy(), _in_panels(start.vectors, len(start.vectors))
    ends = places(high, low), places(low, high)
    triangles = Triangles(
        *ends, signs.astype(np.float32), penalties.astype(np.float32), multipliers
    )
    columns = (_in_panels(values[None], 1) for values in (steps, start.diagonal))
    factor = Factor(vectors, aligned(0 * vectors), aligned(vectors), *columns)
    panels = _in_panels(cost, padded)
    matrices = Matrices(panels, aligned(panels), aligned(panels))
    for done in range(0, parameters.iterations, length := max(SLICE_ENTRIES // size**2, 1)):
        check_time()
        count = min(length, parameters.iterations - done)
        descend(factor, triangles, matrices, count, parameters.momentum, parameters.averaging)
    check_time()
    vectors, gram = _plain(vectors, padded)[:, :size], _plain(matrices.gram, padded)[:size, :size]
    return Relaxation(vectors, factor.diagonal[:size], start.triangles, multipliers), gram.copy()


def with_new_triangles(
    old: Relaxation, gram: Singles, parameters: SemidefiniteParameters
) -> Relaxation:
    """The most violated ones replace those whose multipliers have faded."""
    size = len(gram)
    found, violations = np.empty((size**2 // 2, 3), np.int64), np.empty(size**2 // 2)
    count = separate(gram, parameters.least_violation, found, violations)
    stays = old.multipliers > parameters.faded * old.multipliers.sum() / max(len(old.triangles), 1)
    kept, found, violations = old.triangles[stays], found[:count], violations[:count]
    new = np.flatnonzero(~np.isin(_keys(found), _keys(kept), assume_unique=True))
    new = new[np.argsort(-violations[new])[: parameters.triangles_per_spin * size]]
    multipliers = np.append(old.multipliers[stays], np.zeros(len(new), np.float32))
    return Relaxation(old.vectors, old.diagonal, np.concatenate([kept, found[new]]), multipliers)


def _largest_eigenvalue(cost: Floats, norms: Floats) -> float:
    """In absolute value, of the cost with its rows scaled, by a few steps of the power method."""
    vector, growth = np.cos(np.arange(len(cost))) + 0.5, 0.0
    for _ in range(8):
        vector = np.einsum("ij,j", cost, vector / (np.linalg.norm(vector) or 1)) / norms
        growth = float(np.linalg.norm(vector))
    return growth


def _in_panels(matrix: Floats | Singles, rows: int) -> Singles:
    """Padded with zeros to so many rows, and to whole panels."""
    padded = np.zeros((rows, math.ceil(matrix.shape[1] / TILE) * TILE), np.float32)
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return aligned(padded.reshape(rows, -1, TILE).swapaxes(0, 1))


def _plain(panels: Singles, columns: int) -> Singles:
    return panels.reshape(columns // TILE, -1, TILE).swapaxes(0, 1).reshape(-1, columns)
