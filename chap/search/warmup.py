"""Compiles the CPU kernels, or loads them from the cache, by calling each on a tiny model."""

import functools
import logging

import numpy as np
from numba.core import event

from chap.kernels.cpu.tabu import new_tabu, search
from chap.model import Model
from chap.search.fixer import Fixer, Tactic
from chap.search.program import Program
from chap.search.space import SearchSpace

log = logging.getLogger("chap")


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            log.info("compiling the CPU kernels; this takes up to a minute, and only once")

    def on_end(self, _: event.Event) -> None:
        pass


@functools.cache
def load_cpu_kernels() -> None:
    space = SearchSpace(Program.of(Model([1.0], [[1.0]], row_upper=1, upper=1, integer=True)))
    random = np.random.default_rng(0)
    with event.install_listener("numba:compile", _CompilationNotice()):
        search(space.problem, new_tabu(space.problem, random), 0)
        list(Fixer(space, random).fix(np.arange(1), np.zeros(1), Tactic()))
