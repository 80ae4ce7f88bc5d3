"""The linear workers on one formulation: they start on it, and move once it is presolved."""

import math
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Protocol

import numpy as np

from chap.lp.certificates import least_objective
from chap.portfolio.crew import Crew
from chap.portfolio.opening import open_alone
from chap.portfolio.parameters import PresolveParameters
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Account
from chap.portfolio.scheduler import Task
from chap.portfolio.worker import IDLE, Slices, Worker
from chap.presolve.draft import InfeasibleError
from chap.presolve.footprint import Footprint
from chap.presolve.formulation import Formulation
from chap.presolve.presolved import Presolved
from chap.presolve.program import LinearProgram
from chap.presolve.rounds import presolve
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats

PRESOLVE_FOOTPRINT = Footprint(nonzero=200, row=500, column=600)


class ModelSearch(Protocol):
    """What the portfolio asks of the search, whatever the kind of model. Points are the model's."""

    formulation: Formulation

    def start(self) -> None: ...

    def cancel(self) -> None: ...

    def pools(self) -> list[Pool]: ...

    def adopt(self, x: Floats, giver: str) -> None:
        """File a solution that has been verified."""

    def complete(self, point: Floats, giver: str) -> None:
        """Make a solution of a point that has NaN where a value is unknown."""

    def take_lp_point(self, x: Floats) -> None: ...


class LinearSearch:
    """Any thread may call any method."""

    def __init__(self, crew: Crew, formulation: Formulation) -> None:
        self.formulation = formulation
        self._crew, self._parameters = crew, crew.parameters.presolve
        self.original = self._new_pool(SearchSpace(formulation.program, formulation))
        crew.plan_memory(self.original.space)
        self.pool: Pool | None = None  # where most workers are, once they have started
        self._tasks: list[Task] = []
        self._moving_tasks: list[Task] = []  # those that move with the search
        self._outside_lp: Floats | None = None
        self._awaited: Account | None = None  # presolve's, while most workers wait for it
        self._only_proof_is_left = self._is_cancelled = False
        self._moving = threading.RLock()

    def start(self) -> None:
        crew, pool = self._crew, self.original
        opener = next((worker for worker in crew.workers if worker.opens), None)
        if opener and pool.space.sweep <= crew.parameters.opening.largest:
            task = crew.task(opener, pool, 0, partial(self._weight, opener, pool))
            start_all, opening = partial(self._start_all, opener), crew.parameters.opening
            task.slices = open_alone(task.slices, start_all, crew.outcome, crew.options, opening)
            self._add(task)
        else:
            self._start_all()

    def cancel(self) -> None:
        with self._moving:
            self._is_cancelled = True
            for task in self._tasks:
                task.cancelled = True
            # The tasks and a presolved pool refer back to this, which would keep all in memory.
            self._tasks, self._moving_tasks, self.pool = [], [], None

    def pools(self) -> list[Pool]:
        return [pool for pool in dict.fromkeys((self.pool, self.original)) if pool]

    def adopt(self, x: Floats, giver: str) -> None:
        if pool := self.pool:
            pool.adopt(x, giver)

    def complete(self, point: Floats, giver: str) -> None:
        worker = self._crew.completion(giver, self.formulation.extend(point))
        self._crew.scheduler.add(self._crew.task(worker, self.original))

    def take_lp_point(self, x: Floats) -> None:
        with self._moving:
            self._outside_lp = self.formulation.extend(x)
            self._pass_on_lp_point()

    def _new_pool(
        self, space: SearchSpace, on_exhaustion: Callable[[], None] | None = None
    ) -> Pool:
        crew = self._crew
        return Pool(space, crew.outcome, crew.rewards, crew.parameters.pool, on_exhaustion)

    def _add(self, task: Task) -> None:
        with self._moving:
            task.cancelled = self._is_cancelled
            self._tasks.append(task)
            self._crew.scheduler.add(task)

    def _start_all(self, opener: Worker | None = None) -> None:
        self._crew.call_everyone()
        if recognised := self._crew.recognised:
            from chap.portfolio.quadratic_pool import QuadraticPool

            for task in self._crew.quadratic_tasks(QuadraticPool(self._crew, recognised)):
                self._add(task)
        presolving, share = None, self._parameters.share
        if PRESOLVE_FOOTPRINT.of(self.original.space) < self._crew.factory.memory.capacity / 2:
            presolving = Task(
                "presolve", self._presolve_and_release(), lambda: share * self._importance()
            )
            options = self._crew.options
            if options.threads < self._parameters.ample_threads and not options.has_chosen_workers:
                self._awaited = presolving.account
        self._move_to(self.original, opener)
        if presolving:
            self._add(presolving)

    def _after_presolve(self, slices: Slices) -> Slices:
        """A worker's set-up takes several slices' time, and is lost if the search moves."""
        with closing(slices):
            while (awaited := self._awaited) and awaited.effort < self._parameters.awaited_seconds:
                yield IDLE
            yield from slices

    def _pass_on_lp_point(self) -> None:
        if (pool := self.pool) and self._outside_lp is not None:
            program, x = pool.space.program, pool.space.gather(self._outside_lp)
            pool.outside_lp = np.clip(x, program.lower, program.upper)

    def _presolve_and_release(self) -> Slices:
        """The workers that wait must start even if presolve fails."""
        try:
            yield from self._presolve()
        finally:
            self._awaited = None

    def _presolve(self) -> Slices:
        program, parameters = self.formulation.program, self._parameters
        options, clock = self._crew.options, self._crew.clock
        least, most = parameters.seconds
        seconds = min(max(parameters.part_of_limit * options.time_limit, least), most)
        if options.work_limit is not None:
            seconds = math.inf  # a cap in seconds would not repeat
        until = clock.elapsed() + seconds
        try:
            presolved = yield from presolve(
                program, parameters.rounds, lambda: clock.elapsed() > until
            )
        except InfeasibleError:
            self.original.prove_bound(math.inf)
            return
        if not len(presolved.origin):
            self._take_optimum(presolved.lift(np.zeros(0)), presolved.relaxation().offset)
        elif _is_worth_moving(program, presolved, parameters):
            space = SearchSpace(presolved, self.formulation)
            self._move_to(self._new_pool(space, self._turn_to_proof))

    def _take_optimum(self, x: Floats, bound: float) -> None:
        """Presolve has left no column."""
        self._crew.outcome.submit(self.formulation.lift(x), "presolve")
        self.original.prove_bound(bound - self.formulation.program.offset)

    def _turn_to_proof(self) -> None:
        """The presolved space has no better point. Unless that is the proof, one is still due."""
        self._only_proof_is_left = True
        if not self._crew.outcome.is_settled():
            self._move_to(self.original)

    def _move_to(self, pool: Pool, opener: Worker | None = None) -> None:
        """Replace the workers by new ones on this pool, unless they are there already.

        Some stay on the original model throughout: they find rays, make the proofs that a presolved
        space does not allow, and keep the search going where its points fail to lift.
        """
        crew = self._crew
        with self._moving:
            if pool is self.pool or self._is_cancelled or crew.scheduler.stopping.is_set():
                return
            is_first, self.pool, program = self.pool is None, pool, pool.space.program
            self._pass_on_lp_point()
            for task in self._moving_tasks:
                task.cancelled = True
            self._tasks = [task for task in self._tasks if not task.cancelled]
            self._moving_tasks = []
            for copy, worker in crew.copies(of_quadratic=False):
                stays = pool is self.original and worker.stays and copy == 0
                if not stays or (is_first and worker is not opener):
                    task = crew.task(worker, pool, copy, partial(self._weight, worker, pool))
                    if is_first and copy >= worker.parameters.share.early_copies:
                        task.slices = self._after_presolve(task.slices)
                    self._moving_tasks += [] if stays else [task]
                    self._add(task)
            pool.prove_bound(least_objective(program.cost, program.lower, program.upper))

    def _importance(self) -> float:
        """A factor on all shares."""
        return 1.0

    def _weight(self, worker: Worker, pool: Pool) -> float:
        parameters, weight = self._parameters, 1.0
        if self.pool not in (pool, None):
            weight = parameters.staying_weight + parameters.stalled_weight * pool.stall() ** 2
        elif worker.proves and self._only_proof_is_left:
            weight = parameters.proof_weight
        return weight * self._importance()


def _is_worth_moving(
    program: LinearProgram, presolved: Presolved, parameters: PresolveParameters
) -> bool:
    is_smaller = _size(presolved.program) <= parameters.worth_moving * _size(program)
    integers = int(program.integer.sum())
    return is_smaller or presolved.halved_coefficients > parameters.worth_tightening * integers


def _size(program: LinearProgram) -> int:
    return int(program.matrix.nnz + 3 * sum(program.matrix.shape))
