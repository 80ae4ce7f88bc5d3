"""The solvers of subproblems that lie outside the LNS kernel."""

from collections.abc import Callable, Generator
from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from chap.kernels.cpu.mip import MipArrays
from chap.kernels.cpu.tabu.search import new_tabu, restart, search
from chap.lp.highs.process import HighsProcess
from chap.portfolio.worker import SLICE_WORK, WORK_PER_SECOND, Context
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Floats

NODE_WORK = 1_000_000  # what a node of HiGHS counts as, where the clock must not be used
ROOT_WORK = 4000  # likewise its root, for each nonzero: no limit on nodes bounds that
NESTED_SEARCHES = ("rins", "rens", "root_reduced_cost")


class Request(NamedTuple):
    program: LinearProgram
    cutoff: float
    known: Floats | None  # a solution, which does not reach the cutoff
    wants_one: bool  # the first solution will do
    work: float


class Subsolver(Protocol):
    def solve(
        self, request: Request, offer: Callable[[Floats], None]
    ) -> Generator[int, None, bool]:
        """True if it closed the subproblem."""


def program_of(mip: MipArrays) -> LinearProgram:
    """Twins become one row with two sides."""
    rows, twins, width = mip.rows, np.flatnonzero(mip.is_twin), len(mip.cost)
    matrix = sp.csr_array((rows.value, rows.other, rows.start), (len(mip.rhs), width))
    row_lower = np.full(len(mip.rhs), -np.inf)
    row_lower[twins - 1] = -mip.rhs[twins]
    limits = row_lower, mip.rhs, mip.lower, mip.upper
    program = LinearProgram(mip.cost, 0.0, matrix, *limits, np.arange(width) < mip.integers)
    return program.with_rows(np.flatnonzero(~mip.is_twin))


def tabu_search(
    mip: MipArrays, scaled_cost: Floats, start: Floats, work: float, random: np.random.Generator
) -> Generator[int, None, Floats | None]:
    """The best solution, or else the point with the fewest violated rows."""
    tabu = new_tabu(mip, random)
    tabu.scaled_cost[:] = scaled_cost
    x = np.clip(start, mip.lower, mip.upper)
    x[: mip.integers] = np.round(x[: mip.integers])
    restart(tabu, x)
    for _ in range(int(work // SLICE_WORK) + 1):
        search(mip, tabu, SLICE_WORK)
        yield SLICE_WORK
    if tabu.progress.best_objective < np.inf:
        return tabu.best
    return tabu.closest if tabu.progress.fewest_violated <= len(mip.rhs) else None


class HighsSolver:
    """HiGHS's MIP solver: slow to start, but its presolve and cuts close far larger subproblems."""

    def __init__(self, context: Context, overrun: float) -> None:
        self._context, self._overrun = context, overrun
        self._highs: HighsProcess | None = None

    def solve(
        self, request: Request, offer: Callable[[Floats], None]
    ) -> Generator[int, None, bool]:
        program, cutoff, _, wants_one, work = request
        highs = self._highs = self._highs or self._context.start_highs()
        if not highs.is_sliced and ROOT_WORK * program.matrix.nnz > work:
            return False
        options = {
            "objective_bound": float(cutoff),
            "mip_max_nodes": 2**31 - 1 if highs.is_sliced else int(work // NODE_WORK),
            "mip_max_improving_sols": 1 if wants_one else 2**31 - 1,
            "random_seed": int(self._context.random.integers(2**31 - 1)),
        }
        if not highs.is_sliced:  # their work would escape the limit on nodes
            options |= {f"mip_heuristic_run_{name}": False for name in NESTED_SEARCHES}
        seconds = work / WORK_PER_SECOND if highs.is_sliced else np.inf
        arguments = program.for_highs(relaxed=False), options, seconds
        answer = yield from highs.call("solve_mip", *arguments, patience=self._overrun * seconds)
        if answer is None:
            self._highs = None
            return False
        if answer["x"] is not None:
            offer(answer["x"])
        yield NODE_WORK * (3 + answer["nodes"]) + 100 * program.matrix.nnz
        return bool(answer["is_closed"])
