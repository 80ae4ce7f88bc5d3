"""Learns within a run which workers improve the incumbent fastest on this model.

Gains shrink by orders of magnitude during a run, so it is cut into epochs, and each is judged on
its own. A worker with gain g for effort e has the rate r = (g / (e + luck E))^1.5, where E is the
effort of all. Its merit m then becomes (1 - learning) m + learning r / Σr. Workers on the GPU
compete for its time and the others for the cores, so the sum is over the workers of one kind.

A worker that creeps would win every epoch in which no other has a gain. So the learning rate has
the factor 2 G / (G + u), where G is the epoch's gain, and u the usual one or else what it takes to
end a stall. One leap then outweighs many small steps.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass

from chap.runtime.parameters import Fraction, Parameters, Positive


@dataclass(frozen=True)
class RewardParameters(Parameters):
    shortest_epoch: Positive = 0.07  # seconds of effort, for each thread
    epoch_part: Fraction = 0.05  # of all effort so far
    learning: Fraction = 0.3  # in an epoch with a gain
    forgetting: Fraction = 0.07  # in one without
    smoothing: Fraction = 0.4  # of an epoch's usual gain
    luck: Positive = 0.1  # keeps one lucky slice from proving much
    exponent: Positive = 1.5  # of the rates, so that the leader gets most
    # Gains end a stall only once they add up to this part of the gap, which counts as at most:
    noticeable: Fraction = 0.01
    widest_gap: Fraction = 0.2


@dataclass(eq=False)
class Account:
    """What one copy of a worker has spent and found. The thread that runs the copy writes it."""

    effort: float = 0.0  # seconds, or work in their place if the run must repeat
    gain: float = 0.0  # by which it has lowered the incumbent
    promise: float = 0.0  # of what it is at, from 0 to 1: see `Share.promised`


class Rewards:
    """Any thread may call any method."""

    def __init__(self, threads: int, parameters: RewardParameters = RewardParameters()) -> None:
        self.threads, self._parameters = threads, parameters
        self._merit: dict[str, float] = {}
        self._on_gpu: set[str] = set()
        self._gain: defaultdict[str, float] = defaultdict(float)
        self._effort: defaultdict[str, float] = defaultdict(float)
        self._shortest = self._epoch_end = parameters.shortest_epoch * threads
        self._total = self._total_at_gain = self._unnoticed = 0.0
        self._noticeable = 0.0
        self._usual_gain = [0.0, 0.0]  # on the cores, and on the GPU
        self._lock = threading.Lock()

    def merit(self, worker: str) -> float:
        """The merits of one kind add up to at most 1."""
        return self._merit.get(worker, 0.0)

    def effort(self) -> float:
        """Of all workers together."""
        return self._total

    def stall(self) -> float:
        """The part of all effort that has been spent since the last noticeable gain."""
        return 1 - self._total_at_gain / self._total if self._total else 0.0

    def credit(self, worker: str, gain: float, gap: float = 0.0) -> None:
        """The gain, and the gap to the bound that it leaves, are parts of the objective."""
        parameters = self._parameters
        with self._lock:
            self._gain[worker] += gain
            self._unnoticed += gain
            self._noticeable = parameters.noticeable * min(gap, parameters.widest_gap)
            if self._unnoticed >= self._noticeable:
                self._total_at_gain, self._unnoticed = self._total, 0.0

    def charge(self, worker: str, effort: float, on_gpu: bool = False) -> None:
        with self._lock:
            if on_gpu:
                self._on_gpu.add(worker)
            self._effort[worker] += effort
            self._total += effort
            if self._total >= self._epoch_end:
                self._close_epoch()

    def _close_epoch(self) -> None:
        names = dict.fromkeys((*self._gain, *self._effort, *self._merit))
        for on_gpu in (False, True):
            self._judge([name for name in names if (name in self._on_gpu) == on_gpu], on_gpu)
        self._gain.clear()
        self._effort.clear()
        least = self._parameters.epoch_part * self._total
        self._epoch_end = self._total + max(self._shortest, least)

    def _judge(self, rivals: list[str], on_gpu: bool) -> None:
        parameters = self._parameters
        least_effort = parameters.luck * sum(
            e for name, e in self._effort.items() if name in rivals
        )
        rates = {
            name: (gain / (self._effort[name] + least_effort)) ** parameters.exponent
            for name in rivals
            if (gain := self._gain[name]) > 1e-12 and least_effort
        }
        learning = parameters.learning * self._weigh(sum(self._gain[n] for n in rates), on_gpu)
        kept = 1 - max(learning, parameters.forgetting)
        for name in rivals:
            earned = learning * rates[name] / sum(rates.values()) if name in rates else 0
            self._merit[name] = kept * self.merit(name) + earned

    def _weigh(self, gain: float, on_gpu: bool) -> float:
        if not gain:
            return 0.0
        usual = self._usual_gain[on_gpu] or gain
        self._usual_gain[on_gpu] = usual * (gain / usual) ** self._parameters.smoothing
        return 2 * gain / (gain + max(usual, self._noticeable))
