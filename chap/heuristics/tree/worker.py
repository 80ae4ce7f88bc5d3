"""The worker: branch and cut on the whole space, and on what each restart leaves of it."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from chap.heuristics.components import Components, Partition
from chap.heuristics.tree.branch_and_cut import BranchAndCut, BranchAndCutParameters, prove
from chap.heuristics.tree.remainder import Remainder, RestartParameters
from chap.portfolio.worker import IDLE, Context, Slices, Worker
from chap.presolve.footprint import Footprint

BLOCKS_FOOTPRINT = Footprint(nonzero=30, row=50, column=130)
FOOTPRINT = Footprint(nonzero=220, row=550, column=450)  # with a block as large as the model


def _search_whole(
    context: Context, partition: Partition, parameters: BranchAndCutParameters
) -> Generator[int, None, Remainder | None]:
    components = Components(partition)
    if (root := context.pool.lp_optimum()) and root.basis:
        components.start_from(root.basis)
    context.pool.is_near_proof = components.count >= parameters.many_blocks
    return BranchAndCut(context, Remainder(partition.program), components, parameters).search()


def _search_remainder(
    context: Context, remainder: Remainder, parameters: BranchAndCutParameters
) -> Generator[int, None, Remainder | None]:
    if (program := remainder.program) is None:
        prove(context, remainder, math.inf)
    elif not len(program.cost):
        context.offer(remainder.lift(np.zeros(0)))
        prove(context, remainder, program.offset)
    else:
        components = Components(Partition(program))
        return (yield from BranchAndCut(context, remainder, components, parameters).search())
    return None


def _search_with_restarts(
    context: Context, partition: Partition, parameters: BranchAndCutParameters
) -> Slices:
    if remainder := (yield from _search_whole(context, partition, parameters)):
        while remainder:
            remainder = yield from _search_remainder(context, remainder, parameters)
        if not context.pool.outcome.is_settled():  # the best point may have failed to lift
            never = replace(parameters, restarts=RestartParameters(least_fixed=1.0))
            yield from _search_whole(context, partition, never)


def run(context: Context, parameters: BranchAndCutParameters) -> Slices:
    pool, space = context.pool, context.space
    if not space.size or (context.is_large and not space.integers):
        return
    partition = Partition(replace(space.program, offset=0.0))
    size = sum(partition.largest)
    if size > parameters.largest:
        return
    while size > parameters.largest_cold and not (pool.lp_optimum() or pool.lp_has_failed):
        yield IDLE
    part = size / (space.program.matrix.nnz + sum(space.program.matrix.shape))
    yield from context.claim(BLOCKS_FOOTPRINT + FOOTPRINT * part)
    leads = not pool.is_original and space.allows_proofs
    if leads:
        pool.outcome.has_presolved_tree = True
    try:
        for work in _search_with_restarts(context, partition, parameters):
            yield work
            while pool.outcome.has_presolved_tree and not leads:  # it would only lag behind
                pool.is_near_proof = False
                yield IDLE
    finally:
        pool.is_near_proof = False
        if leads:
            pool.outcome.has_presolved_tree = False


WORKER = Worker(
    "tree", run, BranchAndCutParameters(), proves=True, stays=True, opens=True, builds=True
)
