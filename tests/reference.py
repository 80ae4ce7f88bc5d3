"""Slow, obvious versions of what the search computes, and small models to try them on."""

import itertools

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, milp

import chap
from chap.kernels.cpu.mip import TOLERANCE
from chap.portfolio.clock import Clock
from chap.portfolio.outcome import Outcome
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Rewards
from chap.portfolio.worker import Context
from chap.presolve.program import LinearProgram
from chap.presolve.space import SearchSpace


def space_of(model):
    return SearchSpace(LinearProgram.of(model))


def outcome_of(model):
    return Outcome(model, Clock())


def pool_of(model):
    return Pool(space_of(model), outcome_of(model), Rewards(1))


def finish(slices):
    """Run a generator to its end and return its value."""
    try:
        while True:
            next(slices)
    except StopIteration as stop:
        return stop.value


def random_model(random, rows=8, binaries=6, integers=3, continuous=3, feasible=True):
    """Small whole coefficients, so that ties are common. Rows are <=, >=, = and ranges."""
    columns = binaries + integers + continuous
    kind = random.permutation(np.repeat([0, 1, 2], [binaries, integers, continuous]))
    lower = np.where(kind == 0, 0, random.integers(-3, 2, columns))
    upper = np.where(kind == 0, 1, lower + random.integers(2, 5, columns))
    matrix = random.integers(-4, 5, (rows, columns)) * (random.random((rows, columns)) < 0.5)
    activity = matrix @ random.integers(lower, upper + 1)
    if not feasible:
        activity += random.integers(-4, 5, rows)
    below, above = random.choice([0, 1, 3, np.inf, np.inf], (2, rows))
    return chap.Model(
        random.integers(-9, 10, columns),
        matrix,
        row_lower=activity - below,
        row_upper=activity + above,
        lower=lower,
        upper=upper,
        integer=kind < 2,
        offset=random.integers(-50, 50),
        maximize=random.random() < 0.5,
    )


def random_point(space, random):
    lower, upper = space.program.lower.clip(min=-6), space.program.upper.clip(max=6)
    return space.snap(np.round(4 * random.uniform(lower, upper)) / 4)


def feasible_points(model):
    """Every solution of a model with bounded integers only."""
    ranges = (
        range(int(low), int(up) + 1) for low, up in zip(model.lower, model.upper, strict=True)
    )
    points = np.array(list(itertools.product(*ranges)), dtype=float)
    activity = points @ model.matrix.toarray().T
    return points[((activity >= model.row_lower) & (activity <= model.row_upper)).all(axis=1)]


def enumerated_optimum(model):
    values = feasible_points(model) @ model.cost + model.offset
    return (max if model.maximize else min)(values, default=None)


def move_scores(space, x, weight, j, values):
    """The paper's score of moving variable j to each of the values."""
    column = space.matrix[:, [j]].tocoo()
    before = space.residual(x)[column.row]
    after = before + np.outer(np.asarray(values) - x[j], column.data)
    was, now = before > TOLERANCE, after > TOLERANCE
    stays = np.where(was & now, np.sign(before - after) / 2, 0.0)
    return ((was & ~now) * 1.0 - (~was & now) + stays) @ weight[column.row]


def flip_scores(space, x, weight):
    return [move_scores(space, x, weight, j, [1 - x[j]])[0] for j in range(space.binaries)]


def shift_values(space, x, j):
    """Every value of a variable of `shift_model` that could score differently, and more."""
    step = 1 if j < space.integers else 1 / 16
    values = np.arange(-30, 30 + step, step)
    lower, upper = space.program.lower[j], space.program.upper[j]
    return values[(values >= lower) & (values <= upper) & (values != x[j])]


def shift_model(random, lengths):
    """For each length, an integer and a continuous column with each pattern of infinite bounds.

    Every row holds one column. At a `random_point`, breakpoints are multiples of 1/4 within
    [-10, 10] and many coincide.
    """
    bounds = ((-5, 6), (-np.inf, 4), (-3, np.inf), (-np.inf, np.inf))
    columns = list(itertools.product(lengths, (True, False), bounds))
    length, integer, interval = (np.array(part) for part in zip(*columns, strict=True))
    rows = length.sum()
    coefficients = random.choice([-4, -2, -1, 1, 2, 4], rows)
    owner = np.repeat(np.arange(len(columns)), length)
    return chap.Model(
        random.integers(-1, 2, len(columns)),
        sp.coo_array((coefficients, (np.arange(rows), owner)), shape=(rows, len(columns))),
        row_upper=coefficients * random.integers(-40, 41, rows) / 4,
        lower=interval[:, 0],
        upper=interval[:, 1],
        integer=integer,
    )


def lengths_around(boundary):
    """With 0 to 4 extra entries, these columns sort just below, at and just past the boundary."""
    return range(max(boundary - 4, 0), boundary + 2)


SHIFT_LENGTHS = [lengths_around(2**power) for power in range(1, 13)] + [range(5000, 5001)]


def side_by_side(model, copies):
    """Copies of a model that share no row."""
    vectors = ("row_lower", "row_upper", "lower", "upper", "integer")
    return chap.Model(
        np.tile(model.cost, copies),
        sp.block_diag([model.matrix] * copies),
        **{name: np.tile(getattr(model, name), copies) for name in vectors},
    )


def all_states(size):
    """In binary order, the first variable lowest."""
    return np.arange(2**size)[:, None] >> np.arange(size) & 1


def all_energies(q):
    states = all_states(len(q))
    return ((states @ q) * states).sum(axis=1)


def highs_optimum(program, relaxed=False):
    """Of a `LinearProgram`, without its offset; None if it is infeasible."""
    matrix = sp.csr_matrix(program.matrix.tocoo())  # SciPy 1.13 takes only 32-bit indices
    return milp(
        program.cost,
        integrality=program.integer & (not relaxed),
        bounds=Bounds(program.lower, program.upper),
        constraints=LinearConstraint(matrix, program.row_lower, program.row_upper),
        options={"mip_rel_gap": 0},
    ).fun


def context_of(model, seed=0, start_highs=None):
    return Context("test", 0, pool_of(model), np.random.default_rng(seed), start_highs)
