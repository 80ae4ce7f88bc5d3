"""Large neighbourhood search, with CHAP's own sub-solver or with HiGHS's MIP solver."""

from chap.search.lns.loop import Lns
from chap.search.lns.subsolvers import HighsSolver, OwnSolver
from chap.search.memory import Footprint
from chap.search.worker import Context, Slices

FOOTPRINT = Footprint(nonzero=8, row=65, column=130)
HIGHS_FOOTPRINT = Footprint(nonzero=40)


def run(context: Context) -> Slices:
    if context.space.integers:
        yield from context.claim(FOOTPRINT)
        yield from Lns(context, OwnSolver(context)).run()


def run_highs(context: Context) -> Slices:
    if context.space.integers:
        yield from context.claim(FOOTPRINT + HIGHS_FOOTPRINT)
        yield from Lns(context, HighsSolver(context)).run()
