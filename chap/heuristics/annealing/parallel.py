"""Episodes of annealing on the GPU.

Each cools a population geometrically, from a temperature that a bandit chooses. Other workers move
the incumbent meanwhile, so the leading point is recombined with it after each round.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

from chap.heuristics.annealing.episodes import StartParameters, Views, claim_views, draw_start
from chap.heuristics.annealing.rounds import FOOTPRINT, Pacing, RoundParameters, Rounds
from chap.heuristics.recombination import Recombiner
from chap.kernels.cpu.annealing.chain import Dependents
from chap.portfolio.bandit import RewardScale
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, TO_CORES, TO_GPU, Context, Slices, Worker, WorkerParameters
from chap.presolve.structure import View
from chap.runtime.parameters import Fraction, NonNegative, Positive, PositiveCount


@dataclass(frozen=True)
class ParallelAnnealingParameters(WorkerParameters):
    share: Share = Share(15, head_start=0.15)
    rounds: RoundParameters = RoundParameters(replicas=((2, 8), (32, 256)), replaced=0.1)
    pacing: Pacing = Pacing()
    start: StartParameters = StartParameters(from_partial=0.03)
    temperatures: tuple[Positive, ...] = (0.15, 0.4, 1.0, 0.05, 3.0)
    cooling: Positive = 0.2  # the last temperature, as a part of the first
    warmest_end: Positive = 0.08
    improving_step: Fraction = 0.5  # what a round that improves counts as
    overtaken: Positive = 0.02  # an episode ends once others have gained this part of the objective
    recombined: PositiveCount = 16  # of an episode's last points, with each other
    elite_reward: NonNegative = 0.2  # for an episode whose last point joins the elite


class ParallelAnnealing:
    def __init__(self, context: Context, parameters: ParallelAnnealingParameters) -> None:
        self._context, self._parameters = context, parameters
        self.rounds = Rounds(context, context.space, parameters.rounds)
        self._recombiner = Recombiner(context)

    def improve(self, dependents: Views) -> Slices:
        context, parameters, usual_gain = self._context, self._parameters, RewardScale()
        views: tuple[View, ...] = ("objective", "plain")
        view, temperature = context.bandit(views), context.bandit(parameters.temperatures)
        while True:
            gain, effort = context.account.gain, context.account.effort
            self.rounds.restart(draw_start(context, parameters.start))
            is_elite = yield from self._cool(dependents(view.draw()), temperature.draw())
            rate = (context.account.gain - gain) / max(context.account.effort - effort, 1e-9)
            reward = max(usual_gain.reward(rate), parameters.elite_reward * is_elite)
            for bandit in (view, temperature, self.rounds.replicas):
                bandit.reward(reward)

    def _cool(self, dependents: Dependents, temperature: float) -> Generator[int, None, bool]:
        """True if the last point joins the elite."""
        context, parameters, rounds = self._context, self._parameters, self.rounds
        pool, account = context.pool, context.account
        cooling = min(parameters.cooling, parameters.warmest_end / temperature)
        spent, (length, seconds) = 0.0, parameters.pacing.draw(context)
        best, share = pool.incumbent_objective(), lambda: None
        while spent < length:
            gain, now = account.gain, temperature * cooling ** (spent / length)
            yield from rounds.run(dependents, now, seconds, meanwhile=share)
            share = partial(self._recombiner.offer, rounds.leading_point())
            spent += seconds * (parameters.improving_step if account.gain > gain else 1.0)
            if not rounds.leader.violated:
                best = min(best, rounds.leader.objective)
            if pool.incumbent_objective() < best - parameters.overtaken * abs(best):
                break
        yield from rounds.run(dependents, 0.0, seconds, meanwhile=share)
        points = rounds.best_points(parameters.recombined)
        last = context.offer(self._recombiner.merged(points))
        self._recombiner.offer(last.x)
        return last in pool.elite()


def run(context: Context, parameters: ParallelAnnealingParameters) -> Slices:
    if not context.space.integers or not (yield from context.wait_for_gpu()):
        return
    while not context.pool.has_solution:
        yield IDLE
    dependents = yield from claim_views(context, FOOTPRINT + Recombiner.FOOTPRINT)
    yield TO_CORES
    annealing = ParallelAnnealing(context, parameters)
    annealing.rounds.prepare(dependents("objective"))
    yield TO_GPU
    yield from annealing.improve(dependents)


WORKER = Worker("gpu-anneal", run, ParallelAnnealingParameters(), needs_gpu=True)
