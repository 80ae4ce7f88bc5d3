"""Learns within a run which of a few settings pays on this model."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

Option = TypeVar("Option")

PRIOR = 0.7  # draws of a good outcome that each option is granted
MEMORY = 0.985  # per draw: what paid early need not pay later


class Bandit(Generic[Option]):
    """Thompson sampling of the reward per effort. At first, the options take turns."""

    def __init__(self, options: Sequence[Option], random: np.random.Generator) -> None:
        self._options = options
        self._random = random
        self._rewards = [0.0] * len(options)
        self._efforts = [0.0] * len(options)
        self._drawn = 0

    def draw(self, is_allowed: Callable[[Option], bool] = lambda option: True) -> Option:
        def promise(index: int) -> float:
            if not self._efforts[index]:
                return math.inf
            return self._random.gamma(PRIOR + self._rewards[index]) / (PRIOR + self._efforts[index])

        allowed = (index for index, option in enumerate(self._options) if is_allowed(option))
        self._drawn = max(allowed, key=promise)
        return self._options[self._drawn]

    def reward(self, reward: float, effort: float = 1.0) -> None:
        """Say how the last draw turned out. A reward of 1 for an effort of 1 is a good one."""
        self._rewards = [MEMORY * past for past in self._rewards]
        self._efforts = [MEMORY * past for past in self._efforts]
        self._rewards[self._drawn] += reward
        self._efforts[self._drawn] += effort


def luby(index: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ...: every length of episode gets about the same time in all."""
    while index & (index + 1):
        index -= (1 << index.bit_length() - 1) - 1
    return (index + 1) // 2
