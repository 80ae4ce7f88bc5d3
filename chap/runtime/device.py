"""Finds the GPU by asking the driver, since CuPy takes seconds to import."""

import ctypes
import functools
import importlib.util
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from chap.runtime.cache import private_folder
from chap.runtime.errors import InputError

log = logging.getLogger("chap")

Device = Literal["auto", "cpu", "gpu"]

OLDEST_CAPABILITY = (7, 5)
_DRIVER = "libcuda.so.1"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # the driver's codes for these attributes


@functools.cache
def has_driver() -> bool:
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:
        return False
    return True


@functools.cache
def find_gpu() -> tuple[bool, str]:
    """Whether a GPU can be used, and its name or the reason why not."""
    if not has_driver():
        return False, "no NVIDIA driver is installed"
    driver = ctypes.CDLL(_DRIVER)
    device, major, minor, version = (ctypes.c_int() for _ in range(4))
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return False, "the NVIDIA driver finds no GPU"
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
    if (major.value, minor.value) < OLDEST_CAPABILITY:
        return False, f"{name.value.decode()} is older than compute capability 7.5"
    if importlib.util.find_spec("cupy") is None:
        driver.cuDriverGetVersion(ctypes.byref(version))
        extra = "cuda13" if version.value >= 13000 else "cuda12"
        return False, f"CuPy is not installed; install CHAP with the extra [{extra}]"
    _ensure_writable_cupy_cache()
    return True, name.value.decode()


def create_context() -> None:
    """The one that CuPy will use, which also reports a failure. The GIL is free meanwhile."""
    ctypes.CDLL(_DRIVER).cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


def choose_gpu(device: Device) -> bool:
    """Whether to use the GPU. Logs the choice and its reason."""
    usable, detail = (False, "as asked") if device == "cpu" else find_gpu()
    if device == "gpu" and not usable:
        raise InputError(f"the GPU was asked for, but {detail}")
    log.info("device: %s (%s)", "gpu" if usable else "cpu", detail)
    return usable


class GpuChoice:
    """`choose_gpu` beside a search, since initialising the driver takes a while.

    With "auto", a driver is left alone until `begin`. One thread at a time may call the methods.
    """

    def __init__(self, device: Device, on_choice: Callable[[], object], quietly: bool) -> None:
        """Any thread may come to call `on_choice`. `quietly` omits the log line for "cpu"."""
        self._device, self._on_choice, self._is_quiet = device, on_choice, quietly
        self._has_begun, self._is_made = False, threading.Event()
        self._has_gpu = False
        self._failure: InputError | None = None
        if device != "auto" or not has_driver():
            self.begin()

    def begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            if self._device == "cpu" or not has_driver() or find_gpu.cache_info().currsize:
                self._choose()
            else:
                threading.Thread(target=self._choose, name="chap-gpu", daemon=True).start()

    def end(self, seconds: float) -> bool:
        """Whether the GPU has been chosen, after a wait of at most so many seconds."""
        if not self._has_begun and not self._is_quiet:
            log.info("device: cpu (the search ended before it needed a GPU)")
        return self._has_begun and self._is_made.wait(seconds) and self._has_gpu

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _choose(self) -> None:
        try:
            if not (self._is_quiet and self._device == "cpu"):
                self._has_gpu = choose_gpu(self._device)
        except InputError as error:
            self._failure = error
        self._is_made.set()
        self._on_choice()


def _ensure_writable_cupy_cache() -> None:
    """CuPy fails if it cannot write to the home folder."""
    folder = Path(os.path.expanduser("~/.cupy"))
    is_writable = os.access(folder if os.path.exists(folder) else folder.parent, os.W_OK)
    if not is_writable and (private := private_folder()):
        os.environ.setdefault("CUPY_CACHE_DIR", str(private / "gpu"))
