"""What a search may use, and for how long."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, Protocol, TypeVar

from chap.model.options import Device
from chap.qubo.parameters import solver_parameters
from chap.runtime.device import choose_gpu

log = logging.getLogger("chap")

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

GPU_START_SECONDS = 1.5  # nominal
REPORT_SECONDS = 2.0
GRACE_SECONDS = 0.1  # past the limit, for a step that has begun
PASS_SECONDS = 3e-8  # for each entry, of an array operation that cannot be interrupted


class OutOfTimeError(Exception):
    pass


class Shard(Protocol):
    """A piece of a search that can be pickled, and run anywhere and more than once."""

    def run(self, resources: "Resources") -> Any: ...


class Farm(Protocol):
    """Runs shards in other processes."""

    on_gpu: bool

    def width(self) -> int:
        """How many can run at once. With 0, the caller must run them itself."""

    def cores(self) -> int:
        """Likewise for shards that cannot use a GPU."""

    def running(self) -> int: ...

    def start(self, shard: Shard, on_cpu: bool = False) -> None: ...

    def cancel(self) -> object:
        """Forget all that are running."""

    def finished(self) -> list[tuple[Any, Any]]:
        """After a short wait, shards with their outcomes. That of a lost one is None."""


class Resources:
    """The clock, the threads, the GPU and the farm. Other threads may only read the time."""

    def __init__(
        self,
        threads: int,
        device: Device,
        time_limit: float = math.inf,
        spent: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.parameters = solver_parameters()
        self.farm: Farm | None = None
        self.save: Callable[[bool], None] = lambda at_once: None  # the progress so far
        self.reserve: Callable[[], float] = lambda: 0.0  # seconds to save and return the result
        self.watch: Callable[[bool], None] = lambda at_once: None  # looks for news, now and then
        self.method = "start"  # that is at work
        self.seed = seed
        self.threads = threads
        self.device = device
        self.time_limit = time_limit
        self.on_gpu = False
        self._may_try_gpu = device != "cpu"
        self._started = time.perf_counter() - spent
        self._turn_end = math.inf
        self._is_stopped = False
        self._owner = threading.get_ident()
        self.next_report = REPORT_SECONDS
        self._pool = ThreadPoolExecutor(threads, "chap-qubo")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def has_limit(self) -> bool:
        return math.isfinite(self.time_limit)

    def seconds_left(self) -> float:
        """For the search, which gets at least half of the time however large the result."""
        end = self.time_limit - min(self.reserve(), self.time_limit / 2)
        return min(end, self._turn_end) - self.elapsed()

    def stop(self) -> None:
        """From now on, the time is up."""
        self._is_stopped = True

    def check_time(self) -> None:
        """Between steps, where no work is lost."""
        self.watch(False)
        if self._is_stopped or self.seconds_left() <= 0:
            raise OutOfTimeError

    def is_late(self, entries: int = 0) -> bool:
        """For an operation on so many entries."""
        return self._is_stopped or self.seconds_left() + GRACE_SECONDS < entries * PASS_SECONDS

    def abandon_if_late(self, entries: int = 0) -> None:
        """Within a step, in any thread."""
        if threading.get_ident() == self._owner:
            self.watch(False)
        if self.is_late(entries):
            raise OutOfTimeError

    def turn_to(self, method: str) -> None:
        """What has been found so far is credited to the method before it."""
        if method != self.method:
            self.watch(True)
            self.method = method

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """After so long, the rest of the block is skipped."""
        self._turn_end = self.elapsed() + seconds
        try:
            yield
        except OutOfTimeError:
            if math.isinf(seconds):
                raise
            if self.farm:
                self.farm.cancel()
        finally:
            self._turn_end = math.inf
        self.check_time()

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._started += time.perf_counter() - started

    def wants_gpu(self, cpu_seconds: float) -> bool:
        """With `auto`, the GPU is started only for work that would take longer than its start."""
        if self._may_try_gpu and (self.device == "gpu" or cpu_seconds > GPU_START_SECONDS):
            self._may_try_gpu, self.on_gpu = False, choose_gpu(self.device)
        return self.on_gpu

    @contextmanager
    def falling_back_to_cpu(self) -> Iterator[None]:
        """If it fails, the rest of the block is skipped, and the CPU takes over."""
        try:
            yield
        except Exception as error:
            if not self.on_gpu or isinstance(error, OutOfTimeError):
                raise
            log.warning("the GPU failed, and the search goes on without it: %s", error)
            self.on_gpu = False

    def parallel_map(self, work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> list[Outcome]:
        """The first job runs in this thread."""
        first, *others = jobs
        futures = [self._pool.submit(work, job) for job in others]
        try:
            return [work(first), *(future.result() for future in futures)]
        except KeyboardInterrupt:
            self.stop()
            raise
        finally:
            wait(futures)

    def farm_cores(self, seconds: float) -> int:
        """For work of this length on CPUs. With 0, it is better done here."""
        is_long = seconds >= self.parameters.farm_from_seconds
        return self.farm.cores() if self.farm and is_long else 0

    def run_shards(self, shards: Sequence[Shard], on_farm: bool) -> list[Any]:
        """All at once, on CPUs. The outcome of one that the farm has lost is None."""
        if not (on_farm and self.farm):
            return self.parallel_map(lambda shard: shard.run(self), shards)
        for shard in shards:
            self.farm.start(shard, on_cpu=True)
        outcomes: dict[int, Any] = {}
        while self.farm.running():
            self.abandon_if_late()
            outcomes |= {id(shard): outcome for shard, outcome in self.farm.finished()}
        return [outcomes[id(shard)] for shard in shards]

    def report(self, progress: Callable[[], str]) -> None:
        if (now := self.elapsed()) >= self.next_report:
            self.next_report = now + max(REPORT_SECONDS, now / 20)
            log.info("%8.1f s  %s", now, progress())


def time_left(seconds: float, done: int, whole: int) -> str:
    """In logarithms, since `whole` may be too large for a float."""
    doublings = math.log2(max(whole - done, 1)) - math.log2(done)
    if doublings + math.log2(seconds + 1e-9) > 35:
        return "more than a thousand years left"
    return f"{timedelta(seconds=round(seconds * 2**doublings))} left"
