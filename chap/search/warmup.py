"""Compiles the CPU kernels, or loads them from the cache, by calling each on a tiny model."""

import functools

import numpy as np

from chap.kernels.cpu.idiom import compilation_notice
from chap.kernels.cpu.neighbourhood import Shape
from chap.kernels.cpu.tabu import new_tabu, search
from chap.model import Model
from chap.search.fixer import Fixer, Tactic
from chap.search.neighbourhoods import Neighbourhoods
from chap.search.program import Program
from chap.search.space import SearchSpace


@functools.cache
def load_search_kernels() -> None:
    space = SearchSpace(Program.of(Model([1.0], [[1.0]], row_upper=1, upper=1, integer=True)))
    random = np.random.default_rng(0)
    with compilation_notice():
        search(space.problem, new_tabu(space.problem, random), 0)
        neighbourhoods = Neighbourhoods(space, random)
        centre = neighbourhoods.centre(np.zeros(1))
        problems = neighbourhoods.around(centre, np.zeros(1, np.int64), 1, Shape(False, 0.0))
        neighbourhoods.best(centre, problems, np.zeros((1, 1), np.int64))
        list(Fixer(space, random).fix(np.arange(1), np.zeros(1), Tactic()))
