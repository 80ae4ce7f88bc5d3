"""What a search has achieved so far: its incumbents, its bound, and the status that they give."""

import math
import queue
import threading
from collections.abc import Callable
from typing import Literal

import numpy as np

from chap.model import Model
from chap.model.feasibility import TOLERANCE
from chap.model.result import Ending, Improvement, Incumbent, Prover, Status
from chap.model.stops import Stops
from chap.portfolio.clock import Clock
from chap.portfolio.verifier import Solution, Verifier
from chap.presolve.program import cost_factor
from chap.runtime.arrays import Floats


class Outcome:
    """Any thread may call any method. Only a point that the verifier passes is kept.

    `value` and the bounds are objectives of `LinearProgram.of(model)`. `on_gain` learns, under
    this object's lock, which worker has lowered the incumbent, by what part of it, and what part
    is left down to the bound.
    """

    def __init__(
        self,
        model: Model,
        clock: Clock,
        on_gain: Callable[[str, float, float], None] = lambda *_: None,
        stops: Stops | None = None,
    ) -> None:
        self.model, self._stops = model, stops or Stops()
        self.verifier = Verifier(model)
        self.best: Incumbent | None = None
        self.value = math.inf
        self.leeway = 0.0  # the incumbent's; see `Solution`
        self.history: list[Improvement] = []
        self.has_presolved_tree = False  # one is at work in a space whose proofs count
        # Each new incumbent, and None when anything else is worth a look, such as the bound.
        self.news: queue.SimpleQueue[Incumbent | None] = queue.SimpleQueue()
        self._clock, self._on_gain = clock, on_gain
        self._factor = cost_factor(model)
        self._bound = self._outside_bound = -math.inf
        self._no_optimum: Literal["infeasible", "unbounded"] | None = None
        self._vertex: Solution | None = None  # the best solution that an LP has given
        self._is_open = True
        self._lock = threading.Lock()

    def close(self) -> None:
        """From now on only `end_at_vertex` changes anything, whatever a late worker finds."""
        with self._lock:
            self._is_open = False

    def reopen(self) -> None:
        """For the solutions of further searches."""
        with self._lock:
            self._is_open = True

    def take_final(self, x: Floats, worker: str) -> None:
        """The result of such a search. If it gave the incumbent, these are the clean values."""
        self.submit(x, worker)
        integer = self.model.integer
        if self.best and np.array_equal(self.best.x[integer], x[integer]):
            self.end_at_vertex(x)

    def submit(self, x: Floats, worker: str, is_vertex: bool = False) -> bool:
        """Verify a point of the model, and keep it if it is the best. False if it is infeasible."""
        if (solution := self.verifier.verify(x)) is None:
            return False
        with self._lock:
            if self._is_open:
                if is_vertex and (self._vertex is None or solution.value <= self._vertex.value):
                    self._vertex = solution
                if solution.value < self.value:
                    self._keep(solution, worker)
        return True

    def has_vertex(self) -> bool:
        """Whether an LP has been solved for the incumbent's integers, or one as good."""
        if self.best is None or self._vertex is None:
            return False
        integer = self.model.integer
        is_same = np.array_equal(self._vertex.x[integer], self.best.x[integer])
        is_same &= not self.model.logic.size  # whose binaries are not among the model's
        return is_same or self._vertex.value <= self.value

    def exact_value(self) -> float:
        """The most that the incumbent's vertex can be worth. A proof should reach that far."""
        most = self.value + self.leeway
        if self.has_vertex() and (vertex := self._vertex):
            return min(max(vertex.value, self.value), most)
        return most

    def end_at_vertex(self, x: Floats | None = None) -> None:
        """Let this vertex, or else the best one so far, take the incumbent's place.

        It may be worse by what the incumbent owes to the tolerance, unless that costs a proof or
        a stop.
        """
        vertex = self._vertex if x is None else self.verifier.verify(x)
        if vertex is None or self.best is None:
            return
        value = vertex.value
        is_as_good = value <= self.value + self.leeway + 1e-12 * max(1.0, abs(value))
        bound = max(self._bound, self._outside_bound)
        costs_proof = self.status() == "optimal" and bound < value - self.tolerance()
        is_new = not np.allclose(vertex.x, self.best.x, rtol=1e-13, atol=1e-13)
        costs_stop = self._stop_at(self.best.objective) and not self._stop_at(vertex.objective)
        if not is_as_good or not is_new or costs_proof or costs_stop:
            return
        with self._lock:
            if value < self.value - self.tolerance():
                self._keep(vertex, self.best.worker)
            else:
                self._correct(vertex)

    def _correct(self, vertex: Solution) -> None:
        """This is no news: in the history, it replaces the incumbents that were no worse."""
        worse = sum(self._factor * (h.objective - vertex.objective) > 0 for h in self.history[:-1])
        first = self.history[worse]
        self.history[worse:] = [Improvement(first.time, vertex.objective, first.worker)]
        self.best = Incumbent(first.time, vertex.objective, first.worker, vertex.x)
        self.value = vertex.value

    def _keep(self, solution: Solution, worker: str) -> None:
        objective = solution.objective
        if self.best:
            size = max(abs(objective), abs(self.best.objective), 1e-300)
            gap = (solution.value - self._bound) / abs(self._factor) / size
            self._on_gain(worker, min(abs(objective - self.best.objective) / size, 1), gap)
        self.best = Incumbent(self._clock.elapsed(), objective, worker, solution.x)
        self.value, self.leeway = solution.value, solution.leeway
        self.history.append(Improvement(self.best.time, objective, worker))
        self.news.put(self.best)

    def prove_bound(self, bound: float) -> None:
        with self._lock:
            if self._is_open and bound > self._bound:
                self._bound = bound
                self.news.put(None)

    def accept_proof(self, bound: float) -> None:
        """HiGHS's word. It counts only if it closes the gap, and no solution contradicts it."""
        with self._lock:
            if self._is_open and self.status() == "feasible" and self._closes(bound):
                self._outside_bound = bound
                self.news.put(None)

    def proven_by(self) -> Prover | None:
        if not self.is_settled():
            return None
        return "highs" if self.status() == "optimal" and not self._closes(self._bound) else "chap"

    def prove_no_optimum(self, reason: Literal["infeasible", "unbounded"]) -> None:
        if self._is_open and self._no_optimum != "infeasible":
            self._no_optimum = reason

    def tolerance(self) -> float:
        """The gap at which the incumbent counts as optimal."""
        return TOLERANCE + 1e-9 * abs(self.value)

    def _holds(self, bound: float) -> bool:
        # A verified solution well below the bound shows that the bound was a numerical accident.
        return bound <= self.value + self.leeway + 1e-5 * max(1.0, abs(self.value))

    def status(self) -> Status:
        if self.value == math.inf:
            return "infeasible" if self._no_optimum == "infeasible" else "unknown"
        if self._no_optimum == "unbounded":  # with rational data, so is a feasible MIP
            return "unbounded"
        closed = self._closes(self._bound) or self._closes(self._outside_bound)
        return "optimal" if closed else "feasible"

    def _closes(self, bound: float) -> bool:
        return bound >= self.value - self.tolerance() and self._holds(bound)

    def is_settled(self) -> bool:
        return self.status() not in ("feasible", "unknown")

    def ending(self) -> Ending | None:
        """Why the search need not go on."""
        if self.is_settled():
            return "proof"
        if (best := self.best) is None:
            return None
        return self._stop_at(best.objective) or ("stall" if self.patience() <= 0 else None)

    def patience(self) -> float:
        """The seconds until the search counts as stalled, if it finds nothing better."""
        best, stall = self.best, self._stops.stall
        return best.time + stall - self._clock.elapsed() if best and stall else math.inf

    def _stop_at(self, objective: float) -> Ending | None:
        return self._stops.met_by(objective, self.bound(), self.model.maximize)

    def bound(self) -> float | None:
        """The proven bound in the model's own sense."""
        if self.best and self.status() == "optimal":
            return None if self._no_optimum else self.best.objective
        if self._no_optimum or not math.isfinite(self._bound) or not self._holds(self._bound):
            return None
        return self._bound / self._factor + self.model.offset + 0.0
