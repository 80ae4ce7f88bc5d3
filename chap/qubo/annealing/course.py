"""How long an epoch is, and how far one of its searches has come."""

from typing import NamedTuple

from chap.qubo.resources import Resources

SLICE_ENTRIES = 30_000_000  # that the sweeps between two looks at the clock may visit


class Length(NamedTuple):
    sweeps: int  # of one chain: the work to do,
    seconds: float  # unless it has to hurry to end within these
    by_the_clock: bool  # it takes all the seconds, and the sweeps are only an estimate


class Course:
    """Progress runs from 0 to 1. A step's cost counts in sweeps of a single chain."""

    def __init__(self, length: Length, entries: int, resources: Resources) -> None:
        self._length, self._entries, self._resources = length, entries, resources
        self._started, self._done = resources.elapsed(), 0.0

    def progress(self) -> float:
        timed = (self._resources.elapsed() - self._started) / self._length.seconds
        return timed if self._length.by_the_clock else max(self._done, timed)

    def steps(self, cost: float) -> int:
        """So many would fill the epoch."""
        return max(int(self._length.sweeps / cost), 1)

    def take(self, wanted: int, cost: float) -> int:
        """Book as many of these steps as may run before the next look at the clock."""
        self._resources.abandon_if_late()
        count = min(wanted, max(int(SLICE_ENTRIES / (self._entries * cost)), 1))
        self._done += count / self.steps(cost)
        return count
