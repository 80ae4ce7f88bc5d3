"""A QUBO as linear and pair terms."""

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.model.qubo_matrix import as_square
from chap.runtime.arrays import Ints, Numbers

States = NDArray[np.uint8]  # a row of zeros and ones for each

# Of the sum of all absolute terms: how much lower than a proven one a state of floats can be.
TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Terms:
    """The energy is `linear @ x + x @ pairs @ x / 2`. `pairs` is symmetric, with no diagonal."""

    linear: Numbers
    pairs: sp.csr_array

    @classmethod
    def of(cls, matrix: Any) -> "Terms":
        """The terms of x'Qx."""
        q = as_square(matrix)
        linear = q.diagonal()
        if linear.any():
            q = q - sp.diags_array(linear, format="csr", dtype=q.dtype)
        return cls(linear, q + q.T)  # a sum stores no zeros

    @property
    def size(self) -> int:
        return len(self.linear)

    @property
    def entries(self) -> int:
        """What one pass over the terms visits."""
        return self.size + int(self.pairs.nnz)

    @property
    def is_integral(self) -> bool:
        return bool(self.linear.dtype == np.int64)

    @cached_property
    def digest(self) -> str:
        pairs = sp.csr_array(sp.triu(self.pairs)).sorted_indices()
        return digest(self.linear, pairs.indptr, pairs.indices, pairs.data)

    @cached_property
    def tolerance(self) -> float:
        if self.is_integral:
            return 0
        return TOLERANCE * float(np.abs(self.linear).sum() + np.abs(self.pairs.data).sum() / 2)

    def as_bound(self, value: Fraction) -> float:
        return math.ceil(value) if self.is_integral else float(value) - self.tolerance

    def termwise_bound(self) -> float:
        """The energy if each term were at its lowest: over binaries, or over spins."""
        linear, values, sums = self.linear, self.pairs.data, self.pairs.sum(axis=1)
        twice_negative = Fraction(values.clip(max=0).sum().item())
        binary = Fraction(linear.clip(max=0).sum().item()) + twice_negative / 2
        # The energy at zero is 0. From there, each spin term can fall by half of its size.
        couplings, fields = values.clip(min=0).sum(), (2 * linear + sums).clip(max=0).sum()
        spin = Fraction(fields.item()) / 2 - Fraction(couplings.item()) / 4
        return self.as_bound(max(binary, spin))

    def energies(self, states: States) -> Numbers:
        x = states.astype(self.linear.dtype)
        twice = ((self.pairs @ x.T).T * x).sum(axis=1)
        energies: Numbers = (x * self.linear).sum(axis=1)
        energies += twice // 2 if self.is_integral else twice / 2
        return energies

    def fields(self, state: States | NDArray[np.bool_]) -> Numbers:
        """What setting each variable adds to the energy, with the others as in the state."""
        if not state.any():
            return self.linear
        fields: Numbers = self.linear + self.pairs @ state.astype(self.linear.dtype)
        return fields

    def among(self, variables: Ints) -> "Terms":
        """With every other variable at zero."""
        count = len(variables)
        if count == self.size and (variables[:-1] < variables[1:]).all():
            return self
        rows = self.pairs[variables]
        if not count or 20 * rows.nnz > self.size:
            return Terms(self.linear[variables], rows[:, variables])
        # SciPy's choice of columns takes time for every column, which many small parts cannot pay.
        order = np.argsort(variables)
        columns = order[np.searchsorted(variables[order], rows.indices).clip(max=count - 1)]
        inside = variables[columns] == rows.indices
        starts = np.append(0, inside.cumsum())[rows.indptr]
        pairs = sp.csr_array((rows.data[inside], columns[inside], starts), shape=(count, count))
        return Terms(self.linear[variables], pairs)


def digest(*arrays: Numbers) -> str:
    """The same on every machine, and in every release: checkpoints hold it."""
    sha = hashlib.sha256()
    for array in arrays:
        kind = "<f8" if array.dtype.kind == "f" else "<i8"
        sha.update(f"{kind}{array.size}".encode() + (array + 0).astype(kind).tobytes())  # no -0.0
    return sha.hexdigest()
