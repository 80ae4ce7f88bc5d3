"""The one way to become an incumbent, and the record of what has been proven."""

import math
import queue
import threading
import time
from typing import Literal

import numpy as np

from chap.arrays import Floats
from chap.feasibility import TOLERANCE, certify, check, varying_objective
from chap.model import Model
from chap.result import Improvement, Incumbent, Status
from chap.search.merit import Merits
from chap.search.program import cost_factor
from chap.search.switches import Switches


class Gate:
    """Any thread may call any method. `value` and bounds are objectives of `Program.of(model)`."""

    def __init__(self, model: Model, threads: int = 1) -> None:
        self.merits = Merits(threads)
        self.best: Incumbent | None = None
        self.value = math.inf
        self.history: list[Improvement] = []
        self.news: queue.SimpleQueue[Incumbent] = queue.SimpleQueue()
        self._started = time.perf_counter()
        self._model = model
        self.switches = Switches(model)
        self._factor = cost_factor(model)
        self._bound = -math.inf
        self._no_optimum: Literal["infeasible", "unbounded"] | None = None
        self._is_open = True
        self._lock = threading.Lock()

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def close(self) -> None:
        """From now on nothing changes, whatever a late worker still finds."""
        with self._lock:
            self._is_open = False

    def verify(self, x: Floats) -> Floats | None:
        certified = certify(self._model, x[: len(self._model.cost)])  # without any switches
        if certified is not None:
            certified.flags.writeable = False
        return certified

    def submit(self, x: Floats, worker: str) -> bool:
        """Verify a point of the model, and keep it if it is the best. False if it is infeasible."""
        if (certified := self.verify(x)) is not None:
            self._keep(certified, worker)
        return certified is not None

    def submit_given(self, x: Floats, giver: str) -> bool:
        """A caller's point needs only to pass `check` once its integers are exact."""
        if self.submit(x, giver):
            return True
        whole = np.where(self._model.integer, np.round(x), x)
        if is_valid := check(self._model, whole).valid:
            self._keep(whole, giver)
        return is_valid

    def _keep(self, certified: Floats, worker: str) -> None:
        certified.flags.writeable = False
        varying = varying_objective(self._model, certified)
        value, objective = self._factor * varying, varying + self._model.offset
        with self._lock:
            if self._is_open and value < self.value:
                if self.best:
                    size = max(abs(objective), abs(self.best.objective), 1e-300)
                    self.merits.credit(worker, min(abs(objective - self.best.objective) / size, 1))
                self.best = Incumbent(self.elapsed(), objective, worker, certified)
                self.value = value
                self.history.append(Improvement(self.best.time, objective, worker))
                self.news.put(self.best)

    def prove_bound(self, bound: float) -> None:
        with self._lock:
            if self._is_open:
                self._bound = max(self._bound, bound)

    def prove_no_optimum(self, outcome: Literal["infeasible", "unbounded"]) -> None:
        if self._is_open and self._no_optimum != "infeasible":
            self._no_optimum = outcome

    def tolerance(self) -> float:
        """The gap at which the incumbent counts as optimal."""
        return TOLERANCE + 1e-9 * abs(self.value)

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
        if self.best and self.is_settled():
            return self.best.objective
        return self._bound / self._factor + self._model.offset + 0.0
