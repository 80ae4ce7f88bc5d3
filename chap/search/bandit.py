"""Learns within a run which of a few settings pays on this model."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

Option = TypeVar("Option")

PRIOR = 0.7  # draws of a good outcome that each option is granted
MEMORY = 0.985  # per draw: what paid early need not pay later


class Record:
    """How each option has fared. Bandits in several threads may share one."""

    def __init__(self, options: int) -> None:
        self.rewards = [0.0] * options
        self.efforts = [0.0] * options


class Bandit(Generic[Option]):
    """Thompson sampling of the reward per effort. At first, the options take turns."""

    def __init__(
        self, options: Sequence[Option], random: np.random.Generator, record: Record | None = None
    ) -> None:
        self._options = options
        self._random = random
        self._record = record or Record(len(options))
        self._drawn = 0

    def draw(self, is_allowed: Callable[[Option], bool] = lambda option: True) -> Option:
        def promise(index: int) -> float:
            rewards, efforts = self._record.rewards[index], self._record.efforts[index]
            return self._random.gamma(PRIOR + rewards) / (PRIOR + efforts) if efforts else math.inf

        allowed = (index for index, option in enumerate(self._options) if is_allowed(option))
        self._drawn = max(allowed, key=promise)
        return self._options[self._drawn]

    def reward(self, reward: float, effort: float = 1.0) -> None:
        """Say how the last draw turned out. A reward of 1 for an effort of 1 is a good one."""
        self._record.rewards = [MEMORY * past for past in self._record.rewards]
        self._record.efforts = [MEMORY * past for past in self._record.efforts]
        self._record.rewards[self._drawn] += reward
        self._record.efforts[self._drawn] += effort


class Yardstick:
    """Turns gains, which shrink as a run goes on, into rewards: 1 for one like the recent ones."""

    def __init__(self) -> None:
        self._usual = 0.0

    def judge(self, gain: float) -> float:
        if gain <= 0:
            return 0.0
        self._usual += (gain - self._usual) * (0.25 if self._usual else 1.0)
        return 2 * gain / (gain + self._usual)


def luby(index: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ...: every length of episode gets about the same time in all."""
    while index & (index + 1):
        index -= (1 << index.bit_length() - 1) - 1
    return (index + 1) // 2
