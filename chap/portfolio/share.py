"""How much of the time a worker gets, relative to the others and for all its copies together."""

import math
from dataclasses import dataclass

from chap.portfolio.pool import Pool
from chap.runtime.parameters import Count, NonNegative, Parameters, Positive


@dataclass(frozen=True)
class Earnings(Parameters):
    """The shares that any worker may gain on top of its own."""

    merit: NonNegative = 50.0  # is divided by merit, and fades as the search stalls
    opening_merit: NonNegative = 20.0  # in its place, while only violated rows can fall
    elite: NonNegative = 2.0  # is divided by who found the elite points
    head_start: NonNegative = 8.0
    # What a worker's share of 1 is worth beside presolve. That goes ahead, since most workers start
    # afresh when it ends, and lose what they have learnt.
    unit: Positive = 0.15
    most_fading: Positive = 5.0  # of a base share
    # A worker that invests gets its seconds for each such time limit, up to so many times:
    usual_limit: Positive = 10.0
    most_investment: Positive = 30.0

    def horizon(self, time_limit: float) -> float:
        """A search without a limit may be stopped at any moment."""
        limits = time_limit / self.usual_limit if time_limit < math.inf else 1.0
        return min(max(limits, 1.0), self.most_investment)


@dataclass(frozen=True)
class Share(Parameters):
    base: Positive
    opening: NonNegative = 0.0  # is added until there is a solution
    stalled: NonNegative = 0.0  # is added as far as the search has stalled
    head_start: NonNegative = 0.0  # seconds of effort for which it gets `Earnings.head_start`
    fades_after: Positive = math.inf  # seconds of effort, by which the base has halved
    invests: bool = False  # its return comes late, so those seconds grow with the time limit
    earns: bool = True  # more by improving the incumbent and the elite
    promised: NonNegative = 0.0  # is added as far as its present work promises a gain
    near_proof: NonNegative = 0.0  # is added to each copy while `Pool.is_near_proof`
    large_on_gpu: NonNegative = 0.0  # likewise on a large model, if there is a GPU to feed
    early_copies: Count = 0  # that do not wait for presolve
    copies: Count = 1
    threads_per_copy: Positive = math.inf  # so many threads bring one copy more

    def copies_for(self, threads: int) -> int:
        return self.copies + int(threads / self.threads_per_copy)

    def now(self, worker: str, pool: Pool, effort: float, earnings: Earnings) -> float:
        stall = pool.stall() ** 2
        share = self.base / min(1 + effort / self.fades_after, earnings.most_fading)
        share += self.opening * (not pool.has_solution) + self.stalled * stall
        share += earnings.head_start * (effort < self.head_start)
        if self.earns:
            merit = earnings.merit if pool.has_solution else earnings.opening_merit
            merit *= pool.rewards.merit(worker) * (1 - stall)
            share += merit + earnings.elite * pool.credit(worker)
        return earnings.unit * share
