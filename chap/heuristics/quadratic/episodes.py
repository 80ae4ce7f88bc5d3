"""What the annealing episodes of the quadratic workers have in common."""

from dataclasses import dataclass

from chap.kernels.cpu.quadratic.schedule import Schedule, plan, temperature_for
from chap.portfolio.quadratic_pool import QuadraticPool
from chap.portfolio.worker import Context
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Fraction, Parameters, Positive


@dataclass(frozen=True)
class EpisodeParameters(Parameters):
    # A temperature is set by the part of the rising moves from a local minimum that it accepts.
    first_acceptances: tuple[Fraction, ...] = (0.05, 0.2, 0.01)  # a bandit's arms
    last_acceptance: Fraction = 0.0003
    sweeps: Positive = 30.0  # of the shortest episode
    growth: Positive = 0.05  # of that, with each episode
    from_best: Fraction = 0.3  # the chance to start at the incumbent,
    from_elite: Fraction = 0.3  # and else at any elite point, and not where the last one ended


def quadratic_pool(context: Context) -> QuadraticPool:
    assert isinstance(context.pool, QuadraticPool)
    return context.pool


def plan_episode(
    schedule: Schedule, moves: float, acceptance: float, parameters: EpisodeParameters
) -> None:
    first = temperature_for(schedule, acceptance)
    last = temperature_for(schedule, parameters.last_acceptance)
    plan(schedule, int(moves) + 1, first, min(last, first))


def starting_point(context: Context, last: Floats, parameters: EpisodeParameters) -> Floats:
    pool, random = context.pool, context.random
    if not (elite := pool.elite()):
        point = pool.take_partial(context.name)
        return point.x if point else last
    if random.random() < parameters.from_best:
        return elite[0].x
    return elite[random.integers(len(elite))].x if random.random() < parameters.from_elite else last
