"""What the kernels that work on whole vector registers have in common."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Singles = NDArray[np.float32]

CACHE_LINE = 64


def aligned(values: NDArray[Any], kind: DTypeLike | None = None) -> NDArray[Any]:
    """A flat copy that starts with a cache line, so that no vector lies across two."""
    kind = np.dtype(kind or values.dtype)
    memory = np.empty(values.size * kind.itemsize + CACHE_LINE, np.uint8)
    copy = memory[-memory.ctypes.data % CACHE_LINE :][: values.size * kind.itemsize].view(kind)
    copy.reshape(values.shape)[...] = values
    return copy
