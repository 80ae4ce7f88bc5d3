"""Learns within a run which workers improve the incumbent fastest on this model."""

import threading
from collections import defaultdict
from dataclasses import dataclass

SHORTEST_EPOCH = 0.07  # seconds of effort, for each thread
EPOCH_PART = 0.05  # of all effort so far
LEARNING, FORGETTING = 0.3, 0.07  # per epoch with a gain, and without


@dataclass(eq=False)
class Account:
    """What one copy of a worker has spent and found."""

    effort: float = 0.0  # seconds, or work in their place if the run must repeat
    gain: float = 0.0  # by which it has lowered the incumbent
    urgency: float = 0.0  # a share that the worker asks for on top of its own


class Merits:
    """Gains shrink by orders of magnitude during a run, so each epoch is judged on its own."""

    def __init__(self, threads: int) -> None:
        self._merit: dict[str, float] = {}
        self._gain: defaultdict[str, float] = defaultdict(float)
        self._effort: defaultdict[str, float] = defaultdict(float)
        self._shortest = self._epoch_end = SHORTEST_EPOCH * threads
        self._total = self._total_at_gain = 0.0
        self._lock = threading.Lock()

    def of(self, worker: str) -> float:
        """All merits add up to at most 1."""
        return self._merit.get(worker, 0.0)

    def effort(self) -> float:
        """Of all workers together."""
        return self._total

    def stall(self) -> float:
        """The part of all effort that has been spent since the last gain."""
        return 1 - self._total_at_gain / self._total if self._total else 0.0

    def credit(self, worker: str, gain: float) -> None:
        with self._lock:
            self._gain[worker] += gain
            self._total_at_gain = self._total

    def charge(self, worker: str, effort: float) -> None:
        with self._lock:
            self._effort[worker] += effort
            self._total += effort
            if self._total >= self._epoch_end:
                self._close_epoch()

    def _close_epoch(self) -> None:
        least_effort = 0.1 * sum(self._effort.values())  # one lucky slice proves little
        # Squared, so that the leader gets most.
        rates = {
            name: (gain / (self._effort[name] + least_effort)) ** 2
            for name, gain in self._gain.items()
            if gain > 1e-12
        }
        kept, total = 1 - (LEARNING if rates else FORGETTING), sum(rates.values())
        self._merit = {
            name: kept * self.of(name) + (LEARNING * rates[name] / total if name in rates else 0.0)
            for name in (*self._merit, *rates)
        }
        self._gain.clear()
        self._effort.clear()
        self._epoch_end = self._total + max(self._shortest, EPOCH_PART * self._total)
