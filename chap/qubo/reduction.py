"""Preprocessing: fixes dominated variables, and splits a QUBO into its connected components."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from chap.qubo.resources import Resources
from chap.qubo.terms import States, Terms
from chap.runtime.arrays import Ints, Numbers


def fix_dominated(terms: Terms, resources: Resources) -> tuple[States, Ints, Terms]:
    """Fix each variable for which one value is never worse, until none is left.

    With linear terms c and pair terms q, x_i = 0 if c_i + Σ min(q_ij, 0) >= 0, and x_i = 1 if
    c_i + Σ max(q_ij, 0) <= 0. Glover, Lewis and Kochenberger (arXiv 1705.09545) treat such rules.

    Returns the fixed values, the free variables and their terms. Some lowest state survives.
    """
    resources.abandon_if_late(terms.entries)
    lowest = terms.linear + _row_sums(terms.pairs, terms.pairs.data.clip(max=0))
    highest = terms.linear + _row_sums(terms.pairs, terms.pairs.data.clip(min=0))
    fixed, is_free = np.zeros(terms.size, np.uint8), np.ones(terms.size, bool)
    touched = np.arange(terms.size)
    while len(decided := touched[(lowest[touched] >= 0) | (highest[touched] <= 0)]):
        resources.abandon_if_late(len(decided) * terms.entries // terms.size)
        fixed[decided], is_free[decided] = lowest[decided] < 0, False
        rows = terms.pairs[decided]
        certain = rows.data * np.repeat(fixed[decided], np.diff(rows.indptr))
        np.add.at(lowest, rows.indices, certain - rows.data.clip(max=0))
        np.add.at(highest, rows.indices, certain - rows.data.clip(min=0))
        touched = np.sort(rows.indices[is_free[rows.indices]])
        touched = touched[np.diff(touched, prepend=-1) > 0]
    resources.abandon_if_late(terms.entries)
    free = np.flatnonzero(is_free)
    return fixed, free, Terms(terms.fields(fixed), terms.pairs).among(free)


def _row_sums(pattern: sp.csr_array, values: Numbers) -> Numbers:
    matrix = sp.csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)
    sums: Numbers = matrix @ np.ones(pattern.shape[1], values.dtype)
    return sums


def components(terms: Terms, resources: Resources) -> tuple[Ints, Ints]:
    """The variables by groups that share no term, smallest group first, and the groups' sizes."""
    if terms.size == 0:
        return np.arange(0), np.arange(0)
    resources.abandon_if_late(terms.entries + 5 * terms.size)
    # In a symmetric graph the strong components are the components, and need no transpose.
    labels = connected_components(terms.pairs, connection="strong")[1]
    resources.abandon_if_late(5 * terms.size)
    sizes = np.bincount(labels)
    return np.argsort(sizes[labels] * len(sizes) + labels, kind="stable"), np.sort(sizes)
