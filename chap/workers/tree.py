"""Plain branch and bound on the LP. It closes small models, so that their search can stop early."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from chap.arrays import Floats, Ints
from chap.search.worker import IDLE, Context, Slices

MOST_OPEN_NODES = 200_000


class Branch(NamedTuple):
    """One bound change, and through `parent` all that came before it."""

    variable: int
    up: bool
    value: float  # of the variable in the parent's LP
    parent_objective: float
    parent: "Branch | None"


class Pseudocosts:
    """How much the objective has risen, per unit, when a variable was branched down or up."""

    def __init__(self, variables: int) -> None:
        self._total = np.zeros((2, variables))
        self._count = np.zeros((2, variables))

    def record(self, branch: Branch, objective: float) -> None:
        distance = -branch.value % 1 if branch.up else branch.value % 1
        rise = max(objective - branch.parent_objective, 0.0)
        self._total[int(branch.up), branch.variable] += rise / max(distance, 1e-6)
        self._count[int(branch.up), branch.variable] += 1

    def choose(self, x: Floats, fractional: Ints) -> int:
        total, count = self._total[:, fractional], self._count[:, fractional]
        average = (total.sum() + 1e-6) / (count.sum() + 1e-6)
        rise = np.where(count > 0, total / np.maximum(count, 1), average) + 1e-6
        return int(
            fractional[(rise[0] * (x[fractional] % 1) * rise[1] * (-x[fractional] % 1)).argmax()]
        )


def run(context: Context) -> Slices:
    space, pool, program = context.space, context.pool, context.space.program
    if space.integers == 0:
        return
    while not (root := pool.lp_optimum()):
        yield IDLE
    relaxation, pseudocosts = context.relaxation(), Pseudocosts(space.integers)
    relaxation.basis = root.basis
    tie_breaker = itertools.count(0, -1)
    waiting: list[tuple[float, int, Branch]] = []
    undecided = math.inf  # the least bound of a node that could be neither pruned nor branched
    branch: Branch | None = None
    while len(waiting) < MOST_OPEN_NODES:
        relaxation.lower, relaxation.upper = _bounds(branch, program.lower, program.upper)
        point = yield from relaxation.solve()
        parent, branch = branch, None
        if point.status == "optimal" and (x := point.x) is not None:
            objective = space.objective(x)
            bound = space.bound_from(objective)
            if parent:
                pseudocosts.record(parent, objective)
            if not len(fractional := space.fractional(x)):
                context.offer(x)
                # If rounding spoiled the point, even the slightest fraction must be branched on.
                inside = (x > relaxation.lower) & (x < relaxation.upper)
                fractional = np.flatnonzero(program.integer & inside & (x != np.round(x)))
            if _can_improve(context, bound) and len(fractional):
                j = pseudocosts.choose(x, fractional)
                branch = Branch(j, x[j] % 1 > 0.4, x[j], objective, parent)
                sibling = branch._replace(up=not branch.up)
                heapq.heappush(waiting, (bound, next(tie_breaker), sibling))
            elif _can_improve(context, bound):
                undecided = min(undecided, bound)
        elif point.status != "infeasible":
            undecided = min(undecided, parent.parent_objective if parent else -math.inf)
        if branch is None:
            least = min(undecided, waiting[0][0] if waiting else math.inf)
            if relaxation.is_faithful:
                _prove(context, least)
            if not waiting or not _can_improve(context, waiting[0][0]):
                return
            branch = heapq.heappop(waiting)[2]


def _bounds(branch: Branch | None, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    lower, upper = lower.copy(), upper.copy()
    while branch:
        if branch.up:
            lower[branch.variable] = max(lower[branch.variable], math.ceil(branch.value))
        else:
            upper[branch.variable] = min(upper[branch.variable], math.floor(branch.value))
        branch = branch.parent
    return lower, upper


def _can_improve(context: Context, bound: float) -> bool:
    incumbent = context.pool.incumbent_objective()
    return incumbent == math.inf or bound < incumbent - context.pool.gate.tolerance() / 2


def _prove(context: Context, least_open: float) -> None:
    gate = context.pool.gate
    if least_open == gate.value == math.inf:
        gate.prove_no_optimum("infeasible")
    else:
        gate.prove_bound(min(least_open + context.space.program.offset, gate.value))
