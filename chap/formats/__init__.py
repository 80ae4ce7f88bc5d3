"""Model and solution files."""

from os import PathLike
from pathlib import Path

from chap.formats.lp import read_lp
from chap.formats.mps import read_mps
from chap.formats.text import plain_suffix
from chap.model import Model


def read_model(path: str | PathLike[str]) -> Model:
    """Read an LP file if the name ends in `.lp`, else an MPS file; either may be compressed."""
    path = Path(path)
    return read_lp(path) if plain_suffix(path) == ".lp" else read_mps(path)
