"""The LP relaxation by PDHG, which has rough points and bounds long before simplex ends."""

from dataclasses import dataclass

from chap.lp.certificates import Prover
from chap.lp.pdhg import FirstOrder
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import NonNegative, PositiveCount


@dataclass(frozen=True)
class RootPdhgParameters(WorkerParameters):
    share: Share = Share(4, opening=4, fades_after=0.4, invests=True, earns=False, large_on_gpu=100)
    first_iterations: PositiveCount = 100  # each later point takes as many again as all before it
    most_iterations: tuple[PositiveCount, PositiveCount] = (6_400, 200_000)  # on the CPU, the GPU
    step_while_gpu_starts: PositiveCount = 400  # the most iterations from one point to the next
    # Its kernels go before the annealers'. So once there is a solution, the GPU makes only
    # so many iterations at once, and so many more for each second of the search:
    pace_on_gpu: tuple[PositiveCount, NonNegative] = (6_400, 3_000)
    tolerance: NonNegative = 1e-6


def run(context: Context, parameters: RootPdhgParameters) -> Slices:
    pool = context.pool
    if context.space.matrix.nnz == 0:
        return
    program, proves = context.space.program, pool.is_original and not context.must_economise
    yield from context.claim(FirstOrder.FOOTPRINT + (Prover.FOOTPRINT if proves else Footprint()))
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
        if prover and point.duals is not None:
            bound = prover.rough_bound(point.duals, program.lower, program.upper)
            pool.prove_bound(context.space.bound_from(bound))
        if point.status == "optimal":
            return


WORKER = Worker("pdhg", run, RootPdhgParameters(), likes_gpu=True, proves=True)
