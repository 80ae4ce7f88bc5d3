"""Model and solution files."""

import re
from os import PathLike
from pathlib import Path

from chap.formats.lp import read_lp
from chap.formats.mps import read_mps
from chap.formats.text import open_text, plain_suffix
from chap.model import Model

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
