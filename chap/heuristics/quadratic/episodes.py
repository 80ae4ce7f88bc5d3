"""What the episodes of the quadratic workers have in common."""

import math

from chap.heuristics.quadratic.parameters import CoolingParameters, EpisodeParameters
from chap.kernels.cpu.quadratic.schedule import Schedule, plan, temperature_for
from chap.portfolio.bandit import luby
from chap.portfolio.quadratic_pool import QuadraticPool
from chap.portfolio.worker import Context
from chap.runtime.arrays import Floats

EPISODE_WORK = 100_000  # what Python does for each, in nonzeros


def quadratic_pool(context: Context) -> QuadraticPool:
    assert isinstance(context.pool, QuadraticPool)
    return context.pool


def episode_moves(episode: int, variables: int, parameters: EpisodeParameters) -> int:
    """Episodes count from 0."""
    length = luby(episode) * (1 + parameters.growth * episode) if episode else parameters.first_part
    return math.ceil(parameters.sweeps * length * max(variables, parameters.least_variables))


def plan_cooling(
    schedule: Schedule, moves: int, acceptance: float, parameters: CoolingParameters
) -> None:
    """Before any rise has been noted, this is a descent."""
    first = temperature_for(schedule, acceptance)
    last = temperature_for(schedule, parameters.last_acceptance)
    plan(schedule, moves, first, min(last, first))


def starting_point(context: Context, last: Floats, parameters: EpisodeParameters) -> Floats:
    pool, random = context.pool, context.random
    if not (elite := pool.elite()):
        point = pool.take_partial(context.name)
        return point.x if point else last
    if random.random() < parameters.from_best:
        return elite[0].x
    return elite[random.integers(len(elite))].x if random.random() < parameters.from_elite else last
