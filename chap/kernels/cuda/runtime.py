"""Compiling and launching: the little that CHAP needs around CuPy."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np

from chap.kernels.cuda.layout import BLOCK
from chap.kernels.cuda.source import OPTIONS, source_of, units


@functools.cache
def _module(unit: str) -> cp.RawModule:
    module = cp.RawModule(code=source_of(unit), options=OPTIONS)
    try:
        module.compile()
    except OSError:  # its cache is full or read-only
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        module.compile()
    return module


@functools.cache
def _kernel(unit: str, name: str) -> cp.RawKernel:
    return _module(unit).get_function(name)


def load_gpu_kernels(but: tuple[str, ...] = ()) -> None:
    """Those in the folders `but` wait until they are launched."""
    for unit in units():
        if not unit.startswith(but):
            _module(unit)


def free_bytes() -> int:
    return int(cp.cuda.Device().mem_info[0])


def release_free_blocks() -> None:
    with contextlib.suppress(cp.cuda.runtime.CUDARuntimeError):  # its worker has reported that
        cp.get_default_memory_pool().free_all_blocks()


def launch(
    unit: str,
    name: str,
    threads: int,
    *arguments: Any,
    height: int = 1,
    block: int = BLOCK,
    shared: int = 0,
) -> None:
    """Launch `height` rows of blocks, each with at least `threads`, on the current stream.

    Each block gets `shared` bytes of dynamic shared memory.
    """
    if threads:
        values = tuple(np.int32(value) if isinstance(value, int) else value for value in arguments)
        grid = -(-threads // block), height
        _kernel(unit, name)(grid, (block,), values, shared_mem=shared)


def captured(stream: cp.cuda.Stream, queue_work: Callable[[], object]) -> cp.cuda.Graph:
    with stream:
        stream.begin_capture()
        try:
            queue_work()
        finally:
            graph = stream.end_capture()
    return graph


@functools.cache
def resident_blocks(unit: str, name: str, block: int, shared: int) -> int:
    """So many blocks fit on one multiprocessor at once; 0 if one needs too much shared memory."""
    kernel = _kernel(unit, name)
    if shared + kernel.shared_size_bytes > attribute("MaxSharedMemoryPerBlockOptin"):
        return 0
    kernel.max_dynamic_shared_size_bytes = max(kernel.max_dynamic_shared_size_bytes, shared)
    occupancy = cp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
    return int(occupancy(kernel.kernel.ptr, block, shared))


@functools.cache
def attribute(name: str) -> int:
    return int(cp.cuda.Device().attributes[name])


def cycles_in(seconds: float) -> int:
    """Of a kernel's `clock64`."""
    return int(1e3 * attribute("ClockRate") * seconds)
