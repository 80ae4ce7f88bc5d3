"""The way of writing Numba that runs as fast as C++.

Kernels take named tuples of arrays, allocate nothing and count no references. Their helpers are
inlined by force. Indices are stored unsigned, which spares the check for negative ones.
"""

import functools
from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeVar, cast, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from chap.kernels.cpu.jit.dispatch import UNDECLARED, Kernel

Function = TypeVar("Function", bound=Callable[..., Any])
Fields = TypeVar("Fields")


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL.

    It takes numbers, arrays, records and tuples of them, by position, and returns numbers.
    """
    return cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that use it. It stays callable as plain Python."""
    UNDECLARED.append((function, function, True))
    return function


def subroutine(function: Function) -> Function:
    """Likewise for a long helper, which need not be inlined."""
    UNDECLARED.append((function, function, False))
    return function


def _attribute(name: str) -> property:
    return property(itemgetter(name), lambda scalars, value: scalars.__setitem__(name, value))


@functools.cache
def _layout(fields: Any) -> np.dtype[Any]:
    kinds = [
        (name, (items[0], len(items)) if (items := get_args(kind)) else kind)
        for name, kind in get_type_hints(fields).items()
    ]
    # Like `np.record`, whose attributes take five times as long, and hold the GIL meanwhile.
    attributes = {name: _attribute(name) for name, _ in kinds}
    scalar = type(fields.__name__, (np.void,), {"__slots__": (), **attributes})
    return np.dtype((scalar, np.dtype(kinds, align=True)))


def record(fields: type[Fields], **values: object) -> Fields:
    """Mutable scalars for a kernel, laid out after the annotations of `fields`; zero by default."""
    scalars = np.zeros(1, _layout(cast(Any, fields)))[0]
    for name, value in values.items():
        scalars[name] = value
    return cast(Fields, scalars)


def as_record(parameters: Fields) -> Fields:
    """A dataclass of numbers, and of tuples of a fixed length, in the form that kernels read."""
    return record(type(parameters), **vars(parameters))


def bytes_of(fields: Any) -> NDArray[np.uint8]:
    """A view of a record's memory."""
    memory: NDArray[np.uint8] = fields.base.view(np.uint8)
    return memory
