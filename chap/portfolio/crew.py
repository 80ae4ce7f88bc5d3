"""The workers of one search, and all that is needed to set them to work on a pool."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chap.lp.highs.process import HighsLauncher
from chap.model.options import Options
from chap.model.result import Ending
from chap.portfolio.clock import Clock
from chap.portfolio.memory import MemoryBudget
from chap.portfolio.outcome import Outcome
from chap.portfolio.parameters import SchedulerParameters
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Rewards
from chap.portfolio.scheduler import Scheduler, Task
from chap.portfolio.tasks import TaskFactory
from chap.portfolio.worker import Worker
from chap.presolve.formulation import Formulation
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats
from chap.runtime.device import has_driver

# A further reason to end, by the outcome and the part of the limits that is used up.
ExtraStop = Callable[[Outcome, float], Ending | None]


def never(outcome: Outcome, used_part: float) -> None:
    return None


class Configuration(NamedTuple):
    """With `load_whole`, it holds only the opening's worker, and that function gives the rest."""

    workers: Sequence[Worker]
    completion: Callable[[str, Floats], Worker] | None  # makes a solution of a point from outside
    parameters: SchedulerParameters
    load_whole: Callable[[], "Configuration"] | None = None
    awaited: Sequence[str] = ()  # the names of the rest, which a result lists in any case
    recognised: Formulation | None = None  # a linear model with the products that it stands for


class Crew:
    """Any thread may call any method."""

    def __init__(
        self,
        configuration: Configuration,
        options: Options,
        clock: Clock,
        rewards: Rewards,
        outcome: Outcome,
        extra_stop: ExtraStop = never,
    ) -> None:
        self._configuration, self.parameters = configuration, configuration.parameters
        self.options, self.clock, self.rewards, self.outcome = options, clock, rewards, outcome
        with_gpu = any(worker.needs_gpu for worker in self.workers)
        if configuration.load_whole:
            with_gpu = options.device != "cpu" and has_driver()

        def ending(used_part: float) -> Ending | None:
            return outcome.ending() or extra_stop(outcome, used_part)

        self.scheduler = Scheduler(options, clock, rewards, ending, with_gpu)
        self.highs = HighsLauncher(repeatable=options.work_limit is not None)
        self.factory = TaskFactory(options, self.highs, clock, self.parameters.tasks)
        self.has_called_everyone = False
        self._lock = threading.Lock()

    @property
    def workers(self) -> Sequence[Worker]:
        return self._configuration.workers

    @property
    def recognised(self) -> Formulation | None:
        return self._configuration.recognised

    def plan_memory(self, space: SearchSpace) -> None:
        """The first space sets the budget for all."""
        options = self.options
        if self.factory.memory.capacity < math.inf:
            return
        threads = options.threads + (options.device != "cpu" and has_driver())
        self.factory.memory = MemoryBudget.of(
            space, math.inf if options.has_chosen_workers else threads
        )

    def load_the_rest(self) -> None:
        if load := self._configuration.load_whole:
            with self.clock.paused():
                self._configuration = load()

    def call_everyone(self) -> None:
        """The opening is over."""
        self.load_the_rest()
        self.has_called_everyone = True
        self.outcome.news.put(None)

    def completion(self, giver: str, point: Floats) -> Worker:
        assert self._configuration.completion is not None, "the rest has not been loaded"
        return self._configuration.completion(giver, point)

    def copies(self, of_quadratic: bool) -> list[tuple[int, Worker]]:
        """The first copies come first, so that each kind gets one if memory is short."""
        copies = [
            (copy, worker)
            for worker in self.workers
            if worker.handles_products == of_quadratic
            for copy in range(worker.parameters.share.copies_for(self.options.threads))
        ]
        return sorted(copies, key=lambda pair: pair[0] > 0)

    def quadratic_tasks(self, pool: Pool) -> list[Task]:
        return [self.task(worker, pool, copy) for copy, worker in self.copies(of_quadratic=True)]

    def task(
        self, worker: Worker, pool: Pool, copy: int = 0, weight: Callable[[], float] = lambda: 1.0
    ) -> Task:
        with self._lock:
            return self.factory.task(worker, pool, copy, weight)
