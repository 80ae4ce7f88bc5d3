"""Compiles the CPU kernels, or loads them from the cache, by calling each on a tiny model."""

import functools

import numpy as np

from chap.kernels.cpu.annealing import anneal, new_annealer
from chap.kernels.cpu.branching import explore, new_tree
from chap.kernels.cpu.idiom import compilation_notice
from chap.kernels.cpu.neighbourhood import Shape
from chap.kernels.cpu.tableau import room_for_inverse
from chap.kernels.cpu.tabu import new_tabu, search
from chap.model import Model
from chap.search.first_order import FirstOrder
from chap.search.fixer import Fixer, Tactic
from chap.search.gate import Gate
from chap.search.lns.neighbourhoods import Neighbourhoods as LnsNeighbourhoods
from chap.search.lns.subproblem import Restrictor
from chap.search.pool import Pool
from chap.search.program import Program
from chap.search.qubo_neighbourhoods import Neighbourhoods
from chap.search.space import SearchSpace


@functools.cache
def load_search_kernels() -> None:
    model = Model([-1.0, -1.0], [[1.0, 1.0]], row_upper=1, upper=1, integer=True)
    pool, random = Pool(SearchSpace(Program.of(model)), Gate(model)), np.random.default_rng(0)
    with compilation_notice():
        _load_local_search(pool, random)
        _load_lns(pool, random)
        list(FirstOrder(pool.space.program).solve(1, 0.0))
        _load_qubo_neighbourhoods(pool.space, random)


def _load_local_search(pool: Pool, random: np.random.Generator) -> None:
    space, problem = pool.space, pool.space.problem
    search(problem, new_tabu(problem, random), 0)
    anneal(problem, pool.structure.followers(), new_annealer(problem, space.pull(1), random), 0)
    list(Fixer(space, random).fix(np.arange(1), np.zeros(space.size), Tactic()))


def _load_lns(pool: Pool, random: np.random.Generator) -> None:
    space, zero = pool.space, np.zeros(pool.space.size)
    LnsNeighbourhoods(pool, random).ball(zero, zero == 0, 1)
    Restrictor(space).restrict(zero, zero != 0, np.inf, 1.0)
    rises = np.zeros((space.size, 2, 2))
    explore(space.problem, new_tree(space.problem, room_for_inverse(), rises, zero, random), 0)


def _load_qubo_neighbourhoods(space: SearchSpace, random: np.random.Generator) -> None:
    neighbourhoods = Neighbourhoods(space, random)
    centre = neighbourhoods.centre(np.zeros(space.size))
    problems = neighbourhoods.around(centre, np.zeros(1, np.int64), 1, Shape(False, 0.0))
    neighbourhoods.best(centre, problems, np.zeros((1, 1), np.int64))
