"""An episode: the search runs for a while with one choice of phases, and offers what it finds."""

from collections.abc import Callable, Generator

import numpy as np

from chap.heuristics.box import boxed
from chap.heuristics.conflict_search.continuous import ContinuousPart
from chap.heuristics.conflict_search.learner import ClauseLearner
from chap.kernels.cpu.conflicts.search import ASSIGNED, CLOSED, KEEP, LearningParameters
from chap.portfolio.worker import Context, Slices
from chap.runtime.arrays import Floats

WIDEST = 1e9  # beside bounds that lie further out, rounding would swamp the slacks
OFFER_SWEEPS = 4  # the work of checking a point, here and in the verifier


class Episodes:
    """One thread at a time may use it."""

    def __init__(self, context: Context, learning: LearningParameters, lp_iterations: int) -> None:
        space = context.space
        centre, mip = space.zero(), boxed(space)
        lower, upper = np.clip([mip.lower, mip.upper], centre - WIDEST, centre + WIDEST)
        self.learner = ClauseLearner(mip._replace(lower=lower, upper=upper), learning)
        self._context = context
        self._continuous = None
        if space.integers < space.size:
            self._continuous = ContinuousPart(context, lp_iterations)

    def run(
        self, work: float, follow: Callable[[Floats], Floats] | None = None, ambition: float = 0.0
    ) -> Generator[int, None, bool]:
        """True if nothing better seems to be left.

        After a solution it takes the phases that `follow` makes of that, or else it ends. It asks
        for `ambition` more than the pool does, which only a subproblem may.
        """
        context, learner, pool = self._context, self.learner, self._context.pool
        until = learner.work + int(work)
        while learner.work < until:
            learner.demand(pool.cutoff() - ambition)
            if (status := (yield from learner.search(until, context.slice_work))) != ASSIGNED:
                return status == CLOSED
            x = yield from self._complete()
            if x is not None and context.space.objective(x) <= pool.cutoff():
                point = context.offer(x)
                yield from self._charged([OFFER_SWEEPS * context.space.sweep])
                if follow is None or point.objective <= pool.cutoff():  # or it was turned down
                    break
                learner.guide(follow(point.x), learner.activity(), KEEP)
            elif pool.cutoff() - ambition >= learner.cutoff and not self._refute():
                break
        return False

    def _complete(self) -> Generator[int, None, Floats | None]:
        """The cheapest bounds are the best values if they fit, as the earliest times often do."""
        space, (lower, upper) = self._context.space, self.learner.bounds()
        if self._continuous is None:
            return lower
        costless = np.where(np.isfinite(space.program.lower), lower, np.clip(0.0, lower, upper))
        cost = space.program.cost
        x = np.select([cost > 0, cost < 0], [lower, upper], costless)
        yield from self._charged([space.sweep])
        if space.is_feasible(x):
            return x
        yield from self._charged(self._continuous.solve(x))
        return self._continuous.point

    def _refute(self) -> bool:
        cuts = self._continuous.cuts(self.learner.cutoff) if self._continuous else []
        return any(self.learner.refute(*cut) for cut in cuts)

    def _charged(self, slices: Slices | list[int]) -> Slices:
        for work in slices:
            self.learner.work += work
            yield work
