"""CHAP's presolve, cuts and tree as the solver of a subproblem.

They take some tens of milliseconds to start. In return they close far larger subproblems than the
LNS kernel's own branching where big Ms weaken the LP, or where the fixings leave separate blocks.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from chap.heuristics.components import Components, Partition, new_tree_for
from chap.heuristics.lns.subsolvers import Request
from chap.kernels.cpu.tree.branching import BranchingParameters
from chap.kernels.cpu.tree.search import search
from chap.kernels.cpu.tree.state import CUTTING, DONE, TreeParameters, work_done
from chap.lp.cuts import CutParameters, RootCuts
from chap.portfolio.worker import Context
from chap.presolve.draft import InfeasibleError
from chap.presolve.rounds import RoundParameters, presolve
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Fraction, NonNegative, Parameters


@dataclass(frozen=True)
class CuttingParameters(Parameters):
    presolve: RoundParameters = RoundParameters(least_progress=0.03, sweeps=60, probing_sweeps=10)
    cuts: CutParameters = CutParameters(most_rounds=10, stalled_rounds=2, least_gain=0.05)
    tree: TreeParameters = TreeParameters(
        branching=BranchingParameters(
            reliable=1, trial_part=0.3, free_trial_work=1_000_000, most_trial_work=1_000_000
        )
    )
    block_part: Fraction = 0.4  # of the work limit, for one of several blocks
    extension: NonNegative = 0.5  # of that limit is left at least after each solution


class CuttingSolver:
    def __init__(self, context: Context, parameters: CuttingParameters) -> None:
        self._context, self._parameters = context, parameters

    def solve(
        self, request: Request, offer: Callable[[Floats], None]
    ) -> Generator[int, None, bool]:
        try:
            presolved = yield from presolve(request.program, self._parameters.presolve)
        except InfeasibleError:
            return True
        if not len(presolved.origin):
            offer(presolved.lift(np.zeros(0)))
            return True
        order = np.argsort(~presolved.program.integer, kind="stable")
        components = Components(Partition(presolved.program.with_columns(order)))
        if request.known is not None:
            components.take_better_parts(presolved.reduce(request.known)[order], leeway=0.0)
        places = np.argsort(order)
        return (
            yield from self._branch(components, request, lambda x: offer(presolved.lift(x[places])))
        )

    def _branch(
        self, components: Components, request: Request, offer: Callable[[Floats], None]
    ) -> Generator[int, None, bool]:
        context, parameters, blocks = self._context, self._parameters, components.blocks
        tree = new_tree_for(components, context.random, parameters.tree, parameters.cuts)
        orders, progress, is_whole = tree.orders, tree.progress, components.count == 1
        orders.is_thorough, orders.margin = True, context.pool.least_gain() / components.count
        orders.block_work = int(request.work * (10 if is_whole else parameters.block_part))
        orders.ceiling = request.cutoff - components.program.offset if is_whole else math.inf
        cuts: dict[int, RootCuts] = {}
        left, offered = request.work, 0
        while progress.stage != DONE and left > 0:
            before = work_done(tree)
            search(tree, blocks, int(min(left, context.slice_work)) + 1)
            work = 1 + int(work_done(tree) - before)
            if progress.stage == CUTTING:
                if progress.block not in cuts:
                    cuts = {int(progress.block): RootCuts(tree, context.random, parameters.cuts)}
                work += cuts[progress.block].next_round()
            left -= work
            if progress.solutions > offered and np.isfinite(blocks.value).all():
                offered = int(progress.solutions)
                left = max(left, parameters.extension * request.work)
                offer(components.best())
                if request.wants_one:
                    return True
            yield work
        return not blocks.is_open.any() or components.bound() == math.inf
