"""Names a direction in which a solution improves without end."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from chap.analysis.lp_runner import LpRunner
from chap.lp.rays import has_ray, recession_cone
from chap.model import Model
from chap.model.logic_check import rows_switched_off
from chap.presolve.program import LinearProgram, cost_factor
from chap.runtime.arrays import Floats

NOISE = 1e-14  # of a step, beside the largest


def find_ray(model: Model, x: Floats, lps: LpRunner) -> Generator[int, None, dict[str, float]]:
    """Steps by name, the largest first, of variables that are proven to have a ray from `x`.

    The ray with the least sum of steps moves few variables. If its proof fails, the steepest is
    tried. Empty if neither is proven.
    """
    cone = _cone_at(model, x)
    if not len(moving := np.flatnonzero(cone.lower < cone.upper)):
        return {}
    cone = cone.with_columns(moving)
    for direction in _shortest, _steepest:
        if (ray := (yield from direction(cone, lps))) is None or not ray.any():
            continue
        ray = ray / np.abs(ray).max()
        used = np.flatnonzero(np.abs(ray) > NOISE)
        if (yield from has_ray(_opened(cone).with_columns(used), ray[used])):
            used = used[np.argsort(-np.abs(ray[used]), kind="stable")]
            return {model.names[moving[j]]: float(ray[j]) for j in used}
    return {}


def _cone_at(model: Model, x: Floats) -> LinearProgram:
    """The variables of products and functions stay, and those of sets unless they are nonzero."""
    stays, products, logic = np.zeros(len(x), bool), model.products, model.logic
    stays[logic.columns()] = True
    stays &= x == 0
    stays[products.first] = stays[products.second] = True
    for constraint in logic.general:
        stays[[constraint.result, *constraint.operands]] = True
    row_lower, row_upper = model.row_lower.copy(), model.row_upper.copy()
    off = rows_switched_off(logic, x)
    row_lower[off], row_upper[off] = -np.inf, np.inf
    lower, upper = np.where(stays, x, [model.lower, model.upper])
    cost = cost_factor(model) * model.cost
    program = LinearProgram(
        cost, 0.0, model.matrix, row_lower, row_upper, lower, upper, model.integer
    )
    return recession_cone(program.with_tiny_rows_scaled())


def _opened(cone: LinearProgram) -> LinearProgram:
    """Without the unit box."""
    lower, upper = np.where(cone.lower < 0, -np.inf, 0.0), np.where(cone.upper > 0, np.inf, 0.0)
    return replace(cone, lower=lower, upper=upper)


def _shortest(cone: LinearProgram, lps: LpRunner) -> Generator[int, None, Floats | None]:
    """min |r| with c'r <= -1, where r is the difference of a rising and a falling part."""
    if not (steepness := np.abs(cone.cost).max()):
        return None
    cone, count = _opened(cone), len(cone.cost)
    cone = cone.with_added_rows(sp.csr_array(cone.cost[None] / steepness), -np.ones(1))
    split = replace(
        cone,
        cost=np.ones(2 * count),
        matrix=sp.hstack([cone.matrix, -cone.matrix], format="csr"),
        lower=np.zeros(2 * count),
        upper=np.append(cone.upper, -cone.lower),
        integer=np.zeros(2 * count, bool),
    )
    parts = (yield from lps.relaxation(split).solve(is_strict=True)).x
    return None if parts is None else parts[:count] - parts[count:]


def _steepest(cone: LinearProgram, lps: LpRunner) -> Generator[int, None, Floats | None]:
    return (yield from lps.relaxation(cone).solve(is_strict=True)).x
