"""Turns files into lines and tokens into numbers, for every reader."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from chap.errors import InputError

# Names in an older 8-bit encoding pass through to solution files byte for byte.
UNDECODABLE = "surrogateescape"

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ZSTANDARD = b"\x28\xb5\x2f\xfd"


class FormatError(InputError):
    """A fault on the line being read; the reader adds the file's name and the line's number."""


def locate(error: FormatError, path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: {error}" if line else f"{path}: the file is empty")


def plain_suffix(path: Path) -> str:
    """In lower case, and without that of a compression."""
    is_compressed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    return (Path(path.stem) if is_compressed else path).suffix.lower()


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a text file whose compression and encoding are told by its first bytes."""
    try:
        with path.open("rb") as raw:
            head = raw.peek(8)
            if head.startswith(_ZSTANDARD):
                raise InputError(f"{path}: Zstandard is not supported; unpack the file first")
            unpack = next(
                (f for magic, f in _DECOMPRESSORS.items() if head.startswith(magic)), None
            )
            data = unpack(raw) if unpack else raw
            wide = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            with io.TextIOWrapper(data, "utf-16" if wide else "utf-8-sig", UNDECODABLE) as text:
                yield text
                while text.read(1 << 20):  # a compressed file's checksum comes last
                    pass
    except EOFError as error:
        raise InputError(f"{path}: the compressed file is truncated") from error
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


def finite_number(token: str) -> float:
    value = number(token)
    if math.isinf(value):
        raise FormatError(f"{quote(token)} is not finite")
    return value
