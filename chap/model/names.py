"""The names of a model's rows or columns."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from chap.model.numbers import as_indices
from chap.runtime.arrays import Ints
from chap.runtime.errors import InputError

_CHARACTERS_AT_ONCE = 200_000  # splitting holds the GIL, which a running search needs to stop


class PackedNames(str):
    """One name a line, from a reader that has checked that they are valid and distinct."""


class Names:
    """Kept in one string until they are needed. As objects, they can outweigh the matrix."""

    def __init__(self, label: str, names: Sequence[str] | None, prefix: str, count: int) -> None:
        self.count, self._prefix = count, prefix
        self._packed = None if names is None else _pack(label, names, count)

    @property
    def given(self) -> PackedNames | None:
        """As the argument for another model."""
        return PackedNames(self._packed) if self._packed else None

    def unpack(self) -> tuple[str, ...]:
        if not self._packed:
            return tuple(f"{self._prefix}{index}" for index in range(self.count))
        return tuple(chain.from_iterable(_split_in_stretches(self._packed)))

    def find(self, label: str, keys: Collection[str | int]) -> Ints:
        """The index of each key, which is a name, or an index already."""
        named = [key for key in keys if isinstance(key, str)]
        index = {name: at for at, name in enumerate(self.unpack())} if named else {}
        if unknown := [name for name in named if name not in index]:
            raise InputError(f"{label}: the model has no {unknown[0]!r}")
        places = [index[key] if isinstance(key, str) else key for key in keys]
        return as_indices(label, places, self.count)


def _split_in_stretches(packed: str) -> Iterator[list[str]]:
    start = 0
    while (end := packed.find("\n", start + _CHARACTERS_AT_ONCE)) >= 0:
        yield packed[start:end].split("\n")
        start = end + 1
    yield packed[start:].split("\n")


def _pack(label: str, names: Sequence[str], count: int) -> str:
    if isinstance(names, PackedNames):
        if names and names.count("\n") + 1 != count:
            raise InputError(f"{label} must hold {count} different names")
        return names
    try:
        names = list(names)
        packed = "\n".join(names)
    except TypeError:
        raise InputError(f"{label} must hold strings") from None
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"{label} must hold {count} different names")
    # A solution file could not tell such names apart.
    has_breaks = "\r" in packed or packed.count("\n") > max(count - 1, 0)
    if has_breaks or not all(names) or list(map(str.strip, names)) != names:
        raise InputError(f"{label} may not be empty, hold a line break, or start or end in a space")
    return packed
