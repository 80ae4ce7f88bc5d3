"""The semidefinite relaxation of min s'Cs over s = ±1, with triangle inequalities.

It is min <C, X> over X = V'V with unit columns v_i, as in the mixing method (arXiv 1706.00476). A
triangle with signs b has the slack 1 + Σ b_ij X_ij over its three pairs, which is 0 or 4 at every
state. `descend` needs no eigenvalues, works in single precision, and proves nothing.
`is_positive_definite` does the proving.

Matrices are stored in panels of TILE columns, one panel after the other, so that every product is
one of contiguous tiles.
"""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import Indices
from chap.kernels.cpu.idiom import inline, kernel
from chap.kernels.cpu.qubo.simd import Singles
from chap.runtime.arrays import Floats, Ints

TILE = 16


class Triangles(NamedTuple):
    """A row for each, and a column for each of its pairs."""

    below: Indices  # the pair's place in a matrix, below the diagonal
    above: Indices
    sign: Singles
    penalty: Singles
    multiplier: Singles


class Factor(NamedTuple):
    vectors: Singles  # V
    velocity: Singles
    gradient: Singles
    step: Singles  # for each column
    diagonal: Singles  # the multipliers of X_ii = 1, averaged as those of the triangles are


class Matrices(NamedTuple):
    cost: Singles  # C
    lagrangian: Singles  # C less the triangles times their multipliers
    gram: Singles  # X, in the tiles on and below the diagonal


@inline
def _add_product(
    out: Singles, at: int, row: Singles, first: int, stride: int, tile: Singles, corner: int
) -> None:
    """Add a row times a tile to TILE entries."""
    # LLVM would unroll a loop of constant length, not vectorise it.
    for lane in range(TILE & len(out[at : at + TILE])):
        total = out[np.uint64(at + lane)]
        for k in range(TILE):
            total += row[np.uint64(first + k * stride)] * tile[np.uint64(corner + k * TILE + lane)]
        out[np.uint64(at + lane)] = total


@inline
def _fill_gram(vectors: Singles, gram: Singles, size: int, rank: int) -> None:
    gram[:] = 0
    for panel in range(size // TILE):
        for depth in range(0, rank, TILE):
            corner = (panel * rank + depth) * TILE
            for i in range(panel * TILE, size):
                first = (i // TILE * rank + depth) * TILE + i % TILE
                _add_product(gram, (panel * size + i) * TILE, vectors, first, TILE, vectors, corner)


@inline
def _fill_gradient(factor: Factor, lagrangian: Singles, size: int, rank: int) -> None:
    factor.gradient[:] = 0
    for panel in range(size // TILE):
        for depth in range(size // TILE):
            corner = (panel * size + depth * TILE) * TILE
            for r in range(rank):
                at, first = (panel * rank + r) * TILE, (depth * rank + r) * TILE
                _add_product(factor.gradient, at, factor.vectors, first, 1, lagrangian, corner)


@inline
def _price(triangles: Triangles, matrices: Matrices, averaging: np.float32) -> None:
    """The augmented Lagrangian prices a triangle at max(0, multiplier - penalty * slack)."""
    cost, lagrangian, gram = matrices
    for at in range(len(cost)):
        lagrangian[at] = cost[at]
    for t in range(len(triangles.penalty)):
        slack = np.float32(1)
        for pair in range(3):
            slack += triangles.sign[t, pair] * gram[triangles.below[t, pair]]
        price = max(triangles.multiplier[t] - triangles.penalty[t] * slack, np.float32(0))
        triangles.multiplier[t] += averaging * (price - triangles.multiplier[t])
        for pair in range(3):
            share = np.float32(0.5) * price * triangles.sign[t, pair]
            lagrangian[triangles.below[t, pair]] -= share
            lagrangian[triangles.above[t, pair]] -= share


@inline
def _move(
    factor: Factor, panel: int, rank: int, momentum: np.float32, averaging: np.float32
) -> None:
    """A heavy-ball step along the sphere, for each column of a panel."""
    vectors, velocity, gradient = factor.vectors, factor.velocity, factor.gradient
    for lane in range(TILE):
        i, first = panel * TILE + lane, panel * rank * TILE + lane
        radial, square, step = np.float32(0), np.float32(1e-20), factor.step[i]
        for r in range(rank):
            at = np.uint64(first + r * TILE)
            radial += gradient[at] * vectors[at]
        for r in range(rank):
            at = np.uint64(first + r * TILE)
            velocity[at] = momentum * velocity[at] - step * (gradient[at] - radial * vectors[at])
            vectors[at] += velocity[at]
            square += vectors[at] * vectors[at]
        shrink = np.float32(1) / np.sqrt(square)
        for r in range(rank):
            vectors[np.uint64(first + r * TILE)] *= shrink
        factor.diagonal[i] += averaging * (radial - factor.diagonal[i])


@kernel
def descend(
    factor: Factor,
    triangles: Triangles,
    matrices: Matrices,
    iterations: int,
    momentum: float,
    averaging: float,
) -> None:
    """Move V down the augmented Lagrangian, and the multipliers a part of the way to the prices."""
    size = len(factor.step)
    rank = len(factor.vectors) // size
    for _ in range(iterations):
        _fill_gram(factor.vectors, matrices.gram, size, rank)
        _price(triangles, matrices, np.float32(averaging))
        _fill_gradient(factor, matrices.lagrangian, size, rank)
        for panel in range(size // TILE):
            _move(factor, panel, rank, np.float32(momentum), np.float32(averaging))


@kernel
def separate(gram: Singles, least: float, found: Ints, violations: Floats) -> int:
    """For each pair, its most violated triangle with an earlier spin, if by more than `least`.

    `gram` is a plain matrix, read below the diagonal. A triangle is three literals: twice the spin,
    plus 1 for its opposite. Returns how many were found.
    """
    count = 0
    for i in range(len(gram)):
        for j in range(i):
            worst, third, pair = np.float32(1 + least), -1, gram[i, j]
            for k in range(j):
                sides = max(
                    abs(gram[i, k] + gram[j, k]) - pair, abs(gram[i, k] - gram[j, k]) + pair
                )
                if sides > worst:
                    worst, third = sides, k
            if third >= 0:
                a, b = gram[i, third], gram[j, third]
                sign = 1 if abs(a + b) - pair >= abs(a - b) + pair else -1  # of the pair
                flips_i = a + sign * b > 0
                found[count, 0] = 2 * third
                found[count, 1] = 2 * j + (flips_i != (sign < 0))
                found[count, 2] = 2 * i + flips_i
                violations[count] = worst - 1
                count += 1
    return count


@kernel
def is_positive_definite(matrix: Floats) -> bool:
    """Whether Cholesky's method, which overwrites the upper triangle, has only positive pivots."""
    size = len(matrix)
    for k in range(size):
        if not matrix[k, k] > 0:
            return False
        pivot, row = np.sqrt(matrix[k, k]), matrix[k]
        for j in range(k, size):
            row[np.uint64(j)] /= pivot
        for i in range(k + 1, size):
            factor, target = row[i], matrix[i]
            for j in range(i, size):
                target[np.uint64(j)] -= factor * row[np.uint64(j)]
    return True
