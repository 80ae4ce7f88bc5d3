"""From another library's arrays and names to a `chap.Model`."""

from __future__ import annotations  # `chap.milp` imports this while `chap` is being imported

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

import chap
from chap.model.model import (
    bounds_cross,  # not public, but the rule must be the one that Model applies
)
from chap.model.products import OBJECTIVE as OBJECTIVE
from chap.model.products import Products

Member = TypeVar("Member")


def new_model(
    names: Iterable[object] | None = None, row_names: Iterable[object] | None = None, **data: Any
) -> chap.Model | None:
    """A model from the arguments of `chap.Model`, or None if crossed bounds make it infeasible.

    The names serve messages only, so they may repeat.
    """
    is_empty = bounds_cross(data["lower"], data["upper"])
    if (is_zero := is_empty & data.get("semicontinuous", False)).any():
        data |= {side: np.where(is_zero, 0.0, data[side]) for side in ("lower", "upper")}
    if (is_empty & ~is_zero).any() or bounds_cross(data["row_lower"], data["row_upper"]).any():
        return None
    return chap.Model(
        **data,
        names=None if names is None else _distinct(names),
        row_names=None if row_names is None else _distinct(row_names),
    )


def host_model(
    names: Callable[[], tuple[Iterable[object] | None, Iterable[object] | None]], **data: Any
) -> chap.Model | None:
    """As `new_model`, but the names, which are slow to fetch, are fetched only for an error."""
    try:
        return new_model(**data)
    except chap.InputError:
        return new_model(*names(), **data)


def as_products(terms: Sequence[tuple[int, int, int, Any]]) -> Products:
    """For `quadratic_rows`. A term is its row or `OBJECTIVE`, two columns and a coefficient."""
    table = np.array(terms, float).reshape(-1, 4).T
    row, first, second = table[:3].astype(np.int64)
    return Products(row, first, second, table[3])


def by_weight(members: Iterable[Member], weights: Iterable[Any]) -> list[Member]:
    """The members of a special ordered set, in its order."""
    pairs = sorted(zip(members, weights, strict=True), key=lambda pair: float(pair[1]))
    return [member for member, _ in pairs]


def _distinct(names: Iterable[object]) -> list[str]:
    """Each on one line, and a repeated one with its place, as in "x", "x #2"."""
    seen: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        label = " ".join(str(name or "").split()) or f"#{place}"
        while label in seen:
            label += f" #{place}"
        seen[label] = None
    return list(seen)
