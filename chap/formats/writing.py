"""What the MPS and the LP writer have in common."""

import bz2
import itertools
import logging
import lzma
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chap.formats.text import UNDECODABLE, quote
from chap.model.model import Model
from chap.model.products import OBJECTIVE, Products
from chap.runtime.arrays import Flags, Floats
from chap.runtime.atomic import write_atomically

log = logging.getLogger("chap")

LONGEST_NAME = 255  # in bytes; Gurobi and CPLEX take no more
FUNCTIONS = {"min": "MIN", "max": "MAX", "abs": "ABS", "and": "AND", "or": "OR", "piecewise": "PWL"}

_LINES_AT_ONCE = 20_000
_COMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": lambda: zlib.compressobj(wbits=31),  # 31 asks for gzip's header
    ".bz2": bz2.BZ2Compressor,
    ".xz": lzma.LZMACompressor,
}


def write_lines(path: Path, lines: Iterator[str]) -> None:
    parts: Iterable[bytes] = (
        "\n".join([*batch, ""]).encode(errors=UNDECODABLE)
        for batch in iter(lambda: list(itertools.islice(lines, _LINES_AT_ONCE)), [])
    )
    if new_compressor := _COMPRESSORS.get(path.suffix.lower()):
        parts = _compressed(parts, new_compressor())
    write_atomically(path, parts)


def digits(value: float) -> str:
    """The shortest text that reads back as the value. Every reader takes 1e+30 as infinite."""
    return repr(min(max(float(value), -1e30), 1e30) + 0.0).removesuffix(".0")


def all_digits(values: Floats, text_of: Callable[[float], str] = digits) -> list[str]:
    """Most values recur, and are formatted only once."""
    distinct, places = np.unique(values, return_inverse=True)
    return list(np.array([text_of(value) for value in distinct.tolist()], object)[places])


def unused(name: str, taken: Container[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def with_legal_names(model: Model, legal: Callable[[str], str], path: Path) -> Model:
    """`legal` returns a name that the format can hold: the same one, if it can."""
    return model.replace(
        names=_legal_names(model.names, legal, "variables", path),
        row_names=_legal_names(model.row_names, legal, "rows", path),
    )


def is_ranged(model: Model) -> Flags:
    lower, upper = model.row_lower, model.row_upper
    return np.asarray(np.isfinite(lower) & np.isfinite(upper) & (lower < upper))


def with_rows_split(model: Model, chosen: Flags) -> Model:
    """Each chosen row keeps its lower side. A copy after the last row gets the upper one."""
    if not len(rows := np.flatnonzero(chosen)):
        return model
    copy_of = len(chosen) + np.cumsum(chosen) - 1
    names = dict.fromkeys(model.row_names)
    for row in rows.tolist():
        names[unused(f"{_shortened(model.row_names[row])}_upper", names)] = None
    products = model.products.where(model.products.row != OBJECTIVE)
    copied = products.where(chosen[products.row])
    indicators = model.indicators
    return model.replace(
        matrix=model.matrix[np.append(np.arange(len(chosen)), rows)],
        row_lower=np.append(model.row_lower, np.full(len(rows), -np.inf)),
        row_upper=np.append(np.where(chosen, np.inf, model.row_upper), model.row_upper[rows]),
        row_names=list(names),
        quadratic_rows=Products.joined([products, copied._replace(row=copy_of[copied.row])]),
        indicators=indicators | {copy_of[row]: on for row, on in indicators.items() if chosen[row]},
    )


def products_by_row(model: Model) -> dict[int, list[tuple[str, str, float]]]:
    """Each with the names of its two variables."""
    names, by_row = model.names, dict[int, list[tuple[str, str, float]]]()
    for row, first, second, value in zip(*(part.tolist() for part in model.products), strict=True):
        by_row.setdefault(row, []).append((names[first], names[second], value))
    return by_row


def ordered_sets(model: Model) -> list[tuple[str, tuple[int, ...]]]:
    """Each with its type."""
    return [("S1", members) for members in model.sos1] + [("S2", members) for members in model.sos2]


def _compressed(parts: Iterable[bytes], compressor: Any) -> Iterator[bytes]:
    yield from map(compressor.compress, parts)
    yield compressor.flush()


def _shortened(name: str) -> str:
    """With room for a suffix."""
    return name.encode(errors=UNDECODABLE)[: LONGEST_NAME - 20].decode(errors="ignore")


def _legal_names(
    names: Sequence[str], legal: Callable[[str], str], kind: str, path: Path
) -> list[str]:
    """Those that are legal stay, and the others avoid them and each other."""
    written = [legal(name) for name in names]
    for at, name in enumerate(written):
        if len(name.encode(errors=UNDECODABLE)) > LONGEST_NAME - 12 * (name != names[at]):
            written[at] = _shortened(name)
    changed = [at for at, name in enumerate(names) if written[at] != name]
    if changed:
        taken = set(names)
        for at in changed:
            if written[at] in taken:
                written[at] = unused(f"{written[at]}_{at}", taken)
            taken.add(written[at])
        example = f"{quote(names[changed[0]])} became {quote(written[changed[0]])}"
        text = "%s: the format cannot hold the names of %d of the %s; for example, %s"
        log.warning(text, path, len(changed), kind, example)
    return written
