import numpy as np
import scipy.sparse as sp

WEIGHTS = {
    "signs": lambda random, count: random.choice([-1, 1], count),
    "whole": lambda random, count: random.integers(-100, 101, count),
    "huge": lambda random, count: random.integers(-(10**13), 10**13, count),
    "real": lambda random, count: random.normal(size=count),
    "tenths": lambda random, count: 0.1 * random.integers(-1, 2, count),
    "scales": lambda random, count: (
        random.normal(size=count) * 10.0 ** random.integers(-6, 3, count)
    ),
}


def cut_of(edges):
    """x'Qx is minus the cut."""
    both = sp.csr_array(edges + edges.T)
    return both - sp.diags_array(both.sum(axis=1), dtype=both.dtype)


def random_qubo(size, degree, weights="whole", seed=0, is_cut=False):
    random, count = np.random.default_rng(seed), int(size * degree / 2)
    ends = tuple(random.integers(size, size=(2, count)))
    edges = sp.csr_array((WEIGHTS[weights](random, count), ends), shape=(size, size))
    if is_cut:
        return cut_of(edges)
    return edges + sp.diags_array(WEIGHTS[weights](random, size), dtype=edges.dtype)


def planted(size, degree, weights="whole", seed=0):
    """A cut and its optimum. Each triangle is frustrated, and at its lowest in one hidden state."""
    random, count = np.random.default_rng(seed), size * degree // 6
    hidden = random.integers(2, size=size)
    corners = np.array([random.choice(size, 3, replace=False) for _ in range(count)])
    first, second = corners.ravel(), np.roll(corners, 1, axis=1).ravel()
    sizes = np.abs(WEIGHTS[weights](random, count))[:, None] * [1, 1, -1]
    values = sizes.ravel() * np.where(hidden[first] != hidden[second], 1, -1)
    q = cut_of(sp.csr_array((values, (first, second)), shape=(size, size)))
    return q, hidden @ q @ hidden
