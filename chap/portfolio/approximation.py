"""The linear workers on a formulation that stands in for a model with logic or products."""

import math
from collections.abc import Callable

from chap.portfolio.crew import Crew
from chap.portfolio.elite import Point
from chap.portfolio.linear_search import LinearSearch
from chap.portfolio.pool import Pool
from chap.portfolio.quadratic_pool import QuadraticPool
from chap.portfolio.worker import Worker
from chap.presolve.formulation import Formulation
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats

_SOLVED_GAP = 1e-6, 1e-7  # absolute and relative


class Approximation(LinearSearch):
    """It keeps track of its own program's optimum, which need not be the model's."""

    def __init__(
        self, crew: Crew, formulation: Formulation, quadratic: QuadraticPool | None = None
    ) -> None:
        self.bound, self.value = -math.inf, math.inf
        self.is_infeasible = False  # by a proof that presolve's errors do not touch
        self.stalled_weight = 0.0
        self._best: Callable[[], Floats] | None = None
        self._quadratic = quadratic
        self._own_names = {worker.name for worker in crew.workers if not worker.handles_products}
        super().__init__(crew, formulation)
        # A ray of a relaxation says nothing about the model, and only the original is searched for
        # one.
        self.original.is_original = not formulation.is_relaxation

    def start(self) -> None:
        if self.formulation.program.is_plainly_infeasible():
            self.original.prove_bound(math.inf)
        else:
            super().start()

    def is_solved(self) -> bool:
        return self._reaches(min(self.value, self._crew.outcome.value))

    def is_exhausted(self) -> bool:
        """Whether it holds nothing better than the incumbent."""
        return self._reaches(self._crew.outcome.value)

    def _reaches(self, value: float) -> bool:
        absolute, relative = _SOLVED_GAP
        is_closed = value < math.inf and self.bound >= value - absolute - relative * abs(value)
        return is_closed or self.bound == math.inf

    def best(self) -> Floats | None:
        """The program's best solution, in the formulation's columns."""
        return self._best() if self._best else None

    def note_point(self, space: SearchSpace, point: Point) -> None:
        if len(point.violated):
            return
        if (value := point.objective + space.program.offset) < self.value:
            self.value, self._best = value, lambda: space.lift(point.x)
        if self._quadratic and self.formulation.is_relaxation:
            self._quadratic.suggest(lambda: space.lift(point.x), point.worker)

    def note_bound(self, space: SearchSpace, bound: float) -> None:
        self.is_infeasible |= bound == math.inf and space is self.original.space
        if space.allows_proofs or not self.formulation.allows_proofs:
            self.bound = max(self.bound, bound + space.program.offset)

    def _new_pool(
        self, space: SearchSpace, on_exhaustion: Callable[[], None] | None = None
    ) -> Pool:
        return _ReportingPool(self, self._crew, space, on_exhaustion)

    def _start_all(self, opener: Worker | None = None) -> None:
        if not self.is_solved():
            super()._start_all(opener)

    def _take_optimum(self, x: Floats, bound: float) -> None:
        self.value, self._best = bound, lambda: x
        if self._quadratic:
            self._quadratic.suggest(lambda: x, "presolve")
        super()._take_optimum(x, bound)

    def _importance(self) -> float:
        parameters, history = self._crew.parameters.nonlinear, self._crew.outcome.history
        is_near_proof = self.formulation.is_exact and (self.pool or self.original).is_near_proof
        if not self._quadratic or not history or is_near_proof:
            return 1.0
        recent, (least, most) = history[-parameters.recent :], parameters.linear_weights
        own = sum(found.worker in self._own_names for found in recent) / len(recent)
        return least + (most - least) * own**2 + self.stalled_weight * self.original.stall() ** 2


class _ReportingPool(Pool):
    def __init__(
        self,
        search: Approximation,
        crew: Crew,
        space: SearchSpace,
        on_exhaustion: Callable[[], None] | None,
    ) -> None:
        super().__init__(space, crew.outcome, crew.rewards, crew.parameters.pool, on_exhaustion)
        self._search = search

    def offer(
        self, x: Floats, worker: str, is_vertex: bool = False, is_local_minimum: bool = False
    ) -> Point:
        point = super().offer(x, worker, is_vertex, is_local_minimum)
        self._search.note_point(self.space, point)
        return point

    def prove_bound(self, bound: float) -> None:
        self._search.note_bound(self.space, bound)
        super().prove_bound(bound)
