"""The LP relaxation. No method is best on every model, so the copies race with different ones.

The first-order method publishes rough points long before the others finish.
"""

from chap.search.relaxation import Method, Relaxation
from chap.search.worker import Context, Slices

SNAPSHOT_ITERATIONS = (200, 1000)


def run(context: Context) -> Slices:
    relaxation = context.relaxation()
    if context.copy == 0:
        racer = _solve(context, relaxation, "dual")
    elif context.copy == 1:
        racer = _snapshots(context, relaxation)
    else:
        racer = _solve(context, relaxation, "interior")
    for work in racer:
        yield work
        if context.pool.lp_optimum():
            return


def _snapshots(context: Context, relaxation: Relaxation) -> Slices:
    for iterations in SNAPSHOT_ITERATIONS:
        point = yield from relaxation.solve("first order", iterations=iterations, full=True)
        context.pool.publish(point)
    yield from _solve(context, relaxation, "interior")


def _solve(context: Context, relaxation: Relaxation, method: Method) -> Slices:
    space, gate = context.space, context.pool.gate
    point = yield from relaxation.solve(method, full=True)
    if point.is_optimal_vertex and point.x is not None:
        context.pool.publish(point)
        context.offer(point.x)
        if relaxation.is_faithful:
            gate.prove_bound(space.bound_from(space.objective(point.x)) + space.program.offset)
    elif (
        point.status in ("infeasible", "unbounded") and relaxation.is_faithful and method == "dual"
    ):
        gate.prove_no_optimum(point.status)
