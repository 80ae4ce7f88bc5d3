"""The exact LP relaxation. No method is best on every model, so the copies race with two."""

from chap.search.worker import Context, Slices


def run(context: Context) -> Slices:
    for work in _solve(context):
        yield work
        if context.pool.lp_optimum():
            return


def _solve(context: Context) -> Slices:
    space, gate, relaxation = context.space, context.pool.gate, context.relaxation()
    is_simplex = context.copy == 0
    point = yield from relaxation.solve("dual" if is_simplex else "interior", full=True)
    if point.is_optimal_vertex and point.x is not None:
        context.pool.publish(point)
        context.offer(point.x)
        if relaxation.is_faithful:
            gate.prove_bound(space.bound_from(space.objective(point.x)) + space.program.offset)
    elif point.status in ("infeasible", "unbounded") and relaxation.is_faithful and is_simplex:
        gate.prove_no_optimum(point.status)
