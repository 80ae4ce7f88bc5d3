"""Checks a point on the user's model, with code that shares nothing with the search."""

from typing import NamedTuple

from chap.model import Model
from chap.model.feasibility import certify, largest_excess, varying_objective
from chap.presolve.program import cost_factor
from chap.runtime.arrays import Floats

EXACT = 1e-10  # a row violated by more than this is held by the tolerance alone
TOLERANCE_GAIN = 1e-4  # of the objective: the most that a solution is thought to owe to that


class Solution(NamedTuple):
    x: Floats  # read-only
    objective: float  # in the model's own sense, with its constant
    value: float  # the objective of `LinearProgram.of(model)`, which is minimised
    leeway: float  # by which the value may be below that of any exact solution


class Verifier:
    """It keeps no state, so any thread may call it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._factor = cost_factor(model)

    def verify(self, x: Floats) -> Solution | None:
        """None if the point is infeasible. Columns that the search has added are left out."""
        model = self._model
        if (certified := certify(model, x[: len(model.cost)])) is None:
            return None
        certified.flags.writeable = False
        varying = varying_objective(model, certified)
        value = self._factor * varying
        is_exact = model.integer.all() or largest_excess(model, certified) <= EXACT
        leeway = 0.0 if is_exact else TOLERANCE_GAIN * max(1.0, abs(value))
        return Solution(certified, varying + model.offset, value, leeway)
