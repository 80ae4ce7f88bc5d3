"""Flow construction: a first solution for network design, facility location and assignment.

It opens every arc and facility, meets each demand by shortest augmenting paths, and closes what
stays unused, the most expensive first. A further attempt starts with the demands that failed.
Early paths decide which arcs the later ones find open, so after a success it climbs over the order.
"""

import math
from dataclasses import dataclass

import numpy as np

from chap.heuristics.flow.construction import FlowConstruction
from chap.portfolio.share import Share
from chap.portfolio.worker import Context, Slices, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from chap.runtime.arrays import Ints
from chap.runtime.parameters import Count, Fraction, Positive

FOOTPRINT = Footprint(row=65, column=60)
SET_UP_SWEEPS = 3


@dataclass(frozen=True)
class FlowParameters(WorkerParameters):
    share: Share = Share(1, opening=3, head_start=0.1, early_copies=1)
    # One for each attempt: first cheap paths, then short ones, which use less capacity.
    hop_costs: tuple[Positive, ...] = (0.05, 20.0)
    most_sweeps: Count = 40  # after which an attempt gives up
    climbing_hop_cost: Positive = 1e-3
    moved: Fraction = 0.2  # of the demands, from one order to the next
    distance: Positive = 0.3  # by which they move, as a part of the order
    patience: Count = 8  # attempts in a row that do not join the elite


def run(context: Context, parameters: FlowParameters) -> Slices:
    yield from context.claim(FOOTPRINT)
    if not context.pool.structure.is_equality.any():
        return
    flow = FlowConstruction(context.space, context.pool.structure.is_equality)
    yield SET_UP_SWEEPS * context.space.sweep
    sources = context.random.permutation(flow.sources)
    for hop_cost in parameters.hop_costs if flow.is_promising else ():
        x = yield from flow.construct(sources, hop_cost, parameters.most_sweeps)
        violated = context.offer(x).violated
        if not len(violated):
            yield from _climb(context, parameters, flow, sources)
        if context.pool.has_solution:
            return
        has_failed = np.isin(sources, (violated, violated - 1))  # on either side of the equality
        sources = sources[np.argsort(~has_failed, kind="stable")]


def _climb(
    context: Context, parameters: FlowParameters, flow: FlowConstruction, sources: Ints
) -> Slices:
    random, count, best, failures = context.random, len(sources), math.inf, 0
    while failures < parameters.patience:
        shift = random.normal(0, parameters.distance, count) * (
            random.random(count) < parameters.moved
        )
        order = sources[np.argsort(np.arange(count) + count * shift)]
        x = yield from flow.construct(order, parameters.climbing_hop_cost, parameters.most_sweeps)
        point = context.offer(x)
        is_new = point.objective != best and point in context.pool.elite()
        failures = 0 if is_new else failures + 1
        if not len(point.violated) and point.objective <= best:
            sources, best = order, point.objective


WORKER = Worker("route", run, FlowParameters(), builds=True)
