"""Learns within a run which of a few settings pays on this model."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

Option = TypeVar("Option")

MEMORY = 0.98  # per draw: what paid early need not pay later


class Bandit(Generic[Option]):
    """Thompson sampling, with rewards in [0, 1]. At first, the options take turns."""

    def __init__(self, options: Sequence[Option], random: np.random.Generator) -> None:
        self._options = options
        self._random = random
        self._wins = np.zeros(len(options))
        self._losses = np.zeros(len(options))
        self._draws = self._drawn = 0

    def draw(self) -> Option:
        if self._draws < len(self._options):
            self._drawn = self._draws
        else:
            self._drawn = int(self._random.beta(1 + self._wins, 1 + self._losses).argmax())
        self._draws += 1
        return self._options[self._drawn]

    def reward(self, reward: float) -> None:
        """Say how the last draw turned out."""
        self._wins *= MEMORY
        self._losses *= MEMORY
        self._wins[self._drawn] += reward
        self._losses[self._drawn] += 1 - reward
