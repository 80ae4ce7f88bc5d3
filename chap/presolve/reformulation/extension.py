"""A program to which a reformulation adds columns and rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from chap.model.products import OBJECTIVE
from chap.presolve.program import LinearProgram
from chap.presolve.transforms import Transform
from chap.runtime.arrays import Floats, Ints

Terms = Iterable[tuple[int, float]]  # columns with their coefficients


class Addition:
    """A transform that only adds columns, so that the way back changes nothing."""

    def lift(self, x: Floats) -> None:
        pass


@dataclass(frozen=True)
class Unless:
    """A row need not hold if this sum, a whole number from 0, is positive."""

    binaries: Terms
    constant: float = 0.0

    @classmethod
    def differs(cls, binary: int, value: float) -> "Unless":
        return cls([(binary, 1 - 2 * value)], value)


class Extension:
    """`least` and `most` are the bounds that each column is known to keep, stated or not."""

    def __init__(self, program: LinearProgram) -> None:
        self.base = program
        self.lower, self.upper = program.lower.tolist(), program.upper.tolist()
        self.least, self.most = self.lower.copy(), self.upper.copy()
        self.integer: list[bool] = program.integer.tolist()
        self.conditions: dict[int, Unless] = {}  # by row
        self.transforms: list[Transform] = []
        self._sides: list[tuple[float, float]] = []
        self._entries: list[tuple[int, int, float]] = []

    def is_binary(self, column: int) -> bool:
        return self.integer[column] and self.lower[column] >= 0 and self.upper[column] <= 1

    def add_column(self, upper: float, integer: bool = False) -> int:
        self.lower.append(0.0)
        self.least.append(0.0)
        self.upper.append(upper)
        self.most.append(upper)
        self.integer.append(integer)
        return len(self.integer) - 1

    def add_binary(self) -> int:
        return self.add_column(1.0, integer=True)

    def add_choice(self, count: int) -> list[int]:
        """Binaries, of which exactly one is 1."""
        binaries = [self.add_binary() for _ in range(count)]
        self.add_row([(binary, 1.0) for binary in binaries], 1.0, 1.0)
        return binaries

    def add_row(
        self,
        terms: Terms,
        lower: float = -np.inf,
        upper: float = np.inf,
        unless: Unless | None = None,
    ) -> None:
        if unless:
            self.conditions[len(self.base.row_lower) + len(self._sides)] = unless
        self._entries += [(len(self._sides), column, value) for column, value in terms]
        self._sides.append((lower, upper))

    def program(self) -> LinearProgram:
        """With every row as if it had no condition."""
        base, columns = self.base, len(self.integer)
        added = matrix_of(self._entries, len(self._sides), columns)
        row_lower, row_upper = np.reshape(self._sides, (-1, 2)).T
        return replace(
            base,
            cost=np.pad(base.cost, (0, columns - len(base.cost))),
            matrix=sp.vstack([widened(base.matrix, columns), added], format="csr"),
            row_lower=np.append(base.row_lower, row_lower),
            row_upper=np.append(base.row_upper, row_upper),
            lower=np.array(self.lower, float),
            upper=np.array(self.upper, float),
            integer=np.array(self.integer, bool),
        )


def with_linear_terms(
    program: LinearProgram, row: Ints, column: Ints, value: Floats
) -> LinearProgram:
    """They are added to these rows, or to the cost."""
    rows, columns = program.matrix.shape
    table = assembled(row - OBJECTIVE, column, value, (rows + 1, columns))
    cost, matrix = table[[0]].toarray()[0], sp.csr_array(program.matrix + table[1:])
    return replace(program, cost=program.cost + cost, matrix=matrix)


def matrix_of(entries: Any, rows: int, columns: int) -> sp.csr_array:
    """From triples of a row, a column and a value."""
    row, column, value = np.reshape(entries, (-1, 3)).T
    return assembled(row.astype(int), column.astype(int), value, (rows, columns))


def assembled(row: Ints, column: Ints, value: Floats, shape: tuple[int, int]) -> sp.csr_array:
    places = row.astype(np.int32), column.astype(np.int32)
    matrix = sp.csr_array((value, places), shape, dtype=float)
    matrix.eliminate_zeros()
    return matrix


def widened(matrix: sp.csr_array, columns: int) -> sp.csr_array:
    return sp.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], columns))
