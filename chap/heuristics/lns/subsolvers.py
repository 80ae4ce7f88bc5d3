"""The solvers of subproblems that lie outside the LNS kernel."""

from collections.abc import Callable, Generator

import numpy as np

from chap.kernels.cpu.mip import MipArrays
from chap.kernels.cpu.tabu.search import new_tabu, restart, search
from chap.lp.highs.process import HighsProcess
from chap.portfolio.worker import SLICE_WORK, WORK_PER_SECOND, Context
from chap.runtime.arrays import Floats

NODE_WORK = 1_000_000  # what a node of HiGHS counts as, where the clock must not be used
ROOT_WORK = 4000  # likewise its root, for each nonzero: no limit on nodes bounds that
NESTED_SEARCHES = ("rins", "rens", "root_reduced_cost")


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
        self,
        mip: MipArrays,
        cutoff: float,
        wants_one: bool,
        work: float,
        offer: Callable[[Floats], None],
    ) -> Generator[int, None, bool]:
        """True if it closed the subproblem. With `wants_one`, it stops at the first solution."""
        highs = self._highs = self._highs or self._context.start_highs()
        if not highs.is_sliced and ROOT_WORK * len(mip.rows.value) > work:
            return False
        twins = np.flatnonzero(mip.is_twin)
        row_lower, row_upper = np.full(len(mip.rhs), -np.inf), mip.rhs.copy()
        row_lower[twins - 1], row_upper[twins] = -mip.rhs[twins], np.inf
        program = {
            "cost": mip.cost,
            "lower": mip.lower,
            "upper": mip.upper,
            "row_lower": row_lower,
            "row_upper": row_upper,
            "integer": np.arange(len(mip.cost)) < mip.integers,
            "start": mip.rows.start,
            "index": mip.rows.other,
            "value": mip.rows.value,
        }
        options = {
            "objective_bound": float(cutoff),
            "mip_max_nodes": 2**31 - 1 if highs.is_sliced else int(work // NODE_WORK),
            "mip_max_improving_sols": 1 if wants_one else 2**31 - 1,
            "random_seed": int(self._context.random.integers(2**31 - 1)),
        }
        if not highs.is_sliced:  # their work would escape the limit on nodes
            options |= {f"mip_heuristic_run_{name}": False for name in NESTED_SEARCHES}
        seconds = work / WORK_PER_SECOND if highs.is_sliced else np.inf
        answer = yield from highs.call(
            "solve_mip", program, options, seconds, patience=self._overrun * seconds
        )
        if answer is None:
            self._highs = None
            return False
        if answer["x"] is not None:
            offer(answer["x"])
        yield NODE_WORK * (3 + answer["nodes"]) + 100 * len(mip.rows.value)
        return bool(answer["is_closed"])
