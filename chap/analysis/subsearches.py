"""Runs whole searches on derived models, one after another and within one pair of limits."""

import contextlib
import math
import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from chap.model import Model
from chap.model.options import Options
from chap.model.result import Ending
from chap.model.stops import Stops
from chap.portfolio.clock import Clock
from chap.portfolio.crew import ExtraStop, never
from chap.portfolio.outcome import Outcome
from chap.portfolio.portfolio import Configuration, Portfolio
from chap.portfolio.worker import WORK_PER_SECOND
from chap.runtime.arrays import Floats

POLL_SECONDS = 0.02  # for an interruption
SHORTEST_SECONDS = 1e-3
SET_UP_WORK = 100_000  # so that searches which end at once still use up a work limit

Configure = Callable[[Model, Options], Configuration]


class Subsearches:
    """One thread uses it, and any may set `interrupted`.

    Effort is in seconds. Under a work limit it is work, at the usual rate, so that runs repeat.
    """

    def __init__(
        self, options: Options, clock: Clock, configure: Configure, interrupted: threading.Event
    ) -> None:
        self.options, self.clock, self.interrupted = options, clock, interrupted
        self._configure = configure
        self.work = 0
        self._count = 0

    def spent(self) -> float:
        is_timed = self.options.work_limit is None
        return self.clock.elapsed() if is_timed else self.work / WORK_PER_SECOND

    def left(self) -> float:
        work_limit = self.options.work_limit
        whole = self.options.time_limit if work_limit is None else work_limit / WORK_PER_SECOND
        return 0.0 if self.ending() else whole - self.spent()

    def ending(self) -> Ending | None:
        """Why no further search may start."""
        if self.interrupted.is_set():
            return "interrupt"
        if self.work >= (self.options.work_limit or math.inf):
            return "work_limit"
        return "time_limit" if self.clock.elapsed() >= self.options.time_limit else None

    def run(
        self,
        model: Model,
        effort: float,
        starts: Iterable[Floats] = (),
        *,
        adjust: Callable[[Configuration], Configuration] | None = None,
        extra_stop: ExtraStop = never,
        watch: Callable[[Outcome], object] = lambda _: None,
    ) -> Portfolio:
        """The finished search. `watch` is called in this thread, at all news and in between."""
        options = self._options_for(effort)
        configuration = self._configure(model, options)
        # What follows from these searches could not say that it rests on another solver's word.
        own = [w for w in configuration.workers if not (w.proves and w.uses_outside_mip)]
        configuration = configuration._replace(workers=own)
        portfolio = Portfolio(
            model, options, adjust(configuration) if adjust else configuration, extra_stop
        )
        outcome, scheduler = portfolio.outcome, portfolio.scheduler
        scheduler.on_stop = lambda: outcome.news.put(None)
        try:
            portfolio.start(*starts)
            while not (scheduler.stopping.is_set() or self.interrupted.is_set()):
                with contextlib.suppress(queue.Empty):
                    outcome.news.get(timeout=min(portfolio.keep_watch(), POLL_SECONDS))
                watch(outcome)
        except KeyboardInterrupt:
            self.interrupted.set()
        finally:
            portfolio.stop()
        self.work += SET_UP_WORK + scheduler.work
        return portfolio

    def _options_for(self, effort: float) -> Options:
        options, self._count = self.options, self._count + 1
        effort = max(min(effort, self.left()), SHORTEST_SECONDS)
        options = replace(options, seed=options.seed + self._count, stops=Stops())
        if options.work_limit is None:
            return replace(options, time_limit=effort)
        seconds = max(options.time_limit - self.clock.elapsed(), SHORTEST_SECONDS)
        return replace(options, time_limit=seconds, work_limit=effort * WORK_PER_SECOND)
