"""Turns workers into the scheduler's tasks, each with a seed, processes and memory of its own."""

import itertools
import logging
import math
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import numpy as np

from chap.kernels.cuda.startup import gpu_has_failed, release_gpu_memory
from chap.lp.highs.process import HighsLauncher
from chap.model.options import Options
from chap.portfolio.bandit import BanditParameters
from chap.portfolio.clock import Clock
from chap.portfolio.memory import MemoryBudget, TooLargeError
from chap.portfolio.pool import Pool
from chap.portfolio.scheduler import Task
from chap.portfolio.share import Earnings
from chap.portfolio.worker import IDLE, WORK_PER_SECOND, Context, Slices, Worker
from chap.runtime.device import has_driver
from chap.runtime.machine import release_free_memory
from chap.runtime.parameters import Count, NonNegative, Parameters, Positive

log = logging.getLogger("chap")


@dataclass(frozen=True)
class TaskParameters(Parameters):
    earnings: Earnings = Earnings()
    bandit: BanditParameters = BanditParameters()
    threads_per_stretch: Positive = 4  # with more, slices grow in proportion
    restarts: Count = 2  # of a worker that fails
    lead_sweeps: NonNegative = 250  # for which a worker that builds goes first on a large model
    # Of each thread's effort without its gain, after which a worker gives up memory to others
    trial_sweeps: Positive = 150
    opening_trial_sweeps: Positive = 750  # the same before there is a solution


class TaskFactory:
    """One thread at a time may make tasks."""

    def __init__(
        self,
        options: Options,
        highs: HighsLauncher,
        clock: Clock,
        parameters: TaskParameters = TaskParameters(),
    ) -> None:
        self.memory = MemoryBudget()
        self._options, self._highs, self._clock = options, highs, clock
        self._parameters = parameters
        self._seeds = np.random.SeedSequence(options.seed)

    def task(
        self, worker: Worker, pool: Pool, copy: int = 0, weight: Callable[[], float] = lambda: 1.0
    ) -> Task:
        parameters, share = self._parameters, worker.parameters.share
        context = Context(
            worker.name,
            copy,
            pool,
            np.random.default_rng(self._seeds.spawn(1)[0]),
            self._highs.launch,
            may_use_gpu=self._options.device != "cpu" and has_driver(),
            clock=self._clock,
            memory=self.memory,
            bandits=parameters.bandit,
            most_stretch=self._options.threads / parameters.threads_per_stretch,
            time_limit=self._options.time_limit if self._options.work_limit is None else math.inf,
            lead_sweeps=parameters.lead_sweeps if worker.builds and copy == 0 else 0.0,
        )
        account, copies = context.account, share.copies_for(self._options.threads)
        large_on_gpu = share.large_on_gpu * (context.is_large and context.may_use_gpu)

        horizon = parameters.earnings.horizon(context.time_limit) if share.invests else 1.0

        def share_now() -> float:
            effort = account.effort / horizon
            usual = share.now(worker.name, pool, effort, parameters.earnings) / copies
            usual += parameters.earnings.unit * share.promised * account.promise
            extra = large_on_gpu if large_on_gpu and not gpu_has_failed() else 0.0
            return weight() * (usual + share.near_proof * pool.is_near_proof) + extra

        def goes_first() -> bool:
            """A proof does not wait for the others to set themselves up, if they have a thread."""
            is_proving = share.near_proof and pool.is_near_proof and weight() >= 1
            return bool(is_proving and self._options.threads > 1) or context.goes_first()

        slices = self._with_restarts(worker, context)
        return Task(worker.name, slices, share_now, account, goes_first, worker.needs_gpu)

    def _with_restarts(self, worker: Worker, context: Context) -> Slices:
        """A worker starts afresh after giving up its memory, and a few times after failing."""
        failures = 0
        for turn in itertools.count():
            try:
                if (yield from self._turn(worker, context, patience=2.0 ** min(turn, 20))):
                    return
                continue
            except TooLargeError:
                log.debug("%s needs more memory than the search may use", worker.name)
                return
            except Exception as error:
                log.debug("where %s failed", worker.name, exc_info=True)
                failures, reason = failures + 1, str(error) or type(error).__name__
            yield IDLE  # a failure that the end of the search brought about is not reported
            if failures > self._parameters.restarts or worker.needs_gpu:
                log.warning("%s failed, and the search goes on without it: %s", worker.name, reason)
                return
            log.warning("%s failed, and starts again: %s", worker.name, reason)
            context = replace(context, may_use_gpu=False)

    def _turn(
        self, worker: Worker, context: Context, patience: float
    ) -> Generator[int, None, bool]:
        """True if the worker came to its end, False if it gave up its memory."""
        account, memory, pool = context.account, context.memory, context.pool
        launch, gain, since = context.start_highs, account.gain, pool.rewards.effort()
        trials = self._parameters.opening_trial_sweeps, self._parameters.trial_sweeps
        sweep_seconds = max(self._options.threads, 2) * context.space.sweep / WORK_PER_SECOND
        with ExitStack() as ending:
            ending.callback(memory.release, account)
            if context.must_economise or context.is_large:
                ending.callback(release_free_memory)
            if context.may_use_gpu:
                ending.callback(release_gpu_memory)
            processes = ending.enter_context(ExitStack())
            own = replace(context, start_highs=lambda: processes.enter_context(closing(launch())))
            for work in ending.enter_context(closing(worker.run(own, worker.parameters))):
                yield work
                if account.gain > gain or not memory.holds(account):
                    gain, since = account.gain, pool.rewards.effort()
                trial = patience * sweep_seconds * trials[pool.has_solution]
                if pool.rewards.effort() > since + trial and memory.is_in_the_way(account):
                    return False
        return True
