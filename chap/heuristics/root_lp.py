"""The root LP relaxation: its optimal vertex for the other workers, and a proven bound.

No method is best on every model, so the first copy runs the dual simplex and the second HiGHS's
interior-point method, until one has the optimum. Few threads cannot afford both at full speed:
simplex mostly ends sooner and goes first, but if it takes long, the other gets most of the time.
On a wide LP, simplex turns to sifting once there is a rough point. Without a bound, the first copy
looks for a ray.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from chap.heuristics.sifting import SiftingParameters, sift
from chap.kernels.cpu.tree.certificates import is_weak
from chap.lp.certificates import Prover, ProverParameters
from chap.lp.rays import RayParameters, has_ray, recession_cone
from chap.lp.relaxation import UNLIMITED, LpPoint, Method, Relaxation, RelaxationParameters
from chap.lp.simplex import OwnSimplexParameters
from chap.portfolio.rewards import Account
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import NonNegative, Positive, PositiveCount

METHODS: tuple[Method, Method] = "dual", "interior"
FOOTPRINTS = {
    "dual": Relaxation.FOOTPRINT,
    "interior": Relaxation.FOOTPRINT + Footprint(nonzero=60, row=200, column=150),
}


@dataclass(frozen=True)
class RootLpParameters(WorkerParameters):
    share: Share = Share(
        36, opening=24, stalled=4, fades_after=0.3, invests=True, earns=False, copies=2
    )
    # The own simplex takes large LPs too, in slices about as long as those of HiGHS.
    relaxation: RelaxationParameters = RelaxationParameters(
        largest_cold=2_000_000, simplex=OwnSimplexParameters(slice_work=8_000_000)
    )
    prover: ProverParameters = ProverParameters()
    sifting: SiftingParameters = SiftingParameters()
    rays: RayParameters = RayParameters()
    racing_threads: PositiveCount = 4  # with fewer, the methods take turns:
    interior_after: NonNegative = 0.8  # seconds of simplex
    interior_ratio: Positive = 4  # of its time to that of simplex, from then on
    # Simplex stops after so many iterations to prove a bound, and after ever more of them:
    first_portion: PositiveCount = 2000
    first_wide_portion: PositiveCount = 200
    portion_growth: Positive = 1.3


class Race:
    """A pool entry: the methods that are running."""

    def __init__(self) -> None:
        self.running: dict[Method, Account] = {}

    def must_wait(self, method: Method, parameters: RootLpParameters) -> bool:
        simplex, interior = self.running.get("dual"), self.running.get("interior")
        if simplex is None:
            return False
        overtime = simplex.effort - parameters.interior_after
        if method == "interior":
            return overtime < 0
        return interior is not None and parameters.interior_ratio * overtime > interior.effort


def run(context: Context, parameters: RootLpParameters) -> Slices:
    pool, method = context.pool, METHODS[context.copy > 0]
    race, takes_turns = pool.entry(Race()), pool.rewards.threads < parameters.racing_threads

    def wait() -> Generator[int, None, bool]:
        """False once another method has won."""
        while takes_turns and not pool.lp_optimum() and race.must_wait(method, parameters):
            yield IDLE
        return not pool.lp_optimum() or pool.lp_method == method

    if (yield from wait()):
        yield from context.claim(FOOTPRINTS[method])
        race.running[method] = context.account
        try:
            for work in _solve(context, parameters, method):
                yield work
                if not (yield from wait()):
                    return
        finally:
            race.running.pop(method, None)


def _solve(context: Context, parameters: RootLpParameters, method: Method) -> Slices:
    space, pool, program = context.space, context.pool, context.space.program
    prover, is_simplex = Prover(program, parameters.prover), method == "dual"
    relaxation = Relaxation(context.start_highs(), program, parameters.relaxation)
    sifting, portion = parameters.sifting, parameters.first_portion if is_simplex else UNLIMITED
    if may_sift := is_simplex and sifting.suit(program):
        portion = parameters.first_wide_portion
    while True:
        point = yield from relaxation.solve(
            method, iterations=portion, extras=("certificate", "basis")
        )
        bound = prover.bound(point, program.lower, program.upper)
        pool.prove_bound(space.bound_from(bound))
        if point.status != "unfinished" or point.iterations < portion:
            break
        portion = min(round(parameters.portion_growth * portion), UNLIMITED)
        rough = pool.lp_point
        if may_sift and rough and rough.is_guide(sifting.guide_iterations):
            may_sift = False
            if rough.x is not None and rough.duals is not None:
                guide = rough.x, rough.duals
                relaxation.basis = yield from sift(program, *guide, context.relaxation, sifting)
    if point.is_optimal_vertex and point.x is not None:
        pool.lp_method = method
        pool.publish(point)
        context.offer(point.x, is_vertex=True)
        if is_weak(bound, space.objective(point.x)):  # a stricter solve can take far longer
            point, bound = yield from prover.solve(relaxation, extras=["basis"])
            if point.is_optimal_vertex and point.x is not None:
                context.offer(point.x, is_vertex=True)
            pool.prove_bound(space.bound_from(bound))
    elif is_simplex:
        pool.lp_has_failed = True
    if bound == -math.inf and pool.is_original and is_simplex:
        yield from _look_for_ray(context, point, parameters.rays)


def _look_for_ray(context: Context, point: LpPoint, parameters: RayParameters) -> Slices:
    """HiGHS may give no ray, or no status. The recession cone's LP always has an optimum."""
    program, hint = context.space.program, point.ray if point.status == "unbounded" else None
    is_unbounded = yield from has_ray(program, hint, parameters)
    if not is_unbounded:
        steepest = yield from context.relaxation(recession_cone(program)).solve(is_strict=True)
        is_unbounded = yield from has_ray(program, steepest.x, parameters)
    if is_unbounded:
        context.pool.outcome.prove_no_optimum("unbounded")
        without_cost = replace(program, cost=np.zeros(context.space.size))
        if (x := (yield from context.relaxation(without_cost).solve()).x) is not None:
            context.offer(x)  # the ray counts only beside a solution


WORKER = Worker("lp", run, RootLpParameters(), proves=True, stays=True)
