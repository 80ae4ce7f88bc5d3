"""Chooses between annealing and another method, by which of them has ended lower."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

Method = Literal["annealing", "relinking", "bifurcation"]

MEMORY = 0.5  # an epoch counts for this part of the next, which is longer


class Contest:
    """Of one kind of device. Without a challenger, it only anneals."""

    def __init__(self, challenger: Method | None = None) -> None:
        self._challenger = challenger
        self._lead = 0.0  # of the challenger: from 1 on, it has won clearly

    def methods(self, copies: int, is_last: bool) -> list[tuple[Method, ...]]:
        """For each copy of an epoch. All try both, but the last epoch goes by the results."""
        if not self._challenger:
            return [("annealing",)] * copies
        if not is_last:
            return [("annealing", self._challenger)] * copies
        won = (1 + self._lead) / 2 * copies
        return [(self._challenger if at + 0.5 < won else "annealing",) for at in range(copies)]

    def record(self, reached: Sequence[Mapping[Method, float]]) -> None:
        """Given the energies of each copy."""
        if challenger := self._challenger:
            duels = [own for own in reached if len(own) > 1 and challenger in own]
            if wins := [np.sign(own["annealing"] - own[challenger]) for own in duels]:
                self._lead = MEMORY * self._lead + float(np.mean(wins))
