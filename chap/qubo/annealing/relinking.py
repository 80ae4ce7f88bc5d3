"""Tabu search with path relinking, after Wang, Lü, Glover and Hao (EJOR 223, 2012).

A greedy path leads from one elite state towards another. The best state on its middle third is
improved by tabu search, and may replace the worst of the elite. When all pairs have been linked,
all but the best state are drawn anew.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from chap.kernels.cpu.containers import random_state
from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.kernels.cpu.qubo.walk import NEVER, Rule, Walker, walk
from chap.qubo.annealing.course import Course
from chap.qubo.annealing.model import SpinModel
from chap.qubo.parameters import RelinkingParameters

ONE_WAY = Rule(least_tenure=NEVER, spread=0, aspires=False)
TRIALS_PER_SPIN = 0.5  # a step takes as long as so many trials of a sweep


class PathRelinking:
    def __init__(
        self,
        model: SpinModel,
        course: Course,
        random: np.random.Generator,
        parameters: RelinkingParameters,
    ) -> None:
        self._model, self._course, self._random = model, course, random
        self._parameters, self._cost = parameters, TRIALS_PER_SPIN * model.size / model.sweep_trials
        self._rule = Rule(1 + model.size // parameters.spins_per_tenure, parameters.spread, True)

    def search(self, end: float, publish: Callable[[Spins], None]) -> Spins:
        """The elite, when the epoch's progress is `end`."""
        elite: dict[float, Spins] = {}  # by energy, which keeps copies out
        for start in self._starts(elite):
            state = self._improved(start, end)
            energy = float(self._model.energies(state))
            if energy < min(elite, default=math.inf):
                publish(state)
            elite.setdefault(energy, state)
            if len(elite) > self._parameters.elite:
                del elite[max(elite)]
            if self._course.progress() >= end:
                break
        return np.stack(list(elite.values()))

    def _starts(self, elite: dict[float, Spins]) -> Iterator[Spins]:
        """The caller changes the elite between two of them."""
        while True:
            for _ in range(self._parameters.elite - len(elite)):
                yield 2 * self._random.integers(2, size=self._model.size, dtype=np.int8) - 1
            linked: set[tuple[float, float]] = set()
            while pairs := sorted({(a, b) for a in elite for b in elite if a != b} - linked):
                linked.add(pair := pairs[self._random.integers(len(pairs))])
                yield self._between(elite[pair[0]], elite[pair[1]])
            for energy in sorted(elite)[1:]:
                del elite[energy]

    def _between(self, start: Spins, guide: Spins) -> Spins:
        walker, pinned = self._walker(start), self._model.couplings.pinned
        differs = start * start[pinned] != guide * guide[pinned]
        walker.free_from[~differs], third = NEVER, int(differs.sum()) // 3
        for step in range(0, 2 * third, max(third, 1)):
            last, excess = step + third, 0.0
            walker.best[:] = walker.spins
            while step < last:
                count = self._course.take(last - step, self._cost)
                excess, _ = walk(self._model.couplings, walker, ONE_WAY, step, step + count, excess)
                step += count
        return walker.best.astype(np.int8)

    def _improved(self, start: Spins, end: float) -> Spins:
        """Until so many steps in a row have found nothing better."""
        walker, patience = self._walker(start), math.ceil(self._parameters.patience * len(start))
        step, last, excess = 0, patience, 0.0
        while step < last and self._course.progress() < end:
            count = self._course.take(last - step, self._cost)
            excess, at = walk(self._model.couplings, walker, self._rule, step, step + count, excess)
            step += count
            last = max(last, min(at + patience, NEVER))
        return walker.best.astype(np.int8)

    def _walker(self, start: Spins) -> Walker:
        spins, (free_from, ranks) = start.astype(np.float32), np.zeros((2, len(start)), np.int32)
        free_from[self._model.couplings.pinned] = NEVER
        scale, random = 2**30 / self._model.highest_field, random_state(self._random)
        return Walker(
            spins, self._model.fields(start), free_from, ranks, spins.copy(), scale, random
        )
