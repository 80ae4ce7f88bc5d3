"""A first solution for networks and assignments: open all, route each demand, close the unused."""

import numpy as np

from chap.search.memory import Footprint
from chap.search.routing import Routing
from chap.search.worker import Context, Slices

FOOTPRINT = Footprint(row=65, column=60)
HOPS = (0.05, 20.0)  # an arc's own length, in usual costs: first cheap paths, then short ones


def run(context: Context) -> Slices:
    yield from context.claim(FOOTPRINT)
    if not context.pool.structure.is_equality.any():
        return
    routing = Routing(context.space, context.pool.structure.is_equality)
    yield 3 * context.space.sweep
    sources = context.random.permutation(routing.sources)
    for hop in HOPS if routing.is_promising else ():
        x = yield from routing.route(sources, hop)
        violated = context.offer(x).violated
        if context.pool.gate.best or not len(violated):
            return
        sources = sources[np.argsort(~np.isin(sources, (violated, violated - 1)), kind="stable")]
