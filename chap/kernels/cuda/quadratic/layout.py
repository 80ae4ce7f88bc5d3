"""The structs and constants of the quadratic kernels."""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.quadratic.chain import LARGEST_VALUE
from chap.kernels.cuda.layout import Sparse
from chap.kernels.cuda.structs import Array, Int32, ReadOnly, header


class Problem(NamedTuple):
    """`QuadraticArrays`, which explains the fields."""

    cost: ReadOnly[np.float64]
    square: ReadOnly[np.float64]
    couplings: Sparse
    table: ReadOnly[np.float64]
    columns: Sparse
    curvature: ReadOnly[np.float64]
    partners: Sparse
    rows: Sparse
    twin: ReadOnly[np.int32]
    row_lower: ReadOnly[np.float64]
    row_upper: ReadOnly[np.float64]
    row_scale: ReadOnly[np.float64]
    lower: ReadOnly[np.float64]
    upper: ReadOnly[np.float64]
    width: Int32
    height: Int32
    integers: Int32
    has_table: bool
    has_row_products: bool


class Status:
    objective: float
    best_objective: float  # infinite without a solution
    penalty: float  # the objective that a unit of weighted violation is worth
    rise: float  # of some recent move between solutions, whether it was made or not
    violated: Int32  # rows
    fewest_violated: Int32
    moves: Int32


class Walkers(NamedTuple):
    """A row for each walker."""

    x: Array[np.float64]
    gradient: Array[np.float64]  # without the squares
    activity: Array[np.float64]
    weight: Array[np.float64]
    best: Array[np.float64]  # its best solution, or else the point with the fewest violated rows
    free_from: Array[np.int32]  # the move from which a variable is not tabu
    status: Array[Status]


class Settings(NamedTuple):
    temperature: float
    weight_growth: float
    penalty_decay: float
    period: Int32  # moves, between two changes of the weights
    candidates: Int32  # for mending a row
    tenure: Int32  # of a tabu search; 0 anneals
    tries: Int32  # chains, in one of its steps
    is_strict: bool  # a chain from a solution must end in one


HEADER = header(Problem, Status, Walkers, Settings, LARGEST_VALUE=LARGEST_VALUE)
