"""The quadratic terms of a model."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from chap.model.numbers import as_finite, as_indices, as_reals
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.errors import InputError

OBJECTIVE = -1  # in place of a row's index


class Products(NamedTuple):
    """Terms value * x[first] * x[second], each in a row or in the objective."""

    row: Ints
    first: Ints
    second: Ints
    value: Floats

    @classmethod
    def of(cls, cost: Any, rows: "Mapping[int, Any] | Products | None", shape: Any) -> "Products":
        """From the arguments of `Model`. A reader may give all terms in place of the rows'."""
        parts = [NO_PRODUCTS]
        if cost is not None:
            parts.append(_of_matrix("quadratic_cost", OBJECTIVE, cost, shape[1]))
        if isinstance(rows, Products):
            if (rows.row >= shape[0]).any() or (
                np.maximum(rows.first, rows.second) >= shape[1]
            ).any():
                raise InputError("quadratic_rows holds a term outside the matrix")
            parts.append(rows._replace(value=as_finite("a quadratic term", rows.value)))
        elif isinstance(rows, Mapping):
            for row in as_indices("quadratic_rows", list(rows), shape[0]).tolist():
                parts.append(_of_matrix(f"quadratic_rows[{row}]", row, rows[row], shape[1]))
        elif rows is not None:
            raise InputError("quadratic_rows must map the indices of rows to matrices")
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Iterable["Products"]) -> "Products":
        return cls._make(map(np.concatenate, zip(*parts, strict=True))).merged()

    @property
    def size(self) -> int:
        return len(self.value)

    def merged(self) -> "Products":
        """Sorted, with first <= second, each pair once in a row, and no zeros."""
        if not self.size:
            return NO_PRODUCTS
        low, high = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        order = np.lexsort((high, low, self.row))
        places = np.array([self.row, low, high], np.int64)[:, order]
        starts = np.flatnonzero(np.diff(places, prepend=-2).any(axis=0))
        row, first, second = places[:, starts]
        value = np.add.reduceat(self.value[order], starts)
        return Products(row, first, second, value).where(value != 0)

    def where(self, chosen: Flags | Ints) -> "Products":
        return Products(
            self.row[chosen], self.first[chosen], self.second[chosen], self.value[chosen]
        )

    def terms(self, x: Floats) -> Floats:
        return self.value * x[self.first] * x[self.second]

    def by_row(self, terms: Floats, rows: int) -> Floats:
        """The sum in each row of one number for each term. The objective's are left out."""
        return np.bincount(self.row - OBJECTIVE, terms, rows + 1)[1:].astype(float, copy=False)

    def matrix(self, row: int, columns: int) -> sp.coo_array:
        """Upper triangular. The terms must be merged."""
        part = slice(*np.searchsorted(self.row, [row, row + 1]))
        places = self.first[part], self.second[part]
        return sp.coo_array((self.value[part], places), (columns, columns), copy=True)


_NONE = np.zeros(0, np.int64)
NO_PRODUCTS = Products(_NONE, _NONE, _NONE, np.zeros(0))


def _of_matrix(label: str, row: int, values: Any, columns: int) -> Products:
    source: Any = values if sp.issparse(values) else as_reals(label, values)
    if source.shape != (columns, columns):
        raise InputError(f"{label} has shape {source.shape}, expected ({columns}, {columns})")
    entries = sp.coo_array(source)
    value = as_finite(label, entries.data)
    return Products(np.full(entries.nnz, row), entries.row, entries.col, value)
