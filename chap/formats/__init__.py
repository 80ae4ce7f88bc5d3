"""Model and solution files."""

import re
from os import PathLike
from pathlib import Path

from chap.formats.lp import read_lp
from chap.formats.mps import read_mps
from chap.formats.text import open_text, plain_suffix
from chap.formats.writing import write_lines
from chap.model import Model
from chap.runtime.errors import InputError

_LP_OPENING = re.compile(r"\s*+(\\|(min|max)(imi[sz]e|imum)?\s)", re.IGNORECASE)
_MPS_OPENING = re.compile(r"\s*+(\*|(name|rows|objsense)\s)", re.IGNORECASE)


def read_model(path: str | PathLike[str]) -> Model:
    """Read an MPS, LP or QPLIB file, compressed or not."""
    with open_text(Path(path)) as text:
        if plain_suffix(text.path) == ".qplib":
            from chap.formats.qplib import read_qplib

            return read_qplib(text)
        is_named_lp = plain_suffix(text.path) == ".lp"
        if _LP_OPENING.match(text.head) or (is_named_lp and not _MPS_OPENING.match(text.head)):
            return read_lp(text)
        return read_mps(text)


def write_model(path: str | PathLike[str], model: Model) -> None:
    """Write an MPS or LP file, as the suffix says, which `.gz`, `.bz2` or `.xz` may follow.

    Numbers keep all their digits. A name that the format cannot hold is changed, with a warning.
    A reader sees the old file or the new one, never a part.
    """
    from chap.formats.lp.writer import lp_lines
    from chap.formats.mps.writer import mps_lines

    path, writers = Path(path), {".lp": lp_lines, ".mps": mps_lines}
    if (lines_of := writers.get(plain_suffix(path))) is None:
        raise InputError(f"{path}: the suffix must be .mps or .lp, or that and .gz, .bz2 or .xz")
    write_lines(path, lines_of(model, path))
