"""Checks in rational arithmetic that an LP is infeasible.

Farkas's ray y must price no column towards a bound that it lacks. In float64 such a price only
cancels up to rounding, and if it is not quite zero, there may be solutions far out. So y is a hint,
which `exact_cone.py` moves to where those prices have the right signs exactly.
"""

from fractions import Fraction

import numpy as np

from chap.lp.exact_cone import ExactCone, Vector
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats

# Either takes about a tenth of a second. `docs/guarantees.md` promises the first.
MOST_NONZEROS, MOST_WORK = 10_000, 30_000_000


def refutes_ray(program: LinearProgram, ray: Floats) -> bool:
    """Whether no exact ray lies near one that float64 has passed. False if that is too dear."""
    ray = np.where(np.isinf(np.where(ray > 0, program.row_lower, program.row_upper)), 0.0, ray)
    is_open = np.isinf(program.lower) | np.isinf(program.upper)
    used = program.matrix[np.flatnonzero(ray)]
    if used.nnz > MOST_NONZEROS or not is_open[used.indices].any():
        return False
    columns = np.flatnonzero(is_open)
    cone = LinearProgram(
        cost=np.zeros(len(ray)),
        offset=0.0,
        matrix=program.matrix[:, columns].T.tocsr(),
        row_lower=np.where(np.isinf(program.lower[columns]), 0.0, -np.inf),
        row_upper=np.where(np.isinf(program.upper[columns]), 0.0, np.inf),
        lower=np.where(np.isinf(program.row_upper), 0.0, -np.inf),
        upper=np.where(np.isinf(program.row_lower), 0.0, np.inf),
        integer=np.zeros(len(ray), bool),
    )
    slices = ExactCone(cone, ray).search(MOST_WORK)
    try:
        while True:
            next(slices)
    except StopIteration as finished:
        return finished.value is not None and _excess(program, finished.value) <= 0


def _excess(program: LinearProgram, ray: Vector) -> Fraction:
    """By how much the rows demand more of y'Ax than the bounds allow."""
    matrix, excess = program.matrix, Fraction(0)
    prices: Vector = {}
    for i, y in ray.items():
        excess += y * Fraction(program.row_lower[i] if y > 0 else program.row_upper[i])
        at = slice(*matrix.indptr[i : i + 2])
        for j, a in zip(matrix.indices[at].tolist(), matrix.data[at].tolist(), strict=True):
            prices[j] = prices.get(j, 0) + y * Fraction(a)
    for j, price in prices.items():
        if price:
            excess -= price * Fraction(program.upper[j] if price > 0 else program.lower[j])
    return excess
