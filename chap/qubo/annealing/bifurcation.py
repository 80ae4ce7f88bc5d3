"""Discrete simulated bifurcation (Goto et al., Sci. Adv. 7, eabe7953), for dense models on a GPU.

A step of all replicas is one matrix product, which is what tensor cores are built for.
"""

import numpy as np

from chap.kernels.cpu.qubo.partition_crossover import Spins
from chap.qubo.annealing.course import Course
from chap.qubo.annealing.model import SpinModel
from chap.qubo.resources import Resources

TIMED_STEPS = 20


class Bifurcation:
    def __init__(
        self, model: SpinModel, kept: int, chain_seconds: float, resources: Resources
    ) -> None:
        """A search keeps so many states. The seconds are those of one chain's sweep."""
        from chap.kernels.cuda.ising.oscillators import Oscillators

        self._parameters, self._kept = resources.parameters.bifurcation, kept
        self._random = np.random.default_rng(resources.seed)
        couplings = model.couplings.value.reshape(model.size, model.size)
        count = self._parameters.replicas_per_kept * kept
        self._oscillators = Oscillators(couplings, model.couplings.pinned, count)
        self._restart()
        self._oscillators.advance(np.ones(1))
        started = resources.elapsed()
        self._oscillators.advance(np.ones(TIMED_STEPS))
        self._cost = (resources.elapsed() - started) / TIMED_STEPS / chain_seconds

    def search(self, course: Course, end: float) -> Spins:
        """The lowest states, when the epoch's progress is `end`."""
        self._restart()
        start, steps = course.progress(), course.steps(self._cost)
        while (progress := course.progress()) < end:
            count = course.take(int((end - progress) * steps) + 1, self._cost)
            self._oscillators.advance((end - progress - np.arange(count) / steps) / (end - start))
        return self._oscillators.lowest(self._kept)

    def _restart(self) -> None:
        """The best time step depends on the model, so each replica draws its own."""
        steps = self._random.uniform(*self._parameters.time_steps, self._oscillators.count)
        self._oscillators.restart(steps, int(self._random.integers(2**32)))
