"""The numbers that steer the quadratic workers. A linear model imports no more of them."""

from dataclasses import dataclass

from chap.portfolio.share import Share
from chap.portfolio.worker import WorkerParameters
from chap.runtime.parameters import Fraction, NonNegative, Parameters, Positive, PositiveCount


@dataclass(frozen=True)
class EpisodeParameters(Parameters):
    sweeps: Positive = 50.0  # moves for each variable, in the shortest episode
    least_variables: PositiveCount = 100  # a smaller model counts as so many
    growth: NonNegative = 0.1  # of that, with each episode
    first_part: Positive = 0.15  # of it, in the very first
    from_best: Fraction = 0.3  # the chance to start at the incumbent,
    from_elite: Fraction = 0.3  # and else at any elite point, and not where the last one ended


@dataclass(frozen=True)
class CoolingParameters(Parameters):
    """A temperature is set by the part of the rising moves from a local minimum that it accepts."""

    first_acceptances: tuple[Fraction, ...] = (0.05, 0.2, 0.5, 0.01)  # a bandit's arms
    last_acceptance: Fraction = 0.0003


@dataclass(frozen=True)
class LocalSearchParameters(WorkerParameters):
    episodes: EpisodeParameters = EpisodeParameters()
    weight_growth: Positive = 1.1
    penalty_decay: Fraction = 0.97
    weight_memory: Fraction = 0.5  # the power to which weights are raised between episodes
    elite_reward: Fraction = 0.3  # for a new point of the elite, where an incumbent earns 1
    # The bandits' arms:
    is_strict: tuple[bool, ...] = (True, False)
    penalties: tuple[Positive, ...] = (3.0, 0.5)  # times the mean size of the gradient
    candidates: tuple[PositiveCount, ...] = (64, 8)  # for mending a row


@dataclass(frozen=True)
class AnnealingParameters(LocalSearchParameters):
    share: Share = Share(12, opening=8, copies=1, threads_per_copy=1.5)
    cooling: CoolingParameters = CoolingParameters()
    period_sweeps: Positive = 0.2  # between two changes of the weights


@dataclass(frozen=True)
class TabuParameters(LocalSearchParameters):
    share: Share = Share(4, threads_per_copy=3)
    episodes: EpisodeParameters = EpisodeParameters(sweeps=2.0)
    tenures: tuple[Fraction, ...] = (0.01, 0.05, 0.12)  # of the variables; a bandit's arms
    step_work: PositiveCount = 30_000


@dataclass(frozen=True)
class PopulationParameters(AnnealingParameters):
    share: Share = Share(30)
    shortest_episode: Positive = 0.08  # seconds
    growth: NonNegative = 0.15  # of that, with each episode
    fewest_rounds: PositiveCount = 20  # in an episode
    longest_round: Positive = 0.02  # seconds
    replaced: Fraction = 0.2  # of the walkers, after each round
    tenures: tuple[Fraction, ...] = TabuParameters.tenures
    tries: PositiveCount = 6  # chains, in a step of tabu search
    warps: PositiveCount = 16  # on a multiprocessor
    part_of_memory: Fraction = 0.2  # of what is free


@dataclass(frozen=True)
class EnumerationParameters(WorkerParameters):
    share: Share = Share(1.5)
    size: PositiveCount = 24  # binaries
    elite_bias: Positive = 3.0  # a point's rank is drawn as u to this power


@dataclass(frozen=True)
class PolishParameters(WorkerParameters):
    share: Share = Share(8, earns=False)
    warm_push: Fraction = 1e-3  # keeps near to the point, where there are other local optima


@dataclass(frozen=True)
class ExplorationParameters(WorkerParameters):
    share: Share = Share(40, threads_per_copy=2)
    episodes: EpisodeParameters = EpisodeParameters(
        sweeps=5.0, least_variables=10, growth=0.05, first_part=1.0, from_best=0.6
    )
    cooling: CoolingParameters = CoolingParameters(first_acceptances=(0.01, 0.05, 0.2, 0.002))


SECTIONS: dict[str, WorkerParameters] = {
    "quad-anneal": AnnealingParameters(),
    "quad-tabu": TabuParameters(),
    "quad-qubo": EnumerationParameters(),
    "quad-polish": PolishParameters(),
    "quad-explore": ExplorationParameters(),
    "quad-gpu": PopulationParameters(),
}
