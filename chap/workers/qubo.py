"""Frees a few related binaries of a pool point, and tries all their values as a QUBO."""

from collections.abc import Generator

import numpy as np

from chap.arrays import Ints
from chap.kernels.cpu.neighbourhood import Shape
from chap.qubo.batch import GpuBatch, low_states
from chap.search.bandit import Bandit
from chap.search.neighbourhoods import Neighbourhood, Neighbourhoods
from chap.search.pool import Point
from chap.search.worker import IDLE, Context, Slices

CPU_SIZES = (20, 26)
GPU_SIZE, GPU_BATCH = 32, 128
CREDIT_FOR_GPU = 0.4  # the climbers need it too
LOW_STATES = 8
STATES_PER_WORK = 50  # enumerating so many takes as long as visiting one nonzero
OVERHEAD_WORK = 300_000


def run(context: Context) -> Slices:
    space, pool, random = context.space, context.pool, context.random
    if space.binaries < 2:
        return
    neighbourhoods = Neighbourhoods(space, random)
    sizes = Bandit(CPU_SIZES, random)
    softness = Bandit((None, 1.0, 2.0), random)  # None keeps every row exact
    gpu: GpuBatch | None = None
    while True:
        if (point := _choose_point(context)) is None:
            yield IDLE
            continue
        on_gpu = pool.credit(context.name) >= CREDIT_FOR_GPU and context.gpu_is_ready()
        size, count = (GPU_SIZE, GPU_BATCH) if on_gpu else (sizes.draw(), 1)
        centre, soft = neighbourhoods.centre(point.x), softness.draw()
        shapes = (Shape(size, bool(soft), random.random(), soft or 0.0) for _ in range(count))
        seeds = _seeds(context, point, count)
        batch = [neighbourhoods.around(centre, *pair) for pair in zip(seeds, shapes, strict=True)]
        batch = [neighbourhood for neighbourhood in batch if len(neighbourhood.free) > 1]
        if on_gpu and batch:
            gpu = gpu or GpuBatch()
            found = yield from _on_gpu(gpu, batch)
        else:
            found = [low_states(neighbourhood.terms, LOW_STATES) for neighbourhood in batch]
        reward = _offer_best(context, neighbourhoods, point, batch, found)
        softness.reward(reward)
        if not on_gpu:
            sizes.reward(reward)
        states = 0 if on_gpu else sum(2 ** len(neighbourhood.free) for neighbourhood in batch)
        yield OVERHEAD_WORK + space.sweep + states // STATES_PER_WORK


def _choose_point(context: Context) -> Point | None:
    pool, random = context.pool, context.random
    elite = pool.elite()
    if (not elite or random.random() < 0.1) and (partial := pool.take_partial(context.name)):
        return partial
    return elite[int(len(elite) * random.random() ** 2)] if elite else None


def _seeds(context: Context, point: Point, count: int) -> list[int]:
    """Binaries of the violated rows if there are any, else mostly those that are on."""
    space, random = context.space, context.random
    if len(point.violated):
        candidates = space.matrix[point.violated].indices
        candidates = candidates[candidates < space.binaries]
    else:
        candidates = np.flatnonzero(point.x[: space.binaries] >= (random.random() < 0.8))
    seeds: list[int] = random.choice(
        candidates if len(candidates) else space.binaries, count
    ).tolist()
    return seeds


def _on_gpu(gpu: GpuBatch, batch: list[Neighbourhood]) -> Generator[int, None, list[Ints]]:
    gpu.start([neighbourhood.terms for neighbourhood in batch], LOW_STATES)
    try:
        yield OVERHEAD_WORK * len(batch)
        while gpu.is_busy():
            yield IDLE
    finally:
        found = gpu.collect()  # also when cut short: the arrays must outlive the kernel
    return found


def _offer_best(
    context: Context,
    neighbourhoods: Neighbourhoods,
    point: Point,
    batch: list[Neighbourhood],
    found: list[Ints],
) -> float:
    """Offer the best state if it beats the point. Returns how much that is worth, in [0, 1]."""
    outcomes = [
        (*neighbourhoods.judge(neighbourhood, state), number, state)
        for number, (neighbourhood, states) in enumerate(zip(batch, found, strict=True))
        for state in states.tolist()
        if state
    ]
    if not outcomes:
        return 0.0
    violated, cost, number, state = min(outcomes)
    if (violated, cost) > (0, -context.pool.least_gain()):
        return 0.0
    cutoff = context.pool.cutoff()
    offered = context.offer(neighbourhoods.point(batch[number], state))
    return 1.0 if not len(offered.violated) and offered.objective <= cutoff else 0.2
