"""Calls the tree's kernels and the pool's, which are all that a search's opening needs."""

import numpy as np

from chap.heuristics.components import Components, Partition
from chap.kernels.cpu.tree.search import search
from chap.kernels.cpu.tree.state import new_tree
from chap.lp.cuts import CutParameters, RootCuts
from chap.model import Model
from chap.portfolio.clock import Clock
from chap.portfolio.elite import admit
from chap.portfolio.outcome import Outcome
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Rewards
from chap.presolve.program import LinearProgram
from chap.presolve.space import SearchSpace


def load_tree_kernels() -> None:
    """The model's root is fractional, so that it gets to the cuts."""
    model = Model([-1, -1], [[2, 2]], row_upper=3, upper=1, integer=True)
    program, random = LinearProgram.of(model), np.random.default_rng(0)
    tree = new_tree(10, 2, 20, random)
    tree.orders.is_thorough = True
    search(tree, Components(Partition(program)).blocks, 10**6)
    RootCuts(tree, random, CutParameters()).next_round()
    pool = Pool(SearchSpace(program), Outcome(model, Clock()), Rewards(1))
    admit([], pool.offer(np.zeros(2), "warmup"), 0, 1.0)
