"""The way of writing Numba that runs as fast as C++.

Kernels take named tuples of arrays, allocate nothing and count no references. Their helpers are
inlined by force. Indices are stored unsigned, which spares the check for negative ones.
"""

import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

from chap.kernels.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
Fields = TypeVar("Fields")

_FAST: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _fingerprint(module: str) -> str:
    # Numba notices a change to a kernel's own file only, not to the helpers that it inlines.
    source = Path(__file__).with_name(f"{module}.py").read_text()
    imported = re.findall(r"^from chap\.kernels\.cpu\.(\w+) import", source, re.MULTILINE)
    parts = (os.environ.get("NUMBA_BOUNDSCHECK", ""), source, *map(_fingerprint, imported))
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def _folder_of(function: Callable[..., Any]) -> Path:
    module = function.__module__.rpartition(".")[2]
    return cache_folder(f"cpu/{module}-{_fingerprint(module)}")


def is_cached(compiled: Any) -> bool:
    return any(Path(compiled.stats.cache_path).glob("*.nbc"))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    callers_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_folder_of(function))
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **_FAST)(function))
    finally:
        numba.config.CACHE_DIR = callers_cache


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that use it. It stays callable as plain Python."""
    return cast(Function, register_jitable(forceinline=True, **_FAST)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _: event.Event) -> None:
        if not _CompilationNotice.given:
            _CompilationNotice.given = True
            message = "compiling the CPU kernels; this takes up to a minute, and only once"
            logging.getLogger("chap").info(message)

    def on_end(self, _: event.Event) -> None:
        pass


def compilation_notice() -> AbstractContextManager[None]:
    """Tells the user if kernels called within it have to be compiled."""
    notice: AbstractContextManager[None]
    notice = event.install_listener("numba:compile", _CompilationNotice())
    return notice


@functools.cache
def _layout(fields: Any) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(get_type_hints(fields).items()), align=True)))


def record(fields: type[Fields]) -> Fields:
    """Mutable scalars for a kernel, all zero, laid out after the annotations of `fields`."""
    return cast(Fields, np.zeros(1, _layout(cast(Any, fields)))[0])


def bytes_of(fields: Any) -> NDArray[np.uint8]:
    """A view of a record's memory."""
    memory: NDArray[np.uint8] = fields.base.view(np.uint8)
    return memory
