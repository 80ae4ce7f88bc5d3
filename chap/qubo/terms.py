"""A QUBO as linear and pair terms."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.arrays import Ints
from chap.errors import InputError

Numbers = NDArray[Any]  # int64 or float64
States = NDArray[np.uint8]  # a row of zeros and ones for each

LARGEST_EXACT = 2**60  # integers whose absolute values add up to more are treated as floats


@dataclass(frozen=True, eq=False)
class Terms:
    """The energy is `linear @ x + x @ pairs @ x / 2`. `pairs` is symmetric, with no diagonal."""

    linear: Numbers
    pairs: sp.csr_array

    @classmethod
    def of(cls, matrix: Any) -> "Terms":
        """The terms of x'Qx."""
        q = as_square(matrix)
        above = sp.triu(q, 1) + sp.tril(q, -1).T
        pairs = sp.csr_array(above + above.T)
        pairs.eliminate_zeros()
        return cls(q.diagonal(), pairs)

    @property
    def size(self) -> int:
        return len(self.linear)

    @property
    def is_integral(self) -> bool:
        return bool(self.linear.dtype == np.int64)

    def energies(self, states: States) -> Numbers:
        x = states.astype(self.linear.dtype)
        twice = ((self.pairs @ x.T).T * x).sum(axis=1)
        energies: Numbers = (x * self.linear).sum(axis=1)
        energies += twice // 2 if self.is_integral else twice / 2
        return energies

    def among(self, variables: Ints) -> "Terms":
        """With every other variable at zero."""
        return Terms(self.linear[variables], self.pairs[variables][:, variables])


def as_square(matrix: Any) -> sp.csr_array:
    try:
        q = matrix if sp.issparse(matrix) else np.asarray(matrix)
        if q.dtype.kind not in "biufO" or np.ma.is_masked(matrix):
            raise TypeError
        wide = q.dtype.kind in "fO" or (q.dtype == np.uint64 and q.size and q.max() >= 2**63)
        q = q.astype(np.float64 if wide else np.int64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("the QUBO matrix is not an array of real numbers") from error
    if q.ndim != 2 or q.shape[0] != q.shape[1]:
        raise InputError(f"the QUBO matrix must be square, but has shape {q.shape}")
    q = sp.coo_array(q)
    if len(bad := np.flatnonzero(~np.isfinite(q.data))):
        raise InputError(
            f"the QUBO matrix holds {q.data[bad[0]]} at ({q.row[bad[0]]}, {q.col[bad[0]]})"
        )
    with np.errstate(over="ignore"):
        total = np.abs(q.data.astype(np.float64)).sum()
    if total > 1e300:
        raise InputError("the QUBO matrix is so large that its energies would overflow")
    exact = total < LARGEST_EXACT and (q.data == np.round(q.data)).all()
    return sp.csr_array(q.astype(np.int64 if exact else np.float64))


def digest(*arrays: Numbers) -> str:
    """The same on every machine, and in every release: checkpoints hold it."""
    sha = hashlib.sha256()
    for array in arrays:
        kind = "<f8" if array.dtype.kind == "f" else "<i8"
        sha.update(f"{kind}{array.size}".encode() + (array + 0).astype(kind).tobytes())  # no -0.0
    return sha.hexdigest()
