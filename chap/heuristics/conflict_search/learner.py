"""Runs the kernel of clause learning. It does what is rare: sets bounds and deletes clauses."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

import numpy as np

from chap.kernels.cpu.conflicts.search import (
    FULL,
    LARGEST_BUMP,
    PAUSED,
    LearningParameters,
    new_cdcl,
    search,
)
from chap.kernels.cpu.conflicts.trail import NONE
from chap.kernels.cpu.mip import MipArrays
from chap.runtime.arrays import Flags, Floats

CALL_WORK = 20_000  # of the Python around a call
GLUE = 3  # clauses with no greater LBD are deleted last
MOST_LASTING = 0.7  # of the room for clauses, so that a subproblem has some


class ClauseLearner:
    """Searches the model, or a subproblem of it. One thread at a time may use it.

    What it learns in the model lasts, and serves subproblems too. In a subproblem the fixings count
    as facts, which keeps them out of the clauses, and so those end with it.
    """

    def __init__(self, mip: MipArrays, parameters: LearningParameters) -> None:
        self.cdcl = new_cdcl(mip, parameters)
        self._mip = mip
        self._objective, self._spare = len(mip.rhs), len(mip.rhs) + 1
        self._lasting = 0  # during a subproblem, the number of the model's clauses
        self.work = 0  # the caller may add its own

    @property
    def cutoff(self) -> float:
        return float(self.cdcl.rows.state["rhs"][self._objective])

    def bounds(self) -> tuple[Floats, Floats]:
        """Where the search stands."""
        return self.cdcl.trail.bound[::2] + 0.0, 0.0 - self.cdcl.trail.bound[1::2]

    @contextmanager
    def subproblem(self, x: Floats, is_fixed: Flags) -> Iterator[None]:
        """A variable whose value has been ruled out stays free. Its demands end with it."""
        progress, root, cutoff = self.cdcl.progress, self.cdcl.trail.root, self.cutoff
        if self._crowding() > MOST_LASTING:
            self._delete_clauses()
        bounds, self._lasting = root.copy(), progress.clauses
        fixed = np.flatnonzero(is_fixed & (root[::2] <= x) & (root[1::2] <= -x))
        root[2 * fixed], root[2 * fixed + 1], progress.is_loaded = x[fixed], -x[fixed], False
        yield
        root[:], progress.clauses, progress.is_loaded = bounds, self._lasting, False
        self.cdcl.rows.state["rhs"][self._objective], self._lasting = cutoff, 0

    def demand(self, cutoff: float) -> None:
        """From now on, seek only points with an objective of at most this."""
        if cutoff < self.cutoff:
            self.cdcl.rows.state["rhs"][self._objective] = cutoff
            self.cdcl.progress.is_loaded = False

    def guide(self, phases: Floats, activity: Floats, saving: int) -> None:
        """Restart. Activities are in units of what the next conflict adds."""
        cdcl, progress = self.cdcl, self.cdcl.progress
        cdcl.phase[:], cdcl.order.activity[:] = phases[: len(cdcl.phase)], activity
        progress.saving, progress.longest, progress.bump = saving, 0, 1.0
        progress.luby, progress.luby_index, progress.is_loaded = 1, 1, False

    def activity(self) -> Floats:
        return self.cdcl.order.activity / self.cdcl.progress.bump

    def refute(self, coefficients: Floats, rhs: float) -> bool:
        """Learn from a valid row that the bounds break. False if they do not."""
        rows, bound = self.cdcl.rows, self.cdcl.trail.bound
        columns = np.flatnonzero(coefficients)
        signed, value = 2 * columns + (coefficients[columns] < 0), np.abs(coefficients[columns])
        if not (value * bound[signed]).sum() > rhs:
            return False
        order = np.argsort(value * (self.cdcl.trail.root[signed] - bound[signed]), kind="stable")
        start = int(rows.by_row.start[self._spare])
        end = rows.by_row.start[-1] = start + len(order)
        rows.by_row.other[start:end], rows.by_row.value[start:end] = signed[order], value[order]
        rows.state["rhs"][self._spare], self.cdcl.progress.conflict = rhs, self._spare
        return True

    def search(self, until: int, slice_work: int) -> Generator[int, None, int]:
        """Returns ASSIGNED, CLOSED, or PAUSED once `work` has reached `until`."""
        progress, counts = self.cdcl.progress, self.cdcl.trail.counts
        while True:
            before = int(counts.work)
            if not progress.is_loaded:
                self._unload()
            status = search(self.cdcl, int(counts.work) + min(until - self.work, slice_work))
            if status == FULL:
                self._delete_clauses()
            if progress.bump > LARGEST_BUMP:
                self.cdcl.order.activity[:], progress.bump = self.activity(), 1.0
            work = CALL_WORK + int(counts.work) - before
            self.work += work
            yield work
            if status not in (PAUSED, FULL):
                return status
            if self.work >= until:
                return PAUSED

    def _unload(self) -> None:
        """Go back to the root, and leave the rest to the kernel."""
        trail, order, progress = self.cdcl.trail, self.cdcl.order, self.cdcl.progress
        trail.bound[:], trail.latest[:], self.cdcl.clauses.first_watch[:] = trail.root, NONE, NONE
        trail.counts.length = trail.counts.head = trail.counts.level = 0
        free = np.flatnonzero((trail.root[::2] < -trail.root[1::2])[: self._mip.integers])
        free = free[np.argsort(-order.activity[free])]  # a sorted array is a heap
        order.heap[: len(free)], order.place[:] = free, NONE
        order.place[free], progress.candidates = np.arange(len(free)), len(free)
        progress.conflict = NONE
        progress.restart_at = progress.conflicts + self.cdcl.parameters.restart_unit
        trail.counts.work += CALL_WORK + 2 * len(trail.bound) + 10 * len(free)

    def _crowding(self) -> float:
        clauses, count = self.cdcl.clauses, self.cdcl.progress.clauses
        literals = clauses.headers["start"][count] / self.cdcl.parameters.literals
        return float(max(count / self.cdcl.parameters.clauses, literals))

    def _delete_clauses(self) -> None:
        """Keep half, by count and by size: those of a low LBD, and then the most recently used."""
        cdcl, first = self.cdcl, self._lasting
        headers = cdcl.clauses.headers[first : cdcl.progress.clauses + 1]
        sizes, offset = np.diff(headers["start"]), int(headers["start"][0])
        order = np.lexsort((-headers["used"][:-1], headers["lbd"][:-1] > GLUE))
        order = order[: (cdcl.parameters.clauses - first) // 2]
        is_kept = np.zeros(len(sizes), bool)
        is_kept[order[np.cumsum(sizes[order]) <= (cdcl.parameters.literals - offset) / 2]] = True
        literals = cdcl.clauses.literals[offset:].view(f"V{cdcl.clauses.literals.itemsize}")
        kept = literals[: sizes.sum()][np.repeat(is_kept, sizes)]  # as bytes they copy faster
        count, literals[: len(kept)] = int(is_kept.sum()), kept
        headers[:count] = headers[:-1][is_kept]
        headers["start"][: count + 1] = offset + np.append(0, np.cumsum(sizes[is_kept]))
        cdcl.progress.clauses, cdcl.progress.is_loaded = first + count, False
        cdcl.trail.counts.work += 2 * int(sizes.sum()) + 50 * len(sizes)
