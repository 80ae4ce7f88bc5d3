"""From OR-Tools' `MPModelProto` to CHAP's model, and the check of a solution against the proto."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.plugins._layer import is_ordered_set, is_within
from chap.plugins._translation import OBJECTIVE, as_products, by_weight, new_model


def translate(proto: Any) -> chap.Model | None:
    variables, rows = proto.variable, list(proto.constraint)
    names = [row.name for row in rows]
    products = _products(OBJECTIVE, proto.quadratic_objective)
    indicators: dict[int, tuple[int, int]] = {}
    sets: dict[int, list[list[int]]] = {1: [], 2: []}
    functions: list[chap.GeneralConstraint] = []
    for general in proto.general_constraint:
        kind = general.WhichOneof("general_constraint")
        part = getattr(general, kind)
        if kind == "indicator_constraint":
            indicators[len(rows)] = part.var_index, part.var_value
            rows.append(part.constraint)
            names.append(general.name or part.constraint.name)
        elif kind == "quadratic_constraint":
            products += _products(len(rows), part)
            rows.append(part)
            names.append(general.name)
        elif kind == "sos_constraint":
            sets[_level(part)].append(_members(part))
        else:
            functions.append(_function(kind.removesuffix("_constraint"), part))
    values = np.array([value for row in rows for value in row.coefficient], float)
    indices = np.array([j for row in rows for j in row.var_index], np.int64)
    starts = np.cumsum([0, *(len(row.var_index) for row in rows)])
    return new_model(
        (variable.name or f"variable {j}" for j, variable in enumerate(variables)),
        (name or f"constraint {i}" for i, name in enumerate(names)),
        cost=[variable.objective_coefficient for variable in variables],
        matrix=sp.csr_array((values, indices, starts), (len(rows), len(variables))),
        row_lower=[row.lower_bound for row in rows],
        row_upper=[row.upper_bound for row in rows],
        lower=[variable.lower_bound for variable in variables],
        upper=[variable.upper_bound for variable in variables],
        integer=[variable.is_integer for variable in variables],
        offset=proto.objective_offset,
        maximize=proto.maximize,
        quadratic_rows=as_products(products),
        indicators=indicators,
        sos1=sets[1],
        sos2=sets[2],
        general_constraints=functions,
    )


def first_violated(proto: Any, x: list[float]) -> str | None:
    """Of the bounds, linear rows and sets, so that a mistake in their translation cannot pass."""
    for j, variable in enumerate(proto.variable):
        if not is_within(x[j], variable.lower_bound, variable.upper_bound):
            return f"the bounds of {variable.name or f'variable {j}'}"
    for i, row in enumerate(proto.constraint):
        if not _holds(row, x):
            return row.name or f"constraint {i}"
    for i, general in enumerate(proto.general_constraint):
        holds, indicator, sos = True, general.indicator_constraint, general.sos_constraint
        if general.HasField("indicator_constraint"):
            is_on = round(x[indicator.var_index]) == indicator.var_value
            holds = not is_on or _holds(indicator.constraint, x)
        elif general.HasField("sos_constraint"):
            holds = is_ordered_set((x[j] for j in _members(sos)), _level(sos))
        if not holds:
            return general.name or f"general constraint {i}"
    return None


def _holds(row: Any, x: list[float]) -> bool:
    terms = [a * x[j] for j, a in zip(row.var_index, row.coefficient, strict=True)]
    return is_within(math.fsum(terms), row.lower_bound, row.upper_bound, sum(map(abs, terms)))


def _products(row: int, part: Any) -> list[tuple[int, int, int, float]]:
    values = part.coefficient if row == OBJECTIVE else part.qcoefficient
    return [(row, *term) for term in zip(part.qvar1_index, part.qvar2_index, values, strict=True)]


def _level(sos: Any) -> int:
    return 2 if sos.type == sos.SOS2 else 1


def _members(sos: Any) -> list[int]:
    return by_weight(sos.var_index, sos.weight) if sos.weight else list(sos.var_index)


def _function(name: Any, part: Any) -> chap.GeneralConstraint:
    operands = [part.var_index] if name == "abs" else list(part.var_index)
    constant = part.constant if name in ("min", "max") and part.HasField("constant") else None
    return chap.GeneralConstraint(name, part.resultant_var_index, operands, constant=constant)
