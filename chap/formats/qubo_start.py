"""Reads a QUBO's start: zeros and ones, or what `chap qubo` has printed."""

import json
import re
from pathlib import Path
from typing import Any

from chap.formats.qubo_arrays import read_npy
from chap.formats.text import FormatError, number, open_text, plain_suffix
from chap.runtime.errors import InputError

_PRINTED = re.compile(r"(?:optimal|feasible), .*\s*([01]*)")


def read_start(path: Path) -> Any:
    """The values, which the caller checks."""
    if plain_suffix(path) == ".npy":
        return read_npy(path)
    with open_text(path) as text:
        content = "".join(text.blocks()).strip()
    try:
        return _values(content)
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None


def _values(content: str) -> Any:
    if content.startswith("{"):
        try:
            return json.loads(content)["x"]
        except (KeyError, RecursionError, ValueError):
            raise FormatError('expected a JSON object with "x"') from None
    if printed := _PRINTED.match(content):
        content = printed[1]
    fields = re.findall(r'[^\s,;"\[\]]+', content)
    is_bit_string = len(fields) == 1 and not fields[0].strip("01")
    return [number(field) for field in (fields[0] if is_bit_string else fields)]
