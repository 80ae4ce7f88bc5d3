"""The list of the quadratic workers, and the loading of their kernels."""

import numpy as np

from chap.heuristics.quadratic import continuous, enumeration, local_search, population
from chap.kernels.cpu.quadratic.annealing import anneal, new_annealer
from chap.kernels.cpu.quadratic.exploration import explore, new_explorer
from chap.kernels.cpu.quadratic.tabu import new_tabu, search
from chap.model import Model
from chap.presolve.quadratic_space import QuadraticSpace
from chap.presolve.reformulation.logic import reformulate

WORKERS = (
    local_search.ANNEALER,
    local_search.TABU,
    enumeration.WORKER,
    continuous.POLISHER,
    continuous.EXPLORER,
    population.WORKER,
)


def _tiny_space() -> QuadraticSpace:
    return QuadraticSpace(reformulate(Model([0.0], quadratic_cost=[[1.0]]), 1.0))


def load_local_search_kernels() -> None:
    arrays = _tiny_space().arrays
    annealer = new_annealer(arrays, np.random.default_rng(0))
    anneal(arrays, annealer, 0)
    search(arrays, annealer, new_tabu(arrays), 0)


def load_continuous_kernel() -> None:
    space = _tiny_space()
    problems = space.arrays, space.integer_rows
    explore(*problems, new_explorer(*problems, np.random.default_rng(0)), 0)
