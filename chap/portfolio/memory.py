"""Shares a limited memory among the workers. On all but very large models, there is room for all.

A worker claims what it needs before it allocates, and waits if that is not free. While others
wait, one that has stopped paying gives way.
"""

import math
import threading

from chap.presolve.footprint import Footprint
from chap.presolve.space import SearchSpace
from chap.runtime.machine import usable_memory

LEAST_PER_THREAD, PER_THREAD_AND_NONZERO = 1.25e9, 125  # bytes
MOST_OF_MACHINE = 0.7


SHARED = Footprint(nonzero=45, row=70, column=200)  # the model, its space and the pool
AMPLE = Footprint(nonzero=300, row=700, column=1000)  # with so much, no worker need economise
ESSENTIAL = Footprint(row=60, column=170)  # any one of the simplest workers


class TooLargeError(Exception):
    """The claim could not be met even if no other worker ran."""


class MemoryBudget:
    """Any thread may call any method."""

    def __init__(self, capacity: float = math.inf) -> None:
        self.capacity = capacity
        self._held: dict[object, float] = {}
        self._waiting: dict[object, float] = {}  # oldest first
        self._urgent: set[object] = set()
        self._lock = threading.Lock()

    @classmethod
    def of(cls, space: SearchSpace, threads: float) -> "MemoryBudget":
        """More threads can serve more workers, and usually come with more memory."""
        each = max(LEAST_PER_THREAD, PER_THREAD_AND_NONZERO * space.program.matrix.nnz)
        total = min(max(threads, 2) * each, MOST_OF_MACHINE * usable_memory())
        return cls(max(total - SHARED.of(space), ESSENTIAL.of(space)))

    def grant(self, claimant: object, size: float, is_urgent: bool = False) -> bool:
        """The oldest claim that fits comes first, but none passes an urgent one."""
        if size > self.capacity:
            raise TooLargeError
        with self._lock:
            self._waiting[claimant], free = size, self._free()
            (self._urgent.add if is_urgent else self._urgent.discard)(claimant)
            queue = [c for c in self._waiting if c in self._urgent] or self._waiting
            if next((c for c in queue if self._waiting[c] <= free), None) is not claimant:
                return False
            self._held[claimant] = self._waiting.pop(claimant)
            return True

    def release(self, claimant: object) -> None:
        with self._lock:
            self._held.pop(claimant, None)
            self._waiting.pop(claimant, None)
            self._urgent.discard(claimant)

    def holds(self, claimant: object) -> bool:
        return claimant in self._held

    def is_in_the_way(self, claimant: object) -> bool:
        if not self._waiting:  # as on most models, after every slice
            return False
        with self._lock:
            free, own = self._free(), self._held.get(claimant, 0.0)
            return any(free < size <= free + own for size in self._waiting.values())

    def _free(self) -> float:
        return self.capacity - sum(self._held.values())
