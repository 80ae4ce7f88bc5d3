"""The one way to become an incumbent, and the record of what has been proven."""

import math
import queue
import threading
import time
from typing import Literal

from chap.arrays import Floats
from chap.feasibility import TOLERANCE, certify, check, objective_value
from chap.model import Model
from chap.result import Improvement, Incumbent, Status
from chap.search.merit import Merits


class Gate:
    """Any thread may call any method. `value` and bounds are objectives turned to be minimised."""

    def __init__(self, model: Model, threads: int = 1) -> None:
        self.merits = Merits(threads)
        self.best: Incumbent | None = None
        self.value = math.inf
        self.history: list[Improvement] = []
        self.news: queue.SimpleQueue[Incumbent] = queue.SimpleQueue()
        self._model = model
        self._sign = -1.0 if model.maximize else 1.0
        self._started = time.perf_counter()
        self._bound = -math.inf
        self._no_optimum: Literal["infeasible", "unbounded"] | None = None
        self._lock = threading.Lock()

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def submit(self, x: Floats, worker: str) -> bool:
        """Verify a point of the model, and keep it if it is the best. False if it is infeasible."""
        certified = certify(self._model, x)
        if certified is not None:
            self._keep(certified, worker)
        return certified is not None

    def submit_given(self, x: Floats, giver: str) -> bool:
        """A caller's point needs only to pass `check`: the result must never be worse than it."""
        if self.submit(x, giver):
            return True
        if is_valid := check(self._model, x).valid:
            self._keep(x.copy(), giver)
        return is_valid

    def _keep(self, certified: Floats, worker: str) -> None:
        certified.flags.writeable = False
        objective = objective_value(self._model, certified)
        with self._lock:
            if self._sign * objective < self.value:
                if self.best:
                    before = self.best.objective
                    gain = abs(objective - before) / max(abs(objective), abs(before))
                    self.merits.credit(worker, min(gain, 1.0))
                self.best = Incumbent(self.elapsed(), objective, worker, certified)
                self.value = self._sign * objective
                self.history.append(Improvement(self.best.time, objective, worker))
                self.news.put(self.best)

    def prove_bound(self, bound: float) -> None:
        with self._lock:
            self._bound = max(self._bound, bound)

    def prove_no_optimum(self, outcome: Literal["infeasible", "unbounded"]) -> None:
        self._no_optimum = outcome

    def tolerance(self) -> float:
        """The gap at which the incumbent counts as optimal. A large offset does not widen it."""
        varying = self.value - self._sign * self._model.offset
        return TOLERANCE + 1e-9 * abs(varying) + 4 * math.ulp(self.value)

    def _bound_holds(self) -> bool:
        # A verified solution well below the bound shows that the bound was a numerical accident.
        return self._bound <= self.value + 1e-5 * max(1.0, abs(self.value))

    def status(self) -> Status:
        if self.value == math.inf:
            return "infeasible" if self._no_optimum == "infeasible" else "unknown"
        if self._no_optimum == "unbounded":  # with rational data, so is a feasible MIP
            return "unbounded"
        closed = self._bound >= self.value - self.tolerance() and self._bound_holds()
        return "optimal" if closed else "feasible"

    def is_settled(self) -> bool:
        return self.status() not in ("feasible", "unknown")

    def bound(self) -> float | None:
        """The proven bound in the model's own sense."""
        if self._no_optimum or not math.isfinite(self._bound) or not self._bound_holds():
            return None
        return self._sign * (self.value if self.is_settled() else self._bound) + 0.0
