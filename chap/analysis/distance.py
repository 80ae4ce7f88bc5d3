"""Rows that keep a solution at a distance from others: the count of integers that differ.

For binaries this is the reversed local branching row (Fischetti and Lodi, "Local branching", Math.
Prog. 98, 2003). Another integer gets a binary for each value that it may have to pass, up or down.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from chap.model import Model
from chap.model.feasibility import TOLERANCE
from chap.runtime.arrays import Floats

LARGEST_M = 1e4  # beyond it, an indicator takes the place of a big M


def distance(model: Model, x: Floats, other: Floats) -> int:
    return int(np.count_nonzero((x != other) & model.integer))


class DistantModel:
    """`model` has the original's columns first, and its solutions keep away from the `others`.

    With a `penalty`, they may come nearer, at that price for each variable that fails to differ.
    """

    def __init__(
        self, original: Model, others: Sequence[Floats], least: int, penalty: float | None
    ) -> None:
        self._original, self._others, self._least, self._penalty = original, others, least, penalty
        lower, upper = np.ceil(original.lower - TOLERANCE), np.floor(original.upper + TOLERANCE)
        self._lower = np.where(original.semicontinuous, lower.clip(max=0), lower)
        self._upper = np.where(original.semicontinuous, upper.clip(min=0), upper)
        has_two_values = original.integer & (self._upper - self._lower == 1)
        general = np.flatnonzero(original.integer & (self._upper - self._lower > 1))

        # A step (column, sign, value) is a binary, which may be 1 if sign * (x - value) >= 1.
        wanted = [
            (row, column, sign, x[column])
            for row, x in enumerate(others)
            for sign, end in ((1, self._upper), (-1, self._lower))
            for column in general[x[general] != end[general]]
        ]
        table = np.reshape(wanted, (-1, 4))
        steps, step_of = np.unique(table[:, 1:], axis=0, return_inverse=True)
        self._column, self._sign, self._value = steps[:, 0].astype(int), steps[:, 1], steps[:, 2]
        places = table[:, 0].astype(int), step_of.ravel()
        counted = sp.csr_array((np.ones(len(table)), places), (len(others), len(steps)))

        points = np.reshape(others, (len(others), len(original.cost)))
        flips = np.where(points == self._lower, 1.0, -1.0) * has_two_values
        self.model = self._with_rows(sp.csr_array(flips), counted, least + (flips * points).sum(1))

    def extend(self, x: Floats) -> Floats:
        """A point of the original, with the steps that it has taken and its shortfalls."""
        steps = self._sign * (x[self._column] - self._value) >= 1
        distances = np.array([distance(self._original, x, other) for other in self._others])
        return np.concatenate([x, steps, (self._least - distances).clip(min=0)])

    def _with_rows(self, flips: sp.csr_array, counted: sp.csr_array, sides: Floats) -> Model:
        """A step's row is sign * (x - value) >= 1 - M (1 - step)."""
        model, column, sign, count = self._original, self._column, self._sign, len(self._sign)
        (rows, columns), zeros = model.matrix.shape, np.zeros(count)
        farthest = np.where(sign > 0, self._lower[column], self._upper[column])
        big_m = 1 + sign * (self._value - farthest)
        switched = np.flatnonzero(big_m > LARGEST_M).tolist()
        big_m[switched] = 0.0
        moves = sp.csr_array((sign, (np.arange(count), column)), (count, columns))
        links = sp.csr_array((-big_m, (np.arange(count),) * 2), (count, count))
        ones, shortfalls = np.ones(len(sides)), sp.eye_array(len(sides))
        price = (self._penalty or 0.0) * (-1 if model.maximize else 1)
        blocks = [[model.matrix, None, None], [moves, links, None], [flips, counted, shortfalls]]
        return Model(
            np.concatenate([model.cost, zeros, price * ones]),
            sp.block_array(blocks),
            row_lower=np.concatenate([model.row_lower, 1 + sign * self._value - big_m, sides]),
            row_upper=np.append(model.row_upper, np.full(count + len(sides), np.inf)),
            lower=np.concatenate([model.lower, zeros, 0 * ones]),
            upper=np.concatenate([model.upper, zeros + 1, self._least * bool(price) * ones]),
            integer=np.concatenate([model.integer, zeros + 1, ones]),
            semicontinuous=np.concatenate([model.semicontinuous, zeros, 0 * ones]),
            offset=model.offset,
            maximize=model.maximize,
            quadratic_rows=model.products,
            indicators=model.indicators | {rows + at: (columns + at, 1) for at in switched},
            sos1=model.sos1,
            sos2=model.sos2,
            general_constraints=model.general_constraints,
        )
