"""Large neighbourhood search, with CHAP's own sub-solver or with HiGHS's MIP solver."""

from dataclasses import dataclass

from chap.heuristics.lns.driver import Driver
from chap.heuristics.lns.state import LnsStatistics, SearchParameters, new_lns
from chap.heuristics.lns.subsolvers import HighsSolver
from chap.kernels.cpu.lns.adaptation import AdaptationParameters
from chap.portfolio.share import Share
from chap.portfolio.worker import IDLE, Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.parameters import NonNegative, Positive

FOOTPRINT = Footprint(nonzero=8, row=65, column=130)
HIGHS_FOOTPRINT = Footprint(nonzero=40)


@dataclass(frozen=True)
class LnsParameters(WorkerParameters):
    share: Share = Share(4, stalled=1, threads_per_copy=2)
    search: SearchParameters = SearchParameters()


@dataclass(frozen=True)
class SubmipParameters(WorkerParameters):
    share: Share = Share(0.5, stalled=2.5, threads_per_copy=4)
    search: SearchParameters = SearchParameters(adaptation=AdaptationParameters(least_work=6e7))
    delay: NonNegative = 1.0  # seconds, in which importing HiGHS would slow the others down
    overrun: Positive = 4.0  # times its limit, after which HiGHS is stopped


def run(context: Context, parameters: LnsParameters) -> Slices:
    if context.space.integers:
        yield from context.claim(FOOTPRINT)
        yield from _driver(context, parameters.search, branches=True).run()


def run_highs(context: Context, parameters: SubmipParameters) -> Slices:
    if context.space.integers:
        is_timed = context.start_highs().is_sliced
        while is_timed and context.clock.elapsed() < min(parameters.delay, context.time_limit / 4):
            yield IDLE
        yield from context.claim(FOOTPRINT + HIGHS_FOOTPRINT)
        highs = HighsSolver(context, parameters.overrun)
        yield from _driver(context, parameters.search, branches=False).run(highs)


def _driver(context: Context, parameters: SearchParameters, branches: bool) -> Driver:
    statistics, is_lean = context.pool.entry(LnsStatistics(context.bandits)), context.must_economise
    lns = new_lns(
        context.space, context.random, statistics, parameters, branches=branches, is_lean=is_lean
    )
    return Driver(context, lns, parameters)


WORKER = Worker("lns", run, LnsParameters(), stays=True)
SUBMIP_WORKER = Worker("submip", run_highs, SubmipParameters(), uses_outside_mip=True)
