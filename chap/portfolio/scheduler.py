"""Shares a few threads among many workers, a slice at a time."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from chap.model.options import Options
from chap.model.result import Ending
from chap.portfolio.clock import Clock
from chap.portfolio.rewards import Account, Rewards
from chap.portfolio.worker import IDLE, TO_CORES, TO_GPU, WORK_PER_SECOND, Slices

log = logging.getLogger("chap")

# For each thread. Choosing a task needs the GIL, so one with short slices keeps its turn so long.
QUANTUM_SECONDS = 0.0007
NAP_SECONDS = 0.002
LONGEST_REST_SECONDS = 0.02
REST_PART = 0.1  # of the time for which a task has had nothing to do


@dataclass(eq=False)
class Task:
    name: str
    slices: Slices
    share: Callable[[], float]
    account: Account = field(default_factory=Account)
    goes_first: Callable[[], bool] = lambda: False
    on_gpu: bool = False
    virtual_time: float = 0.0
    running: bool = False
    resting: bool = False  # had nothing to do, and nothing has happened since
    busy_at: float = 0.0  # on the clock: when it last had something to do
    rests_until: float = 0.0  # likewise
    cancelled: bool = False
    is_visiting: bool = False  # the cores, from the GPU: it then goes first, and pays nothing

    @property
    def lane(self) -> bool:
        return self.on_gpu and not self.is_visiting

    def precedence(self) -> tuple[bool, float]:
        return not (self.is_visiting or self.goes_first()), self.virtual_time


@dataclass(eq=False)
class Lane:
    """The tasks that compete for the cores, or for the GPU."""

    tasks: list[Task] = field(default_factory=list)
    virtual_time: float = 0.0
    watch: threading.Lock = field(default_factory=threading.Lock)  # of the free thread that polls


class Scheduler:
    """Stride scheduling (Waldspurger and Weihl, 1995). Any thread may call any method.

    A free thread runs the task whose virtual time is least, which then grows by effort / share.
    The GPU is shared in the same way, by one more thread that serves its tasks only.
    """

    def __init__(
        self,
        options: Options,
        clock: Clock,
        rewards: Rewards,
        ending: Callable[[float], Ending | None],
        with_gpu: bool = False,
    ) -> None:
        """`ending` is asked after each turn, and told what part of the limits is used up."""
        self._seconds: dict[str, float] = {}
        self.calls: Counter[str] = Counter()
        self.stopping = threading.Event()
        self.on_stop: Callable[[], object] = lambda: None  # any thread may call it, and often
        self.ended_by: Ending = "interrupt"  # once it is stopping
        self._clock, self._rewards, self._ending = clock, rewards, ending
        self._time_limit, self._work_limit = options.time_limit, options.work_limit
        self.work = 0
        self._quantum = QUANTUM_SECONDS * options.threads * (options.work_limit is None)
        self._lanes = Lane(), Lane()  # by `Task.lane`
        self._lock = threading.Lock()
        served = [self._lanes[False]] * options.threads + [self._lanes[True]] * with_gpu
        self._threads = [
            threading.Thread(target=self._serve, args=(lane,), name=f"chap-{index}", daemon=True)
            for index, lane in enumerate(served)
        ]

    def add(self, *tasks: Task) -> None:
        with self._lock:
            for task in tasks:
                lane = self._lanes[task.lane]
                task.virtual_time = lane.virtual_time
                lane.tasks.append(task)
                self._seconds.setdefault(task.name, 0.0)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self, reason: Ending = "interrupt") -> None:
        """Let no further slice begin. The first reason stands."""
        with self._lock:
            if not self.stopping.is_set():
                self.ended_by = reason
                self.stopping.set()
        self.on_stop()

    def join(self, until: float) -> None:
        """Stop. A thread that is still in a slice at that time tidies up after it."""
        self.stop()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(max(until - time.perf_counter(), 0))

    def statistics(self) -> dict[str, tuple[float, int]]:
        """The seconds and the calls of each name."""
        with self._lock:
            return {name: (seconds, self.calls[name]) for name, seconds in self._seconds.items()}

    def _serve(self, lane: Lane) -> None:
        while not self.stopping.is_set():
            if task := self._next_task(lane) or self._wait_for_task(lane):
                self._run_turn(task)
                self.stop_if_done()
        self._wake(lane, math.inf)
        while task := self._next_task(lane):
            self._end(task)

    def _wait_for_task(self, lane: Lane) -> Task | None:
        """One free thread polls. The others sleep, and one of them wakes when it has found work."""
        with lane.watch:
            while not self.stopping.is_set():
                if task := self._next_task(lane):
                    return task
                self.stopping.wait(NAP_SECONDS)
                self._wake(lane, self._clock.elapsed())
                self.stop_if_done()
        return None

    def stop_if_done(self) -> None:
        with self._lock:
            has_tasks = any(lane.tasks for lane in self._lanes)
        of_work = self.work / (self._work_limit or math.inf)
        of_time = self._clock.elapsed() / self._time_limit
        if reason := self._ending(max(of_work, of_time)):
            self.stop(reason)
        elif of_work >= 1:
            self.stop("work_limit")
        elif of_time >= 1:
            self.stop("time_limit")
        elif not has_tasks:
            self.stop("exhaustion")

    def _next_task(self, lane: Lane) -> Task | None:
        with self._lock:
            ready = [task for task in lane.tasks if not (task.running or task.resting)]
            if not ready:
                return None
            task = min(ready, key=Task.precedence)
            task.running = True
            if not task.is_visiting:
                # Time spent resting or waiting for a thread earns no claim on the future.
                lane.virtual_time = task.virtual_time = max(lane.virtual_time, task.virtual_time)
            return task

    def _run_turn(self, task: Task) -> None:
        started = self._clock.elapsed()
        work, calls, last = self._advance(task, started + self._quantum * (not task.on_gpu))
        now = self._clock.elapsed()
        seconds = now - started
        if calls:
            task.busy_at = now
            self._wake(self._lanes[task.lane], now)
        elif self._work_limit is None:  # else the clock must not decide anything
            task.rests_until = now + min(REST_PART * (now - task.busy_at), LONGEST_REST_SECONDS)
        with self._lock:
            self._seconds[task.name] += seconds
            self.calls[task.name] += calls
            if last is not None:
                self._charge(task, seconds, work)
                task.running, task.resting = False, last == IDLE
            # Once the search stops, the other lane's threads may have gone.
            if last in (TO_CORES, TO_GPU) and not self.stopping.is_set():
                self._lanes[task.lane].tasks.remove(task)
                task.is_visiting = last == TO_CORES
                self._lanes[task.lane].tasks.append(task)
        if last is None:
            self._end(task)

    def _advance(self, task: Task, until: float) -> tuple[int, int, int | None]:
        """The work and the count of its slices, and what it yielded last; None if it has ended."""
        work = calls = 0
        while True:
            last = self._next_slice(task)
            calls += last != IDLE
            if last is None or last <= IDLE:
                return work, calls, last
            work += last
            if self._clock.elapsed() >= until or self.stopping.is_set():
                return work, calls, last

    def _next_slice(self, task: Task) -> int | None:
        try:
            return None if task.cancelled else next(task.slices, None)
        except Exception as error:
            if not (self.stopping.is_set() or task.cancelled):
                reason = str(error) or type(error).__name__
                log.warning("%s failed, and the search goes on without it: %s", task.name, reason)
                log.debug("where %s failed", task.name, exc_info=True)
            return None

    def _charge(self, task: Task, seconds: float, work: int) -> None:
        self.work += work
        if not task.is_visiting:
            effort = seconds if self._work_limit is None or task.on_gpu else work / WORK_PER_SECOND
            task.account.effort += effort
            self._rewards.charge(task.name, effort, task.on_gpu)
            task.virtual_time += effort / task.share()

    def _wake(self, lane: Lane, now: float) -> None:
        """Asking a task for work takes the GIL, so one that has long had none is asked less."""
        with self._lock:
            for task in lane.tasks:
                if task.resting and task.rests_until <= now:
                    task.resting = False

    def _end(self, task: Task) -> None:
        try:
            task.slices.close()
        except Exception as error:
            log.warning("%s failed as it ended: %s", task.name, error)
        with self._lock:
            self._lanes[task.lane].tasks.remove(task)
