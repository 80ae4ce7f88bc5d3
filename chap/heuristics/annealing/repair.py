"""Annealing of the violated rows on the GPU: for a first solution, and then for better ones.

Where the objective is a count or a maximum, few single chains change it, and cooling has nothing to
follow. So this worker makes c'x <= target a row, and repairs the incumbent as if it were
infeasible. The target lies a step below the incumbent. The step starts at a multiple of the
incumbent's last fall, and shrinks with each round that brings the points no nearer to feasibility.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

from chap.heuristics.annealing.episodes import (
    DEPENDENTS,
    StartParameters,
    Views,
    claim_views,
    draw_start,
)
from chap.heuristics.annealing.rounds import FOOTPRINT, Pacing, RoundParameters, Rounds
from chap.kernels.cpu.annealing.chain import Dependents
from chap.portfolio.bandit import RewardScale
from chap.portfolio.share import Share
from chap.portfolio.worker import TO_CORES, TO_GPU, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.presolve.space import SearchSpace
from chap.presolve.structure import Structure, View
from chap.runtime.parameters import Fraction, NonNegative, Positive

SECOND_SPACE = Footprint(nonzero=40, row=60, column=60)


@dataclass(frozen=True)
class GpuRepairParameters(WorkerParameters):
    share: Share = Share(18, opening=4, head_start=0.15)
    rounds: RoundParameters = RoundParameters()
    pacing: Pacing = Pacing(episode_part=(0.1, 0.5))
    start: StartParameters = StartParameters(from_partial=0.05)
    lengths_per_fall: NonNegative = 2.0  # an episode gains, as the violated rows fall by a factor e
    few_rows: Positive = 5  # are added to the violated ones when that fall is measured
    ambition: NonNegative = 2.0  # the first step, as a multiple of the last fall
    retreat: Fraction = 0.8  # what a round without progress leaves of the step
    overtaken: NonNegative = 0.03  # an episode ends once others gain this part of the objective


class Episode:
    """It goes on beyond its length while the violated rows keep falling."""

    def __init__(self, context: Context, parameters: GpuRepairParameters) -> None:
        self._parameters = parameters
        self._length, self.round_seconds = parameters.pacing.draw(context)
        self._spent, self._fall, self._fewest = 0.0, 0.0, math.inf

    def goes_on(self) -> bool:
        return self._spent < self._length * (1 + self._parameters.lengths_per_fall * self._fall)

    def count_round(self, violated: float) -> bool:
        """True if no round has ended with so few violated rows."""
        fewest, few = self._fewest, self._parameters.few_rows
        if self._spent and violated < fewest:
            self._fall += math.log((fewest + few) / (violated + few))
        self._spent, self._fewest = self._spent + self.round_seconds, min(violated, fewest)
        return violated < fewest

    def rate_of_fall(self) -> float:
        return self._fall / self._spent if self._spent else 0.0


def find_first(context: Context, dependents: Views, parameters: GpuRepairParameters) -> Slices:
    yield TO_CORES
    rounds, pool = Rounds(context, context.space, parameters.rounds), context.pool
    views: tuple[View, ...] = ("demands", "objective")
    view, usual_fall = context.bandit(views), RewardScale()
    while not pool.has_solution:
        is_fresh = context.random.random() < parameters.start.from_zero
        rounds.restart(context.space.zero() if is_fresh else draw_start(context, parameters.start))
        episode, chosen = Episode(context, parameters), dependents(view.draw())
        rounds.prepare(chosen)
        yield TO_GPU
        while episode.goes_on() and rounds.leader.violated and not pool.has_solution:
            yield from rounds.run(chosen, 0.0, episode.round_seconds)
            if episode.count_round(rounds.leader.violated):
                context.offer(rounds.leading_point())
        view.reward(usual_fall.reward(episode.rate_of_fall()))
        yield TO_CORES


class TargetSearch:
    def __init__(self, context: Context, parameters: GpuRepairParameters) -> None:
        self._context, self._parameters = context, parameters
        space = SearchSpace(context.space.program.with_objective_as_row())
        self._dependents: Dependents = Structure(space).dependents("costless")
        self._rounds = Rounds(context, space, parameters.rounds)
        self._rounds.prepare(self._dependents)

    def improve(self) -> Slices:
        context, parameters, fall = self._context, self._parameters, 0.0
        while True:
            incumbent = context.pool.incumbent_objective()
            self._rounds.restart(draw_start(context, parameters.start))
            if (yield from self._reach(incumbent, parameters.ambition * fall)):
                fall = incumbent - context.pool.incumbent_objective()

    def _reach(self, incumbent: float, step: float) -> Generator[int, None, bool]:
        """True if this worker or another has reached the target."""
        context, rounds, pool = self._context, self._rounds, self._context.pool
        episode = Episode(context, self._parameters)
        # If each small gain of another worker ended the episode, none would ever be finished.
        least_step = max(pool.least_gain(), self._parameters.overtaken * abs(incumbent))
        while episode.goes_on() and rounds.leader.violated:
            if pool.incumbent_objective() <= incumbent - max(step, least_step):
                return True
            rounds.aim_at(min(incumbent - step, pool.cutoff()))
            yield from rounds.run(self._dependents, 0.0, episode.round_seconds)
            if not episode.count_round(rounds.leader.violated):
                step *= self._parameters.retreat
        context.offer(rounds.leading_point())
        return not rounds.leader.violated


def run(context: Context, parameters: GpuRepairParameters) -> Slices:
    if not context.space.integers or not (yield from context.wait_for_gpu()):
        return
    if not context.pool.has_solution:
        yield from find_first(context, (yield from claim_views(context, FOOTPRINT)), parameters)
    if context.space.program.cost.any():
        yield from context.claim(FOOTPRINT + DEPENDENTS + SECOND_SPACE)
        yield TO_CORES
        search = TargetSearch(context, parameters)
        yield TO_GPU
        yield from search.improve()


WORKER = Worker("gpu-repair", run, GpuRepairParameters(), needs_gpu=True)
