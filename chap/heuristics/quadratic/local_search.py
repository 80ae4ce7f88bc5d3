"""Simulated annealing and tabu search over ejection chains, with exact values of quadratic moves.

The kernels explain the moves. Episodes have the lengths of Luby's sequence, and bandits choose
their settings.
"""

import itertools
import math
from collections.abc import Callable, Generator
from functools import partial

from chap.heuristics.quadratic.episodes import (
    Episodes,
    episode_moves,
    plan_cooling,
)
from chap.heuristics.quadratic.parameters import (
    AnnealingParameters,
    TabuParameters,
)
from chap.kernels.cpu.quadratic.annealing import anneal
from chap.kernels.cpu.quadratic.schedule import plan
from chap.kernels.cpu.quadratic.tabu import new_tabu, search
from chap.portfolio.worker import Context, Slices, Worker


def follow_schedule(
    context: Context, episodes: Episodes, advance: Callable[[int], int]
) -> Generator[int, None, float]:
    """One episode, by a kernel that takes and returns work. Returns the reward."""
    work = episodes.begin()
    while episodes.annealer.schedule.cooling.left > 0:
        work += advance(context.slice_work)
        episodes.offer_if_better()
        yield work + 1
        work = 0
    return episodes.end()


def run_annealing(context: Context, parameters: AnnealingParameters) -> Slices:
    yield from context.claim(Episodes.FOOTPRINT)
    episodes, size = Episodes(context, parameters), context.space.size
    annealer, acceptance = episodes.annealer, context.bandit(parameters.cooling.first_acceptances)
    annealer.progress.period = math.ceil(parameters.period_sweeps * size) + 10
    for episode in itertools.count():
        moves = episode_moves(episode, size, parameters.episodes)
        plan_cooling(annealer.schedule, moves, acceptance.draw(), parameters.cooling)
        advance = partial(anneal, episodes.arrays, annealer)
        acceptance.reward((yield from follow_schedule(context, episodes, advance)))


def run_tabu(context: Context, parameters: TabuParameters) -> Slices:
    space = context.space
    yield from context.claim(Episodes.FOOTPRINT)
    episodes, tenure = Episodes(context, parameters), context.bandit(parameters.tenures)
    tabu = new_tabu(episodes.arrays)
    tabu.steps.work = parameters.step_work
    # Its random steps would waste continuous variables, so with those it only finds a solution.
    for episode in itertools.count():
        if space.integers < space.size and context.pool.has_solution:
            return
        steps = episode_moves(episode, space.size, parameters.episodes)
        plan(episodes.annealer.schedule, steps, 0.0, 0.0)
        tabu.steps.tenure = 1 + int(tenure.draw() * space.size)
        advance = partial(search, episodes.arrays, episodes.annealer, tabu)
        tenure.reward((yield from follow_schedule(context, episodes, advance)))


ANNEALER = Worker(
    "quad-anneal", run_annealing, AnnealingParameters(), handles_products=True, builds=True
)
TABU = Worker("quad-tabu", run_tabu, TabuParameters(), handles_products=True, builds=True)
