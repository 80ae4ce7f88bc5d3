"""The numbers that steer the QUBO solver. None of them affects what it proves.

`CHAP_PARAMETERS` varies them under `solve_qubo`, as in `{"solve_qubo.pruned.direct_share": 0.2}`.
"""

import math
from dataclasses import dataclass
from typing import Annotated

from chap.runtime.parameters import (
    Count,
    Fraction,
    NonNegative,
    Parameters,
    Positive,
    PositiveCount,
    Range,
    environment_overrides,
    overridden,
)

SECTION = "solve_qubo"


@dataclass(frozen=True)
class OneFlipParameters(Parameters):
    """For the local searches on n variables."""

    most_sweeps: PositiveCount = 50  # of the first descent
    steps_per_pair: Count = 10  # a tabu run has this times n² steps,
    most_visits: PositiveCount = 10_000_000  # unless they would visit more spins than this
    fewest_steps: Count = 10
    least_tenure: Count = 2
    spins_per_tenure: PositiveCount = 50  # so many lengthen the tenure by a step
    spins_per_spread: PositiveCount = 3  # likewise for its random part,
    most_spread: Count = 12  # up to this
    period: PositiveCount = 8  # times n steps, from one perturbation to the next
    spins_per_kick: PositiveCount = 4  # a perturbation makes a random flip for so many


@dataclass(frozen=True)
class ExhaustiveParameters(Parameters):
    shard_seconds: NonNegative = 0.25
    farmed_shard_seconds: NonNegative = 0.7
    doubles_below: Positive = 0.7  # of those seconds: shards double if they take less,
    halves_above: Positive = 1.5  # and halve if they take more
    least_gpu_units: PositiveCount = 32  # in a shard
    farm_from_seconds: NonNegative = 0.1  # of one thread's work
    last_shards: PositiveCount = 4  # what is left is cut into at least so many for each worker
    gpu_block_surcharge: Count = 20  # false positives, for searching a GPU's block again


@dataclass(frozen=True)
class PrunedParameters(Parameters):
    direct_share: Fraction = 0.1  # of the nested search's time
    tabu_steps_per_pair: Count = 3  # times n², for the first incumbent of a problem of n spins
    most_tabu_steps: Count = 30_000
    first_steps: PositiveCount = 20_000  # of a tree search's first round
    growth: PositiveCount = 4  # of the steps, from round to round
    most_steps: PositiveCount = 1_000_000  # in one round of one thread
    most_visits: PositiveCount = 150_000_000  # likewise; a step visits up to all spins
    future_factor: Positive = 3.0  # the time still needed is taken as this times that spent
    farm_from_seconds: NonNegative = 0.2  # spent on one tree
    shard_part: Positive = 0.25  # of those seconds
    longest_shard_seconds: Positive = 1.0
    most_shard_states: PositiveCount = 1_000  # that one shard brings back


@dataclass(frozen=True)
class AnnealingParameters(Parameters):
    """A trial is one look at one spin. `Ladder` defines heat."""

    least_dense: NonNegative = 0.05  # of all pairs are coupled: the rows are then stored in full
    ladder_trials: PositiveCount = 30_000  # at each rung
    rung_ratio: Fraction = 0.7  # of the temperatures
    most_rungs: PositiveCount = 80
    least_heat: NonNegative = 0.02

    first_trials: PositiveCount = 500_000  # of the first epoch,
    fewest_sweeps: PositiveCount = 30  # which has at least these
    growth: Positive = 4.0  # from epoch to epoch
    most_growths: Count = 8
    tries: PositiveCount = 6  # of one length in vain, on a sparse model and with a time limit
    hurry: Fraction = 0.99  # an epoch ends within this part of the time that is left
    patience: PositiveCount = 3  # without a time limit, so many fruitless epochs end the search,
    most_trials: Positive = 2.5e9  # and so does one that would have more than these
    recombination_pays: NonNegative = 0.06  # if it has brought this part of all gains

    lanes_from: NonNegative = 0.25  # sweeps in the epoch, for each spin
    least_chain_sweeps: PositiveCount = 1_000
    first_heat: tuple[Fraction, Fraction] = (0.27, 0.37)
    reheat: tuple[Fraction, Fraction] = (0.08, 0.22)
    stages: PositiveCount = 30  # of population annealing
    last_share: Fraction = 0.15  # of an epoch, for reheating the best state
    most_merged: PositiveCount = 32  # of its replicas
    gpu_from_seconds: NonNegative = 0.1  # of an epoch

    first_share: Fraction = 0.2  # of an epoch that recombines, for the first anneal
    reheats: PositiveCount = 50  # would fill an epoch
    least_reheat_sweeps: PositiveCount = 200
    partners: Count = 2
    gpu_partners: Count = 6
    largest_gift: Fraction = 0.125  # of all spins, in a part that a partner gives
    replaced: Fraction = 0.1  # of the replicas, after each reheat: the highest by the lowest


@dataclass(frozen=True)
class RelinkingParameters(Parameters):
    elite: Annotated[int, Range(2, math.inf, "from 2")] = 10
    patience: Positive = 5.0  # times n steps without a gain end a tabu search
    spins_per_tenure: PositiveCount = 100  # so many lengthen the tenure by a step
    spread: Count = 9  # a tenure is longer by up to so many steps, at random


@dataclass(frozen=True)
class BifurcationParameters(Parameters):
    replicas_per_kept: PositiveCount = 4  # the lowest go on to be the annealer's replicas
    time_steps: tuple[Positive, Positive] = (0.25, 1.25)
    least_spins: Count = 300


@dataclass(frozen=True)
class SemidefiniteParameters(Parameters):
    rank_factor: Positive = 3.0  # times the root of n is the rank of X = V'V,
    most_rank: PositiveCount = 64  # up to this
    iterations: PositiveCount = 100  # in a step
    step: Positive = 2.5  # of the descent, over the curvature
    curvature: Positive = 3.0  # that the penalties are taken to add
    penalty: Positive = 20.0  # of all triangles at a spin, on its scale
    momentum: Fraction = 0.93
    averaging: Fraction = 0.025  # the part of the way to the prices that the multipliers go
    noise: NonNegative = 0.1  # the length of what is added to each vector before a step
    least_violation: Positive = 0.02
    triangles_per_spin: PositiveCount = 10  # are added after a step
    faded: Fraction = 0.1  # of the mean multiplier: a triangle with less is dropped

    root_steps: Annotated[int, Range(2, math.inf, "from 2")] = 8  # before the first branch
    fewest_steps: Annotated[int, Range(2, math.inf, "from 2")] = 2  # on other nodes
    most_steps: PositiveCount = 12
    foresight: NonNegative = 2.0  # steps: a node that they would not close is split
    bisections: PositiveCount = 5  # for the bound of such a node
    most_leaf_spins: PositiveCount = 26

    round_seconds: NonNegative = 0.25
    farmed_round_seconds: NonNegative = 1.0
    shard_nodes: PositiveCount = 16  # with fewer, the round is shorter
    most_open_spins: PositiveCount = 500_000  # in all open nodes, before the search dives
    gpu_slots: PositiveCount = 16_384  # for the relaxations of their parents


@dataclass(frozen=True)
class SpectrumParameters(Parameters):
    most_false_positives: Count = 20_000  # before the search moves to wider integers
    false_positives_per_state: Count = 100  # more, for each state that is wanted


@dataclass(frozen=True)
class SolverParameters(Parameters):
    most_tiny: Count = 16  # variables of a component that is enumerated without a tabu search
    least_reduced: Count = 40  # variables, from which elimination is tried
    most_certain: Count = 120  # `auto` goes on to a proof, however long that takes
    most_hopeful: Count = 300  # the proofs get the time limit, or `hopeful_seconds` without one
    most_semidefinite: PositiveCount = 1_000
    most_provable: PositiveCount = 2_000  # an exact search needs its matrix dense
    hopeful_seconds: NonNegative = 60.0
    trial_share: Fraction = 0.08  # of the time limit, for the proofs on a larger component,
    trial_seconds: NonNegative = 5.0  # or this without one
    # `auto` tries the other proofs for a part of the time that enumeration would take.
    pruned_trial: Fraction = 0.25
    trivial_seconds: NonNegative = 0.002  # an enumeration so short is simply done
    first_turn: Positive = 0.4  # seconds, of the pruned and of the semidefinite search
    turn_growth: Annotated[float, Range(1.1, math.inf, "from 1.1")] = 2.0
    pruned_share: Fraction = 0.2  # of the semidefinite search's time, or all of it on a GPU
    annealing_share: Fraction = 0.1  # of the semidefinite search's time, or at first of the limit
    least_turn: NonNegative = 0.1  # seconds for a component, where several share a time limit
    farm_from_seconds: NonNegative = 0.5  # of an epoch, or of the semidefinite search so far
    one_flip: OneFlipParameters = OneFlipParameters()
    exhaustive: ExhaustiveParameters = ExhaustiveParameters()
    pruned: PrunedParameters = PrunedParameters()
    annealing: AnnealingParameters = AnnealingParameters()
    relinking: RelinkingParameters = RelinkingParameters()
    bifurcation: BifurcationParameters = BifurcationParameters()
    semidefinite: SemidefiniteParameters = SemidefiniteParameters()
    spectrum: SpectrumParameters = SpectrumParameters()


def solver_parameters() -> SolverParameters:
    overrides = environment_overrides().items()
    own = {path: value for path, value in overrides if path.startswith(f"{SECTION}.")}
    parameters: SolverParameters = overridden({SECTION: SolverParameters()}, own)[SECTION]
    return parameters
