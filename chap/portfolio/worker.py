"""What a worker is, and what it is given."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chap.kernels.cuda.startup import gpu_has_started, start_in_background
from chap.lp.highs.process import HighsProcess
from chap.lp.relaxation import Relaxation
from chap.portfolio.bandit import Arm, ArmStatistics, Bandit, BanditParameters
from chap.portfolio.clock import Clock
from chap.portfolio.elite import Point
from chap.portfolio.memory import AMPLE, MemoryBudget
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Account
from chap.portfolio.share import Share
from chap.presolve.footprint import Footprint
from chap.presolve.program import LinearProgram
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Parameters

# A worker is a generator. It does a slice of work and yields the nonzeros that it visited, or
# IDLE if it had nothing to do. It returns when it never will have.
Slices = Generator[int, None, None]
IDLE = 0
# A worker of the GPU yields these around long work of the host, so that the GPU need not wait.
TO_CORES, TO_GPU = -1, -2
SLICE_WORK = 4_000_000
STRETCH_SECONDS = 0.4  # in which a slice may grow by its first length
WORK_PER_SECOND = 3e8  # roughly; it makes a repeatable run treat work as other runs treat time
GPU_AFTER_SECONDS = 0.4  # unless it is starting already; easy models are closed by then


@dataclass(frozen=True)
class Context:
    """One copy's view of the search. Only the thread that runs its slice may use it."""

    name: str
    copy: int  # which of the worker's copies this is, from 0
    pool: Pool
    random: np.random.Generator
    start_highs: Callable[[], HighsProcess]  # the process is closed when the worker ends
    may_use_gpu: bool = False
    clock: Clock = field(default_factory=Clock)
    account: Account = field(default_factory=Account)
    memory: MemoryBudget = field(default_factory=MemoryBudget)
    bandits: BanditParameters = BanditParameters()
    most_stretch: float = 1.0  # of a slice
    time_limit: float = math.inf  # on the clock; none if the run must repeat
    lead_sweeps: float = 0.0  # for which it goes first on a large model without a solution

    @property
    def space(self) -> SearchSpace:
        return self.pool.space

    @property
    def stretch(self) -> float:
        """Each slice needs the GIL for a moment, so many threads need slices so many times as long.

        The first are short all the same, since points then improve fastest.
        """
        return max(min(self.clock.elapsed() / STRETCH_SECONDS, self.most_stretch), 1)

    @property
    def slice_work(self) -> int:
        """For a search that offers a point after each slice, which itself takes some sweeps."""
        return max(int(self.stretch * SLICE_WORK), 2 * self.space.sweep)

    @property
    def is_large(self) -> bool:
        """Whether a worker's set-up takes far longer than a slice."""
        return 2 * self.space.sweep > SLICE_WORK

    @property
    def must_economise(self) -> bool:
        return self.memory.capacity < AMPLE.of(self.space)

    def time_left(self) -> float:
        return self.time_limit - self.clock.elapsed()

    def goes_first(self) -> bool:
        if not self.lead_sweeps or not self.is_large or self.pool.has_solution:
            return False
        return self.account.effort * WORK_PER_SECOND < self.lead_sweeps * self.space.sweep

    def claim(self, footprint: Footprint) -> Slices:
        """Wait until so much memory is free. It is this worker's until that ends."""
        while not self.memory.grant(self.account, footprint.of(self.space), self.goes_first()):
            yield IDLE

    def gpu_is_ready(self) -> bool | None:
        """None while it is still starting."""
        if not self.may_use_gpu:
            return False
        if self.clock.elapsed() >= GPU_AFTER_SECONDS:
            start_in_background()
        return gpu_has_started()

    def wait_for_gpu(self) -> Generator[int, None, bool]:
        """False if there is none."""
        while (is_ready := self.gpu_is_ready()) is None:
            yield IDLE
        return is_ready

    def offer(self, x: Floats, is_vertex: bool = False, is_local_minimum: bool = False) -> Point:
        incumbent = self.pool.incumbent_objective()
        is_vertex = is_vertex and self.space.integers < self.space.size
        point = self.pool.offer(x, self.name, is_vertex, is_local_minimum)
        if not len(point.violated) and point.objective <= incumbent - self.pool.least_gain():
            self.account.gain += min(incumbent - point.objective, 1 + abs(point.objective))
        return point

    def bandit(self, arms: Sequence[Arm], statistics: ArmStatistics | None = None) -> Bandit[Arm]:
        return Bandit(arms, self.random, statistics, self.bandits)

    def relaxation(self, program: LinearProgram | None = None) -> Relaxation:
        return Relaxation(self.start_highs(), program or self.space.program)


@dataclass(frozen=True)
class WorkerParameters(Parameters):
    """Each heuristic adds its own."""

    share: Share


@dataclass(frozen=True)
class Worker:
    name: str  # public: users choose workers by it, and results report it
    run: Callable[[Context, Any], Slices]  # takes `parameters`
    parameters: WorkerParameters
    handles_products: bool = False  # it searches on them; any other sees only a linearisation
    needs_gpu: bool = False  # its slices run on the GPU's own thread, and sleep while they wait
    likes_gpu: bool = False  # moves there once it is ready
    uses_outside_mip: bool = False
    proves: bool = False
    stays: bool = False  # its first copy keeps to the original model when the rest is presolved
    opens: bool = False  # on a small model it runs alone at first, and may close it at once
    builds: bool = False  # a point in a few sweeps, so on a large model it goes first
