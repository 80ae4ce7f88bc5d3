"""Solves LPs in the calling thread, between the searches of an analysis."""

import contextlib
from collections.abc import Generator
from typing import TypeVar

from chap.lp.highs.process import SLICE_SECONDS, HighsError, HighsLauncher
from chap.lp.relaxation import Relaxation, RelaxationParameters
from chap.portfolio.clock import Clock
from chap.portfolio.worker import IDLE
from chap.presolve.program import LinearProgram

Answer = TypeVar("Answer")
_PARAMETERS = RelaxationParameters(largest_cold=2_000_000)  # as for a search's root


class LpRunner:
    """`close` ends the processes of HiGHS, if any LP has needed one."""

    def __init__(self, clock: Clock) -> None:
        self.clock, self._highs = clock, HighsLauncher(repeatable=False)
        self._processes = contextlib.ExitStack()

    def relaxation(self, program: LinearProgram) -> Relaxation:
        process = self._processes.enter_context(contextlib.closing(self._highs.launch()))
        return Relaxation(process, program, _PARAMETERS)

    def finish(self, slices: Generator[int, None, Answer], until: float) -> Answer | None:
        """None if the clock gets that far first, or HiGHS fails. The relaxation is then spent."""
        try:
            while self.clock.elapsed() < until:
                if next(slices) == IDLE:
                    self._highs.is_starting(after=SLICE_SECONDS)
        except StopIteration as finished:
            answer: Answer = finished.value
            return answer
        except HighsError:
            pass
        return None

    def close(self) -> None:
        self._processes.close()
        self._highs.close()
