"""One search: sets its workers to work, takes points from outside, and makes the result."""

import threading
import time
from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np

from chap.model import Model
from chap.model.options import Options
from chap.model.result import LeastViolation, Result, Solution, WorkerStats
from chap.model.violation import least_of, violation_at
from chap.portfolio.archive import Archive
from chap.portfolio.clock import Clock
from chap.portfolio.crew import Configuration as Configuration
from chap.portfolio.crew import Crew, ExtraStop, never
from chap.portfolio.ending import LATE_SECONDS, USUAL_SECONDS, end_at_vertex
from chap.portfolio.linear_search import LinearSearch, ModelSearch
from chap.portfolio.outcome import Outcome
from chap.portfolio.parameters import SchedulerParameters as SchedulerParameters
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Rewards
from chap.portfolio.scheduler import Task
from chap.portfolio.worker import Slices
from chap.presolve.formulation import Formulation
from chap.runtime.arrays import Floats
from chap.runtime.machine import usable_cores

STOPPING_SECONDS = 0.2
LOADING_SECONDS = 2.0  # the most that stopping waits for kernels, which may be compiling
ARCHIVE_SECONDS = 0.04
# A gap, a target or a stall is met within 0.1 s, so these allowances shrink to this part.
HASTE = 0.25
HASTY_VERTEX_SECONDS, HASTY_JOIN_SECONDS = 0.03, 0.01


class Portfolio:
    """One thread calls `start`, then `stop`, then `result`. Any may call the other methods."""

    def __init__(
        self,
        model: Model,
        options: Options,
        configuration: Configuration,
        extra_stop: ExtraStop = never,
    ) -> None:
        # More threads than cores would only take turns, and hold up the one that has the GIL.
        options = replace(options, threads=min(options.threads, usable_cores()))
        self._model, self._options = model, options
        self._names = [*configuration.awaited, *(worker.name for worker in configuration.workers)]
        rewards = Rewards(options.threads, configuration.parameters.rewards)
        self.clock = Clock()
        self.outcome = Outcome(model, self.clock, rewards.credit, options.stops)
        self._crew = Crew(configuration, options, self.clock, rewards, self.outcome, extra_stop)
        self.scheduler = self._crew.scheduler
        self._search: ModelSearch | None = None
        # Until there is a search to take them:
        self._to_complete: list[tuple[Floats, str]] = []
        self._outside_lp: Floats | None = None
        self._archive = Archive(self.outcome)
        self._least_violation: LeastViolation | None = None
        self._lock = threading.Lock()

    @property
    def has_started_all(self) -> bool:
        """Of the workers."""
        return self._crew.has_called_everyone

    @property
    def has_met_stop(self) -> bool:
        return self.scheduler.ended_by in ("gap", "absolute_gap", "target", "stall")

    def keep_watch(self) -> float:
        """Stop the search if it is done, though all its threads may be in long slices.

        Returns the seconds after which to look again, if there is no news before.
        """
        left = self._options.time_limit - self.clock.elapsed()
        patience = self.outcome.patience()
        # With a work limit, only the clock may end a slice early, or runs would not repeat.
        if self._options.work_limit is None or min(left, patience) <= 0:
            self.scheduler.stop_if_done()
        return max(min(left, patience), 0.0)

    def start(self, *points: Floats) -> None:
        self.scheduler.add(Task("setup", self._set_up(), lambda: 1.0))
        for point in points:
            self.take_point(point, "start")
        self.scheduler.start()

    def take_point(self, point: Floats, giver: str) -> None:
        """A point of the model from outside, with NaN where a value is unknown."""
        # A solution file may leave out the zeros, so that reading comes first.
        is_solution = self.outcome.submit(np.nan_to_num(point), giver)
        if np.isnan(point).any() or not is_solution:
            self._crew.load_the_rest()
            self._to_complete.append((point, giver))
            self._pass_on()
        elif search := self._search:
            search.adopt(point, giver)

    def take_solution(self, x: Floats, giver: str) -> bool:
        """From another search, and held to the same standard as this one's. False if it fails."""
        is_solution = x.shape == self._model.cost.shape and self.outcome.submit(x, giver)
        if is_solution and (search := self._search):
            search.adopt(x, giver)
        return is_solution

    def take_lp_point(self, x: Floats) -> None:
        if np.isfinite(x).all():
            with self._lock:
                self._outside_lp = x
            self._pass_on()

    def _pass_on(self) -> None:
        with self._lock:
            if search := self._search:
                while self._to_complete:
                    search.complete(*self._to_complete.pop())
                if self._outside_lp is not None:
                    search.take_lp_point(self._outside_lp)
                    self._outside_lp = None

    def wants_gpu(self) -> bool:
        return any(worker.needs_gpu or worker.likes_gpu for worker in self._crew.workers)

    def elite(self, count: int) -> list[Floats]:
        return self._archive.best(self._pools(), count)

    def _pools(self) -> list[Pool]:
        return search.pools() if (search := self._search) else []

    def stop(self) -> None:
        """End all processes, and all threads but those that a long step holds up."""
        self.scheduler.stop()
        self.outcome.close()
        self.clock.wait_until_running(LOADING_SECONDS)
        part = HASTE if self.has_met_stop else 1.0
        until, highs = time.perf_counter() + part * STOPPING_SECONDS, self._crew.highs
        try:
            if search := self._search:
                end_at_vertex(self.outcome, search.formulation, highs, self._vertex_seconds())
            self._archive.keep(self._pools(), part * ARCHIVE_SECONDS)
            if not self.outcome.best:
                self._least_violation = least_of(map(self._nearest_of, self._pools()))
        finally:
            highs.close()
            # Threads that have waited for HiGHS are free only now, and need but a moment.
            moment = HASTY_JOIN_SECONDS if self.has_met_stop else STOPPING_SECONDS / 2
            self.scheduler.join(max(until, time.perf_counter() + moment))
            if search := self._search:
                search.cancel()
            self._search = None

    def _nearest_of(self, pool: Pool) -> LeastViolation | None:
        if pool.nearest is None:
            return None
        return violation_at(self._model, pool.space.lift(pool.nearest.x)[: len(self._model.cost)])

    def _vertex_seconds(self) -> float:
        left = max(self._options.time_limit - self.clock.elapsed(), 0.0) + LATE_SECONDS
        # With a work limit, a cap in seconds would keep the run from repeating.
        is_timed = self._options.work_limit is None or self.scheduler.ended_by == "interrupt"
        most = HASTY_VERTEX_SECONDS if self.has_met_stop else USUAL_SECONDS
        return min(left, most) if is_timed else left

    def result(self, device: Literal["cpu", "gpu"]) -> Result:
        outcome, effort = self.outcome, self.scheduler.statistics()
        improvements = Counter(improvement.worker for improvement in outcome.history)
        top = (Solution(outcome.best.objective, outcome.best.x.copy()),) if outcome.best else ()
        return Result(
            status=outcome.status(),
            objective=outcome.best.objective if outcome.best else None,
            x=top[0].x if top else None,
            bound=outcome.bound(),
            incumbents=tuple(outcome.history),
            workers={
                name: WorkerStats(*effort.get(name, (0.0, 0)), improvements[name])
                for name in (*effort, *improvements, *self._names)
            },
            device=device,
            seconds=self.clock.elapsed(),
            ended_by=self.scheduler.ended_by,
            proven_by=outcome.proven_by(),
            top=top,
            least_violation=self._least_violation,
        )

    def _set_up(self) -> Slices:
        search: ModelSearch
        formulation = Formulation.of_linear_parts(self._model)
        program, is_linear = formulation.program, self._model.is_linear
        if program.is_plainly_infeasible() if is_linear else (program.lower > program.upper).any():
            self.outcome.prove_no_optimum("infeasible")
            return
        if is_linear:
            search = LinearSearch(self._crew, formulation)
        else:
            from chap.portfolio.nonlinear_search import NonlinearSearch

            search = NonlinearSearch(self._crew, formulation)
        self._search = search
        self._pass_on()
        search.start()
        yield from ()
