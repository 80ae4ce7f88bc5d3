"""Makes what the LNS kernel works on: its own state, and its views of the model and the pool."""

from dataclasses import dataclass

import numpy as np

from chap.heuristics.box import boxed
from chap.kernels.cpu.bandit import new_arms
from chap.kernels.cpu.idiom import as_record, record
from chap.kernels.cpu.lns.adaptation import AdaptationParameters, Limits, new_limits
from chap.kernels.cpu.lns.branching import BranchingParameters, new_branch_and_bound
from chap.kernels.cpu.lns.fixing import RULES
from chap.kernels.cpu.lns.neighbourhoods import (
    KINDS,
    Features,
    NeighbourhoodParameters,
    new_neighbourhood,
)
from chap.kernels.cpu.lns.reductions import new_locks
from chap.kernels.cpu.lns.search import NEVER, Call, CallParameters, Lns, PoolView
from chap.kernels.cpu.lns.subproblem import arrays_of, new_subproblem
from chap.kernels.cpu.lp.simplex import SimplexParameters, new_simplex
from chap.portfolio.bandit import BanditParameters
from chap.portfolio.elite import Point
from chap.portfolio.pool import Pool
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Fraction, NonNegative, Parameters

PARENTS = 1, 1, 2, 3  # beside the best point; one of these counts is drawn
_MISSING, _NONE = np.zeros(0), np.zeros(0, np.int64)

# For a call whose neighbourhood is given:
NO_FEATURES = Features(np.zeros(0, np.bool_), True, _NONE, _NONE, _NONE)
EMPTY_POOL = PoolView(_MISSING, _MISSING, _MISSING, _MISSING, _MISSING, np.inf, 0.0)


@dataclass(frozen=True)
class SearchParameters(Parameters):
    call: CallParameters = CallParameters()
    neighbourhoods: NeighbourhoodParameters = NeighbourhoodParameters()
    adaptation: AdaptationParameters = AdaptationParameters()
    branching: BranchingParameters = BranchingParameters()
    simplex: SimplexParameters = SimplexParameters()
    outside_lp: Fraction = 0.5  # the chance of a host solver's LP point, against our own
    tabu_work: NonNegative = 0.5  # of the work limit, where branching finds no first solution
    lean_part: Fraction = 0.05  # of the nonzeros: the largest subproblem if memory is short


class LnsStatistics:
    """A pool entry. The workers share the bandits, so the slow one learns from the quick."""

    def __init__(self, bandits: BanditParameters = BanditParameters()) -> None:
        self.kinds = new_arms(KINDS, bandits.prior, bandits.discount)
        self.rules = new_arms(RULES, bandits.prior, bandits.discount)
        self.limits: dict[str | None, Limits] = {}  # by who solves the subproblems


def new_lns(
    space: SearchSpace,
    random: np.random.Generator,
    statistics: LnsStatistics,
    parameters: SearchParameters = SearchParameters(),
    *,
    subsolver: str | None = None,
    is_lean: bool = False,
) -> Lns:
    """With a subsolver, it has no room for an LP, and must not get beyond the stage START."""
    mip = boxed(space)
    part = parameters.lean_part if is_lean else 1
    subproblem = new_subproblem(mip, int(part * len(mip.rows.value)))
    room = arrays_of(subproblem) if subsolver else subproblem.room
    simplex = new_simplex(len(room.rhs), len(room.cost), len(room.rows.value), parameters.simplex)
    return Lns(
        statistics.kinds,
        statistics.rules,
        statistics.limits.setdefault(subsolver, new_limits(space.sweep, parameters.adaptation)),
        new_neighbourhood(mip, random, parameters.neighbourhoods),
        new_locks(mip),
        subproblem,
        new_branch_and_bound(
            mip, simplex, subproblem.free, subproblem.start, random, parameters.branching
        ),
        record(Call, pause_at=NEVER),
        as_record(parameters.call),
    )


def view_of(pool: Pool, random: np.random.Generator, outside_lp: float) -> PoolView:
    """Where the pool has several points of a kind, one is drawn."""
    elite, own = pool.elite(), pool.draw_lp_point(random)
    lp_point = own.x if own else None
    if pool.outside_lp is not None and (own is None or random.random() < outside_lp):
        lp_point = pool.outside_lp
    return PoolView(
        elite[0].x if elite else _MISSING,
        _mean_parent(elite[1:], random),
        pool.draw_partial(random).x if pool.has_partial() else _MISSING,
        _for_kernel(lp_point),
        _for_kernel(own.reduced_costs if own else None),
        float(pool.cutoff()),
        float(pool.least_gain()),
    )


def _mean_parent(points: list[Point], random: np.random.Generator) -> Floats:
    """Crossover frees where the mean differs from the best point, so where any parent does."""
    if not points:
        return _MISSING
    count = PARENTS[random.integers(len(PARENTS))]
    first, *others = (points[at].x for at in random.permutation(len(points))[:count])
    mean: Floats = sum(others, first) / (1 + len(others)) if others else first
    return mean


def _for_kernel(vector: Floats | None) -> Floats:
    """The kernel takes one type of array only."""
    if vector is None:
        return _MISSING
    return vector if vector.dtype == float and vector.flags.carray else np.array(vector, float)
