"""`milp`: CHAP behind the signature and the result of `scipy.optimize.milp`."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from chap.model.model import Model, as_vector
from chap.plugins._layer import relative_gap, solve
from chap.plugins._settings import Settings
from chap.plugins._translation import new_model
from chap.runtime.arrays import Floats
from chap.runtime.errors import InputError

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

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
    apply. Those of `chap.solve`, such as `target` and `stall`, may stand beside them.
    """
    from scipy.optimize import OptimizeResult

    model, options = _model(c, integrality, bounds, constraints), dict(options or {})
    prints = bool(options.pop("disp", False))
    preset = {} if options.pop("presolve", True) else {"preset": "competition"}
    settings = Settings.of(preset, options, prints=prints, stacklevel=2)
    result = solve(model, settings, catch_ctrl_c=False)
    status, message = OUTCOMES[result.status]
    x = None if result.status == "unbounded" else result.x
    return OptimizeResult(
        status=status,
        success=status == 0,
        message=message,
        x=x,
        fun=None if x is None else result.objective,
        mip_node_count=None if x is None else 0,
        mip_dual_bound=None if x is None else -np.inf if result.bound is None else result.bound,
        mip_gap=None if x is None else relative_gap(result.objective, result.bound),
    )


def _model(
    c: ArrayLike, integrality: ArrayLike | None, bounds: Any, constraints: Any
) -> Model | None:
    from scipy.optimize import Bounds

    cost = as_vector("c", np.atleast_1d(c))
    if not (size := len(cost)):
        raise InputError("c is empty")
    kind = _broadcast("integrality", 0 if integrality is None else integrality, size)
    if not np.isin(kind, (0, 1, 2, 3)).all():
        raise InputError("integrality takes 0, 1, 2 or 3 for each variable")
    if not isinstance(bounds, Bounds):
        with _refusing("bounds must be a Bounds, or the arguments of one"):
            bounds = Bounds(0, np.inf) if bounds is None else Bounds(*bounds)
    matrix, row_lower, row_upper = _rows(constraints, size)
    return new_model(
        cost=cost,
        matrix=matrix,
        row_lower=row_lower,
        row_upper=row_upper,
        lower=_broadcast("bounds.lb", bounds.lb, size),
        upper=_broadcast("bounds.ub", bounds.ub, size),
        integer=kind % 2,
        semicontinuous=kind >= 2,
    )


@contextmanager
def _refusing(advice: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InputError(f"{advice}: {error}") from error


def _broadcast(label: str, values: ArrayLike, size: int) -> Floats:
    return as_vector(label, np.squeeze(values) if np.size(values) == 1 else values, size)


def _rows(constraints: Any, size: int) -> tuple[sp.csr_array, Floats, Floats]:
    """One `LinearConstraint`, the arguments of one, or a sequence of either."""
    from scipy.optimize import LinearConstraint

    if constraints is None or isinstance(constraints, LinearConstraint):
        constraints = [] if constraints is None else [constraints]
    with _refusing("constraints must be LinearConstraints, or their arguments"):
        if len(constraints) == 3:
            with warnings.catch_warnings(action="ignore"), suppress(TypeError, ValueError):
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
