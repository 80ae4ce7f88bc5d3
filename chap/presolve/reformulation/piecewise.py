"""A piecewise-linear function by the multiple-choice model: a binary and a step for each piece."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.model.logic import GeneralConstraint
from chap.presolve.reformulation.bounds import ROUNDING
from chap.presolve.reformulation.extension import Addition, Extension, Unless
from chap.runtime.arrays import Floats, Ints


class Piece(NamedTuple):
    """The points (x, y) + step (run, rise), for a step from 0 to `length`."""

    x: float
    y: float
    run: float
    rise: float
    length: float


@dataclass(frozen=True, eq=False)
class Pieces(Addition):
    constraint: GeneralConstraint
    pieces: Floats  # a row for each field of `Piece`
    binaries: Ints
    steps: Ints

    def reduce(self, x: Floats) -> None:
        (at, value, run, rise, length), constraint = self.pieces, self.constraint
        ahead, above = x[constraint.operands[0]] - at, x[constraint.result] - value
        step = np.clip(ahead / np.where(run == 0, np.inf, run), 0.0, length)
        nearest = (np.abs(ahead - step * run) + np.abs(above - step * rise)).argmin()
        x[self.binaries] = x[self.steps] = 0.0
        x[self.binaries[nearest]], x[self.steps[nearest]] = 1.0, step[nearest]


def pieces_of(constraint: GeneralConstraint, least: float, most: float) -> list[Piece]:
    """With a ray at each end beyond which the operand can lie."""
    points, pieces = constraint.points, []
    for place, (x, y) in enumerate(points):
        before, after = points[max(place - 1, 0)], points[min(place + 1, len(points) - 1)]
        if x < after[0]:
            pieces.append(Piece(x, y, after[0] - x, after[1] - y, 1.0))
        elif x == before[0]:  # a jump on both sides leaves the point alone
            pieces.append(Piece(x, y, 0.0, 0.0, 0.0))
    for (x, y), inner, end in (points[0], points[1], least), (points[-1], points[-2], most):
        run = x - inner[0]
        if run and (length := (end - x) / run) > 0:
            pieces.append(Piece(x, y, run, y - inner[1], length * (1 + ROUNDING)))
    return pieces


def piecewise_range(
    constraint: GeneralConstraint, least: float, most: float
) -> tuple[float, float]:
    pieces = pieces_of(constraint, least, most)
    values = [y for _, y in constraint.points]
    values += [piece.y + piece.rise * piece.length for piece in pieces if piece.rise]
    return min(values), max(values)


def add_piecewise(extension: Extension, constraint: GeneralConstraint) -> None:
    operand = constraint.operands[0]
    pieces = pieces_of(constraint, extension.least[operand], extension.most[operand])
    binaries = extension.add_choice(len(pieces))
    steps = [extension.add_column(piece.length) for piece in pieces]
    for binary, step in zip(binaries, steps, strict=True):
        extension.add_row([(step, 1.0)], upper=0.0, unless=Unless([(binary, 1.0)]))
    table = np.array(pieces).T
    for column, start, slope in zip(
        (operand, constraint.result), table[:2], table[2:4], strict=True
    ):
        terms = [*zip(binaries, start, strict=True), *zip(steps, slope, strict=True)]
        extension.add_row([*terms, (column, -1.0)], 0.0, 0.0)
    extension.transforms.append(Pieces(constraint, table, np.array(binaries), np.array(steps)))
