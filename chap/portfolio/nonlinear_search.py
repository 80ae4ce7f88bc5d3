"""The search of a model with logic or products.

Logic becomes rows. If products remain, the workers that handle them search that formulation, and
the linear workers its linearisation. Where a big M is a guess or the linearisation is not exact,
the linear workers start afresh whenever a better formulation is to be had.
"""

import itertools
import math
from collections import deque
from collections.abc import Generator

import numpy as np

from chap.portfolio.approximation import Approximation
from chap.portfolio.bandit import luby
from chap.portfolio.crew import Crew
from chap.portfolio.pool import Pool
from chap.portfolio.quadratic_pool import QuadraticPool
from chap.portfolio.scheduler import Task
from chap.portfolio.worker import IDLE, Slices
from chap.presolve.formulation import Formulation
from chap.presolve.reformulation.big_m import first_reach
from chap.presolve.reformulation.covers import around, draw_cover
from chap.presolve.reformulation.linearisation import Linearisation, for_feasibility
from chap.presolve.reformulation.logic import reformulate
from chap.runtime.arrays import Flags, Floats

Successor = Generator[int, None, Formulation | None]  # slices that may end in a better formulation

_FIXED_WORK, _SWEEPS = 1_000_000, 100  # of a reformulation
_CUTOFF_ROOM = 1e-4  # relative, so that the incumbent's own vertex stays within the bounds
_COVER_SAMPLES = 4
_NEARLY_CLOSED = 1e-4  # a relative gap that the linear workers may yet close


class NonlinearSearch:
    """Any thread may call any method. Only the task that `start` adds changes the formulation."""

    def __init__(self, crew: Crew, linear_parts: Formulation) -> None:
        self._crew, self._parameters = crew, crew.parameters.nonlinear
        self._outcome, self._effort = crew.outcome, crew.rewards.effort
        self._random = np.random.default_rng(crew.options.seed)
        self._reach = first_reach(linear_parts.program)
        self.formulation = reformulate(crew.outcome.model, self._reach)
        self._tasks: list[Task] = []  # of the quadratic workers
        self._quadratic: QuadraticPool | None = None
        self._linear: Approximation | None = None
        self._incomplete: deque[tuple[Floats, str]] = deque(maxlen=1)  # for the next `_linear`

    def start(self) -> None:
        share = self._parameters.share
        self._crew.scheduler.add(Task("reformulate", self._supervise(), lambda: share))

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancelled = True
        if linear := self._linear:
            linear.cancel()

    def pools(self) -> list[Pool]:
        quadratic, linear = self._quadratic, self._linear
        return [*([quadratic] if quadratic else []), *(linear.pools() if linear else [])]

    def adopt(self, x: Floats, giver: str) -> None:
        for taker in self._quadratic, self._linear:
            if taker:
                taker.adopt(x, giver)

    def complete(self, point: Floats, giver: str) -> None:
        if pool := self._quadratic:
            pool.complete(point, giver)
        if linear := self._linear:
            linear.complete(point, giver)
        else:
            self._incomplete.append((point, giver))

    def take_lp_point(self, x: Floats) -> None:
        if linear := self._linear:
            linear.take_lp_point(x)

    def _supervise(self) -> Slices:
        """Each round sees one formulation of the logic to its end."""
        while True:
            if self.formulation.products.size:
                successor = yield from self._search_products()
            else:
                successor = yield from self._watch(self._start_linear(self.formulation))
            if not successor and self.formulation.allows_proofs:
                return
            self.cancel()
            self._tasks, self._quadratic, self._linear = [], None, None
            self.formulation = successor or self._widened()
            yield self._work()

    def _start_linear(self, formulation: Formulation) -> Approximation:
        if self._linear:
            self._linear.cancel()
        self._linear = linear = Approximation(self._crew, formulation, self._quadratic)
        if self._incomplete:
            linear.complete(*self._incomplete.pop())
        linear.start()
        return linear

    def _watch(self, linear: Approximation, patience: float = math.inf) -> Successor:
        """Until it is solved, or there is a solution and so much effort has been spent.

        Meanwhile, an incumbent may bound the variables so well that no big M needs a guess.
        """
        outcome, tried, due, until = self._outcome, math.inf, 0.0, self._effort() + patience
        while not (linear.formulation.is_exact or linear.is_solved()):
            if outcome.best and self._effort() > until:
                break
            if self.formulation.allows_proofs or outcome.value >= tried or self._effort() < due:
                yield IDLE
                continue
            tried, due, tighter = outcome.value, 2 * self._effort(), self._with_cutoff()
            if tighter.allows_proofs and tighter.largest_m <= self.formulation.largest_m:
                return tighter
            yield self._work()
        return None

    def _search_products(self) -> Successor:
        crew, parameters = self._crew, self._parameters
        self._quadratic = pool = QuadraticPool(crew, self.formulation)
        crew.plan_memory(pool.space)
        for point, giver in tuple(self._incomplete):
            pool.complete(point, giver)
        self._tasks = crew.quadratic_tasks(pool)
        crew.scheduler.add(*self._tasks)
        yield self._work()  # they need not wait for the linearisation
        linearisation = Linearisation(self.formulation)
        covers = (self._draw_cover() for _ in range(_COVER_SAMPLES))
        has_covers = not linearisation.is_convex and any(
            cover.mean() <= parameters.largest_cover for cover in covers
        )
        patience = parameters.relaxation_effort if has_covers else math.inf
        if linearisation.is_too_large:
            yield from self._seek_first_solution()
        elif successor := (yield from self._refine(linearisation, pool, patience)):
            return successor
        if self._linear and self._linear.is_exhausted():
            return None
        if has_covers:
            yield from self._search_covers(pool)
        while not self.formulation.allows_proofs and not self._outgrows_guess():
            yield IDLE
        return None

    def _refine(self, linearisation: Linearisation, pool: Pool, patience: float) -> Successor:
        """Outer approximation: each time the linearisation is solved, it gets tangents at its
        optimum and at the best solutions."""
        for _ in range(self._parameters.refinements):
            linear = self._start_linear(linearisation.formulation())
            yield self._work()
            if successor := (yield from self._watch(linear, patience)):
                return successor
            if not linear.is_solved() or linear.formulation.is_exact or linear.is_exhausted():
                return None
            points = [linear.best(), *(pool.space.lift(point.x) for point in pool.elite())]
            if not sum(linearisation.add_tangents(x) for x in points if x is not None):
                break
        if linear.bound < self._outcome.value - _NEARLY_CLOSED * abs(linear.bound):
            linear.cancel()
        return None

    def _search_covers(self, pool: Pool) -> Slices:
        """The linear workers get one neighbourhood after another, each of a good solution or else
        of the relaxation's optimum."""
        parameters, random, turns = self._parameters, self._random, itertools.count(1)
        relaxed = self._linear.best() if self._linear else None
        while not self._outgrows_guess():
            elite = pool.elite()
            x = (
                pool.space.lift(elite[int(len(elite) * random.random() ** 3)].x)
                if elite
                else relaxed
            )
            if x is None:
                yield IDLE
                continue
            near = around(self.formulation, x, self._draw_cover(), random.choice(parameters.radii))
            yield self._work()
            if near:
                linear = self._start_linear(near)
                linear.stalled_weight = parameters.neighbourhood_weight
                start, (least, usual) = self._effort(), parameters.neighbourhood_efforts
                most = usual * luby(next(turns))
                while self._effort() < start + (least if linear.is_solved() else most):
                    yield IDLE

    def _seek_first_solution(self) -> Slices:
        """The linearisation is too large to pay, but its rows may be the hard part."""
        outcome, until = self._outcome, self._effort() + self._parameters.head_start
        if any(worker.handles_products and worker.builds for worker in self._crew.workers):
            while not outcome.best and self._effort() < until:
                yield IDLE
        if outcome.best:
            return
        linear = self._start_linear(for_feasibility(self.formulation))
        yield self._work()
        while not outcome.best and not linear.is_infeasible:
            yield IDLE
        linear.cancel()
        if outcome.best:
            self._linear = None  # its objective was not the model's
        elif self.formulation.allows_proofs:
            outcome.prove_no_optimum("infeasible")

    def _draw_cover(self) -> Flags:
        columns = len(self.formulation.program.cost)
        return draw_cover(self.formulation.products, columns, self._random)

    def _outgrows_guess(self) -> bool:
        best, is_guess = self._outcome.best, not self.formulation.allows_proofs
        return is_guess and best is not None and np.abs(best.x).max() > self._reach / 2

    def _widened(self) -> Formulation:
        reach = self._reach * self._parameters.widening
        self._reach = reach if reach <= self._parameters.widest else math.inf
        return self._with_cutoff()

    def _with_cutoff(self) -> Formulation:
        value = self._outcome.value
        cutoff = value + _CUTOFF_ROOM * max(1.0, abs(value))
        return reformulate(self._outcome.model, self._reach, cutoff)

    def _work(self) -> int:
        return _FIXED_WORK + _SWEEPS * int(self.formulation.program.matrix.nnz)
