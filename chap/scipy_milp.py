"""`milp`: CHAP behind the signature and the result of `scipy.optimize.milp`."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from chap.arrays import Floats
from chap.errors import InputError
from chap.model import Model, as_vector
from chap.result import Incumbent
from chap.running import Search

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

PASSED_ON = (
    "time_limit",
    "threads",
    "device",
    "seed",
    "work_limit",
    "workers",
    "preset",
    "cluster",
)
DEFAULT_TIME_LIMIT = 60.0
GAP_CHECK_SECONDS = 0.02
OUTCOMES = {
    "optimal": (0, "The solution is optimal."),
    "feasible": (1, "A limit was reached. The solution is feasible, but not proven optimal."),
    "unknown": (1, "A limit was reached without a solution."),
    "infeasible": (2, "The problem is infeasible."),
    "unbounded": (3, "The problem is unbounded."),
}


def milp(
    c: ArrayLike,
    *,
    integrality: ArrayLike | None = None,
    bounds: Any = None,
    constraints: Any = None,
    options: Mapping[str, Any] | None = None,
) -> "OptimizeResult":
    """Minimise `c @ x`, as `scipy.optimize.milp` does. Status 0 is given only with a proof.

    Of SciPy's options, `time_limit` (60 s unless given), `mip_rel_gap`, `presolve` and `disp`
    apply. Those of `chap.solve` may stand beside them.
    """
    from scipy.optimize import OptimizeResult

    cost, options = as_vector("c", np.atleast_1d(c)), dict(options or {})
    wanted_gap = options.pop("mip_rel_gap", None) or 0.0
    settings: dict[str, Any] = {"time_limit": DEFAULT_TIME_LIMIT}
    if options.pop("disp", False):
        settings["on_incumbent"] = _display
    if not options.pop("presolve", True):
        settings["preset"] = "competition"
    given = {name: options.pop(name) for name in PASSED_ON if name in options}
    settings |= {name: value for name, value in given.items() if value is not None}
    if options:
        warnings.warn(f"CHAP ignores these options: {', '.join(options)}", RuntimeWarning, 2)

    with Search(_model(cost, integrality, bounds, constraints), **settings) as search:
        while not search.wait(GAP_CHECK_SECONDS):
            if search.best and _gap(search.best.objective, search.bound) <= wanted_gap:
                break
    result = search.stop()
    gap = _gap(result.objective, result.bound)
    is_close_enough = result.status == "feasible" and gap <= wanted_gap
    status, message = OUTCOMES["optimal" if is_close_enough else result.status]
    x = None if result.status == "unbounded" else result.x
    return OptimizeResult(
        status=status,
        success=status == 0,
        message=message,
        x=x,
        fun=None if x is None else result.objective,
        mip_node_count=None if x is None else 0,
        mip_dual_bound=None if x is None else -np.inf if result.bound is None else result.bound,
        mip_gap=None if x is None else gap,
    )


def _display(incumbent: Incumbent) -> None:
    print(f"{incumbent.time:8.2f} s  {incumbent.objective:18.12g}  {incumbent.worker}")


def _gap(objective: float | None, bound: float | None) -> float:
    if objective is None or bound is None:
        return np.inf
    return (
        0.0 if objective == bound else (objective - bound) / abs(objective) if objective else np.inf
    )


def _model(cost: Floats, integrality: ArrayLike | None, bounds: Any, constraints: Any) -> Model:
    from scipy.optimize import Bounds

    size = len(cost)
    kind = _broadcast("integrality", 0 if integrality is None else integrality, size)
    if not np.isin(kind, (0, 1, 2, 3)).all():
        raise InputError("integrality takes 0, 1, 2 or 3 for each variable")
    bounds = Bounds(0, np.inf) if bounds is None else bounds
    bounds = bounds if isinstance(bounds, Bounds) else Bounds(*bounds)
    lower, upper = (
        _broadcast("bounds.lb", bounds.lb, size),
        _broadcast("bounds.ub", bounds.ub, size),
    )
    matrix, row_lower, row_upper = _rows(constraints, size)

    # SciPy calls crossed bounds infeasible, where a `Model` refuses them.
    is_off = (kind >= 2) & (lower > upper)
    lower[is_off] = upper[is_off] = 0.0
    if (lower > upper).any() or (row_lower > row_upper).any():
        return Model(cost, np.zeros((1, size)), row_lower=1)
    return Model(
        cost,
        matrix,
        row_lower=row_lower,
        row_upper=row_upper,
        lower=lower,
        upper=upper,
        integer=kind % 2,
        semicontinuous=kind >= 2,
    )


def _broadcast(label: str, values: ArrayLike, size: int) -> Floats:
    return as_vector(label, np.squeeze(values) if np.size(values) == 1 else values, size)


def _rows(constraints: Any, size: int) -> tuple[sp.csr_array, Floats, Floats]:
    """One `LinearConstraint`, the arguments of one, or a sequence of either."""
    from scipy.optimize import LinearConstraint

    if constraints is None or isinstance(constraints, LinearConstraint):
        constraints = [] if constraints is None else [constraints]
    elif len(constraints) == 3:
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(TypeError, ValueError):
            constraints = [LinearConstraint(*constraints)]
    parts = [
        part if isinstance(part, LinearConstraint) else LinearConstraint(*part)
        for part in constraints
    ]
    matrices = [sp.csr_array(part.A) for part in parts]
    if any(matrix.shape[1] != size for matrix in matrices):
        raise InputError(f"each constraint's matrix must have {size} columns")
    return (
        sp.vstack([sp.csr_array((0, size)), *matrices], format="csr"),
        np.concatenate([[], *(part.lb for part in parts)]),
        np.concatenate([[], *(part.ub for part in parts)]),
    )
