"""Runs the tree on each independent block, and trades solutions and bounds with the pool.

A first pass gives each tiny block a short search without cuts, which is the fastest way to close
it. The later passes start afresh with cuts, strong branching and ever more work.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from chap.heuristics.components import Components, new_tree_for, node_program
from chap.heuristics.tree.pace import Pace, PaceParameters, Reading
from chap.heuristics.tree.remainder import Remainder, RestartParameters
from chap.kernels.cpu.tree.blocks import has_cuts
from chap.kernels.cpu.tree.search import search
from chap.kernels.cpu.tree.state import (
    CUTTING,
    DONE,
    NEXT_BLOCK,
    TreeParameters,
    work_done,
)
from chap.lp.cuts import CutParameters, RootCuts
from chap.lp.farkas import refutes_ray
from chap.model.feasibility import TOLERANCE
from chap.portfolio.share import Share
from chap.portfolio.worker import Context, Slices, WorkerParameters
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Positive, PositiveCount

ENDLESS = 2**62


@dataclass(frozen=True)
class BranchAndCutParameters(WorkerParameters):
    share: Share = Share(0.3, stalled=3, head_start=0.3, invests=True, near_proof=100)
    tree: TreeParameters = TreeParameters()
    cuts: CutParameters = CutParameters()
    restarts: RestartParameters = RestartParameters()
    # The nonzeros, rows and columns of a block in all:
    largest_cold: Count = 30_000  # beyond it, the tree waits for the basis of the root LP
    largest: Count = 2_000_000
    many_blocks: PositiveCount = 100  # they keep it ahead of the others until its pace is known
    first_pass: Count = 2_000_000  # work for each block
    first_pass_nonzeros: Count = 5000  # from which a block has none
    second_pass: PositiveCount = 100_000_000
    pass_growth: Positive = 8.0
    slice_sweeps: Positive = 20  # at least, as an offer takes several
    pace: PaceParameters = PaceParameters()


class BranchAndCut:
    """One search of a remainder, to its end or to a restart."""

    def __init__(
        self,
        context: Context,
        remainder: Remainder,
        components: Components,
        parameters: BranchAndCutParameters,
    ) -> None:
        self._context, self._remainder, self._parameters = context, remainder, parameters
        self._components, self._program = components, components.program
        self._tree = new_tree_for(components, context.random, parameters.tree, parameters.cuts)
        self._tree.orders.margin = TOLERANCE / 4 / components.count
        self._offered = 0  # the tree's count of solutions at that time
        self._taken = math.inf  # the objective of the pool's point whose parts it has
        self._pace = Pace(parameters.pace)

    def search(self) -> Generator[int, None, Remainder | None]:
        """Returns what is left for a restart, if it ends with one."""
        for work in self._passes():
            yield work
            if box := self._box_for_restart():
                outside = self._tree.progress.cutoff + self._bound_of_others()
                rounds = self._parameters.restarts.presolve
                return (yield from self._remainder.within(*box, outside, rounds))
        return None

    def _passes(self) -> Slices:
        orders, blocks, parameters = self._tree.orders, self._components.blocks, self._parameters
        is_tiny = np.diff(blocks.rows.start[blocks.first_row]) < parameters.first_pass_nonzeros
        orders.block_work, blocks.is_open[:] = parameters.first_pass, is_tiny
        yield from self._pass()
        blocks.is_open[~is_tiny] = True
        orders.is_thorough, work = True, float(parameters.second_pass)
        while (open_blocks := np.count_nonzero(blocks.is_open)) and blocks.bound.max() < math.inf:
            orders.block_work = min(int(work), ENDLESS) if open_blocks > 1 else ENDLESS
            yield from self._pass()
            work *= parameters.pass_growth

    def _pass(self) -> Slices:
        tree, context, progress = self._tree, self._context, self._tree.progress
        progress.stage, progress.block = NEXT_BLOCK, 0
        cuts, cut_block = None, -1
        while progress.stage != DONE:
            self._take_incumbent()
            before = work_done(tree)
            work = max(context.slice_work, int(self._parameters.slice_sweeps * context.space.sweep))
            search(tree, self._components.blocks, work)
            work = work_done(tree) - before
            if progress.stage == CUTTING:
                if cuts is None or cut_block != progress.block:
                    cuts = RootCuts(tree, context.random, self._parameters.cuts)
                work, cut_block = work + cuts.next_round(), int(progress.block)
                self._publish_cuts()
            self._check_infeasible_root()
            self._report()
            yield 1 + int(work)

    def _check_infeasible_root(self) -> None:
        """A ray that ends the whole search is worth a check in rational arithmetic."""
        tree, progress, bounds = self._tree, self._tree.progress, self._components.blocks.bound
        has_ended = progress.stage == DONE and progress.block < len(bounds)
        if has_ended and progress.nodes == 1 and progress.proven == math.inf:
            ray = tree.lp.certificate.duals[: tree.problem.shape.rows]
            if refutes_ray(node_program(tree), ray):
                bounds[progress.block] = -math.inf

    def _box_for_restart(self) -> tuple[Floats, Floats] | None:
        tree, program, restarts = self._tree, self._program, self._parameters.restarts
        is_branching = tree.progress.stage not in (NEXT_BLOCK, DONE) and tree.progress.nodes > 0
        is_due = is_branching and work_done(tree) >= restarts.least_work
        if not is_due or not self._has_one_open_block() or program.matrix.nnz > restarts.largest:
            return None
        if not math.isfinite(self._bound_of_others()):
            return None
        lower, upper = self._components.root_box(tree)
        is_free = program.integer & (program.lower < program.upper)
        is_worthwhile = (lower == upper)[is_free].sum() > restarts.least_fixed * is_free.sum()
        return (lower, upper) if is_worthwhile else None

    def _has_one_open_block(self) -> bool:
        is_open = self._components.blocks.is_open
        return bool(self._tree.orders.is_thorough or len(is_open) == 1) and is_open.sum() == 1

    def _bound_of_others(self) -> float:
        """Of the closed blocks, with the offset."""
        components = self._components
        others = components.bound(without=int(components.blocks.is_open.argmax()))
        return others + self._program.offset

    def _publish_cuts(self) -> None:
        """Those of the largest block, once its rounds have ended."""
        tree, components, progress = self._tree, self._components, self._tree.progress
        has_ended = progress.block == components.count - 1 and not progress.wants_cuts
        if has_ended and progress.is_solved and has_cuts(tree.problem) and self._remainder.is_whole:
            self._context.pool.lp_with_cuts = components.with_cuts(tree)

    def _take_incumbent(self) -> None:
        """The last open block need only beat what the others' bounds leave of the incumbent."""
        pool, components = self._context.pool, self._components
        if not pool.has_solution:
            return
        has_parts = components.count > 1 and self._remainder.is_whole
        if has_parts and (elite := pool.elite()) and elite[0].objective < self._taken:
            components.take_better_parts(elite[0].x, pool.outcome.leeway)
            self._taken = elite[0].objective
        if self._has_one_open_block():
            outcome, offset = pool.outcome, pool.space.program.offset
            wanted = outcome.exact_value() - offset - outcome.tolerance() / 2
            self._tree.orders.ceiling = wanted - self._bound_of_others()

    def _report(self) -> None:
        context, components, progress = self._context, self._components, self._tree.progress
        blocks, remainder = components.blocks, self._remainder
        if progress.solutions > self._offered and np.isfinite(blocks.value).all():
            self._offered = int(progress.solutions)
            is_vertex = remainder.is_whole and bool(blocks.is_vertex.all())
            point = context.offer(remainder.lift(components.best()), is_vertex)
            self._taken = min(self._taken, point.objective)
        bound = prove(context, remainder, components.bound() + self._program.offset)
        closed = float(np.count_nonzero(~blocks.is_open))
        closed += self._tree.nodes.counts.closed if self._has_one_open_block() else 0.0
        reading = Reading(context.account.effort, bound, closed / components.count)
        self._pace.claim_time(context, reading, self._program.matrix.nnz)


def prove(context: Context, remainder: Remainder, bound: float) -> float:
    """The space's bound, from the remainder's."""
    bound = context.space.bound_from(min(bound, remainder.outside))
    context.pool.prove_bound(bound)
    return bound
