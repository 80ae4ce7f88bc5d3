"""LP diving with propagation, after SCIP's generic diving algorithm.

From the LP's optimum, a dive rounds and fixes a batch of fractional variables, propagates, and
solves the LP again by dual simplex. If that is infeasible or reaches the cutoff, it backtracks to a
smaller batch, and at a single variable tries the other direction. A variable that fails both ways
is a conflict: the dive returns to an earlier node, and from then on such variables are fixed first.
The longer a dive takes, the larger its batches. One that gets stuck is completed by
fix-propagate-repair. Bandits choose the rule and the batch's size.

A rule gives each candidate a direction. Those that must move least are fixed first.

    up             rounds up
    vector length  rounds up, and prefers the least cost for each row that the variable is in
    fractional     rounds to the nearest integer
    guided         rounds towards the incumbent
    random         rounds up with the chance of the fractional part
    in order       rounds up, and prefers the earlier columns
"""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from chap.heuristics.fixer import Fixer, FixerParameters, Tactic
from chap.lp.relaxation import LpPoint, Relaxation
from chap.portfolio.pool import LpWithCuts
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.parameters import Count, Fraction, NonNegative, Positive, PositiveCount

Rule = Literal["up", "vector length", "fractional", "guided", "random", "in order"]

FOOTPRINT = Fixer.FOOTPRINT + Relaxation.FOOTPRINT + Footprint(column=120)


@dataclass(frozen=True)
class SimplexDivingParameters(WorkerParameters):
    share: Share = Share(0.8, opening=20, head_start=0.4, threads_per_copy=4)
    rules: tuple[Rule, ...] = get_args(Rule)
    batch_parts: tuple[Fraction, ...] = (0.35, 0.1, 0.0)  # of the fractional variables
    uses_cuts: bool = True  # of the tree's root, once there are any
    backtracks: Count = 12  # in one dive
    kept_nodes: PositiveCount = 4  # to return to after a conflict
    conflict_decay: Fraction = 0.7  # from one dive to the next
    batch_shrinking: PositiveCount = 4  # divides the batch's size at a backtrack
    batch_growth: Positive = 2  # multiplies its limit again after a success
    steps_before_hurry: Positive = 25  # step s enlarges its batch by 1 + (s / this)²
    order_noise: NonNegative = 0.1  # on the distance that a candidate must move
    position_weight: NonNegative = 2  # the last column's handicap under the rule "in order"
    elite_reward: NonNegative = 0.2  # for a solution that is not the best, but joins the elite
    fixer: FixerParameters = FixerParameters()
    batch_tactic: Tactic = Tactic(patience=1)
    completion_tactic: Tactic = Tactic(lookback=8, patience=1, repair=True)


class Node(NamedTuple):
    x: Floats  # the LP's optimum within the bounds
    bounds: tuple[Floats, Floats]


class Diver:
    def __init__(
        self, context: Context, parameters: SimplexDivingParameters, root: LpPoint
    ) -> None:
        self._context, self._parameters = context, parameters
        self._space = space = context.space
        self._root = root
        self._fixer = Fixer(space, context.random, parameters.fixer)
        self._relaxation = context.relaxation()
        self._length = np.diff(space.mip.columns.start)
        self._conflicts = np.zeros(space.integers)

    def use_cuts(self, stronger: LpWithCuts) -> None:
        """Unless their vertex is integral, which leaves nothing to dive for."""
        x = stronger.vertex.x
        if stronger.vertex is not self._root and x is not None and len(self._space.fractional(x)):
            self._root = stronger.vertex
            self._relaxation = self._context.relaxation(stronger.program)

    def dive(self, rule: Rule, batch_part: float, cutoff: float) -> Generator[int, None, float]:
        """Returns its reward."""
        context, parameters, fixer = self._context, self._parameters, self._fixer
        self._conflicts *= parameters.conflict_decay
        x, bounds = yield from self._deepest_node(rule, batch_part, cutoff)
        if len(self._space.fractional(x)):
            context.pool.add_node_point(x)
            order, target = self._rank("fractional", x, np.arange(self._space.integers))
            tactic = parameters.completion_tactic
            yield from fixer.fix(order, target, tactic, lean=x - target, within=bounds)
            x = fixer.domain.point
        gain = context.account.gain
        point = context.offer(x)
        yield self._space.sweep
        if context.account.gain > gain:
            return 1.0
        return parameters.elite_reward * (point in context.pool.elite())

    def _deepest_node(
        self, rule: Rule, batch_part: float, cutoff: float
    ) -> Generator[int, None, Node]:
        parameters, fixer = self._parameters, self._fixer
        assert self._root.x is not None
        self._relaxation.basis = self._root.basis
        node = Node(self._root.x, (fixer.lower, fixer.upper))
        earlier: deque[Node] = deque(maxlen=parameters.kept_nodes)
        steps, backtracks, batch_limit = 0, 0, math.inf
        while len(fractional := self._space.fractional(node.x)):
            order, target = self._rank(rule, node.x, fractional)
            hurry = 1 + (steps / parameters.steps_before_hurry) ** 2
            batch = order[: max(int(min(hurry * max(batch_part * len(order), 1), batch_limit)), 1)]
            deeper = yield from self._descend(batch, target, node, cutoff)
            backtracks += deeper is None
            if deeper is None and len(batch) == 1:
                target[batch] += np.sign(node.x[batch] - target[batch])
                deeper = yield from self._descend(batch, target, node, cutoff)
            if deeper:
                earlier.append(node)
                node, steps = deeper, steps + 1
                batch_limit = parameters.batch_growth * max(batch_limit, 1)
            else:
                batch_limit = len(batch) // parameters.batch_shrinking
            if deeper is None and len(batch) == 1:
                self._conflicts[batch] += 1
                if not earlier or backtracks > parameters.backtracks:
                    break
                node = earlier.popleft()
                earlier.clear()
            elif backtracks > parameters.backtracks:
                break
        return node

    def _rank(self, rule: Rule, x: Floats, candidates: Ints) -> tuple[Ints, Floats]:
        """The candidates in the order of fixing, and a point that holds the value for each."""
        space, parameters, random = self._space, self._parameters, self._context.random
        target, down = space.snap(x), np.floor(x[candidates])
        target[candidates] = down + self._rounds_up(rule, x[candidates], candidates)
        distance = np.abs(target - x)[candidates]
        if rule == "in order":
            distance += parameters.position_weight * np.arange(len(down)) / len(down)
        else:
            distance += parameters.order_noise * random.random(len(down))
        if rule == "vector length":
            price = np.abs(space.program.cost[candidates])
            price = (1 + price / (price.mean() or 1.0)) / (1 + self._length[candidates])
            distance *= price / price.mean()
        return candidates[np.argsort(distance - self._conflicts[candidates])], target

    def _rounds_up(self, rule: Rule, values: Floats, candidates: Ints) -> Flags:
        part = values - np.floor(values)
        if rule == "random":
            return self._context.random.random(len(part)) < part
        if rule == "guided" and (elite := self._context.pool.elite()):
            return elite[0].x[candidates] > values
        return part > (0.5 if rule in ("fractional", "guided") else 0.0)

    def _descend(
        self, batch: Ints, target: Floats, node: Node, cutoff: float
    ) -> Generator[int, None, Node | None]:
        """Fix a batch and solve the LP. None if that leaves nothing below the cutoff."""
        program, relaxation, domain = self._space.program, self._relaxation, self._fixer.domain
        tactic = self._parameters.batch_tactic
        if not (yield from self._fixer.fix(batch, target, tactic, within=node.bounds)):
            return None
        relaxation.lower = np.where(program.integer, domain.lower, program.lower)
        relaxation.upper = np.where(program.integer, domain.upper, program.upper)
        point = yield from relaxation.solve(cutoff=cutoff)
        if point.status != "optimal" or point.x is None:
            return None
        return Node(point.x, (domain.lower.copy(), domain.upper.copy()))


def run(context: Context, parameters: SimplexDivingParameters) -> Slices:
    pool = context.pool
    if context.space.integers == 0:
        return
    while not (root := pool.lp_optimum()):
        yield IDLE
    if root.x is None or not len(context.space.fractional(root.x)):
        return
    yield from context.claim(FOOTPRINT)
    diver = Diver(context, parameters, root)
    rule = context.bandit(parameters.rules)
    batch_part = context.bandit(parameters.batch_parts)
    while True:
        if parameters.uses_cuts and (stronger := pool.lp_with_cuts):
            diver.use_cuts(stronger)
        # In a stall, a worse solution far from the incumbent is worth more than none.
        cutoff = math.inf if context.random.random() < pool.stall() ** 2 else pool.cutoff()
        reward = yield from diver.dive(rule.draw(), batch_part.draw(), cutoff)
        rule.reward(reward)
        batch_part.reward(reward)


WORKER = Worker("dive", run, SimplexDivingParameters())
