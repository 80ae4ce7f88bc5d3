"""A first solution by LNS on the elastic programme, in which each row has a slack with a price.

Every point is feasible there, so a subproblem need not mend all rows at once, and each call can
keep a small gain. That is the feasibility half of alternating criteria search (Munguía, Ahmed,
Bader, Nemhauser and Shao, Comput. Optim. Appl. 69, 2018). Where the descent stops, the rows that
are still violated get dearer, as in Morris's breakout method (AAAI 1993).

Slacks keep propagation from shrinking a subproblem, so a bandit chooses which rows may stretch:

    all       every row
    numeric   all but the one-hot groups and cliques that hold
    violated  only those that have been violated
"""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import scipy.sparse as sp

from chap.heuristics.box import boxed
from chap.heuristics.lns.driver import Driver
from chap.heuristics.lns.state import EMPTY_POOL, LnsStatistics, SearchParameters, new_lns
from chap.kernels.cpu.lns.adaptation import AdaptationParameters
from chap.kernels.cpu.lns.neighbourhoods import NeighbourhoodParameters
from chap.kernels.cpu.lns.search import DRAW
from chap.kernels.cpu.lns.subproblem import lift
from chap.kernels.cpu.mip import TOLERANCE
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.presolve.program import LinearProgram
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Flags, Floats
from chap.runtime.parameters import Fraction, NonNegative, Positive, PositiveCount

FOOTPRINT = Footprint(nonzero=130, row=900, column=400)

Softness = Literal["all", "numeric", "violated"]


@dataclass(frozen=True)
class ElasticParameters(WorkerParameters):
    share: Share = Share(14)
    search: SearchParameters = SearchParameters(
        neighbourhoods=NeighbourhoodParameters(fewest_costly=1),
        adaptation=AdaptationParameters(least_work=2e6, least_sweeps=8, growth=1.01),
    )
    delay: NonNegative = 0.3  # seconds of all workers, in which most models get a solution
    softness: tuple[Softness, ...] = get_args(Softness)
    calls: PositiveCount = 4  # in a round
    least_fall: Fraction = 0.02  # of the violation in a round, or the violated rows get dearer
    dearer: Positive = 2.0  # by this factor
    decay: Fraction = 0.95  # meanwhile, of the logarithms of all prices
    least_gain: Fraction = 1e-3  # of the violation
    patience: PositiveCount = 40  # rounds without a new least violation, before it starts anew


class ElasticDescent(Driver):
    """Its point is the space's variables, and then a slack for each row."""

    def __init__(self, context: Context, parameters: ElasticParameters) -> None:
        space, features = context.space, context.pool.structure.features
        elastic = SearchSpace(with_slacks(space.program))
        lns = new_lns(elastic, context.random, LnsStatistics(context.bandits), parameters.search)
        super().__init__(context, lns, parameters.search)
        self._elastic, self._box = parameters, boxed(elastic)
        rows, is_twin = len(space.mip.rhs), space.mip.is_twin[1:]
        self._features = features._replace(is_decision=np.pad(features.is_decision, (0, rows)))
        self._unit = context.pool.structure.row_unit
        self._is_logic = np.zeros(rows, bool)
        self._is_logic[features.cliques] = self._is_logic[features.one_hot_groups] = True
        self._is_logic[1:] |= self._is_logic[:-1] & is_twin
        self._is_logic[:-1] |= self._is_logic[1:] & is_twin
        self._softness = context.bandit(parameters.softness)
        self._x = np.zeros(0)

    def descend(self, start: Floats) -> Slices:
        """Until there is a solution, or patience ends."""
        context, parameters = self._context, self._elastic
        self._move_to(start)
        weight, was_violated = np.ones(len(self._unit)), self._slack > 0
        least, in_vain = np.inf, 0
        while in_vain < parameters.patience and self._is_wanted:
            was_violated |= self._slack > 0
            self._price(weight, self._draw_soft_rows(was_violated))
            effort = context.account.effort
            fall = yield from self._round()
            # A fall of a fifth is a full success, and 50 ms are one trial.
            self._softness.reward(min(5 * fall, 1.0), 0.1 + 20 * (context.account.effort - effort))
            if fall < parameters.least_fall:
                weight **= parameters.decay
                weight[self._slack > 0] *= parameters.dearer
            in_vain += 1
            if (total := (self._slack / self._unit).sum()) < (1 - parameters.least_fall) * least:
                least, in_vain = total, 0

    @property
    def _slack(self) -> Floats:
        return self._x[self._context.space.size :]

    @property
    def _value(self) -> float:
        return float((self._mip.cost * self._x).sum())

    @property
    def _is_wanted(self) -> bool:
        return bool(self._slack.any()) and not self._context.pool.has_solution

    def _draw_soft_rows(self, was_violated: Flags) -> Flags:
        match self._softness.draw():
            case "all":
                return np.ones_like(was_violated)
            case "numeric":
                return ~self._is_logic | (self._slack > 0)
        return was_violated

    def _price(self, weight: Floats, is_soft: Flags) -> None:
        size, upper = self._context.space.size, self._box.upper.copy()
        upper[size:] *= is_soft
        self._mip = self._box._replace(cost=np.pad(weight / self._unit, (size, 0)), upper=upper)

    def _round(self) -> Generator[int, None, float]:
        """Returns the relative fall of the priced violation."""
        context, call, first = self._context, self._lns.call, self._value
        call.stage, last = DRAW, call.number + self._elastic.calls
        while call.number < last and self._is_wanted:
            value, lp = self._value, context.pool.draw_lp_point(context.random)
            step = self._elastic.least_gain * value
            view = EMPTY_POOL._replace(best=self._x, cutoff=value - step, least_gain=step)
            if lp and lp.x is not None:
                view = view._replace(lp_point=np.append(lp.x, np.zeros(len(self._unit))))
            yield from self._slice(self._features, view)
        return 1 - self._value / first

    def _move_to(self, x: Floats) -> None:
        space = self._context.space
        x = space.snap(x[: space.size])
        excess = space.residual(x)
        self._x = np.concatenate([x, excess * (excess > TOLERANCE)])

    def _offer(self, x: Floats) -> None:
        call, before, former = self._lns.call, self._value, self._x
        self._move_to(lift(self._lns.subproblem, x))
        call.found = self._value
        if call.found > before:
            self._x = former
        elif call.found < before:
            call.gain += 1 - call.found / before
            self._context.offer(self._x[: self._context.space.size], is_local_minimum=True)

    def _fall_back(self) -> Slices:
        """Tabu search would seek a first solution of the subproblem, which has one."""
        yield from ()


def with_slacks(program: LinearProgram) -> LinearProgram:
    """One for each finite side, in the order of a search space's rows."""
    is_finite = np.isfinite(np.column_stack([program.row_upper, program.row_lower]))
    row, is_lower = np.nonzero(is_finite)
    count = len(row)
    slacks = sp.csr_array((2.0 * is_lower - 1, (row, np.arange(count))), (len(is_finite), count))
    return replace(
        program,
        cost=np.append(0 * program.cost, np.ones(count)),
        matrix=sp.hstack([program.matrix, slacks], format="csr"),
        lower=np.pad(program.lower, (0, count)),
        upper=np.append(program.upper, np.full(count, np.inf)),
        integer=np.pad(program.integer, (0, count)),
    )


def run(context: Context, parameters: ElasticParameters) -> Slices:
    pool = context.pool
    if not context.space.integers or context.must_economise:
        return
    while not pool.has_solution:
        if pool.nearest and pool.rewards.effort() >= parameters.delay:
            yield from _descend_from(pool.nearest.x, context, parameters)
        else:
            yield IDLE


def _descend_from(start: Floats, context: Context, parameters: ElasticParameters) -> Slices:
    """And then from other partial points, until there is a solution."""
    yield from context.claim(FOOTPRINT)
    if context.pool.has_solution:
        return
    descent = ElasticDescent(context, parameters)
    while not context.pool.has_solution:
        yield from descent.descend(start)
        start = context.pool.draw_partial(context.random).x
        yield context.space.sweep


WORKER = Worker("elastic", run, ElasticParameters())
