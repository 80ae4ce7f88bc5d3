"""Large neighbourhood search, with CHAP's own sub-solver or with HiGHS's MIP solver."""

from chap.search.lns.loop import Lns
from chap.search.lns.subsolvers import HighsSolver, OwnSolver
from chap.search.worker import Context, Slices


def run(context: Context) -> Slices:
    if context.space.integers:
        yield from Lns(context, OwnSolver(context)).run()


def run_highs(context: Context) -> Slices:
    if context.space.integers:
        yield from Lns(context, HighsSolver(context)).run()
