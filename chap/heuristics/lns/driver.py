"""Runs the LNS kernel in slices, and does for it what needs the pool or another solver."""

from collections.abc import Generator

import numpy as np

from chap.heuristics.box import boxed
from chap.heuristics.lns.state import (
    EMPTY_POOL,
    NO_FEATURES,
    SearchParameters,
    view_of,
)
from chap.heuristics.lns.subsolvers import Request, Subsolver, program_of, tabu_search
from chap.kernels.cpu.lns.neighbourhoods import REPAIR, Features
from chap.kernels.cpu.lns.search import (
    BUILD,
    DRAW,
    FALL_BACK,
    LEARN,
    OFFER,
    START,
    Lns,
    PoolView,
    search,
)
from chap.kernels.cpu.lns.subproblem import arrays_of, lift
from chap.portfolio.worker import IDLE, WORK_PER_SECOND, Context, Slices
from chap.runtime.arrays import Floats, Ints


class Driver:
    def __init__(self, context: Context, lns: Lns, parameters: SearchParameters) -> None:
        self._context, self._lns, self._parameters = context, lns, parameters
        self._mip = boxed(context.space)

    def run(self, subsolver: Subsolver | None = None) -> Slices:
        """Make call after call. A subsolver takes the place of the kernel's branch and bound."""
        context, features = self._context, self._context.pool.structure.features
        if subsolver:
            self._lns.call.pause_at = START
        while True:
            view = view_of(context.pool, context.random, self._parameters.outside_lp)
            if (yield from self._slice(features, view)) == START and subsolver:
                yield from self._solve_with(subsolver)

    def complete(self, point: Floats, kept: Ints, work: float) -> Generator[int, None, bool]:
        """Seek a solution that has the point's values at `kept`, as far as no conflict shows."""
        call, neighbourhood = self._lns.call, self._lns.neighbourhood
        neighbourhood.reference[:], neighbourhood.is_fixed[:] = point, False
        neighbourhood.growth.reached[: len(kept)], call.tentative = kept, len(kept)
        call.kind, call.is_feasible, call.work = REPAIR, False, work
        call.cutoff, call.least_gain, call.found = np.inf, self._context.pool.least_gain(), np.inf
        call.stage, call.pause_at = BUILD, LEARN
        while call.stage not in (FALL_BACK, LEARN):
            yield from self._slice(NO_FEATURES, EMPTY_POOL)
        return bool(call.found < np.inf)

    def _slice(self, features: Features, view: PoolView) -> Generator[int, None, int]:
        """Returns the stage that the kernel has reached."""
        context, lns = self._context, self._lns
        stage, work = search(self._mip, features, view, lns, context.slice_work)
        if stage == OFFER:
            self._offer(lns.tree.best)
        yield IDLE if stage == DRAW and not work else 1 + work
        if stage == FALL_BACK:
            yield from self._fall_back()
        return stage

    def _fall_back(self) -> Slices:
        """Tabu search from where the tree's LP stands."""
        context, call, subproblem = self._context, self._lns.call, self._lns.subproblem
        mip, call.outside_work = arrays_of(subproblem), self._parameters.tabu_work * call.work
        simplex = self._lns.tree.simplex
        start = simplex.basis.value[: len(mip.cost)] * simplex.lp.scale[: len(mip.cost)]
        cost = context.space.scaled_cost(1.0)[subproblem.free[: len(mip.cost)]]
        x = yield from tabu_search(mip, cost, start, call.outside_work, context.random)
        if x is not None:
            self._offer(x)

    def _solve_with(self, subsolver: Subsolver) -> Slices:
        call, subproblem, account = self._lns.call, self._lns.subproblem, self._context.account
        mip, effort = arrays_of(subproblem), account.effort
        if len(mip.cost):
            wants_one = call.least_gain == np.inf
            is_known = call.is_feasible and subproblem.header.holds_reference and not wants_one
            known = subproblem.start[: len(mip.cost)] if is_known else None
            request = Request(program_of(mip), call.cutoff, known, wants_one, call.work)
            call.is_closed = yield from subsolver.solve(request, self._offer)
        else:
            call.is_closed = True
            self._offer(np.zeros(0))
        call.stage, call.outside_work = LEARN, (account.effort - effort) * WORK_PER_SECOND

    def _offer(self, x: Floats) -> None:
        """Offer a point of the subproblem, and tell the kernel what came of it."""
        context, call = self._context, self._lns.call
        elite, gain = context.pool.elite(), context.account.gain
        point = context.offer(lift(self._lns.subproblem, x))
        if len(point.violated):
            return
        call.found = point.objective
        if call.is_feasible and max(point.objective, elite[0].objective) < call.objective:
            self._offer_merged(elite[0].x + point.x - self._lns.neighbourhood.reference)
        call.gain += context.account.gain - gain

    def _offer_merged(self, x: Floats) -> None:
        """If the best point is not the reference point, the same change may fit there too."""
        context, space = self._context, self._context.space
        merged = space.snap(x)
        if space.objective(merged) <= context.pool.cutoff() and space.is_feasible(merged):
            context.offer(merged)
