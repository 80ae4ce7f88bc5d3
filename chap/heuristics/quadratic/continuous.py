"""The workers that solve for the continuous variables, by an interior-point method.

`quad-polish` does so for the points of other workers. `quad-explore` anneals over the integers,
and does so at each move.
"""

import itertools

from chap.heuristics.quadratic.episodes import (
    EPISODE_WORK,
    episode_moves,
    plan_cooling,
    quadratic_pool,
    starting_point,
)
from chap.heuristics.quadratic.parameters import ExplorationParameters, PolishParameters
from chap.kernels.cpu.quadratic.exploration import (
    COLD_PUSH,
    explore,
    has_ended,
    new_explorer,
    restart,
)
from chap.portfolio.elite import Point
from chap.portfolio.worker import IDLE, Context, Slices, Worker
from chap.presolve.footprint import Footprint

FOOTPRINT = Footprint(nonzero=200, row=400, column=350)


def polish(context: Context, parameters: PolishParameters) -> Slices:
    pool = quadratic_pool(context)
    space = pool.space
    if space.integers == space.size:
        return
    yield from context.claim(FOOTPRINT)
    explorer = new_explorer(space.arrays, space.integer_rows, context.random)

    def next_point() -> Point | None:
        best = next(iter(pool.elite()), None)
        if best and not best.taken_by & {context.name, EXPLORER.name}:
            best.taken_by.add(context.name)
            return best
        return pool.take_suggestion()

    while True:
        if (point := next_point()) is None:
            yield IDLE
            continue
        for push in (parameters.warm_push, COLD_PUSH):
            restart(explorer, point.x, push)
            while not has_ended(explorer):
                yield 1 + explore(space.arrays, space.integer_rows, explorer, context.slice_work)
            solved = pool.offer(explorer.best, point.worker, is_vertex=True)
            solved.taken_by.add(context.name)
            yield EPISODE_WORK
            if not len(solved.violated):
                break


def run_explorer(context: Context, parameters: ExplorationParameters) -> Slices:
    pool, episodes = quadratic_pool(context), parameters.episodes
    space = pool.space
    if space.integers in (0, space.size):
        return
    yield from context.claim(FOOTPRINT)
    explorer = new_explorer(space.arrays, space.integer_rows, context.random)
    explorer.walk.totals.is_strict = True
    explorer.best[:] = space.zero()
    acceptance = context.bandit(parameters.cooling.first_acceptances)
    for episode in itertools.count():
        restart(explorer, starting_point(context, explorer.best.copy(), episodes))
        moves = episode_moves(episode, space.integers, episodes)
        plan_cooling(explorer.schedule, moves, acceptance.draw(), parameters.cooling)
        has_improved = False
        while not has_ended(explorer):
            work = explore(space.arrays, space.integer_rows, explorer, context.slice_work)
            if explorer.progress.best_objective < pool.cutoff():
                has_improved = True
                context.offer(explorer.best, is_vertex=True)
            yield work + 1
        context.offer(explorer.best, is_vertex=True, is_local_minimum=True)
        acceptance.reward(has_improved)
        yield EPISODE_WORK


POLISHER = Worker("quad-polish", polish, PolishParameters(), handles_products=True)
EXPLORER = Worker("quad-explore", run_explorer, ExplorationParameters(), handles_products=True)
