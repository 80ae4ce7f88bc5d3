"""The list of the quadratic workers, and the loading of their kernels."""

import numpy as np

from chap.heuristics.quadratic import annealing, continuous
from chap.kernels.cpu.quadratic.annealing import anneal, new_annealer
from chap.kernels.cpu.quadratic.exploration import explore, new_explorer
from chap.model import Model
from chap.presolve.quadratic_space import QuadraticSpace
from chap.presolve.reformulation.logic import reformulate

WORKERS = (annealing.WORKER, continuous.POLISHER, continuous.EXPLORER)


def _tiny_space() -> QuadraticSpace:
    return QuadraticSpace(reformulate(Model([0.0], quadratic_cost=[[1.0]]), 1.0))


def load_annealing_kernel() -> None:
    arrays = _tiny_space().arrays
    anneal(arrays, new_annealer(arrays, np.random.default_rng(0)), 0)


def load_continuous_kernel() -> None:
    space = _tiny_space()
    problems = space.arrays, space.integer_rows
    explore(*problems, new_explorer(*problems, np.random.default_rng(0)), 0)
