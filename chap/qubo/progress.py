"""Tells the caller of each new best state and bound, and ends the search at its target."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chap.model.result import Incumbent
from chap.qubo.decomposition import Decomposition
from chap.qubo.resources import Resources
from chap.qubo.terms import States
from chap.runtime.errors import StopSearch

PAUSE_FACTOR = 20  # a look visits the whole problem, so the next waits this times as long
FREE_SECONDS = 0.05  # of looks that need not wait


@dataclass
class Progress:
    """Only the thread that runs the search may use it."""

    decomposition: Decomposition
    resources: Resources
    target: float | None
    on_incumbent: Callable[[Incumbent], object] | None
    on_bound: Callable[[float], object] | None

    def __post_init__(self) -> None:
        self._objective, self._bound = math.inf, -math.inf
        self._due = self._spent = 0.0
        self._failure: Exception | None = None
        if self.target is not None or self.on_incumbent or self.on_bound:
            self.resources.watch = self.look

    def look(self, at_once: bool) -> None:
        started = time.perf_counter()
        if started < self._due and not (at_once and self._spent < FREE_SECONDS):
            return
        decomposition = self.decomposition
        state = decomposition.lowest_state()
        objective = decomposition.terms.energies(state[None]).item()
        bound = decomposition.bound() if self.on_bound and not len(decomposition.pending) else None
        seconds = time.perf_counter() - started
        self._spent, self._due = self._spent + seconds, started + PAUSE_FACTOR * seconds
        self._tell(state, objective, bound)
        if self.target is not None and objective <= self.target:
            self.resources.stop()

    def finish(self, state: States, objective: float, bound: float) -> None:
        """Raises what a callback has raised, now that the checkpoint is written."""
        self._tell(state, objective, bound)
        if self._failure and not isinstance(self._failure, StopSearch):
            raise self._failure

    def _tell(self, state: States, objective: float, bound: float | None) -> None:
        resources = self.resources
        if self._failure:
            return
        try:
            if self.on_incumbent and objective < self._objective:
                x = state.astype(np.float64)
                self.on_incumbent(Incumbent(resources.elapsed(), objective, resources.method, x))
                self._objective = objective
            if self.on_bound and bound is not None and bound > self._bound:
                self.on_bound(bound)
                self._bound = bound
        except Exception as failure:
            self._failure = failure
            resources.stop()
