"""The low-energy spectrum: the `top` lowest states found so far, by their true energies."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from chap.qubo.parameters import SpectrumParameters
from chap.qubo.quantisation import IntegerQubo
from chap.qubo.terms import States, Terms
from chap.runtime.arrays import Numbers

BATCH_ENTRIES = 30_000_000  # that the evaluation of one batch of states may visit


class PrecisionError(Exception):
    """Rounding lets in too many states in vain, so wider integers are needed."""


class Spectrum:
    """Any thread may call any method."""

    def __init__(
        self, terms: Terms, top: int, parameters: SpectrumParameters = SpectrumParameters()
    ) -> None:
        self._parameters = parameters
        self.terms = terms
        self.top = top
        self.batch = max(BATCH_ENTRIES // (terms.entries + 10 * terms.size + 1), 1)
        # States and energies, lowest first. One attribute, so that Ctrl-C cannot part them.
        self.ranking: tuple[States, Numbers] = (
            np.zeros((0, terms.size), np.uint8),
            np.zeros(0, terms.linear.dtype),
        )
        self.on_lower: Callable[[States], object] = lambda state: None  # of a new lowest state
        self._false_positives = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spectrum, (self.terms, self.top, self._parameters), {"ranking": self.ranking}

    def threshold(self, qubo: IntegerQubo) -> int:
        """Every state whose energy in `qubo` is at most this must be offered."""
        energies = self.ranking[1]
        return qubo.threshold(energies[-1].item() if len(energies) == self.top else math.inf)

    def offer(self, states: States, energies: Numbers | None = None) -> int:
        """Returns how many of the states were too high to enter."""
        if energies is None:
            energies = self.terms.energies(states)
        with self._lock:
            known_states, known = self.ranking
            enters = energies < known[-1] if len(known) == self.top else np.ones(len(states), bool)
            if enters.any():
                states = np.concatenate([known_states, states[enters]])
                energies = np.concatenate([known, energies[enters]])
                distinct = np.unique(_keys(states), return_index=True)[1]
                lowest = distinct[np.argsort(energies[distinct], kind="stable")[: self.top]]
                self.ranking = states[lowest], energies[lowest]
        if enters.any() and (not len(known) or energies.min() < known[0]):
            self.on_lower(states[energies.argmin()])
        return int((~enters).sum())

    def offer_from(self, qubo: IntegerQubo, states: States, surcharge: int = 0) -> None:
        """Take what a search of `qubo` found. States that do not enter are false positives."""
        misses = self.offer(states)
        if qubo.excess > 0:
            self._false_positives += misses + surcharge
            allowed = self._parameters.most_false_positives
            allowed += self._parameters.false_positives_per_state * self.top
            if self._false_positives > allowed:
                self._false_positives = 0
                raise PrecisionError


def _keys(states: States) -> Numbers:
    """One for each state, in lexicographic order. Integers sort much faster than bytes."""
    packed = np.packbits(states, axis=1)
    keys = np.zeros((len(packed), max(packed.shape[1], 8)), np.uint8)
    keys[:, : packed.shape[1]] = packed
    if keys.shape[1] > 8:
        return keys.view(f"V{keys.shape[1]}").ravel()
    return keys.view(">u8").ravel().astype(np.uint64)
