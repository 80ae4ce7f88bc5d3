"""The Ising form of a QUBO, and a tabu search on it.

With x = (1 + s) / 2 and one more spin to carry the linear terms, four times the energy is a
constant plus Σ J_ij s_i s_j over the pairs i < j, with s = ±1. Flipping every spin changes nothing.
"""

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.containers import compress, random_state
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cpu.qubo.spin_tabu import TabuSchedule, tabu_search
from chap.qubo.parameters import OneFlipParameters
from chap.qubo.terms import States, Terms
from chap.runtime.arrays import Floats, Numbers


def couplings_of(linear: Numbers, pairs: sp.csr_array) -> sp.csr_array:
    """J, with the extra spin last."""
    fields = sp.csr_array((2 * linear + pairs.sum(axis=1))[None, :])
    corner = sp.csr_array((1, 1), dtype=fields.dtype)  # blocks that are all CSR are joined fast
    return sp.block_array([[pairs, fields.T.tocsr()], [fields, corner]], format="csr")


def ising_form(terms: Terms) -> sp.csr_array:
    """Likewise, without the fields that are only the rounding errors of a cut's real weights."""
    couplings = couplings_of(terms.linear, terms.pairs)
    if couplings.nnz < 2**31:  # SciPy would keep 64 bits, which are slower
        couplings.indices, couplings.indptr = (
            part.astype(np.int32, copy=False) for part in (couplings.indices, couplings.indptr)
        )
    if not terms.is_integral:
        is_field = couplings.indices == terms.size
        is_field[couplings.indptr[-2] :] = True
        is_noise = np.abs(couplings.data) < terms.tolerance / (16 * terms.size)
        couplings.data[is_field & is_noise] = 0
        couplings.eliminate_zeros()
    return couplings


def terms_of(couplings: sp.csr_array) -> Terms:
    """The inverse of `couplings_of`."""
    pairs, fields = couplings[:-1][:, :-1], couplings[[couplings.shape[0] - 1]].toarray()[0, :-1]
    twice = fields - pairs.sum(axis=1)
    return Terms(twice // 2 if couplings.dtype.kind == "i" else twice / 2, pairs)


def spins_of_state(state: States) -> Spins:
    """Of one state, or of each row."""
    extra = np.ones((*state.shape[:-1], 1), np.int8)
    return np.concatenate([2 * state.astype(np.int8) - 1, extra], axis=-1)


def states_of(spins: Numbers) -> States:
    states: States = (spins[:, :-1] == spins[:, -1:]).astype(np.uint8)
    return states


class SpinTabu:
    def __init__(self, couplings: sp.csr_array, parameters: OneFlipParameters, seed: int) -> None:
        self._parameters = parameters
        self._couplings = compress(couplings.astype(np.float64).sorted_indices())
        self._random = random_state(np.random.default_rng(seed))

    def improve(self, start: Numbers, steps: int) -> Floats:
        """The best spins met from `start`. If it is short, the later spins are left out."""
        spins, best = start.astype(np.float64), start.astype(np.float64)
        fields, free_from = np.zeros(len(spins)), np.zeros(len(spins), np.int64)
        schedule = self._schedule(len(spins), steps)
        tabu_search(self._couplings, spins, fields, free_from, best, schedule, self._random)
        return best

    def _schedule(self, size: int, steps: int) -> TabuSchedule:
        parameters = self._parameters
        return TabuSchedule(
            steps,
            period=parameters.period * size,
            kicks=size // parameters.spins_per_kick,
            least_tenure=parameters.least_tenure + size // parameters.spins_per_tenure,
            spread=min(size // parameters.spins_per_spread, parameters.most_spread),
        )
