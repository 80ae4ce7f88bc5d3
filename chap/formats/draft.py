"""A model under construction: what the MPS and the LP reader have in common."""

import logging
import math
from array import array
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from chap.errors import InputError
from chap.formats.text import FormatError, quote
from chap.model import Model

log = logging.getLogger("chap")


def unsupported(feature: str) -> FormatError:
    return FormatError(f"{feature} are not supported")


class Draft:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.maximize = False
        self.offset = 0.0
        self.columns: dict[str, int] = {}
        self.cost = array("d")
        self.integer: set[int] = set()
        self.lower: dict[int, float] = {}
        self.upper: dict[int, float] = {}
        self.rows: dict[str, int] = {}
        self.row_lower = array("d")
        self.row_upper = array("d")
        self.entry_row = array("i")
        self.entry_column = array("i")
        self.entry_value = array("d")
        self._warnings: dict[str, str] = {}

    def column(self, name: str) -> int:
        """The index of a column, which is created on first mention."""
        index = self.columns.setdefault(name, len(self.columns))
        if index == len(self.cost):
            self.cost.append(0.0)
        return index

    def add_row(self, name: str, lower: float, upper: float) -> int:
        if name in self.rows:
            raise FormatError(f"two rows are named {quote(name)}")
        self.rows[name] = len(self.rows)
        self.row_lower.append(lower)
        self.row_upper.append(upper)
        return self.rows[name]

    def add_entry(self, row: int, column: int, value: float) -> None:
        self.entry_row.append(row)
        self.entry_column.append(column)
        self.entry_value.append(value)

    def warn(self, text: str, example: str) -> None:
        """Note a point on which solvers differ; each kind is reported once."""
        self._warnings.setdefault(text, example)

    def finish(self) -> Model:
        names = list(self.columns)
        lower, upper = np.zeros(len(names)), np.full(len(names), np.inf)
        lower[list(self.lower)] = list(self.lower.values())
        upper[list(self.upper)] = list(self.upper.values())
        for column in np.flatnonzero(lower > upper).tolist():
            # Such a file is well formed and infeasible. A Model refuses crossed bounds, so one
            # of the two becomes a row.
            self.warn("crossed bounds make the model infeasible", names[column])
            row = self.add_row(f"upper bound of {names[column]}", -math.inf, upper[column])
            self.add_entry(row, column, 1.0)
            upper[column] = np.inf
        integer = np.zeros(len(names), bool)
        integer[list(self.integer)] = True
        entries = (self.entry_value, (self.entry_row, self.entry_column))
        matrix = sp.coo_array(entries, shape=(len(self.rows), len(names)))
        for text, example in self._warnings.items():
            log.warning("%s: %s (first at %s)", self.path, text, quote(example))
        try:
            return Model(
                self.cost,
                matrix,
                row_lower=self.row_lower,
                row_upper=self.row_upper,
                lower=lower,
                upper=upper,
                integer=integer,
                offset=self.offset,
                maximize=self.maximize,
                names=names,
                row_names=list(self.rows),
            )
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
