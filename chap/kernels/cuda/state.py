"""The climbers' arrays on the device, laid out as `common.cuh` declares them."""

import cupy as cp
import numpy as np

from chap.arrays import Floats
from chap.kernels.cpu.problem import Problem
from chap.kernels.cuda.runtime import struct

LANES = 32

_GROUP_FIELDS = (
    (np.uint64, "top_move drawing"),
    (np.float64, "objective cutoff best_objective"),
    (np.int32, "best_violated is_best counting drawn_row step"),
    (np.float32, "cost_weight cost_pressure weight_decay"),
    (np.int32, "tenure moves_many forces_moves cutoff_is_row uniform_pull swaps"),
)
GROUP = np.dtype([(name, kind, LANES) for kind, names in _GROUP_FIELDS for name in names.split()])
# The same fields, a record for each climber: the form in which the host reads and sets them.
CLIMBER = np.dtype([(name, kind) for kind, names in _GROUP_FIELDS for name in names.split()])


def upload(array: np.ndarray) -> cp.ndarray:
    """A copy on the device, as bytes, since CuPy has no structured types."""
    return cp.asarray(np.ascontiguousarray(array).reshape(-1).view(np.uint8))


class State:
    def __init__(self, problem: Problem, pull: Floats, climbers: int) -> None:
        self.count, self.groups = climbers, climbers // LANES
        self.rows, self.columns = len(problem.rhs), len(problem.cost)
        self.binaries, self.others = problem.binaries, self.columns - problem.binaries
        vectors = (problem.rhs, problem.cost, problem.lower, problem.upper, pull.astype(np.float32))
        self._model = [upload(array) for array in (*problem.rows, *problem.columns, *vectors)]

        self.bits = cp.zeros((self.binaries, self.groups), np.uint32)
        self.values = cp.zeros((self.others, climbers), np.float64)
        self.residual = cp.zeros((self.rows, climbers), np.float64)
        self.weight = cp.zeros((self.rows, climbers), np.uint16)
        self.score = cp.zeros((self.columns, climbers), np.float32)
        self.target = cp.zeros((self.others, climbers), np.float64)
        self._scalars = cp.zeros(self.groups * GROUP.itemsize, np.uint8)
        self._arrays = (
            self.bits,
            self.values,
            cp.zeros(self.bits.shape, np.uint32),  # the best point's bits
            cp.zeros(self.values.shape, np.float64),  # and its values
            self.residual,
            self.weight,
            cp.zeros((self.rows, climbers), np.uint64),  # owner
            self.score,
            self.target,
            cp.zeros((self.columns, climbers), np.int32),  # tabu
            cp.zeros((self.columns, self.groups), np.uint32),  # improving
            self._scalars,
        )
        # The first two arguments of nearly every kernel.
        self.structs = (
            struct(*self._model, self.rows, self.columns, problem.binaries, problem.integers),
            struct(*self._arrays, climbers),
        )

    def read_scalars(self) -> np.recarray:
        groups = self._scalars.get().view(GROUP)
        return np.rec.fromarrays([groups[name].ravel() for name in GROUP.names or ()], CLIMBER)

    def write_scalars(self, climbers: np.recarray) -> None:
        groups = np.zeros(self.groups, GROUP)
        for name in GROUP.names or ():
            groups[name] = climbers[name].reshape(-1, LANES)
        self._scalars.set(groups.view(np.uint8))
