"""One search: starts the workers on the original model, and moves them once it is presolved."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Literal

import numpy as np

from chap.arrays import Floats
from chap.highs.process import HighsLauncher, HighsProcess
from chap.kernels.cuda.device import has_driver
from chap.model import Model
from chap.options import Options
from chap.result import Result, WorkerStats
from chap.search.completion import complete
from chap.search.gate import Gate
from chap.search.pool import Pool
from chap.search.presolve import presolve
from chap.search.program import Program
from chap.search.scheduler import Scheduler, Task
from chap.search.share import Share
from chap.search.space import SearchSpace
from chap.search.worker import Context, Slices, Worker

log = logging.getLogger("chap")

COMPLETION_SHARE = Share(30.0)
PRESOLVE_SHARE = 15.0
PRESOLVE_PART_OF_LIMIT = 0.06
PRESOLVE_SECONDS = (0.5, 30.0)  # the least and the most


class Portfolio:
    def __init__(self, model: Model, options: Options, workers: Sequence[Worker]) -> None:
        self.gate = Gate(model, options.threads)
        self.scheduler = Scheduler(self.gate, options)
        self._model = model
        self._options = options
        self._workers = workers
        self._seeds = np.random.SeedSequence(options.seed)
        self._staff: list[Task] = []
        self._original: Pool | None = None
        self._pool: Pool | None = None
        self._moving = threading.Lock()
        self._highs = HighsLauncher(repeatable=options.work_limit is not None)
        self._presolver = self._highs.launch()

    def start(self, point: Floats | None = None) -> None:
        program = Program.of(self._model)
        if program.is_plainly_infeasible():
            self.gate.prove_no_optimum("infeasible")
        else:
            self._original = Pool(SearchSpace(program), self.gate)
            self._move_to(self._original)
            if self._options.allows_outside_mip:
                slices = self._presolve(program)
                self.scheduler.add(Task("presolve", slices, lambda: PRESOLVE_SHARE))
        if point is not None:
            self.take_point(point, "start")
        self.scheduler.start()

    def take_point(self, point: Floats, giver: str) -> None:
        """A point of the model from outside, with NaN where a value is unknown."""
        # A solution file may leave out the zeros, so that reading comes first.
        is_solution = self.gate.submit_given(np.nan_to_num(point), giver)
        with self._moving:
            if (
                self._original
                and (np.isnan(point).any() or not is_solution)
                and not self.scheduler.stopping.is_set()
            ):
                worker = Worker(giver, partial(complete, point=point), COMPLETION_SHARE)
                self.scheduler.add(self._task(worker, self._original, 0))

    def take_lp_point(self, x: Floats) -> None:
        if (pool := self._pool) and np.isfinite(x).all():
            program = pool.space.program
            pool.outside_lp = np.clip(pool.space.gather(x), program.lower, program.upper)

    def stop(self) -> None:
        """End all threads and processes."""
        self.scheduler.stopping.set()
        self._highs.close()
        self.scheduler.join()
        self._presolver.close()

    def result(self, device: Literal["cpu", "gpu"]) -> Result:
        gate, scheduler = self.gate, self.scheduler
        improvements = Counter(improvement.worker for improvement in gate.history)
        return Result(
            status=gate.status(),
            objective=gate.best.objective if gate.best else None,
            x=gate.best.x.copy() if gate.best else None,
            bound=gate.bound(),
            incumbents=tuple(gate.history),
            workers={
                name: WorkerStats(
                    scheduler.seconds.get(name, 0.0), scheduler.calls[name], improvements[name]
                )
                for name in (*scheduler.seconds, *improvements)
            },
            device=device,
            seconds=gate.elapsed(),
        )

    def _presolve(self, program: Program) -> Slices:
        least, most = PRESOLVE_SECONDS
        seconds = min(max(PRESOLVE_PART_OF_LIMIT * self._options.time_limit, least), most)
        if self._options.work_limit is not None:
            seconds = math.inf  # a cap in seconds would not repeat
        yield from self._highs.wait_until_ready()
        space = yield from presolve(self._presolver, program, self.gate, seconds, self._fall_back)
        if space is None:
            self._presolver.close()
        elif space.size:
            self._move_to(Pool(space, self.gate))
        elif self.gate.submit(space.lift(np.zeros(0)), "presolve"):
            self.gate.prove_bound(space.program.offset)

    def _fall_back(self) -> None:
        """Presolved points can no longer be lifted."""
        assert self._original is not None
        if not self.scheduler.stopping.is_set() and self._move_to(self._original):
            log.warning("the presolve process ended; the search returns to the original model")

    def _move_to(self, pool: Pool) -> bool:
        """Replace all workers by new ones on this pool, unless they are there already."""
        with self._moving:
            if pool is self._pool:
                return False
            self._pool = pool
            self.gate.prove_bound(pool.space.program.least_objective())
            for task in self._staff:
                task.cancelled = True
            self._staff = [
                self._task(worker, pool, copy)
                for worker in self._workers
                for copy in range(worker.copies_for(self._options.threads))
            ]
            for task in self._staff:
                self.scheduler.add(task)
            return True

    def _task(self, worker: Worker, pool: Pool, copy: int) -> Task:
        own_processes = ExitStack()

        def start_highs() -> HighsProcess:
            return own_processes.enter_context(closing(self._highs.launch()))

        random = np.random.default_rng(self._seeds.spawn(1)[0])
        may_use_gpu = self._options.device != "cpu" and has_driver()
        context = Context(worker.name, copy, pool.space, pool, random, start_highs, may_use_gpu)
        copies = worker.copies_for(self._options.threads)

        def share() -> float:
            return worker.share.now(worker.name, pool, context.account.effort) / copies

        return Task(worker.name, worker.run(context), share, own_processes.close, context.account)
