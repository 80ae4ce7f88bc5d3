"""The numbers that steer a search as a whole."""

from dataclasses import dataclass

from chap.portfolio.opening import OpeningParameters
from chap.portfolio.pool import PoolParameters
from chap.portfolio.rewards import RewardParameters
from chap.portfolio.tasks import TaskParameters
from chap.presolve.rounds import RoundParameters
from chap.runtime.parameters import (
    Fraction,
    NonNegative,
    Parameters,
    Positive,
    PositiveCount,
)


@dataclass(frozen=True)
class PresolveParameters(Parameters):
    share: Positive = 15.0
    rounds: RoundParameters = RoundParameters()
    part_of_limit: Fraction = 0.12  # of the time limit, after which it ends with what it has
    seconds: tuple[Positive, Positive] = (1.0, 60.0)  # the least and the most
    ample_threads: PositiveCount = 4  # with fewer, most workers wait for it,
    awaited_seconds: NonNegative = 0.4  # but no longer than this
    worth_moving: Fraction = 0.93  # of the size: with more left, workers keep what they have learnt
    worth_tightening: NonNegative = 0.2  # they move too if more big Ms shrink for each integer
    # Factors on the shares of the workers that stay on the original model:
    staying_weight: Positive = 0.05
    stalled_weight: NonNegative = 0.25  # is added as far as the search has stalled
    proof_weight: Positive = 30.0  # of those that prove, once the presolved space is exhausted


@dataclass(frozen=True)
class NonlinearParameters(Parameters):
    share: Positive = 5.0  # of the task that reformulates
    widening: Positive = 100.0  # of the reach of a guessed big M, once nothing better is within it
    widest: Positive = 1e9
    refinements: PositiveCount = 200  # rounds of outer approximation
    # Beside the quadratic workers, the linear ones' weight goes from the first to the second, by
    # their part of so many last improvements:
    linear_weights: tuple[Positive, Positive] = (0.1, 3.0)
    recent: PositiveCount = 4
    head_start: NonNegative = 0.2  # seconds, after which linear workers seek a first solution
    # Once there is a solution, a nonconvex model's linearisation gives way to neighbourhoods:
    relaxation_effort: Positive = 1.0  # seconds of all workers, after which it does
    largest_cover: Fraction = 0.7  # of the variables
    radii: tuple[Fraction, ...] = (0.0, 0.03, 0.15)  # see `around`
    # In seconds: for one that is solved, and for any other times Luby's sequence.
    neighbourhood_efforts: tuple[Positive, Positive] = (0.02, 0.1)
    neighbourhood_weight: NonNegative = 2.0  # is added as far as the search has stalled


@dataclass(frozen=True)
class SchedulerParameters(Parameters):
    opening: OpeningParameters = OpeningParameters()
    tasks: TaskParameters = TaskParameters()
    rewards: RewardParameters = RewardParameters()
    pool: PoolParameters = PoolParameters()
    presolve: PresolveParameters = PresolveParameters()
    nonlinear: NonlinearParameters = NonlinearParameters()
