"""Where the workers that handle products meet."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chap.model.feasibility import TOLERANCE
from chap.portfolio.crew import Crew
from chap.portfolio.elite import Point
from chap.portfolio.pool import Pool
from chap.presolve.formulation import Formulation
from chap.presolve.quadratic_space import QuadraticSpace
from chap.runtime.arrays import Floats


class QuadraticPool(Pool):
    """It judges points with their products, and holds those that await their continuous values."""

    space: QuadraticSpace

    def __init__(self, crew: Crew, formulation: Formulation) -> None:
        parameters = crew.parameters.pool
        super().__init__(QuadraticSpace(formulation), crew.outcome, crew.rewards, parameters)
        self._suggestions: deque[tuple[Callable[[], Floats], str]] = deque(
            maxlen=parameters.partial_size
        )

    def suggest(self, lift: Callable[[], Floats], worker: str) -> None:
        """`lift` gives a point of the model. It is called only if a worker wants that."""
        self._suggestions.append((lift, worker))

    def complete(self, point: Floats, giver: str) -> None:
        """A point of the model from outside, with NaN where a value is unknown."""
        filled = np.nan_to_num(point)
        self.offer(self.space.guess(filled), giver)
        self.suggest(lambda: filled, giver)

    def take_suggestion(self) -> Point | None:
        """The newest."""
        try:
            lift, worker = self._suggestions.pop()
        except IndexError:
            return None
        return self._assess(self.space.guess(lift()), worker)

    def _assess(self, x: Floats, worker: str, is_local_minimum: bool = False) -> Point:
        point = super()._assess(x, worker, is_local_minimum)
        violated = np.flatnonzero(~(self.space.residual(point.x) <= TOLERANCE))
        return replace(point, objective=self.space.objective(point.x), violated=violated)
