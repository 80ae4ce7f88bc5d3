"""C structs that are declared once, in Python, as classes with annotated fields.

A `layout.py` lists a subject's structs and constants, and `header` writes them as CUDA C++, which
a kernel gets by `#include "subject/layout.py"`. This needs neither CuPy nor a GPU.
"""

import functools
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

Element = TypeVar("Element")

LANES = 32
Int32 = Annotated[int, np.int32]
Uint64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]

_C_NAMES = {
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
    "bool": "bool",
}


class Array(Any, Generic[Element]):  # type: ignore[misc]
    """A CuPy array, which a kernel sees as a pointer."""


class ReadOnly(Any, Generic[Element]):  # type: ignore[misc]
    """The same, as a pointer to constants."""


class Lanes(Generic[Element]):
    """A value for each lane of a warp. Any other length is `Annotated[list, (type, length)]`."""


def header(*structs: type, aligned: tuple[type, ...] = (), **constants: float) -> str:
    """Those that are `aligned` to their size can be loaded by one instruction."""
    lines = [
        f"constexpr {'int' if isinstance(value, int) else 'double'} {name} = {value!r};"
        for name, value in constants.items()
    ]
    for struct in structs:
        alignment = f"__align__({dtype_of(struct).itemsize}) " if struct in aligned else ""
        fields = " ".join(_declaration(name, kind) for name, kind in _fields(struct).items())
        lines.append(f"struct {alignment}{struct.__name__} {{ {fields} }};")
        lines.append(f"static_assert(sizeof({struct.__name__}) == {dtype_of(struct).itemsize});")
    return "\n".join(lines) + "\n"


@functools.cache
def dtype_of(kind: Any) -> np.dtype[Any]:
    """Of a struct or a field, with the padding that C gives it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Array, ReadOnly):
        return np.dtype(np.uint64)
    if origin is Lanes:
        return np.dtype((arguments[0], LANES))
    if origin is Annotated:
        return np.dtype(arguments[1])  # type: ignore[no-any-return]
    if fields := _fields(kind):
        return np.dtype([(name, dtype_of(field)) for name, field in fields.items()], align=True)
    return np.dtype(kind)  # type: ignore[no-any-return]


def pack(struct: Any) -> np.void:
    """A named tuple as an argument of a kernel. Its arrays must outlive the launch."""
    kind: Any = type(struct)
    packed: np.void = np.array([_values(struct, kind)], dtype_of(kind))[0]
    return packed


def _values(value: Any, kind: Any) -> Any:
    if get_origin(kind) in (Array, ReadOnly):
        (element,) = get_args(kind)
        if not _fields(element) and value.dtype != element:  # CuPy holds structs as bytes
            raise TypeError(f"a kernel expects an array of {np.dtype(element)}, not {value.dtype}")
        return value.data.ptr
    if isinstance(value, tuple):
        return tuple(map(_values, value, _fields(kind).values()))
    return value


@functools.cache
def _fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _declaration(name: str, kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Array, ReadOnly):
        return f"{'const ' * (origin is ReadOnly)}{_c_name(arguments[0])}* {name};"
    lengths = "".join(f"[{length}]" for length in dtype_of(kind).shape)
    return f"{_c_name(kind)} {name}{lengths};"


def _c_name(kind: Any) -> str:
    return str(kind.__name__) if dtype_of(kind).names else _C_NAMES[dtype_of(kind).base.name]
