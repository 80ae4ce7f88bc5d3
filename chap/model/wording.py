"""A model's rows and bounds as short lines of text, for people to read."""

import math

import numpy as np

from chap.model.model import Model

MOST_TERMS = 6


def row_text(model: Model, row: int) -> str:
    """As in `demand: 2 x - y >= 4`. A long sum is cut short."""
    lower, upper, text = model.row_lower[row], model.row_upper[row], _sum_text(model, row)
    if lower == upper:
        text = f"{text} = {upper:.10g}"
    elif math.isinf(upper):
        text = f"{text} >= {lower:.10g}"
    else:
        text = f"{lower:.10g} <= " * math.isfinite(lower) + f"{text} <= {upper:.10g}"
    indicators = model.logic.indicators
    for at in np.flatnonzero(indicators.row == row):
        text += f" if {model.names[indicators.column[at]]} = {indicators.value[at]:g}"
    return f"{model.row_names[row]}: {text}"


def lower_bound_text(model: Model, column: int) -> str:
    return f"{model.names[column]} >= {model.lower[column]:.10g}"


def upper_bound_text(model: Model, column: int) -> str:
    return f"{model.names[column]} <= {model.upper[column]:.10g}"


def _sum_text(model: Model, row: int) -> str:
    names, matrix = model.names, model.matrix
    entries = slice(*matrix.indptr[row : row + 2])
    terms = [
        (value, names[j])
        for value, j in zip(matrix.data[entries], matrix.indices[entries], strict=True)
    ]
    products = zip(*model.products.where(model.products.row == row), strict=True)
    terms += [(value, f"{names[i]} * {names[j]}") for _, i, j, value in products]
    words = [
        ("- " if value < 0 else "+ " * (at > 0))
        + f"{abs(value):.10g} " * int(abs(value) != 1)
        + name
        for at, (value, name) in enumerate(terms[:MOST_TERMS])
    ]
    words += [f"... ({len(terms):,} terms)"] * (len(terms) > MOST_TERMS)
    return " ".join(words) or "0"
