"""Starts the GPU in the background. This module imports CuPy only in that thread."""

import functools
import importlib
import logging
from concurrent.futures import Future, ThreadPoolExecutor

from chap.runtime.device import create_context, find_gpu

log = logging.getLogger("chap")

_HOSTS = "annealing.population", "climbers.swarm", "diving.batch", "lp.pdhg"
_NOT_FOR_LINEAR_MODELS = "ising/", "quadratic/", "semidefinite/"


@functools.cache
def start_in_background() -> Future[bool]:
    """Load the kernels, once for the process. The result says whether there is a GPU."""
    background = ThreadPoolExecutor(1, "chap-gpu")
    started = background.submit(_start)
    background.shutdown(wait=False)
    return started


def gpu_has_failed() -> bool:
    return gpu_has_started() is False


def release_gpu_memory() -> None:
    """CuPy would keep it for the stream that freed it, and no later search uses that stream."""
    if gpu_has_started():
        from chap.kernels.cuda.runtime import release_free_blocks

        release_free_blocks()


def gpu_has_started() -> bool | None:
    """None until the start has ended, or if it has not begun."""
    has_ended = start_in_background.cache_info().currsize and start_in_background().done()
    return start_in_background().result() if has_ended else None


def _start() -> bool:
    if not find_gpu()[0]:
        return False
    try:
        with ThreadPoolExecutor(1, "chap-gpu") as beside:
            beside.submit(create_context)
            from chap.kernels.cuda.runtime import load_gpu_kernels

            for host in _HOSTS:  # or a worker would import it, and hold the GIL against the others
                importlib.import_module(f"{__package__}.{host}")
        load_gpu_kernels(but=_NOT_FOR_LINEAR_MODELS)
    except Exception as error:
        log.warning("the GPU failed to start, and the search goes on without it: %s", error)
        return False
    return True
