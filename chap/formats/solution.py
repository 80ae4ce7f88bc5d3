"""Solution files. CHAP writes MIPLIB's format: `=obj= VALUE`, then `NAME VALUE` for each variable.

It also reads those of Gurobi, SCIP and HiGHS, which differ in their headers and extra fields.
"""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from chap.arrays import Floats
from chap.errors import InputError
from chap.feasibility import objective_value
from chap.formats.text import UNDECODABLE, FormatError, finite_number, locate, open_text, quote
from chap.model import Model, as_vector

_OBJECTIVE = "=obj="
_STATED_OBJECTIVE = re.compile(r"(?:# Objective value =|objective value:)\s*(\S+)")  # Gurobi, SCIP
_SCIP_COST = re.compile(r"\s+\(obj:[^()]*\)$")
_HIGHS_COLUMNS = re.compile(r"# Columns (-?\d+)\b")

# Formatting holds the GIL and would slow a running search, so only changed values are formatted.
_last_written: WeakKeyDictionary[Model, tuple[Floats, list[str]]] = WeakKeyDictionary()


def write_solution(path: str | PathLike[str], model: Model, x: ArrayLike) -> None:
    """Write `x` with all its digits. A reader sees the old file or the new one, never a part."""
    x = as_vector("x", x, len(model.names))
    text = f"{_OBJECTIVE} {objective_value(model, x)!r}\n" + "".join(_value_lines(model, x))
    content = text.encode(errors=UNDECODABLE)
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


def _value_lines(model: Model, x: Floats) -> list[str]:
    before, lines = _last_written.get(model) or (np.full(len(x), np.nan), [""] * len(x))
    lines, changed = lines.copy(), np.flatnonzero(x != before)
    for j, value in zip(changed.tolist(), x[changed].tolist(), strict=True):
        lines[j] = f"{model.names[j]} {value!r}\n"
    _last_written[model] = x, lines
    return lines


def read_solution(
    path: str | PathLike[str], model: Model, *, missing: float = 0.0
) -> tuple[Floats, float | None]:
    """Return the values, `missing` where the file gives none, and the stated objective if any."""
    path, known = Path(path), {*model.names, _OBJECTIVE}
    values: dict[str, float] = {}
    with open_text(path) as text:
        for line_number, line in _as_miplib(text):
            fields = line.rsplit(maxsplit=1)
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
        raise InputError(f"{path}: the file is empty, or holds no solution")
    return np.array([values.get(name, missing) for name in model.names]), values.get(_OBJECTIVE)


def _as_miplib(text: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The numbered lines, with what other solvers add taken out."""
    lines = enumerate(map(str.strip, text), 1)
    for number, line in lines:
        if number == 1 and line == "Model status":
            yield from _from_highs(lines)
            return
        if stated := _STATED_OBJECTIVE.fullmatch(line):
            yield number, f"{_OBJECTIVE} {stated[1]}"
        elif not line.startswith(("solution status:", "no solution available")):
            yield number, _SCIP_COST.sub("", line)


def _from_highs(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The first table of columns. A negative count marks a sparse one, with indices."""
    stated = []
    for number, line in lines:
        if line.startswith("Objective "):
            stated = [(number, line.replace("Objective", _OBJECTIVE))]
        elif line.startswith("# Dual"):
            return
        elif header := _HIGHS_COLUMNS.match(line):
            yield from stated
            count = int(header[1])
            for _, (number, line) in zip(range(abs(count)), lines, strict=False):
                yield number, line.rpartition(" ")[0] if count < 0 else line
            return
