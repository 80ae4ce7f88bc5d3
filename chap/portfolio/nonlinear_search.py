"""The search of a model with logic or products.

Logic becomes rows. If products remain, the workers that handle them search that formulation, and
the linear workers its linearisation. Where a big M is a guess or the linearisation is not exact,
the linear workers start afresh whenever a better formulation is to be had.
"""

import itertools
import math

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

_SHARE = 5.0  # of the task that reformulates
_FIXED_WORK, _SWEEPS = 1_000_000, 100  # of a reformulation
_CUTOFF_ROOM = 1e-4  # relative, so that the incumbent's own vertex stays within the bounds
_COVER_SAMPLES = 4
_NEARLY_CLOSED = 1e-4  # a relative gap that the linear workers may yet close


class NonlinearSearch:
    """Any thread may call any method. Only `start` and the task that it adds change anything."""

    def __init__(self, crew: Crew, linear_parts: Formulation) -> None:
        self._crew, self._parameters = crew, crew.parameters.nonlinear
        self._reach = first_reach(linear_parts.program)
        self._random = np.random.default_rng(crew.options.seed)
        self._tasks: list[Task] = []  # of the quadratic workers
        self._quadratic: QuadraticPool | None = None
        self._linear: Approximation | None = None
        self._linearisation: Linearisation | None = None
        self._prepare(reformulate(crew.outcome.model, self._reach))

    def start(self) -> None:
        self._start_workers()
        self._crew.scheduler.add(Task("reformulate", self._supervise(), lambda: _SHARE))

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancelled = True
        if self._linear:
            self._linear.cancel()

    def pools(self) -> list[Pool]:
        quadratic, linear = self._quadratic, self._linear
        return [*([quadratic] if quadratic else []), *(linear.pools() if linear else [])]

    def adopt(self, x: Floats, giver: str) -> None:
        for taker in self._quadratic, self._linear:
            if taker:
                taker.adopt(x, giver)

    def complete(self, point: Floats, giver: str) -> None:
        if pool := self._quadratic:
            filled = np.nan_to_num(point)
            pool.offer(pool.space.guess(filled), giver)
            pool.suggest(lambda: filled, giver)
        if linear := self._linear:
            linear.complete(point, giver)

    def take_lp_point(self, x: Floats) -> None:
        if linear := self._linear:
            linear.take_lp_point(x)

    def _prepare(self, formulation: Formulation) -> None:
        crew, quadratic, linearisation = self._crew, None, None
        linear: Formulation | None = formulation
        if formulation.products.size:
            quadratic = QuadraticPool(crew, formulation)
            linearisation = Linearisation(formulation)
            linear = None if linearisation.is_too_large else linearisation.formulation()
        self.formulation = formulation
        self._quadratic, self._linearisation = quadratic, linearisation
        self._linear = Approximation(crew, linear, quadratic) if linear else None
        self._prefers_covers = False
        if linearisation and not linearisation.is_convex and formulation.allows_proofs:
            sizes = (self._draw_cover().mean() for _ in range(_COVER_SAMPLES))
            self._prefers_covers = any(size <= self._parameters.largest_cover for size in sizes)

    def _draw_cover(self) -> Flags:
        return draw_cover(
            self.formulation.products, len(self.formulation.program.cost), self._random
        )

    def _start_workers(self) -> None:
        if pool := self._quadratic:
            self._tasks = self._crew.quadratic_tasks(pool)
            self._crew.scheduler.add(*self._tasks)
        if self._linear:
            self._linear.start()

    def _restart(self, formulation: Formulation) -> None:
        self.cancel()
        self._prepare(formulation)
        self._start_workers()

    def _restart_linear(self, formulation: Formulation) -> Approximation:
        if self._linear:
            self._linear.cancel()
        self._linear = Approximation(self._crew, formulation, self._quadratic)
        self._linear.start()
        return self._linear

    def _supervise(self) -> Slices:
        """Each round of this loop sees one formulation of the logic to its end."""
        while True:
            formulation = self.formulation
            if self._linear:
                yield from self._refine(self._linear)
            else:
                yield from self._seek_first_solution()
            if self.formulation is not formulation:
                continue
            if formulation.allows_proofs:
                if self._quadratic and self._prefers_covers:
                    yield from self._search_covers(self._quadratic)
                return
            self._reach *= self._parameters.widening
            self._reach = self._reach if self._reach <= self._parameters.widest else math.inf
            self._restart(self._with_cutoff())
            yield self._work()

    def _refine(self, linear: Approximation) -> Slices:
        """Until the linear workers have solved a program that more tangents would not change."""
        for _ in range(self._parameters.refinements):
            if linear.formulation.is_exact:
                return
            formulation = self.formulation
            yield from self._wait_until_solved(linear)
            if self.formulation is not formulation:
                return
            if not linear.is_solved() or not self._add_tangents(linear):
                break
            assert self._linearisation is not None
            linear = self._restart_linear(self._linearisation.formulation())
            yield self._work()
        value = self._crew.outcome.value
        if linear.is_solved() and not abs(value - linear.bound) < _NEARLY_CLOSED * abs(value):
            linear.cancel()

    def _add_tangents(self, linear: Approximation) -> bool:
        """At the linear optimum (Kelley), and at the best solutions (Duran and Grossmann)."""
        pool, linearisation, optimum = self._quadratic, self._linearisation, linear.best()
        if not pool or not linearisation or linear.bound == math.inf:
            return False
        points = [pool.space.lift(point.x) for point in pool.elite()]
        points += [] if optimum is None else [optimum]
        return sum(map(linearisation.add_tangents, points)) > 0

    def _wait_until_solved(self, linear: Approximation) -> Slices:
        """Meanwhile, an incumbent may bound the variables so well that no guess is needed."""
        outcome, rewards = self._crew.outcome, self._crew.rewards
        tried, due = math.inf, 0.0
        until = rewards.effort() + self._parameters.relaxation_effort
        while not linear.is_solved():
            if rewards.effort() > until and outcome.best and self._prefers_covers:
                return
            if self.formulation.allows_proofs or outcome.value >= tried or rewards.effort() < due:
                yield IDLE
                continue
            tried, due, tighter = outcome.value, 2 * rewards.effort(), self._with_cutoff()
            if tighter.allows_proofs and tighter.largest_m <= self.formulation.largest_m:
                self._restart(tighter)
                return
            yield self._work()

    def _search_covers(self, pool: QuadraticPool) -> Slices:
        """Around a good solution, or the relaxation's optimum, the linear workers get a linear
        neighbourhood for a while."""
        parameters, random, rewards = self._parameters, self._random, self._crew.rewards
        relaxed = self._linear.best() if self._linear else None
        for turn in itertools.count(1):
            while not (elite := pool.elite()) and relaxed is None:
                yield IDLE
            if elite:
                x = pool.space.lift(elite[int(len(elite) * random.random() ** 3)].x)
            elif relaxed is not None:
                x = relaxed[: len(self.formulation.program.cost)]
            near = around(self.formulation, x, self._draw_cover(), random.choice(parameters.radii))
            yield self._work()
            if near:
                linear = self._restart_linear(near)
                linear.stalled_weight = parameters.neighbourhood_weight
                start, (least, usual) = rewards.effort(), parameters.neighbourhood_efforts
                while rewards.effort() < start + (
                    least if linear.is_solved() else usual * luby(turn)
                ):
                    yield IDLE

    def _seek_first_solution(self) -> Slices:
        """The linearisation is too large to pay, but its rows may be the hard part."""
        outcome, rewards = self._crew.outcome, self._crew.rewards
        until, waits = rewards.effort() + self._parameters.head_start, self._is_annealing()
        while waits and not outcome.best and rewards.effort() < until:
            yield IDLE
        if not outcome.best:
            linear = self._restart_linear(for_feasibility(self.formulation))
            yield self._work()
            while not outcome.best and linear.bound < math.inf:
                yield IDLE
            linear.cancel()
            if not outcome.best:
                if self.formulation.allows_proofs:
                    outcome.prove_no_optimum("infeasible")
                return
        while not self.formulation.allows_proofs and not self._is_near_reach():
            yield IDLE

    def _is_annealing(self) -> bool:
        """Whether a quadratic worker is there that makes points of its own."""
        return any(worker.handles_products and worker.builds for worker in self._crew.workers)

    def _is_near_reach(self) -> bool:
        best = self._crew.outcome.best
        return best is not None and np.abs(best.x).max() > self._reach / 2

    def _with_cutoff(self) -> Formulation:
        outcome = self._crew.outcome
        cutoff = outcome.value + _CUTOFF_ROOM * max(1.0, abs(outcome.value))
        return reformulate(outcome.model, self._reach, cutoff)

    def _work(self) -> int:
        return _FIXED_WORK + _SWEEPS * int(self.formulation.program.matrix.nnz)
