"""Pruned search: solves the first 2, 3, ... spins alone, and bounds each by the earlier ones.

`kernels/cpu/pruning.py` has the bound. Here are the order of the spins and the sharing of work.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from chap.arrays import Ints
from chap.kernels.cpu.pruning import Glass, Goal, Tasks, explore, new_path
from chap.qubo.effort import Effort
from chap.qubo.leaders import Leaders
from chap.qubo.rounding import Copy, total
from chap.qubo.spins import SpinTabu, couplings_of, states_of
from chap.qubo.terms import Numbers

if TYPE_CHECKING:
    from chap.kernels.cuda.pruning import Explorer

DIRECT_SHARE = 0.1  # of the nested search's time
FIRST_STEPS = 20_000  # before the work is shared out
ROUND_STEPS = 1_000_000  # for each thread
TABU_STEPS_PER_SPIN = 3  # times the number of spins
MOST_TABU_STEPS = 30_000
MOST_GPU_SPINS = 128


def load_32(linear: Numbers, pairs: Numbers) -> float:
    """The couplings add up to at most three times the terms, and no sum in a kernel is larger."""
    return 3 * total(linear, pairs) / (2**31 - 1)


def search_pruned(
    copy: Copy, leaders: Leaders, effort: Effort, patience: Callable[[], float] = lambda: math.inf
) -> bool:
    """False if it gave up, after the seconds that `patience` allows.

    A direct search runs beside the nested one. It wins where the linear terms decide nearly
    everything, for the nested problems lack them and can then be far harder than the whole.
    """
    searches = [PrunedSearch(copy, leaders, effort, nested).rounds() for nested in (True, False)]
    seconds = [0.0, 0.0]
    while sum(seconds) <= patience():
        turn, started = int(seconds[1] < DIRECT_SHARE * seconds[0]), effort.elapsed()
        if not next(searches[turn], False):
            return True
        seconds[turn] += effort.elapsed() - started
        effort.check_time()
    return False


def spin_order(couplings: Ints) -> Ints:
    """Each next spin adds least to the weight between earlier and later ones.

    That weight makes the fields, which are where the bound loses.
    """
    weights = np.abs(couplings).astype(np.float64)
    growth, order = weights.sum(axis=1), []
    for _ in range(len(weights)):
        order.append(int(growth.argmin()))
        growth -= 2 * weights[order[-1]]
        growth[order[-1]] = np.inf
    return np.array(order)


class PrunedSearch:
    def __init__(self, copy: Copy, leaders: Leaders, effort: Effort, nested: bool = True) -> None:
        self._copy, self._leaders, self._effort, self._nested = copy, leaders, effort, nested
        couplings = couplings_of(copy.linear, sp.csr_array(copy.pairs)).toarray()
        # A direct search fixes the spin that carries the linear terms first.
        direct_order = np.append(spin_order(copy.pairs), len(copy.pairs))
        self._order = spin_order(couplings) if nested else direct_order
        couplings = couplings[np.ix_(self._order, self._order)]
        self._tabu = SpinTabu(sp.csr_array(couplings))
        self._earlier = np.tril(couplings)
        self._constant = int(2 * copy.linear.sum() + np.triu(copy.pairs).sum())
        self.width = 32 if np.abs(self._earlier).sum() < 2**31 else 64
        narrow = np.ascontiguousarray(self._earlier, f"int{self.width}")
        reach = np.abs(narrow).sum(axis=1, dtype=narrow.dtype)
        self._glass = Glass(narrow, reach, np.zeros(len(reach) + 1, narrow.dtype))
        self._paths = [new_path(self._glass) for _ in range(effort.threads)]
        self._gpu: Explorer | None = None

    def rounds(self) -> Iterator[bool]:
        """Yields True after each round of work, and ends when the leaders are proven."""
        spins, ground = len(self._order), self._glass.ground
        ground[1:] = -self._glass.reach.cumsum()  # a weak bound, until a search gives the exact one
        best = np.ones(0, np.int64)
        for size in range(2 if self._nested else spins, spins + 1):
            steps = min(TABU_STEPS_PER_SPIN * size**2, MOST_TABU_STEPS)
            start = np.append(best, np.ones(size - len(best)))
            best = self._tabu.improve(start, steps).astype(np.int64)
            ground[size] = self._energy(best)
            for states in self._explore(functools.partial(self._lower_goal, size)):
                for state in states:
                    if (energy := self._energy(state)) < ground[size]:
                        best, ground[size] = state, energy
                yield True
                if size == spins:
                    self._offer(best[None])
        self._offer(best[None])
        # More states are wanted, or rounding may have hidden the lowest.
        if self._wider_goal().threshold >= ground[spins]:
            for states in self._explore(self._wider_goal):
                self._offer(states)
                yield True

    def _lower_goal(self, size: int) -> Goal:
        return Goal(size, int(self._glass.ground[size]) - 1, 0)

    def _wider_goal(self) -> Goal:
        size = len(self._order)
        threshold = 4 * self._leaders.threshold(self._copy) - self._constant
        threshold = min(threshold, int(self._glass.reach.sum()))
        # If a flip would take a state at the threshold below the ground, there is no such state.
        return Goal(size, threshold, (threshold - int(self._glass.ground[size])) // 2 + 1)

    def _energy(self, spins: Ints) -> int:
        return int(spins @ self._earlier[: len(spins), : len(spins)] @ spins)

    def _offer(self, spins: Ints) -> None:
        states = states_of(spins[:, np.argsort(self._order)])
        self._leaders.offer_from(self._copy, states)

    def _explore(self, goal: Callable[[], Goal]) -> Iterator[Ints]:
        """Yields the spins of the states that meet the goal, after each round."""
        size, effort = goal().size, self._effort
        tasks = np.zeros((1, 1 + max(math.ceil(len(self._order) / 32), 4)), np.uint32)
        tasks[0, 0] = size - 1  # by symmetry, the last spin may stay at -1
        steps = FIRST_STEPS
        while len(tasks):
            if size <= MOST_GPU_SPINS and self._is_for_gpu(steps):
                tasks = self._on_gpu(tasks, goal())
            else:
                tasks = self._on_cpu(tasks, goal(), steps)
            steps = min(4 * steps, ROUND_STEPS)
            is_state = tasks[:, 0] == 0
            words = np.ascontiguousarray(tasks[is_state, 1:])
            bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
            yield 2 * bits[:, :size].astype(np.int64) - 1
            tasks = tasks[~is_state]
            if self._nested:
                effort.report(lambda: f"searching {size - 1} of {len(self._order) - 1} variables")

    def _is_for_gpu(self, steps: int) -> bool:
        # What is still to come takes several times as long as all before. A first round is short.
        wanted = self._effort.wants_gpu(3 * self._effort.elapsed())
        return wanted and (steps > FIRST_STEPS or self._effort.device == "gpu")

    def _on_cpu(self, tasks: Tasks, goal: Goal, steps: int) -> Tasks:
        threads = min(len(tasks), len(self._paths))
        tasks = tasks[np.argsort(tasks[:, 0], kind="stable")]  # small ones first, or they pile up

        def work(thread: int) -> Tasks:
            own = tasks[thread::threads].copy()
            left = np.empty((goal.size + 1, tasks.shape[1]), np.uint32)
            begun, count = explore(self._glass, goal, self._paths[thread], own, steps, left)
            return np.concatenate([left[:count], own[begun:]])

        return np.concatenate(self._effort.side_by_side(work, range(threads)))

    def _on_gpu(self, tasks: Tasks, goal: Goal) -> Tasks:
        from chap.kernels.cuda.pruning import Explorer

        self._gpu = self._gpu or Explorer(self._glass)
        return self._gpu.explore(tasks, goal)
