"""The point that breaks a model's rows least, as the optimum of its elastic programme.

Each side of a row gets a slack, and their sum is minimised. See chapter 6 of Chinneck,
"Feasibility and Infeasibility in Optimization", Springer, 2008.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from chap.analysis.subsearches import Subsearches
from chap.model import Model
from chap.model.feasibility import TOLERANCE, row_activity, row_excess
from chap.model.products import OBJECTIVE
from chap.model.result import LeastViolation
from chap.model.violation import least_of, violation_at
from chap.runtime.arrays import Flags, Floats


class ElasticSearch:
    """`best` is the least violation so far, and `x` a solution if that breaks nothing."""

    def __init__(self, model: Model, searches: Subsearches) -> None:
        self.best: LeastViolation | None = None
        self.is_settled = False
        self.proves_infeasible = False
        self._original, self._searches, self._bound = model, searches, 0.0
        below, above = (np.flatnonzero(np.isfinite(s)) for s in (model.row_lower, model.row_upper))
        self._row = np.append(below, above)
        self._sign = np.repeat([1.0, -1.0], [len(below), len(above)])
        self._side = np.append(model.row_lower[below], model.row_upper[above])
        self._model = self._with_slacks()

    def offer(self, found: LeastViolation | None) -> None:
        self.best = least_of([found, self.best])

    def run(self, effort: float) -> None:
        """It goes on from the best point so far."""
        original = self._original
        if self.is_settled or self._searches.ending():
            return
        start = self.best or violation_at(original, np.zeros(len(original.cost)))
        self.offer(start)
        starts = [self._extend(start.x)] if start else []
        outcome = self._searches.run(self._model, effort, starts).outcome
        self.is_settled = outcome.is_settled()
        self.proves_infeasible |= outcome.status() == "infeasible"
        self._bound = max(self._bound, outcome.bound() or 0.0)
        self.proves_infeasible |= self._bound > TOLERANCE
        if outcome.best:
            self.offer(violation_at(original, outcome.best.x[: len(original.cost)]))
        if best := self.best:
            is_least = outcome.status() == "optimal"
            self.best = replace(
                best, bound=best.total if is_least else min(self._bound, best.total)
            )

    def _extend(self, x: Floats) -> Floats:
        shortfall = self._sign * (self._side - row_activity(self._original, x)[self._row])
        is_broken = row_excess(self._original, x)[self._row] > 0
        return np.append(x, is_broken * shortfall.clip(min=0))

    def _with_slacks(self) -> Model:
        model, count = self._original, len(self._row)
        places, zeros = (self._row, np.arange(count)), np.zeros(count)
        slacks = sp.csr_array((self._sign, places), (len(model.row_lower), count))
        return Model(
            np.append(0 * model.cost, zeros + 1),
            sp.hstack([model.matrix, slacks]),
            row_lower=model.row_lower,
            row_upper=model.row_upper,
            lower=np.append(model.lower, zeros),
            upper=np.append(model.upper, zeros + np.inf),
            integer=np.append(model.integer, self._is_whole()),
            semicontinuous=np.append(model.semicontinuous, zeros),
            quadratic_rows=model.products.where(model.products.row != OBJECTIVE),
            indicators=model.indicators,
            sos1=model.sos1,
            sos2=model.sos2,
            general_constraints=model.general_constraints,
        )

    def _is_whole(self) -> Flags:
        """The slacks that need only whole values. The search can then round its bounds."""
        model, entries = self._original, self._original.matrix.tocoo()
        is_odd = ~model.integer[entries.col] | (entries.data % 1 != 0)
        odd_rows = np.append(entries.row[is_odd], model.products.row)
        is_whole: Flags = ~np.isin(self._row, odd_rows) & (self._side % 1 == 0)
        return is_whole
