"""Copies the model's arrays to the device, on the current stream."""

from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu import containers, mip
from chap.kernels.cuda.layout import MipArrays, Sparse
from chap.runtime.arrays import Floats


def upload(host: NDArray[Any], kind: type | None = None) -> cp.ndarray:
    """`cp.asarray` would hold the GIL while it copies the array to pinned memory."""
    host = np.ascontiguousarray(host, kind)
    device = cp.empty(host.shape, host.dtype)
    device.set(host)
    return device


def upload_structs(records: NDArray[Any]) -> cp.ndarray:
    """As bytes, since CuPy has no structured types."""
    return upload(np.ascontiguousarray(records).reshape(-1).view(np.uint8))


def upload_sparse(matrix: containers.Sparse) -> Sparse:
    start, other = (upload(part.view(np.int32)) for part in (matrix.start, matrix.other))
    return Sparse(start, other, upload(matrix.value))


def upload_mip(host: mip.MipArrays, scaled_cost: Floats) -> MipArrays:
    return MipArrays(
        by_row=upload_sparse(host.rows),
        by_column=upload_sparse(host.columns),
        rhs=upload(host.rhs),
        cost=upload(host.cost),
        lower=upload(host.lower),
        upper=upload(host.upper),
        scaled_cost=upload(scaled_cost, np.float32),
        rows=len(host.rhs),
        columns=len(host.cost),
        binaries=host.binaries,
        integers=host.integers,
    )
