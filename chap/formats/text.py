"""Turns files into lines and tokens into numbers, for every reader."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from chap.model.model import INFINITY
from chap.runtime.errors import InputError

# Names in an older 8-bit encoding pass through to solution files byte for byte.
UNDECODABLE = "surrogateescape"

LONGEST_LINE = 2**20
LONGEST_TEXT = 2**36
_BLOCK = 2**18
_FREE_EXPANSION = 2**24  # up to here, a file may be compressed as well as it likes

# How to open each, and how many times its size a file may expand to.
_COMPRESSIONS: dict[bytes, tuple[Callable[..., Any], int]] = {
    b"\x1f\x8b": (gzip.open, 100),
    b"BZh": (bz2.open, 1000),
    b"\xfd7zXZ": (lzma.open, 1000),
}
_OTHER_ARCHIVES = {b"\x28\xb5\x2f\xfd": "Zstandard", b"PK\x03\x04": "ZIP"}


class FormatError(InputError):
    """A fault on the line being read; the reader adds the file's name and the line's number."""


def locate(error: FormatError, path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: {error}" if line else f"{path}: the file is empty")


def plain_suffix(path: Path) -> str:
    """In lower case, and without that of a compression."""
    is_compressed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    return (Path(path.stem) if is_compressed else path).suffix.lower()


class _CountingReader(io.RawIOBase):
    """Counts the bytes read, which a pipe cannot tell."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.count = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.count += (count := self._file.readinto(buffer))
        return count


class Text:
    """A file whose compression and encoding are told by its first bytes. It can be read once."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self.path = path
        self._source = _CountingReader(file)
        data: Any = io.BufferedReader(self._source)
        magic, self._most_expansion = data.peek(8), math.inf
        for mark, kind in _OTHER_ARCHIVES.items():
            if magic.startswith(mark):
                raise InputError(f"{path}: {kind} is not supported; unpack the file first")
        for mark, (unpack, most_expansion) in _COMPRESSIONS.items():
            if magic.startswith(mark):
                data, self._most_expansion = unpack(data), most_expansion
        is_wide = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._text = io.TextIOWrapper(data, "utf-16" if is_wide else "utf-8-sig", UNDECODABLE)
        self.head = self._text.read(_BLOCK)

    @cached_property
    def opening(self) -> str:
        """The first lines, to tell the writer by, without the blanks that an editor may add."""
        lines = map(str.rstrip, self.head.lstrip().split("\n"))
        return "".join(f"{line}\n" for line in lines if line)

    def lines(self, longest: int = LONGEST_LINE) -> Iterator[str]:
        """Without their ends."""
        return itertools.chain.from_iterable(self._lines_by_block(longest))

    def _lines_by_block(self, longest: int) -> Iterator[list[str]]:
        unfinished, length, count = [""], 0, 0
        for block in self.blocks():
            first, *lines = block.split("\n")
            unfinished.append(first)
            if (length := length + len(first)) > longest:
                too_long = FormatError(f"the line is longer than {longest >> 20} MiB")
                raise locate(too_long, self.path, count + 1)
            if lines:
                lines.insert(0, "".join(unfinished))
                unfinished = [lines.pop()]
                length, count = len(unfinished[0]), count + len(lines)
                yield lines
        if length:
            yield ["".join(unfinished)]

    def blocks(self) -> Iterator[str]:
        block, size = self.head, 0
        while block:
            size += len(block)
            if size > max(_FREE_EXPANSION, self._most_expansion * self._source.count):
                raise InputError(
                    f"{self.path}: the file expands to more than {self._most_expansion} times its"
                    " size; if that is right, unpack it first"
                )
            if size > LONGEST_TEXT:
                raise InputError(f"{self.path}: the text is longer than {LONGEST_TEXT >> 30} GiB")
            yield block
            block = self._text.read(_BLOCK)


@contextmanager
def open_text(path: Path) -> Iterator[Text]:
    try:
        with path.open("rb") as file:
            yield Text(path, file)
    except EOFError as error:
        raise InputError(f"{path}: the compressed file is truncated") from error
    except MemoryError:
        raise InputError(f"{path}: there is not enough memory to read the file") from None
    except (OSError, zlib.error, lzma.LZMAError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def quote(token: str) -> str:
    """A token as it may appear in a one-line message, even if the file is binary."""
    return repr(token if len(token) <= 60 else token[:57] + "...")


def number(token: str) -> float:
    try:
        value = float(token)
    except ValueError:
        try:
            value = float(token.lower().replace("d", "e"))  # Fortran's exponent
        except ValueError:
            hint = "; use a decimal point" if "," in token else ""
            raise FormatError(f"{quote(token)} is not a number{hint}") from None
    if value != value or "_" in token:
        raise FormatError(f"{quote(token)} is not a number")
    return value


def is_number(token: str) -> bool:
    try:
        number(token)
    except FormatError:
        return False
    return True


def finite_number(token: str) -> float:
    value = number(token)
    if math.isinf(value):
        raise FormatError(f"{quote(token)} is not finite")
    return value


def exact_number(token: str) -> float:
    """Whole numbers stay integers, since a float would round the large ones."""
    value = finite_number(token)
    return int(token) if abs(value) < 2**60 and token.lstrip("+-").isdigit() else value


def coefficient(token: str) -> float:
    value = number(token)
    if abs(value) >= INFINITY:
        raise FormatError(f"{quote(token)} stands for infinity, which no coefficient may be")
    return value
