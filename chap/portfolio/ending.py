"""Ends a search at a vertex: heuristics leave continuous values anywhere within the tolerance."""

import contextlib
import time
from collections.abc import Generator

from chap.lp.highs.process import SLICE_SECONDS, HighsError, HighsLauncher
from chap.lp.relaxation import RelaxationParameters
from chap.lp.simplex import OwnSimplexParameters
from chap.lp.vertex import solve_to_vertex
from chap.portfolio.outcome import Outcome
from chap.portfolio.worker import IDLE
from chap.presolve.formulation import Formulation
from chap.runtime.arrays import Floats

# `docs/guarantees.md` promises these.
LATE_SECONDS, USUAL_SECONDS = 0.1, 0.6  # for the last LP: past the time limit, and otherwise
MOST_NONZEROS = 300_000  # a larger LP could not even be set up in that time
# A usual slice could overrun the allowance at a stop by as much again.
_SHORT_SLICES = RelaxationParameters(simplex=OwnSimplexParameters(slice_work=500_000))


def end_at_vertex(
    outcome: Outcome, formulation: Formulation, highs: HighsLauncher, seconds: float
) -> None:
    """Solve for the incumbent's continuous variables, unless a worker has or it takes too long."""
    program = formulation.program
    if not outcome.best or program.integer.all() or outcome.status() == "unbounded":
        return
    vertex, is_lp = None, not formulation.products.size and program.matrix.nnz <= MOST_NONZEROS
    if is_lp and not outcome.has_vertex():
        until = time.perf_counter() + seconds
        x = formulation.extend(outcome.best.x)
        with contextlib.closing(highs.launch()) as process, contextlib.suppress(HighsError):
            vertex = _finish_by(solve_to_vertex(process, program, x, _SHORT_SLICES), highs, until)
    outcome.end_at_vertex(None if vertex is None else formulation.lift(vertex))


def _finish_by(
    solving: Generator[int, None, Floats | None], highs: HighsLauncher, until: float
) -> Floats | None:
    try:
        while time.perf_counter() < until:
            if next(solving) == IDLE:  # the own simplex could not do it
                highs.is_starting(after=SLICE_SECONDS)
    except StopIteration as finished:
        vertex: Floats | None = finished.value
        return vertex
    return None
