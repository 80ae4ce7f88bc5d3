"""Model and solution files."""

from os import PathLike
from pathlib import Path

from chap.formats.lp import read_lp
from chap.formats.mps import read_mps
from chap.model import Model

_COMPRESSED = (".gz", ".bz2", ".xz")


def read_model(path: str | PathLike[str]) -> Model:
    """Read an LP file if the name ends in `.lp`, else an MPS file; either may be compressed."""
    path = Path(path)
    plain = Path(path.stem) if path.suffix.lower() in _COMPRESSED else path
    return read_lp(path) if plain.suffix.lower() == ".lp" else read_mps(path)
