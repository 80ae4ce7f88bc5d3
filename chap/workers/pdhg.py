"""The LP relaxation by a first-order method, which has rough points long before simplex ends."""

from chap.search.first_order import FirstOrder
from chap.search.worker import IDLE, Context, Slices

FIRST_ITERATIONS = 100  # each later point takes as many again as all before it
MOST_ITERATIONS = {False: 6_400, True: 200_000}  # by whether the GPU is in use
TOLERANCE = 1e-6
GPU_SHARE = 100.0  # or a long set-up would use up its share, and leave the GPU idle


def run(context: Context) -> Slices:
    pool = context.pool
    if context.space.matrix.nnz == 0:
        return
    yield from context.claim(FirstOrder.FOOTPRINT)
    context.account.urgency = GPU_SHARE * (context.is_large and context.may_use_gpu)
    solver, done = FirstOrder(context.space.program), 0
    yield 10 * context.space.sweep
    while not pool.lp_optimum():
        is_ready = context.gpu_is_ready()
        context.account.urgency *= is_ready is not False
        if is_ready and not solver.is_on_gpu:
            solver.move_to_gpu()
        if done >= MOST_ITERATIONS[solver.is_on_gpu] or (is_ready is None and context.is_large):
            if is_ready is not None:
                return
            yield IDLE
            continue
        step = max(done, FIRST_ITERATIONS)
        step = step if solver.is_on_gpu or is_ready is False else min(step, 4 * FIRST_ITERATIONS)
        point = yield from solver.solve(step, TOLERANCE)
        done += step
        pool.publish(point)
        if point.status == "optimal":
            return
