"""Neighbourhoods in which a quadratic model is linear, or nearly so.

A cover holds a variable of each product, so fixing it leaves a linear problem, as in the undercover
heuristic of Mexi et al. (arXiv 2508.01299). Narrowing its bounds leaves a tight linearisation.
"""

from dataclasses import replace

import numpy as np

from chap.model.products import NO_PRODUCTS, Products
from chap.presolve.formulation import Formulation
from chap.presolve.reformulation.extension import with_linear_terms
from chap.presolve.reformulation.linearisation import Linearisation
from chap.runtime.arrays import Flags, Floats


def draw_cover(products: Products, columns: int, random: np.random.Generator) -> Flags:
    """The complement of a random maximal independent set."""
    first, second = products.first, products.second
    is_in_cover, is_open = np.zeros(columns, bool), np.ones(columns, bool)
    is_in_cover[first[first == second]] = True
    degree = np.bincount(np.append(first, second), minlength=columns)
    # Of two bipartite halves, either should be the cover now and then.
    rank = np.argsort(np.lexsort((random.random(columns), random.choice([-1, 1]) * degree)))
    while (is_open := is_open & ~is_in_cover).any():
        is_live = is_open[first] & is_open[second]
        first, second = first[is_live], second[is_live]
        is_freed = is_open.copy()
        is_freed[np.where(rank[first] < rank[second], second, first)] = False
        is_in_cover[second[is_freed[first]]] = is_in_cover[first[is_freed[second]]] = True
        is_open &= ~is_freed
    return is_in_cover


def around(quadratic: Formulation, x: Floats, cover: Flags, radius: float) -> Formulation | None:
    """The cover stays within this part of its bounds' width of x. None if that is too large."""
    program, products = quadratic.program, quadratic.products
    x = x[: len(program.cost)]
    x = np.clip(np.where(program.integer, np.round(x), x), program.lower, program.upper)
    room = radius * np.minimum(program.upper - program.lower, 10 * (1 + np.abs(x)))
    room = np.where(cover, np.where(program.integer, np.ceil(room), room), np.inf)
    lower, upper = np.maximum(program.lower, x - room), np.minimum(program.upper, x + room)
    program = replace(program, lower=lower, upper=upper)
    narrowed = replace(quadratic, program=program, allows_proofs=False, is_relaxation=True)
    if radius:
        linearisation = Linearisation(narrowed)
        return None if linearisation.is_too_large else linearisation.formulation()
    is_first = cover[products.first]
    fixed = np.where(is_first, products.first, products.second)
    other = np.where(is_first, products.second, products.first)
    program = with_linear_terms(program, products.row, other, products.value * x[fixed])
    return replace(narrowed, program=program.with_tiny_rows_scaled(), products=NO_PRODUCTS)
