"""The exact LP relaxation. No method is best on every model, so the copies race with two."""

import math

from chap.search.memory import Footprint
from chap.search.proofs import Prover
from chap.search.relaxation import Method, Relaxation
from chap.search.worker import Context, Slices

INTERIOR_FOOTPRINT = Footprint(nonzero=60, row=200, column=150)  # on top of simplex's


def run(context: Context) -> Slices:
    for work in _solve(context, is_simplex=context.copy == 0):
        yield work
        if context.pool.lp_optimum():
            return


def _solve(context: Context, is_simplex: bool) -> Slices:
    space, pool, program = context.space, context.pool, context.space.program
    yield from context.claim(
        Relaxation.FOOTPRINT + (Footprint() if is_simplex else INTERIOR_FOOTPRINT)
    )
    method: Method = "dual" if is_simplex else "interior"
    point = yield from context.relaxation().solve(method, extras=("certificate", "basis"))
    prover = Prover(program)
    if point.is_optimal_vertex and point.x is not None:
        pool.publish(point)
        context.offer(point.x)
    elif is_simplex:
        pool.lp_has_failed = True
    bound = prover.bound(point, program.lower, program.upper)
    pool.prove_bound(space.bound_from(bound))
    if bound == -math.inf and pool.is_trusted and prover.is_unbounded(point):
        pool.gate.prove_no_optimum("unbounded")
