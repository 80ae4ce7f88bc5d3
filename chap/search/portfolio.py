"""One search: starts the workers on the original model, and moves them once it is presolved."""

import contextlib
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from chap.arrays import Floats
from chap.highs.process import HighsError, HighsLauncher
from chap.kernels.cuda.device import has_driver
from chap.model import Model
from chap.options import Options
from chap.result import Result, WorkerStats
from chap.search.completion import complete
from chap.search.crew import Crew
from chap.search.elite import Point
from chap.search.gate import Gate
from chap.search.memory import Allowance, Footprint
from chap.search.pool import Pool
from chap.search.presolve import presolve
from chap.search.program import Program
from chap.search.proofs import least_objective
from chap.search.scheduler import Scheduler, Task
from chap.search.share import Share
from chap.search.space import SearchSpace
from chap.search.worker import Slices, Worker

log = logging.getLogger("chap")

STOPPING_SECONDS = 0.2
COMPLETION_SHARE = Share(30.0)
PROOF_SHARE = Share(0.2, stalled=0.5, head_start=0.05, earns=False)
PRESOLVE_SHARE = 15.0
PRESOLVE_PART_OF_LIMIT = 0.06
PRESOLVE_SECONDS = (0.5, 30.0)  # the least and the most
PRESOLVE_FOOTPRINT = Footprint(nonzero=200, row=500, column=600)


class Portfolio:
    def __init__(self, model: Model, options: Options, workers: Sequence[Worker]) -> None:
        self.gate = Gate(model, options.threads)
        self.scheduler = Scheduler(self.gate, options)
        self._model = model
        self._options = options
        self._workers = workers
        self._staff: list[Task] = []
        self._original: Pool | None = None
        self._pool: Pool | None = None
        self._to_complete: list[Worker] = []  # until there is a space to do it in
        self._outside_lp: Floats | None = None
        self._lifted: WeakKeyDictionary[Point, Floats | None] = WeakKeyDictionary()
        self._moving = threading.RLock()
        self._highs = HighsLauncher(repeatable=options.work_limit is not None)
        self._presolver = self._highs.launch()
        self._crew = Crew(options, self._highs)

    def start(self, point: Floats | None = None) -> None:
        self.scheduler.add(Task("setup", self._set_up(), lambda: 1.0))
        if point is not None:
            self.take_point(point, "start")
        self.scheduler.start()

    def take_point(self, point: Floats, giver: str) -> None:
        """A point of the model from outside, with NaN where a value is unknown."""
        # A solution file may leave out the zeros, so that reading comes first.
        is_solution = self.gate.submit_given(np.nan_to_num(point), giver)
        if np.isnan(point).any() or not is_solution:
            run = partial(complete, point=self.gate.switches.extend(point))
            with self._moving:
                self._to_complete.append(Worker(giver, run, COMPLETION_SHARE))
                self._start_completions()
        elif pool := self._pool:
            pool.adopt(point, giver)

    def take_solution(self, x: Floats, giver: str) -> bool:
        """From another search, and held to the same standard as this one's. False if it fails."""
        is_solution = x.shape == self._model.cost.shape and self.gate.submit(x, giver)
        if is_solution and (pool := self._pool):
            pool.adopt(x, giver)
        return is_solution

    def elite(self, count: int) -> list[Floats]:
        """Verified solutions of the model: the best, and then the pool's next."""
        best, pool = self.gate.best, self._pool
        others = (self._verified(pool, point) for point in pool.elite()[1:count]) if pool else ()
        return [best.x, *(x for x in others if x is not None)][:count] if best else []

    def _verified(self, pool: Pool, point: Point) -> Floats | None:
        if point not in self._lifted:
            with contextlib.suppress(HighsError):
                self._lifted[point] = self.gate.verify(pool.space.lift(point.x))
        return self._lifted.get(point)

    def take_lp_point(self, x: Floats) -> None:
        if np.isfinite(x).all():
            with self._moving:
                self._outside_lp = self.gate.switches.extend(x)
                self._pass_on_lp_point()

    def stop(self) -> None:
        """End all processes, and all threads but those that a long step holds up."""
        until = time.perf_counter() + STOPPING_SECONDS
        self.scheduler.stopping.set()
        self._highs.close()
        self.scheduler.join(until)
        self.gate.close()
        self._presolver.close()
        self._staff, self._pool, self._original = [], None, None

    def result(self, device: Literal["cpu", "gpu"]) -> Result:
        gate, effort = self.gate, self.scheduler.statistics()
        improvements = Counter(improvement.worker for improvement in gate.history)
        return Result(
            status=gate.status(),
            objective=gate.best.objective if gate.best else None,
            x=gate.best.x.copy() if gate.best else None,
            bound=gate.bound(),
            incumbents=tuple(gate.history),
            workers={
                name: WorkerStats(*effort.get(name, (0.0, 0)), improvements[name])
                for name in (*effort, *improvements)
            },
            device=device,
            seconds=gate.elapsed(),
        )

    def _set_up(self) -> Slices:
        program, options = Program.of(self._model), self._options
        if program.is_plainly_infeasible():
            self.gate.prove_no_optimum("infeasible")
            return
        space = SearchSpace(program)
        threads = options.threads + (options.device != "cpu" and has_driver())
        memory = Allowance.of(space, math.inf if options.has_chosen_workers else threads)
        with self._moving:
            self._crew.memory, self._original = memory, Pool(space, self.gate)
            self._move_to(self._original)
            self._start_completions()
        if options.allows_outside_mip and PRESOLVE_FOOTPRINT.of(space) < memory.capacity / 2:
            self.scheduler.add(Task("presolve", self._presolve(program), lambda: PRESOLVE_SHARE))
        yield from ()

    def _start_completions(self) -> None:
        while (pool := self._original) and self._to_complete:
            self.scheduler.add(self._crew.task(self._to_complete.pop(), pool))

    def _pass_on_lp_point(self) -> None:
        if (pool := self._pool) and self._outside_lp is not None:
            program, x = pool.space.program, pool.space.gather(self._outside_lp)
            pool.outside_lp = np.clip(x, program.lower, program.upper)

    def _presolve(self, program: Program) -> Slices:
        least, most = PRESOLVE_SECONDS
        seconds = min(max(PRESOLVE_PART_OF_LIMIT * self._options.time_limit, least), most)
        if self._options.work_limit is not None:
            seconds = math.inf  # a cap in seconds would not repeat
        yield from self._highs.wait_until_ready()
        space = yield from presolve(self._presolver, program, self.gate, seconds, self._fall_back)
        if space is None:
            self._presolver.close()
            return
        is_trusted = program.is_well_scaled and space.program.is_well_scaled
        if space.size:
            self._move_to(Pool(space, self.gate, is_trusted))
        elif self.gate.submit(space.lift(np.zeros(0)), "presolve") and is_trusted:
            self.gate.prove_bound(space.program.offset)

    def _fall_back(self) -> None:
        """Presolved points can no longer be lifted."""
        if (pool := self._original) and self._move_to(pool):
            log.warning("the presolve process ended; the search returns to the original model")

    def _move_to(self, pool: Pool) -> bool:
        """Replace all workers by new ones on this pool, unless they are there already."""
        with self._moving:
            if pool is self._pool or self.scheduler.stopping.is_set():
                return False
            self._pool, program = pool, pool.space.program
            pool.prove_bound(least_objective(program.cost, program.lower, program.upper))
            self._pass_on_lp_point()
            for task in self._staff:
                task.cancelled = True
            copies = [
                (copy, worker)
                for worker in self._workers
                for copy in range(worker.copies_for(self._options.threads))
            ]
            copies.sort(key=lambda pair: pair[0] > 0)  # if memory is short, each kind gets one
            self._staff = [self._crew.task(worker, pool, copy) for copy, worker in copies]
            if not pool.is_trusted and (original := self._original):
                provers = (replace(w, share=PROOF_SHARE) for w in self._workers if w.proves)
                self._staff += [self._crew.task(worker, original) for worker in provers]
            self.scheduler.add(*self._staff)
            return True
