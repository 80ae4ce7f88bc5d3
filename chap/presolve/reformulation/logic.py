"""The stack of transforms that turns a model's logic into rows, and keeps its products."""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from chap.model import Model
from chap.model.products import OBJECTIVE, Products
from chap.presolve.formulation import Formulation
from chap.presolve.program import LinearProgram, cost_factor
from chap.presolve.reformulation.big_m import with_big_ms
from chap.presolve.reformulation.bounds import ROUNDING, propagate
from chap.presolve.reformulation.epigraph import without_epigraphs
from chap.presolve.reformulation.extension import Extension, Unless, with_linear_terms
from chap.presolve.reformulation.general import add_choices, add_linear_parts, result_range
from chap.presolve.reformulation.sets import add_sos1, add_sos2
from chap.presolve.semicontinuous import Switches
from chap.runtime.arrays import Floats

_NESTING = 10  # of general constraints, through which bounds are passed on


def reformulate(model: Model, reach: float, cutoff: float = math.inf) -> Formulation:
    """See `big_m` for the reach. The cutoff, which some solution must meet, may spare a guess."""
    program, products = _without_binary_squares(LinearProgram.unscaled(model), model)
    program, products, epigraphs = without_epigraphs(program, products, model)
    formulation = Formulation(model, Switches(model), program, products, epigraphs)
    if model.logic.size:
        extension = Extension(program)
        for row, (binary, value) in model.indicators.items():
            extension.conditions[row] = Unless.differs(binary, value)
        add_linear_parts(extension, model.general_constraints)
        least, most = _implied_bounds(extension, model, products, cutoff)
        extension.least, extension.most = least.tolist(), most.tolist()
        add_choices(extension, model)
        add_sos1(extension, model.sos1)
        add_sos2(extension, model.sos2)
        big_m = with_big_ms(extension, products, reach)
        formulation = replace(
            formulation,
            program=big_m.program,
            products=big_m.products,
            transforms=(*epigraphs, *extension.transforms),
            allows_proofs=not big_m.is_inexact or reach == math.inf,
            is_relaxation=big_m.is_inexact and reach == math.inf,
            largest_m=big_m.largest,
        )
    if formulation.products.size:
        return formulation
    return replace(formulation, program=formulation.program.with_tiny_rows_scaled())


def _without_binary_squares(program: LinearProgram, model: Model) -> tuple[LinearProgram, Products]:
    """The products are in the program's terms: minimised, and scaled as its cost is."""
    factor = np.where(model.products.row == OBJECTIVE, cost_factor(model), 1.0)
    products = model.products._replace(value=factor * model.products.value)
    is_linear = (products.first == products.second) & program.is_binary()[products.first]
    if is_linear.any():
        row, column, _, value = products.where(is_linear)
        program = with_linear_terms(program, row, column, value)
    return program, products.where(~is_linear)


def _implied_bounds(
    extension: Extension, model: Model, products: Products, cutoff: float
) -> tuple[Floats, Floats]:
    """By the linear rows that always hold, and by the ranges of functions."""
    program = extension.program()
    if cutoff < math.inf and OBJECTIVE not in products.row:
        program = program.with_added_rows(
            sp.csr_array(program.cost[None]), np.array([cutoff - program.offset])
        )
    others = np.append(products.row, list(extension.conditions))
    program = program.with_rows(np.setdiff1d(np.arange(len(program.row_lower)), others))
    least, most = program.lower.copy(), program.upper.copy()
    for _ in range(_NESTING):
        propagate(program, least, most)
        missing = np.isinf([least, most]).sum()
        for constraint in model.general_constraints:
            low, high = result_range(constraint, least, most)
            if constraint.function == "piecewise":
                low, high = low - ROUNDING * abs(low), high + ROUNDING * abs(high)
            if low <= most[constraint.result] and least[constraint.result] <= high:
                least[constraint.result] = max(least[constraint.result], low)
                most[constraint.result] = min(most[constraint.result], high)
        if np.isinf([least, most]).sum() == missing:
            break
    return least, most
