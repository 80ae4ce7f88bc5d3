"""Shares the lines of a matrix among threads, for `multiply` in `lines.cuh`."""

import numpy as np

from chap.kernels.cpu import containers
from chap.kernels.cuda.layout import BLOCK, Lines, Sparse
from chap.kernels.cuda.structs import pack
from chap.kernels.cuda.upload import upload, upload_sparse

ENTRIES_PER_THREAD = 4
LONGEST_FOR_A_WARP = 512


class BalancedLines:
    def __init__(self, matrix: containers.Sparse, uploaded: Sparse | None = None) -> None:
        length = np.diff(matrix.start).astype(np.int64)
        by_length = np.argsort(-length, kind="stable")
        threads = np.clip(length[by_length] / ENTRIES_PER_THREAD, 1, 32)
        width = (2 ** np.ceil(np.log2(threads))).astype(np.int64)
        width[length[by_length] > LONGEST_FOR_A_WARP] = BLOCK
        place_in_class = np.arange(len(width)) - np.searchsorted(-width, -width)
        first = np.flatnonzero(place_in_class % (BLOCK // width) == 0)
        plan = (by_length, np.append(first, len(width)), width[first])
        self._lines = Lines(
            uploaded or upload_sparse(matrix), *(upload(part, np.int32) for part in plan)
        )
        self.struct = pack(self._lines)
        self.threads = len(first) * BLOCK
