"""Binary subproblems of a quadratic objective, solved exactly by the QUBO solver's enumeration.

It takes binaries that are in no row. A subproblem grows along the strongest couplings, so it finds
the clusters that only pay when they flip together.
"""

import math

import numpy as np
import scipy.sparse as sp

from chap.heuristics.quadratic.episodes import EPISODE_WORK, quadratic_pool
from chap.heuristics.quadratic.parameters import EnumerationParameters
from chap.portfolio.worker import IDLE, Context, Slices, Worker
from chap.qubo.batch import low_states
from chap.runtime.arrays import Floats, Ints

_STATES_PER_WORK = 64


def grow(couplings: sp.csr_array, size: int, random: np.random.Generator) -> Ints:
    """From a random variable, by the largest total coupling with those taken, give or take."""
    pull, chosen = np.zeros(couplings.shape[0]), [int(random.integers(couplings.shape[0]))]
    frontier = np.zeros(0, np.int64)
    while len(chosen) < size:
        entries = slice(*couplings.indptr[chosen[-1] : chosen[-1] + 2])
        others, pull[chosen[-1]] = couplings.indices[entries], -np.inf
        frontier = np.append(frontier[frontier != chosen[-1]], others[pull[others] == 0])
        pull[others] += np.abs(couplings.data[entries]) * random.uniform(0.5, 1, len(others))
        if not len(frontier):
            break
        chosen.append(int(frontier[pull[frontier].argmax()]))
    return np.array(chosen)


def best_values(cost: Floats, couplings: sp.csr_array, x: Floats, free: Ints) -> Floats:
    """For the free binaries, with all others as in x."""
    lines = couplings[free]
    pairs = lines[:, free].toarray()
    linear = cost[free] + lines @ x - pairs @ x[free]
    state = low_states(pairs + np.diag(linear), 1)[0]
    values: Floats = (state >> np.arange(len(free)) & 1).astype(float)
    return values


def run(context: Context, parameters: EnumerationParameters) -> Slices:
    pool, random = quadratic_pool(context), context.random
    space, arrays = pool.space, pool.space.arrays
    loose = np.flatnonzero(np.diff(arrays.columns.start[: space.binaries + 1]) == 0)
    if len(loose) < 2:
        return
    start, other, value = arrays.couplings
    couplings = sp.csr_array((value, other.view(np.int32), start.view(np.int32)), (space.size,) * 2)
    among_loose = couplings[loose][:, loose]
    while True:
        if not (elite := pool.elite()):
            yield IDLE
            continue
        x = elite[int(len(elite) * random.random() ** parameters.elite_bias)].x
        size = parameters.size + math.ceil(math.log2(context.stretch))
        free = loose[grow(among_loose, size, random)]
        better = x.copy()
        better[free] = best_values(arrays.cost, couplings, x, free)
        if not np.array_equal(better, x):
            context.offer(better)
        yield 3 * EPISODE_WORK + 2 ** len(free) // _STATES_PER_WORK


WORKER = Worker("quad-qubo", run, EnumerationParameters(), handles_products=True)
