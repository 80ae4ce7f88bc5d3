"""The LP relaxation by PDHG, which has rough points and bounds long before simplex ends.

On the GPU its points soon become accurate, and crossover from them races `lp` for the vertex.
"""

from contextlib import closing
from dataclasses import dataclass

from chap.kernels.cpu.tree.certificates import is_weak
from chap.lp.certificates import Prover
from chap.lp.crossover import cross_over
from chap.lp.highs.process import HighsError
from chap.lp.pdhg import FirstOrder
from chap.lp.relaxation import LpPoint, Relaxation
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import NonNegative, PositiveCount


@dataclass(frozen=True)
class RootPdhgParameters(WorkerParameters):
    share: Share = Share(
        4, opening=4, fades_after=0.4, invests=True, earns=False, large_on_gpu=100, promised=40
    )
    first_iterations: PositiveCount = 100  # each later point takes as many again as all before it
    most_iterations: tuple[PositiveCount, PositiveCount] = (6_400, 200_000)  # on the CPU, the GPU
    step_while_gpu_starts: PositiveCount = 400  # the most iterations from one point to the next
    # Its kernels go before the annealers'. So once there is a solution, the GPU makes only
    # so many iterations at once, and so many more for each second of the search:
    pace_on_gpu: tuple[PositiveCount, NonNegative] = (6_400, 3_000)
    tolerance: NonNegative = 1e-6
    crossover_after: PositiveCount = 12_800  # iterations, or once it has converged
    crossover_seconds: tuple[NonNegative, NonNegative] = (1.0, 4.0)  # from a point, from the last


def try_crossover(context: Context, point: LpPoint, seconds: float) -> Slices:
    """Publishes the vertex, unless it takes longer or `lp` has it first."""
    account, pool = context.account, context.pool
    until, account.promise = account.effort + seconds, 1.0
    try:
        with closing(_publish_vertex(context, point)) as slices:
            for work in slices:
                yield work
                if pool.lp_optimum() or account.effort > until:
                    return
    except HighsError:  # PDHG can do without
        return
    finally:
        account.promise = 0.0


def _publish_vertex(context: Context, point: LpPoint) -> Slices:
    space, pool, program = context.space, context.pool, context.space.program
    with closing(context.start_highs()) as highs:
        vertex = yield from cross_over(highs, program, point)
    if vertex is None or vertex.x is None:
        return
    bound = Prover(program).bound(vertex, program.lower, program.upper)
    pool.prove_bound(space.bound_from(bound))
    if not is_weak(bound, space.objective(vertex.x)):  # else `lp` must go on, for the proof
        pool.publish(vertex)
        context.offer(vertex.x, is_vertex=True)


def run(context: Context, parameters: RootPdhgParameters) -> Slices:
    pool = context.pool
    if context.space.matrix.nnz == 0:
        return
    program, proves = context.space.program, pool.is_original and not context.must_economise
    # Under a work limit, nothing could cut a crossover short.
    may_cross = context.may_use_gpu and not context.is_large and context.start_highs().is_sliced
    footprint = FirstOrder.FOOTPRINT + (Prover.FOOTPRINT if proves else Footprint())
    yield from context.claim(footprint + (Relaxation.FOOTPRINT if may_cross else Footprint()))
    solver, prover, done = FirstOrder(program), Prover(program) if proves else None, 0
    yield 10 * context.space.sweep
    while not pool.lp_optimum():
        is_ready = context.gpu_is_ready()
        if is_ready and not solver.is_on_gpu:
            solver.move_to_gpu()
        is_spent = done >= parameters.most_iterations[solver.is_on_gpu]
        if is_spent or (is_ready is None and context.is_large):
            if is_ready is not None:
                return
            yield IDLE
            continue
        at_once, each_second = parameters.pace_on_gpu
        is_ahead = done >= at_once + each_second * context.clock.elapsed()
        if solver.is_on_gpu and pool.has_solution and is_ahead:
            yield IDLE
            continue
        step = max(done, parameters.first_iterations)
        if is_ready is None:
            step = min(step, parameters.step_while_gpu_starts)
        point = yield from solver.solve(step, parameters.tolerance)
        done += step
        pool.publish(point)
        if context.may_use_gpu and done <= parameters.most_iterations[0]:
            pool.add_rough_point(point)  # the GPU replaces it before a worker can use it
        if prover and point.duals is not None:
            bound = prover.rough_bound(point.duals, program.lower, program.upper)
            pool.prove_bound(context.space.bound_from(bound))
        is_last = point.status == "optimal" or done >= parameters.most_iterations[True]
        if may_cross and (is_last or done >= parameters.crossover_after):
            yield from try_crossover(context, point, parameters.crossover_seconds[is_last])
        if point.status == "optimal":
            return


WORKER = Worker("pdhg", run, RootPdhgParameters(), likes_gpu=True, proves=True)
