"""The kinds of random model. Each changes a plain one in its own way."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import chap
from chap.runtime.arrays import Flags, Floats

Random = np.random.Generator


@dataclass
class Sketch:
    """A row's sides lie `below` and `above` its value at the `planted` point."""

    cost: Floats
    matrix: Floats
    below: Floats
    above: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    semicontinuous: Flags
    planted: Floats
    offset: float = 0.0

    def model(self, maximize: bool) -> chap.Model:
        activity = self.matrix @ self.planted
        return chap.Model(
            self.cost,
            self.matrix,
            row_lower=activity - self.below,
            row_upper=activity + self.above,
            lower=self.lower,
            upper=self.upper,
            integer=self.integer,
            semicontinuous=self.semicontinuous,
            offset=self.offset,
            maximize=maximize,
        )


def plain(random: Random, rows: int = -1, integers: int = -1, continuous: int = -1) -> Sketch:
    rows = rows if rows >= 0 else int(random.integers(1, 6))
    integers = integers if integers >= 0 else int(random.integers(1, 5))
    columns = integers + (continuous if continuous >= 0 else int(random.integers(4)))
    is_binary = random.random(columns) < 0.4
    lower = np.where(is_binary, 0.0, random.integers(-3, 2, columns))
    upper = lower + np.where(is_binary, 1, random.integers(0, 5, columns))
    matrix = random.integers(-9, 10, (rows, columns)) * (random.random((rows, columns)) < 0.7)
    below, above = random.choice([0, 1, 4.5, np.inf, np.inf], (2, rows))
    shift = random.integers(-8, 9, rows) * (random.random() < 0.3)  # the point may be cut off
    return Sketch(
        cost=random.integers(-9, 10, columns) / random.choice([1, 1, 10, 7]),
        matrix=matrix.astype(float),
        below=below + shift,
        above=above - shift,
        lower=lower,
        upper=upper,
        integer=random.permutation(np.arange(columns) < integers),
        semicontinuous=np.zeros(columns, bool),
        planted=np.round(random.uniform(lower, upper)),
    )


def big_m(random: Random) -> Sketch:
    """Binaries switch continuous variables on, and rows off."""
    sketch = plain(random, int(random.integers(3, 7)), continuous=int(random.integers(1, 4)))
    for row, flow in enumerate(np.flatnonzero(~sketch.integer)):
        switch, m = random.choice(np.flatnonzero(sketch.integer)), 10.0 ** random.integers(4, 10)
        sketch.lower[switch], sketch.upper[switch], sketch.planted[switch] = 0, 1, 1
        sketch.cost[switch] *= random.choice([1, 1000])
        if random.random() < 0.7:
            sketch.matrix[row] = 0
            sketch.matrix[row, flow], sketch.upper[flow] = 1, random.choice([np.inf, m, 50])
        sketch.matrix[row, switch] = -m
        sketch.below[row], sketch.above[row] = np.inf, -sketch.matrix[row] @ sketch.planted
    return sketch


def scaled(random: Random) -> Sketch:
    """A plain model in other units."""
    sketch = plain(random)
    rows, columns = sketch.matrix.shape
    by_row = 10.0 ** random.integers(-5, 5, rows)
    unit = np.where(sketch.integer, 1.0, 10.0 ** random.integers(-4, 5, columns))
    sketch.matrix *= np.outer(by_row, unit)
    sketch.cost *= unit * 10.0 ** random.integers(-5, 5)
    for side in (sketch.below, sketch.above):
        side *= by_row
    for values in (sketch.lower, sketch.upper, sketch.planted):
        values /= unit
    return sketch


def wild(random: Random) -> Sketch:
    """Coefficients from 1e-9 to 1e9, which no scaling brings together."""
    sketch = plain(random)
    for values in (sketch.matrix, sketch.cost):
        is_changed = random.random(values.shape) < random.choice([0.15, 0.5])
        values *= 10.0 ** (random.integers(-9, 9, values.shape) * is_changed)
    return sketch


def round_numbers(random: Random) -> Sketch:
    """Equalities with digits times powers of ten, and wide bounds: where presolve goes wrong."""
    sketch = plain(random, integers=int(random.integers(2, 6)), continuous=int(random.integers(2)))
    sketch.matrix *= 10.0 ** random.integers(0, 4, sketch.matrix.shape)
    is_equality = random.random(len(sketch.below)) < 0.5
    sketch.below, sketch.above = np.where(is_equality, 0.0, np.abs([sketch.below, sketch.above]))
    sketch.upper[random.random(len(sketch.cost)) < 0.3] = 1e7
    return sketch


def close_costs(random: Random) -> Sketch:
    """Costs within an LP solver's dual tolerance of each other, on large amounts."""
    sketch = plain(random, integers=int(random.integers(3)), continuous=int(random.integers(2, 5)))
    flows = ~sketch.integer
    sketch.cost[flows] = 3 - 1e-8 * random.integers(0, 10, flows.sum())
    sketch.lower[flows], sketch.upper[flows] = 0, random.choice([1e6, np.inf])
    sketch.planted[flows] = np.round(random.dirichlet(np.ones(flows.sum())) * 1e6)
    sketch.matrix[0], sketch.below[0], sketch.above[0] = flows, 0, 0
    return sketch


def huge_constant(random: Random) -> Sketch:
    sketch = plain(random)
    sketch.offset = random.choice([-1, 1]) * 10.0 ** random.integers(8, 19)
    return sketch


def unbounded_integers(random: Random) -> Sketch:
    return _without_some_bounds(plain(random, integers=int(random.integers(1, 4))), random)


def wild_and_unbounded(random: Random) -> Sketch:
    return _without_some_bounds(random.choice(np.array([scaled, wild]))(random), random)


def no_rows(random: Random) -> Sketch:
    return _without_some_bounds(plain(random, rows=0), random, part=0.1)


def no_columns(random: Random) -> Sketch:
    sketch = plain(random, int(random.integers(3)), 0, 0)
    sketch.offset = random.normal()
    return sketch


def no_objective(random: Random) -> Sketch:
    sketch = _without_some_bounds(plain(random), random, part=0.1)
    sketch.cost[:] = 0
    return sketch


def no_integers(random: Random) -> Sketch:
    return _without_some_bounds(plain(random, -1, 0, int(random.integers(1, 5))), random)


def semicontinuous(random: Random) -> Sketch:
    sketch = plain(random)
    sketch.semicontinuous = random.random(len(sketch.cost)) < 0.5
    sketch.upper[sketch.semicontinuous & (random.random(len(sketch.cost)) < 0.2)] = np.inf
    sketch.planted[sketch.semicontinuous & (random.random(len(sketch.cost)) < 0.3)] = 0
    return sketch


def packing(random: Random) -> Sketch:
    """Short rows of ones over binaries: cliques, covers and implications."""
    sketch = plain(random, int(random.integers(4, 12)), int(random.integers(4, 8)), 0)
    rows, columns = sketch.matrix.shape
    sketch.lower[:], sketch.upper[:] = 0, 1
    sketch.planted = random.choice([0.0, 1.0], columns, p=[0.8, 0.2])
    lengths = random.choice([2, 2, 2, 3, 4], (rows, 1))
    is_entry = random.random((rows, columns)).argsort(axis=1) < lengths
    sketch.matrix = is_entry * random.choice([1.0, -1.0], (rows, columns), p=[0.9, 0.1])
    room = 1 - (sketch.matrix < 0).sum(axis=1) - sketch.matrix @ sketch.planted
    sense = random.choice(3, rows, p=[0.8, 0.1, 0.1])
    sketch.above = np.where(sense == 1, np.inf, room)
    sketch.below = np.where(sense == 0, np.inf, -room)
    sketch.cost = np.abs(sketch.cost) * random.choice([-1, 1])
    return sketch


def sparse_equalities(random: Random) -> Sketch:
    """Chains of short rows with decimal numbers, in which much can be substituted."""
    sketch = plain(random, int(random.integers(2, 7)), continuous=int(random.integers(2, 5)))
    rows, columns = shape = sketch.matrix.shape
    is_entry = random.random(shape).argsort(axis=1) < random.integers(2, 4, (rows, 1))
    values = random.choice([1, 1, 1, 1, 2, 3, 0.1, 0.3, 1000.1], shape)
    sketch.matrix = is_entry * values * random.choice([-1, 1], shape)
    sketch.below, sketch.above = random.choice([0, 0, 0, 0.7, np.inf], (2, rows))
    sketch.cost *= random.random(columns) < 0.7
    return _without_some_bounds(sketch, random, part=random.choice([0, 0.2]))


def fixed_charge(random: Random) -> Sketch:
    """Flows along a path with a source and returns, some with gains, each switched on or free."""
    nodes, switches = int(random.integers(2, 4)), int(random.integers(2, 4))
    tails = np.r_[np.full(switches, nodes), np.arange(nodes - 1), random.integers(nodes)]
    heads = np.r_[random.integers(nodes, size=switches), np.arange(1, nodes), 0]
    sketch, arcs = plain(random, nodes + switches, switches, len(tails)), np.arange(len(tails))
    balance = np.zeros((nodes + 1, len(arcs)))
    balance[tails, arcs] -= 1
    balance[heads, arcs] += random.choice([1, 1, 1, 1, 0.9, 3], len(arcs))
    big_m = np.diag(random.choice([12, 30.1, 1e4], switches))
    sketch.matrix = np.block(
        [[np.zeros((nodes, switches)), balance[:-1]], [-big_m, np.eye(switches, len(arcs))]]
    )
    sketch.integer = np.arange(len(sketch.cost)) < switches
    flows = random.integers(0, 9, len(arcs)) / np.where(arcs < switches, 1, random.choice([3, 8]))
    sketch.planted = np.r_[np.ones(switches), flows]
    sketch.lower = np.r_[np.zeros(switches), random.choice([0, 0, 0, 0, 0, -0.7], len(arcs))]
    sketch.upper = np.r_[np.ones(switches), random.choice([9, np.inf, np.inf], len(arcs))]
    sketch.cost = np.abs(sketch.cost) * np.where(sketch.integer, 10, 1)
    sketch.below = np.r_[random.choice([0, 0, 0, 0.3], nodes), np.full(switches, np.inf)]
    room = -sketch.matrix[nodes:] @ sketch.planted
    sketch.above = np.r_[random.choice([0, 0, 0, np.inf], nodes), room]
    return sketch


def repetitive(random: Random) -> Sketch:
    """Rows and columns that are multiples of others, or nearly."""
    sketch = plain(random, int(random.integers(2, 7)), int(random.integers(2, 5)))
    for lines in (sketch.matrix, sketch.matrix.T) * 2:
        copy, source = random.choice(len(lines), 2, replace=False)
        lines[copy] = lines[source] * random.choice([1, 1, 1, -1, 2, 0.1, 1 + 1e-9])
        lines[copy, random.integers(lines.shape[1])] += random.choice([0, 0, 1, -1])
    return _without_some_bounds(sketch, random, part=random.choice([0, 0.2]))


def nearly_parallel(random: Random) -> Sketch:
    """Two rows that differ in their last bits, which decide whether there is a ray."""
    sketch = plain(random, int(random.integers(2, 4)), int(random.integers(2)), 3)
    change = random.choice([0, 2.0**-52, 1e-15, 1e-13], len(sketch.cost)) * random.choice([-1, 1])
    sketch.matrix[1] = sketch.matrix[0] * random.choice([1, -1, 0.1, -0.3]) * (1 + change)
    return _without_some_bounds(sketch, random, part=0.6)


def _without_some_bounds(sketch: Sketch, random: Random, part: float = 0.4) -> Sketch:
    sketch.lower[random.random(len(sketch.cost)) < part] = -np.inf
    sketch.upper[random.random(len(sketch.cost)) < part] = np.inf
    return sketch


KINDS: dict[str, Callable[[Random], Sketch]] = {
    kind.__name__: kind
    for kind in (
        *(plain, big_m, scaled, wild, huge_constant, unbounded_integers, wild_and_unbounded),
        *(no_rows, no_columns, no_objective, no_integers, semicontinuous),
        *(round_numbers, close_costs, packing, sparse_equalities, repetitive, nearly_parallel),
        fixed_charge,
    )
}
