"""Large neighbourhood search, with plain branching, CHAP's branch and cut, or HiGHS's."""

from dataclasses import dataclass

from chap.heuristics.lns.cutting import CuttingParameters, CuttingSolver
from chap.heuristics.lns.driver import Driver
from chap.heuristics.lns.state import LnsStatistics, SearchParameters, new_lns
from chap.heuristics.lns.subsolvers import HighsSolver
from chap.kernels.cpu.lns.adaptation import AdaptationParameters
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import NonNegative, Positive

FOOTPRINT = Footprint(nonzero=8, row=65, column=130)
LP_FOOTPRINT = Footprint(nonzero=30, row=120, column=100)  # more, unless its subproblems are lean
HIGHS_FOOTPRINT = Footprint(nonzero=40)


@dataclass(frozen=True)
class LnsParameters(WorkerParameters):
    share: Share = Share(4, stalled=1, threads_per_copy=2)
    search: SearchParameters = SearchParameters()


@dataclass(frozen=True)
class SubmipParameters(WorkerParameters):
    share: Share = Share(0.3, stalled=1.5, threads_per_copy=6)
    search: SearchParameters = SearchParameters(adaptation=AdaptationParameters(least_work=6e7))
    delay: NonNegative = 1.0  # seconds, in which importing HiGHS would slow the others down
    overrun: Positive = 4.0  # times its limit, after which HiGHS is stopped


@dataclass(frozen=True)
class CutLnsParameters(WorkerParameters):
    # Its presolve and cuts hold the GIL for a third of its time, so more copies would only queue.
    share: Share = Share(1.5, stalled=6, threads_per_copy=16)
    search: SearchParameters = SearchParameters(adaptation=AdaptationParameters(least_work=3e7))
    cutting: CuttingParameters = CuttingParameters()


def run(context: Context, parameters: LnsParameters) -> Slices:
    if context.space.integers:
        yield from context.claim(FOOTPRINT if context.must_economise else FOOTPRINT + LP_FOOTPRINT)
        yield from _driver(context, parameters.search).run()


def run_cutting(context: Context, parameters: CutLnsParameters) -> Slices:
    if context.space.integers and not context.must_economise:
        while not context.pool.has_solution:
            yield IDLE
        yield from context.claim(FOOTPRINT + HIGHS_FOOTPRINT)
        solver = CuttingSolver(context, parameters.cutting)
        yield from _driver(context, parameters.search, context.name).run(solver)


def run_highs(context: Context, parameters: SubmipParameters) -> Slices:
    if context.space.integers:
        is_timed = context.start_highs().is_sliced
        while is_timed and context.clock.elapsed() < min(parameters.delay, context.time_limit / 4):
            yield IDLE
        yield from context.claim(FOOTPRINT + HIGHS_FOOTPRINT)
        highs = HighsSolver(context, parameters.overrun)
        yield from _driver(context, parameters.search, context.name).run(highs)


def _driver(context: Context, parameters: SearchParameters, subsolver: str | None = None) -> Driver:
    statistics, is_lean = context.pool.entry(LnsStatistics(context.bandits)), context.must_economise
    lns = new_lns(
        context.space, context.random, statistics, parameters, subsolver=subsolver, is_lean=is_lean
    )
    return Driver(context, lns, parameters)


WORKER = Worker("lns", run, LnsParameters(), stays=True)
CUTTING_WORKER = Worker("cut-lns", run_cutting, CutLnsParameters())
SUBMIP_WORKER = Worker("submip", run_highs, SubmipParameters(), uses_outside_mip=True)
