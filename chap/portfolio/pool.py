"""Where the workers of one search space meet: feasible, partial and LP points, and bounds."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from chap.kernels.cpu.pool import assess
from chap.lp.relaxation import LpPoint, Method
from chap.model.feasibility import TOLERANCE
from chap.model.result import Incumbent
from chap.portfolio.elite import Point, admit
from chap.portfolio.outcome import Outcome
from chap.portfolio.rewards import Rewards
from chap.presolve.program import LinearProgram
from chap.presolve.semicontinuous import Switches
from chap.presolve.space import SearchSpace
from chap.presolve.structure import Structure, StructureParameters
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Fraction, NonNegative, Parameters, Positive, PositiveCount

Entry = TypeVar("Entry")


class LpWithCuts(NamedTuple):
    """The cuts keep every solution that is better than the incumbent."""

    program: LinearProgram
    vertex: LpPoint


@dataclass(frozen=True)
class PoolParameters(Parameters):
    structure: StructureParameters = StructureParameters()
    elite_size: PositiveCount = 12
    partial_size: PositiveCount = 24
    most_values: PositiveCount = 6_000_000  # in the elite, and among the partial points
    fewest_points: PositiveCount = 3  # of each kind, however large they are
    diversity: NonNegative = 0.8  # see `admit`
    partial_bias: Positive = 4.0  # a partial point's rank is drawn as u to this power
    progress_as_gain: Fraction = 0.01  # what mending all rows earns, as a relative gain
    with_cuts: Fraction = 0.7  # the chance that the LP with cuts is the guide, once there is one
    node_points: PositiveCount = 4
    from_node: Fraction = 0.25  # the chance that one of those is the guide
    rough_points: PositiveCount = 8
    from_rough: Fraction = 0.5  # the chance that one of those is the guide, before any solution
    relative_gain: Fraction = 1e-5  # the least worth searching for, if the objective has no step


class Pool:
    """Any thread may call any method, and set the public attributes."""

    def __init__(
        self,
        space: SearchSpace,
        outcome: Outcome,
        rewards: Rewards,
        parameters: PoolParameters = PoolParameters(),
        on_exhaustion: Callable[[], None] | None = None,
    ) -> None:
        """The pool of a presolved space calls `on_exhaustion` once it can hold no better point."""
        self.space, self.outcome, self.rewards = space, outcome, rewards
        self.is_original = on_exhaustion is None
        self.structure = Structure(space, parameters.structure)
        self.lp_point: LpPoint | None = None  # the most accurate so far
        self.lp_with_cuts: LpWithCuts | None = None
        self.lp_method: Method | None = None  # that has found the optimum, unless PDHG has
        self.lp_has_failed = False  # so no optimum will come
        self.outside_lp: Floats | None = None  # the last that a host solver handed in
        self.is_near_proof = False  # the gap is closing fast, so the search may soon end
        self.nearest: Point | None = None  # with the fewest violated rows, before any solution
        self._parameters = parameters
        self._on_exhaustion = on_exhaustion
        self._switches = Switches(outcome.model)
        self._bound = -math.inf
        room = max(parameters.most_values // (space.size + 1), parameters.fewest_points)
        self._elite: list[Point] = []
        self._elite_size = min(parameters.elite_size, room)
        self._partials: deque[Point] = deque(maxlen=min(parameters.partial_size, room))
        self._node_points: deque[Floats] = deque(maxlen=min(parameters.node_points, room))
        self._rough_points: deque[LpPoint] = deque(maxlen=min(parameters.rough_points, room))
        self._ranking: list[Point] = []  # of the partial points
        self._ranked_for: float | None = None  # the incumbent's objective; None if that is outdated
        self._fewest_violated = space.matrix.shape[0] + 1
        self._adopted: Incumbent | None = None
        self._entries: dict[type, Any] = {}
        self._lock = threading.Lock()

    @property
    def has_solution(self) -> bool:
        return self.outcome.best is not None

    def incumbent_objective(self) -> float:
        return self.outcome.value - self.space.program.offset

    def least_gain(self) -> float:
        incumbent = self.incumbent_objective()
        relative = self._parameters.relative_gain * abs(incumbent) if incumbent < math.inf else 0.0
        return max(0.99 * self.space.granularity, relative, TOLERANCE)

    def cutoff(self) -> float:
        """The objective that a point must reach to be worth having; infinite at first."""
        return self.incumbent_objective() - self.least_gain()

    def stall(self) -> float:
        """The part of all effort that has been spent since the last noticeable gain."""
        return self.rewards.stall()

    def entry(self, fresh: Entry) -> Entry:
        """What workers learn together: the first object of this class that one of them passed."""
        entry: Entry = self._entries.setdefault(type(fresh), fresh)
        return entry

    def offer(
        self, x: Floats, worker: str, is_vertex: bool = False, is_local_minimum: bool = False
    ) -> Point:
        """File a point as feasible or partial. One that beats the incumbent is verified.

        So is the vertex of an LP that is about as good, since the search should end at one.
        """
        point = self._assess(x, worker, is_local_minimum)
        margin = 1e-10 * max(1.0, abs(point.objective))
        if is_vertex:
            margin = -margin - self.outcome.leeway
        if len(point.violated) or point.objective + margin >= self.incumbent_objective():
            self._file(point)
        elif self.outcome.submit(self.space.lift(point.x), worker, is_vertex):
            self._adopted = self.outcome.best
            self._file(point)
            self._notice_exhaustion()
        else:  # feasible here but not in the model: exact continuous values may cure that
            with self._lock:
                self._add_partial(point)
        return point

    def adopt(self, x: Floats, giver: str) -> None:
        """File a point of the model that has been verified."""
        self._file(self._assess(self.space.guess(self._switches.extend(x)), giver))

    def prove_bound(self, bound: float) -> None:
        """No solution in this space is below it. An infinite bound says that there is none."""
        if self.space.allows_proofs and bound == math.inf:
            self.outcome.prove_no_optimum("infeasible")
        elif self.space.allows_proofs:
            self.outcome.prove_bound(bound + self.space.program.offset)
        self._bound = max(self._bound, bound)
        self._notice_exhaustion()

    def _notice_exhaustion(self) -> None:
        margin = self.outcome.tolerance() if self.has_solution else 0.0
        if self._on_exhaustion and self._bound >= self.incumbent_objective() - margin:
            self._on_exhaustion()

    def publish(self, point: LpPoint) -> None:
        """Keep an LP point, unless the LP's optimum is already known."""
        with self._lock:
            if point.x is not None and not self.lp_optimum():
                self.lp_point = point

    def lp_optimum(self) -> LpPoint | None:
        """The optimal vertex, once it is known."""
        point = self.lp_point
        return point if point and point.is_optimal_vertex else None

    def add_node_point(self, x: Floats) -> None:
        """The LP's optimum after some fixings. Unlike the root's, each leads somewhere new."""
        self._node_points.append(x)

    def add_rough_point(self, point: LpPoint) -> None:
        """Of the root. Where rounding its optimum always fails, an early iterate may succeed."""
        if point.x is not None and not self.has_solution:
            self._rough_points.append(point)

    def draw_rough_point(
        self, random: np.random.Generator, least_iterations: int = 0
    ) -> LpPoint | None:
        """None at times, and always once there is a solution: then an accurate one is due."""
        if self.has_solution:
            self._rough_points.clear()
        rough = [point for point in list(self._rough_points) if point.is_guide(least_iterations)]
        is_due = rough and random.random() < self._parameters.from_rough
        return rough[random.integers(len(rough))] if is_due else None

    def draw_lp_point(self, random: np.random.Generator) -> LpPoint | None:
        if rough := self.draw_rough_point(random):
            return rough
        nodes = self._node_points
        if nodes and self.lp_point and random.random() < self._parameters.from_node:
            return replace(self.lp_point, x=nodes[random.integers(len(nodes))], basis=None)
        if (stronger := self.lp_with_cuts) and random.random() < self._parameters.with_cuts:
            return stronger.vertex
        return self.lp_point

    def elite(self) -> list[Point]:
        """The best feasible points, best first."""
        self._adopt_incumbent()
        return self._elite

    def known_elite(self) -> list[Point]:
        """The same, without first bringing over an incumbent from the other space."""
        return self._elite

    def credit(self, worker: str) -> float:
        """The part of the elite that a worker found."""
        return sum(point.worker == worker for point in self._elite) / self._elite_size

    def take_elite(self, taker: str) -> Point | None:
        """The best feasible point that others found and `taker` has not had."""
        return self._take(self.elite(), taker)

    def take_partial(self, taker: str) -> Point | None:
        """Likewise, the partial point that promises most: the fewest violated rows for its gain."""
        return self._take(self._ranked_partials(), taker)

    def has_partial(self) -> bool:
        return bool(self._partials)

    def draw_partial(self, random: np.random.Generator) -> Point:
        """One of the most promising partial points, taken before or not."""
        points = self._ranked_partials()
        return points[int(len(points) * random.random() ** self._parameters.partial_bias)]

    def _ranked_partials(self) -> list[Point]:
        self._adopt_incumbent()
        incumbent = self.incumbent_objective()

        def promise(point: Point) -> tuple[float, int]:
            gain = incumbent - point.objective if incumbent < math.inf else 0.0
            return -max(gain, 0.0) / (1 + len(point.violated)) ** 2, len(point.violated)

        with self._lock:
            if self._ranked_for != incumbent:
                newest_first = reversed(self._partials)
                self._ranking, self._ranked_for = sorted(newest_first, key=promise), incumbent
            return self._ranking

    def _add_partial(self, point: Point) -> None:
        self._partials.append(point)
        self._ranked_for = None

    def _take(self, points: list[Point], taker: str) -> Point | None:
        with self._lock:
            for point in points:
                if taker not in point.taken_by:
                    point.taken_by.add(taker)
                    return point
        return None

    def _assess(self, x: Floats, worker: str, is_local_minimum: bool = False) -> Point:
        mip, x = self.space.mip, np.array(x, float)
        rows, parity = np.empty(len(mip.rhs), np.int64), np.zeros(mip.integers // 64 + 1, np.uint64)
        objective, count, pattern = assess(mip, x, TOLERANCE, rows, parity)
        violated = rows[:count].copy()
        return Point(x, objective, violated, worker, is_local_minimum, pattern, parity, {worker})

    def _file(self, point: Point) -> None:
        with self._lock:
            if len(point.violated):
                self._credit_progress(point)
                if all(other.pattern != point.pattern for other in self._partials):
                    self._add_partial(point)
                return
            self._elite = admit(self._elite, point, self._elite_size, self._parameters.diversity)

    def _credit_progress(self, partial: Point) -> None:
        """Until there is a solution, getting nearer to one is what earns time."""
        if not self.has_solution and len(partial.violated) < self._fewest_violated:
            progress = 1 - len(partial.violated) / self._fewest_violated
            self.rewards.credit(partial.worker, self._parameters.progress_as_gain * progress)
            self._fewest_violated, self.nearest = len(partial.violated), partial

    def _adopt_incumbent(self) -> None:
        """Bring over an incumbent that was found in the other space."""
        best = self.outcome.best
        if best is not None and best is not self._adopted:
            self._adopted = best
            self.adopt(best.x, "incumbent")
