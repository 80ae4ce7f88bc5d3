"""Solution files in MIPLIB's format: `=obj= VALUE`, then one `NAME VALUE` line a variable."""

import os
import uuid
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from chap.arrays import Floats
from chap.feasibility import objective_value
from chap.formats.text import UNDECODABLE, FormatError, finite_number, locate, open_text, quote
from chap.model import Model, as_vector

_OBJECTIVE = "=obj="


def write_solution(path: str | PathLike[str], model: Model, x: ArrayLike) -> None:
    """Write `x` with all its digits. A reader sees the old file or the new one, never a part."""
    x = as_vector("x", x, len(model.names))
    lines = [f"{_OBJECTIVE} {objective_value(model, x)!r}\n"]
    lines += (f"{name} {value!r}\n" for name, value in zip(model.names, x.tolist(), strict=True))
    content = "".join(lines).encode(errors=UNDECODABLE)
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def read_solution(path: str | PathLike[str], model: Model) -> tuple[Floats, float | None]:
    """Return the values, zero where the file gives none, and the stated objective if any."""
    path = Path(path)
    known = {*model.names, _OBJECTIVE}
    values: dict[str, float] = {}
    with open_text(path) as text:
        for line_number, line in enumerate(text, 1):
            fields = line.strip().rsplit(maxsplit=1)
            if not fields or (fields[0].startswith("#") and fields[0] not in known):
                continue
            try:
                if len(fields) < 2:
                    raise FormatError(f"expected a name and a value, found {quote(fields[0])}")
                if fields[0] not in known:
                    raise FormatError(f"the model has no variable {quote(fields[0])}")
                if fields[0] in values:
                    raise FormatError(f"{quote(fields[0])} is given twice")
                values[fields[0]] = finite_number(fields[1])
            except FormatError as error:
                raise locate(error, path, line_number) from None
    if not values:
        raise locate(FormatError(), path, 0)
    return np.array([values.get(name, 0.0) for name in model.names]), values.get(_OBJECTIVE)
