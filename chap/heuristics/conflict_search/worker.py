"""Lazy clause generation, as in Chuffed (Chu, Stuckey et al.; github.com/chuffed/chuffed).

Bounds propagate through the rows, each conflict yields a clause, and branching follows the
conflicts. The objective is a row that asks for more after each solution. Only integers are branched
on; an LP completes the point, or gives a conflict. Nothing that it closes counts as a proof.

An episode prefers the values of a point, its *phases*. Until there is a solution they come from a
partial point, the LP point or the costs in turn, and then follow the longest trail without a
conflict. Afterwards bandits choose them, and whether to search the model or a neighbourhood.
The "optimistic" ones are the incumbent's, but cheapest where there is a cost: that is Nadel's TORC
("Polarity and Variable Selection Heuristics for SAT-Based Anytime MaxSAT", JSAT).

Phases near the incumbent yield the least gain that is asked for. So after a gain, an episode asks
for more. That may be too much, so it runs as a subproblem, whose clauses do not last.
"""

import itertools
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from chap.heuristics.conflict_search.episodes import Episodes
from chap.heuristics.conflict_search.neighbourhoods import Neighbourhoods
from chap.kernels.cpu.conflicts.search import KEEP, LATEST, LONGEST, LearningParameters
from chap.kernels.cpu.lns import fixing
from chap.kernels.cpu.lns.neighbourhoods import NeighbourhoodParameters
from chap.lp.relaxation import Relaxation
from chap.portfolio.bandit import RewardScale
from chap.portfolio.share import Share
from chap.portfolio.worker import Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Fraction, NonNegative, Positive, PositiveCount

FOOTPRINT = Footprint(nonzero=60, row=90, column=500)
RULES = {"support": fixing.SUPPORT, "integers": fixing.INTEGERS}

FirstPhases = Literal["cheapest", "partial", "lp", "longest", "latest"]  # the last two go on
Phases = Literal["incumbent", "optimistic", "lp"]
Scope = Literal["model", "support", "integers"]  # or a neighbourhood, by its fixing rule


@dataclass(frozen=True)
class CdclParameters(WorkerParameters):
    share: Share = Share(8, opening=12, stalled=1, fades_after=0.4, invests=True)
    learning: LearningParameters = LearningParameters()
    neighbourhoods: NeighbourhoodParameters = NeighbourhoodParameters()
    first_phases: tuple[FirstPhases, ...] = ("partial", "cheapest", "longest", "lp", "latest")
    # The bandits' arms:
    phases: tuple[Phases, ...] = get_args(Phases)
    scopes: tuple[Scope, ...] = get_args(Scope)
    episode_work: Positive = 3e6  # in a neighbourhood
    episode_sweeps: NonNegative = 15  # the same in passes over the matrix, if that is more
    model_factor: Positive = 4  # times as much in the whole model
    first_factor: Positive = 8  # and for a first solution
    first_part: Fraction = 0.2  # of the candidates, that a neighbourhood frees
    daring: NonNegative = 2.0  # times an episode's gain is the next one's ambition
    retreat: Fraction = 0.3  # what an episode in vain leaves of it
    noise: NonNegative = 1e-3  # on the activities, in conflicts
    lp_iterations: PositiveCount = 5000  # to complete a point


class ConflictSearch:
    def __init__(self, context: Context, parameters: CdclParameters) -> None:
        self._context, self._parameters = context, parameters
        space, program = context.space, context.space.program
        self._episodes = Episodes(context, parameters.learning, parameters.lp_iterations)
        self._work = max(parameters.episode_work, parameters.episode_sweeps * space.sweep)
        bound = np.where(program.cost < 0, program.upper, program.lower)
        self._cheapest = np.where((program.cost != 0) & np.isfinite(bound), bound, space.zero())

    def find_first(self) -> Generator[int, None, bool]:
        """Until the pool has a solution. False if there seems to be none."""
        context, learner, x = self._context, self._episodes.learner, self._cheapest
        for name in itertools.cycle(self._parameters.first_phases):
            if context.pool.elite():
                break
            if name == "partial" and context.pool.has_partial():
                x = context.pool.draw_partial(context.random).x
            elif name in ("lp", "cheapest"):
                x = self._phases(name, self._cheapest)
            self._guide(x, learner.activity(), LATEST if name == "latest" else LONGEST)
            if (yield from self._episodes.run(self._parameters.first_factor * self._work)):
                return False
            # The phases now hold most rows, so local search may be able to mend the others.
            x = context.offer(np.concatenate([learner.cdcl.phase, x[context.space.integers :]])).x
        return True

    def improve(self) -> Slices:
        context, parameters, learner = self._context, self._parameters, self._episodes.learner
        pool, usual_gain = context.pool, RewardScale()
        scopes, phases = context.bandit(parameters.scopes), context.bandit(parameters.phases)
        neighbourhoods = Neighbourhoods(context, parameters.neighbourhoods, parameters.first_part)
        activities = dict.fromkeys((False, True), learner.activity())  # by `is_local`
        ambition = 0.0
        while True:
            scope = scopes.draw()
            name = phases.draw(lambda name: name != "lp" or pool.lp_point is not None)
            x, is_local = pool.elite()[0].x, scope != "model"
            gain, work, before = context.account.gain, learner.work, pool.incumbent_objective()
            saving = LATEST if name == "lp" else KEEP
            self._guide(self._phases(name, x), activities[is_local], saving)
            follow = partial(self._phases, "incumbent" if name == "lp" else name)
            limit = self._work * (1 if is_local else parameters.model_factor)
            episode = self._episodes.run(limit, follow, ambition)
            if is_local or ambition:
                is_fixed = (
                    neighbourhoods.draw(x, RULES[scope]) if is_local else np.zeros(len(x), bool)
                )
                with learner.subproblem(x, is_fixed):
                    is_closed = yield from episode
            elif (yield from episode):
                return
            activities[is_local] = learner.activity()
            if context.account.gain > gain:
                ambition = parameters.daring * (before - pool.incumbent_objective())
            elif (ambition := parameters.retreat * ambition) < pool.least_gain():
                ambition = 0.0
            reward = usual_gain.reward(context.account.gain - gain)
            effort = (learner.work - work) / self._work
            scopes.reward(reward, effort)
            phases.reward(reward, effort)
            if is_local:
                neighbourhoods.judge(is_closed, reward, effort)

    def _phases(self, name: str, x: Floats) -> Floats:
        context, lp = self._context, self._context.pool.lp_point
        if name == "lp" and lp and lp.x is not None:
            return context.space.round_at_random(lp.x, context.random)
        if name == "optimistic":
            return np.where(context.space.program.cost != 0, self._cheapest, x)
        return x

    def _guide(self, phases: Floats, activity: Floats, saving: int) -> None:
        """Where conflicts say nothing, the nonzeros go first, since they propagate furthest."""
        order = self._context.random.random(len(activity)) + (phases[: len(activity)] != 0)
        self._episodes.learner.guide(phases, activity + self._parameters.noise * order, saving)


def run(context: Context, parameters: CdclParameters) -> Slices:
    if not context.space.integers:
        return
    is_mixed = context.space.integers < context.space.size
    yield from context.claim(FOOTPRINT + Relaxation.FOOTPRINT if is_mixed else FOOTPRINT)
    search = ConflictSearch(context, parameters)
    if (yield from search.find_first()):
        yield from search.improve()


WORKER = Worker("cdcl", run, CdclParameters())
