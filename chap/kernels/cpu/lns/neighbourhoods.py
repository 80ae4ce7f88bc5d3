"""Neighbourhoods: ways to choose so many of the candidates, which then go free.

RINS, RENS, mutation and crossover are those of SCIP's adaptive LNS (Hendel, ZIB-Report 18-60), cut
or filled up to the given size.

- `BFS` searches breadth first from a variable that is not at its cheapest bound. `PROXIMITY` too.
- `WALK` does likewise, but each variable crosses only one of its rows.
- `ROWS` takes whole rows: one-hot groups or cliques, if there are enough of them.
- `WINDOW` takes a few runs of consecutive columns, since modellers number them by time or place.
- `MUTATION` takes variables at random.
- `RINS` and `CROSSOVER` take those in which the LP point or another elite point differs.
- `RENS` takes the most fractional ones of the LP point, then those with the least reduced costs.
- `REPAIR` searches from the violated rows of an infeasible point.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import entries, random_below, random_between, random_unit, widen
from chap.kernels.cpu.idiom import as_record, inline, subroutine
from chap.kernels.cpu.lns.growth import Growth, begin, cross, grow, new_growth, reach, select
from chap.kernels.cpu.mip import TOLERANCE, MipArrays, row_residual
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.parameters import (
    Count,
    Fraction,
    NonNegative,
    Parameters,
    Positive,
    PositiveCount,
)

KINDS = 10
BFS, RINS, ROWS, RENS, WALK, WINDOW, MUTATION, CROSSOVER, PROXIMITY, REPAIR = range(KINDS)
ALL_ROWS = 2**31


@dataclass(frozen=True)
class NeighbourhoodParameters(Parameters):
    fewest_costly: PositiveCount = 2  # variables, for a search to start from one of those
    most_windows: PositiveCount = 3
    fewest_cliques: PositiveCount = 5  # or one-hot groups, for `ROWS` to keep to those
    consecutive_rows: Fraction = 0.5  # the chance of those, against random ones
    long_row: Positive = 3  # times the length of a random row: a search does not cross it
    only_tight_rows: Fraction = 0.4  # the chance that it crosses no row that is slack by a flip
    wide_repair: Fraction = 0.5  # the chance that `REPAIR` crosses all rows of each variable
    repair_breadth: PositiveCount = 2  # else, so many
    difference: tuple[Fraction, Fraction] = (0.01, 0.2)  # the least that RINS and crossover see
    fill_by_reduced_cost: Fraction = 0.5  # their chance of that, against filling up by a walk
    least_fractionality: Fraction = 1e-3  # that RENS sees
    noise: Fraction = 0.5  # in fractionalities and reduced costs, relative
    # The zeros that the fixing rule `CORE` leaves free:
    core_factor: tuple[NonNegative, NonNegative] = (3, 12)  # for each variable of the support
    core_extra: Count = 50


class Features(NamedTuple):
    """What neighbourhoods use of the model's structure."""

    is_decision: Flags  # not dependent
    decisions_are_integers: bool  # and all integers are decisions
    model_order: Ints
    one_hot_groups: Ints
    cliques: Ints


class Neighbourhood(NamedTuple):
    reference: Floats  # the point that it lies around
    is_fixed: Flags
    priority: Floats  # scratch
    growth: Growth
    parameters: NeighbourhoodParameters


def new_neighbourhood(
    mip: MipArrays, generator: np.random.Generator, parameters: NeighbourhoodParameters
) -> Neighbourhood:
    reference, priority = np.zeros((2, len(mip.cost)))
    is_fixed, growth = np.zeros(len(mip.cost), np.bool_), new_growth(mip, generator)
    return Neighbourhood(reference, is_fixed, priority, growth, as_record(parameters))


@inline
def rank(
    neighbourhood: Neighbourhood, other: Floats, least: float, reduced_costs: Floats, size: int
) -> None:
    """Reach all candidates, and bring the best to the front.

    First come those that differ most from the other point, if by more than `least`. Then come those
    with the smallest reduced costs. Either array may be empty.
    """
    growth, noise, count = neighbourhood.growth, neighbourhood.parameters.noise, 0
    for j in range(len(growth.reached)):
        if growth.is_candidate[j]:
            factor = 1 + noise * (2 * random_unit(growth.random) - 1)
            gap = abs(other[j] - neighbourhood.reference[j]) if len(other) else 0.0
            cost = abs(reduced_costs[j]) if len(reduced_costs) else 0.0
            neighbourhood.priority[j] = factor * (gap if gap > least else -cost - 1e-9)
            growth.reached[count] = j
            count += 1
    growth.totals.reached = growth.totals.candidates = count
    select(growth.reached[:count], neighbourhood.priority, size)


@subroutine
def _reach_seed(mip: MipArrays, growth: Growth, x: Floats, fewest_costly: int) -> None:
    """A random variable that is not at its cheapest bound; with a cost, if so many have one."""
    seed = costly_seed = random_below(growth.random, len(x))
    count = costly = 0
    for j in range(len(x)):
        if x[j] != (mip.upper[j] if mip.cost[j] < 0 else mip.lower[j]):
            count += 1
            seed = seed if random_below(growth.random, count) else j
            if mip.cost[j] != 0:
                costly += 1
                costly_seed = costly_seed if random_below(growth.random, costly) else j
    reach(growth, costly_seed if costly >= fewest_costly else seed, 0)


@subroutine
def _reach_windows(growth: Growth, order: Ints, size: int, windows: int) -> None:
    for window in range(1, windows + 1):
        # From a random candidate, not a random column, which would favour those after a gap.
        at = random_below(growth.random, len(order))
        while not growth.is_candidate[order[at]]:
            at = random_below(growth.random, len(order))
        while growth.totals.candidates * windows < size * window:
            reach(growth, order[at], growth.totals.reached)
            at = at + 1 if at + 1 < len(order) else 0


@subroutine
def _reach_rows(
    mip: MipArrays, features: Features, neighbourhood: Neighbourhood, size: int
) -> None:
    growth, parameters = neighbourhood.growth, neighbourhood.parameters
    has_groups = len(features.one_hot_groups) >= parameters.fewest_cliques  # these are cliques too
    has_cliques = len(features.cliques) >= parameters.fewest_cliques
    family = random_below(growth.random, 1 + has_cliques + has_groups)
    rows = features.cliques if family == 1 else features.one_hot_groups
    count = len(rows) if family else len(mip.rhs)
    is_consecutive = random_unit(growth.random) < parameters.consecutive_rows
    at = random_below(growth.random, count)
    for _ in range(count):
        if growth.totals.candidates >= size:
            break
        at = (at + 1) % count if is_consecutive else random_below(growth.random, count)
        cross(mip, growth, rows[at] if family else at, growth.totals.reached)


@subroutine
def _reach_differences(growth: Growth, x: Floats, other: Floats, least: float, size: int) -> bool:
    """All of them, or else False and only one: then they are too many, and the only candidates."""
    for j in range(len(x)):
        if growth.is_candidate[j] and abs(x[j] - other[j]) > least:
            reach(growth, j, 0)
    if growth.totals.candidates <= size:
        return True
    for j in range(len(x)):
        growth.is_candidate[j], growth.is_reached[j] = growth.is_reached[j], j == growth.reached[0]
    growth.totals.reached = growth.totals.candidates = 1
    return False


@subroutine
def free_variables(
    mip: MipArrays,
    features: Features,
    neighbourhood: Neighbourhood,
    kind: int,
    size: int,
    other: Floats,
    reduced_costs: Floats,
) -> None:
    """Free so many candidates: at least one, and at most all. `other` is the point to compare."""
    growth, parameters, x = neighbourhood.growth, neighbourhood.parameters, neighbourhood.reference
    random, breadth = growth.random, 1 if kind == WALK else ALL_ROWS
    is_ranked, least = kind in (RENS, MUTATION), parameters.least_fractionality
    begin(growth)
    if kind in (RINS, CROSSOVER):
        least = random_between(random, parameters.difference)
        if _reach_differences(growth, x, other, least, size):
            is_ranked, breadth = random_unit(random) < parameters.fill_by_reduced_cost, 1
    elif kind == ROWS:
        _reach_rows(mip, features, neighbourhood, size)
    elif kind == WINDOW:
        windows = 1 + random_below(random, parameters.most_windows)
        _reach_windows(growth, features.model_order, size, windows)
    elif kind == REPAIR:
        for row in range(len(mip.rhs)):
            if row_residual(mip, row, x) > TOLERANCE:
                cross(mip, growth, row, 0)
        if random_unit(random) >= parameters.wide_repair:
            breadth = parameters.repair_breadth
    elif not is_ranked:
        _reach_seed(mip, growth, x, parameters.fewest_costly)

    if is_ranked:
        known = 0 if kind == MUTATION else len(x)
        rank(neighbourhood, other[:known], least, reduced_costs[:known], size)
    else:  # long rows and slack ones are weak links, so each search leaves some of them out
        usual = len(entries(mip.rows, random_below(random, len(mip.rhs)))) if len(mip.rhs) else 0
        known = len(x) if random_unit(random) < parameters.only_tight_rows else 0
        grow(mip, growth, size, breadth, parameters.long_row * usual, x[:known])
    left = widen(size)
    for j in growth.reached[: growth.totals.reached]:
        if left and growth.is_candidate[j]:
            neighbourhood.is_fixed[j] = False
            left -= 1
