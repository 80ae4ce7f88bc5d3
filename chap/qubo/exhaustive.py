"""Exhaustive search: all 2^n states, by the method of Maltsev et al. (arXiv 2607.04857).

The states are counted in units of 2^29. A shard is a range of units, short enough for the clock,
Ctrl-C and a checkpoint to get their turn between two, or to be sent to another machine.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.qubo.blocks import CPU_WIDTHS, BlockEnumerator, padded, width_for
from chap.qubo.component import Component
from chap.qubo.quantisation import IntegerQubo, RangeUse, quantisations, total, touching
from chap.qubo.resources import Farm, Resources, time_left
from chap.qubo.spectrum import PrecisionError, Spectrum
from chap.qubo.terms import States
from chap.qubo.work_queue import WorkQueue
from chap.runtime.arrays import Numbers

UNIT_BITS = 29  # a CPU's block. Checkpoints count in these, so it must not change
GPU_BLOCK_BITS = 25  # as in enumeration.cu
# Nominal states a second, to choose a method and a device by.
THREAD_RATE, GPU_RATE = 3e10, 1e13


def _use_of_32_bits(linear: Numbers, pairs: Numbers) -> float:
    return total(linear, pairs) / (2**31 - 1)


def _use_of_16_bits(linear: Numbers, pairs: Numbers) -> float:
    """Only the terms of a thread's six register variables are packed; the rest are 32 bits wide."""
    return max(touching(linear, pairs, 6) / (2**16 - 1), _use_of_32_bits(linear, pairs))


GPU_WIDTHS: dict[int, RangeUse] = {16: _use_of_16_bits, 32: _use_of_32_bits}


def expected_seconds(size: int, resources: Resources) -> float:
    rate = GPU_RATE if resources.on_gpu else THREAD_RATE * resources.threads
    if (farm := resources.farm) and _is_worth_farming(size, resources):
        rate = farm.width() * (GPU_RATE if farm.on_gpu else THREAD_RATE) or rate
    return 2.0 ** min(size, 1000) / rate


def _is_worth_farming(size: int, resources: Resources) -> bool:
    return bool(2**size > resources.parameters.exhaustive.farm_from_seconds * THREAD_RATE)


class ShardResult(NamedTuple):
    states: States
    widenings: int
    seconds: float


@dataclass(frozen=True, eq=False)
class EnumerationShard:
    """It carries the spectrum, so that only the states that would enter are evaluated."""

    units: range
    spectrum: Spectrum
    widenings: int  # so many quantisations have proved too narrow

    def run(self, resources: Resources) -> ShardResult:
        started, terms = resources.elapsed(), self.spectrum.terms
        widths = list((GPU_WIDTHS if resources.on_gpu else CPU_WIDTHS).values())
        narrowest_first = quantisations(terms.linear, terms.pairs.toarray(), widths)
        for widenings, qubo in enumerate(narrowest_first):
            resources.abandon_if_late(2 * terms.size**2)
            if widenings >= self.widenings:
                with contextlib.suppress(PrecisionError):
                    search_units(qubo, self.spectrum, resources, self.units)
                    seconds = resources.elapsed() - started
                    return ShardResult(self.spectrum.ranking[0], widenings, seconds)
        raise AssertionError("the widest quantisation never gives up")


class Enumeration:
    """Cuts a component's states into shards, and sees to it that each is searched."""

    def __init__(self, component: Component, resources: Resources) -> None:
        size = len(component.variables)
        self._units: int = 2 ** max(size - UNIT_BITS, 0)
        unsearched = component.queue.unsearched if component.queue else [range(self._units)]
        self._queue = component.queue = WorkQueue(unsearched)  # an earlier turn's leases lapse
        self._spectrum, self._resources = component.spectrum, resources
        self._parameters = resources.parameters.exhaustive
        self._farm = resources.farm if _is_worth_farming(size, resources) else None
        self._doublings = 0  # of the shards' least length
        self._widenings = 0

    def run(self) -> None:
        resources, queue, farm = self._resources, self._queue, self._farm
        resources.turn_to("exhaustive")
        started, at_first = resources.elapsed(), queue.size()

        def progress() -> str:
            left = time_left(resources.elapsed() - started, at_first - queue.size(), at_first)
            return f"{100 * (1 - queue.size() / self._units):.3g} % of the states, {left}"

        while queue.unsearched:
            resources.check_time()
            is_farmed = farm and (farm.width() or farm.running())
            has_progressed = self._on_farm(farm) if farm and is_farmed else self._locally()
            if has_progressed and queue.unsearched:
                resources.save(True)
                resources.report(progress)

    def _locally(self) -> bool:
        resources, parameters = self._resources, self._parameters
        resources.abandon_if_late(4 * self._spectrum.terms.size**2)  # for the dense matrices
        least = parameters.least_gpu_units if resources.on_gpu else resources.threads
        if shard := self._next(least << self._doublings):
            with resources.falling_back_to_cpu():
                self._complete(shard, shard.run(resources), least, parameters.shard_seconds)
                return True
            self._release(shard)
        return False

    def _on_farm(self, farm: Farm) -> bool:
        parameters = self._parameters
        least = parameters.least_gpu_units if farm.on_gpu else 1
        width, outcomes = farm.width(), farm.finished()
        for shard, result in outcomes:
            if result:
                self._complete(shard, result, least, parameters.farmed_shard_seconds)
            else:
                self._release(shard)
        # Towards the end, shards shrink so that all workers finish together.
        fair = (self._queue.size() // max(parameters.last_shards * width * least, 1)).bit_length()
        while farm.running() < width and (shard := self._next(least << min(self._doublings, fair))):
            farm.start(shard)
        return any(result for _, result in outcomes)

    def _next(self, length: int) -> EnumerationShard | None:
        units = self._queue.lease(length)
        return EnumerationShard(units, self._spectrum, self._widenings) if units else None

    def _release(self, shard: EnumerationShard) -> None:
        self._queue.release(shard.units)
        self._doublings = 0  # a slower device may be next

    def _complete(
        self, shard: EnumerationShard, result: ShardResult, least: int, seconds: float
    ) -> None:
        if result.states is not self._spectrum.ranking[0]:  # they come from another process
            self._spectrum.offer(result.states)
        self._queue.complete(shard.units)
        self._widenings = max(self._widenings, result.widenings)
        expected = result.seconds * (least << self._doublings) / len(shard.units)
        if expected < self._parameters.doubles_below * seconds:
            self._doublings += 1
        elif expected > self._parameters.halves_above * seconds and self._doublings:
            self._doublings -= 1


def search_units(qubo: IntegerQubo, spectrum: Spectrum, resources: Resources, units: range) -> None:
    if resources.on_gpu:
        _on_gpu(qubo, spectrum, resources, units)
        return
    blocks = BlockEnumerator(qubo, spectrum, UNIT_BITS, resources.abandon_if_late)
    for at in range(0, len(units), resources.threads):
        if at:
            resources.check_time()
        resources.parallel_map(blocks.search, units[at : at + resources.threads])


def _on_gpu(qubo: IntegerQubo, spectrum: Spectrum, resources: Resources, units: range) -> None:
    """The GPU finds each block's lowest energy. The few that matter are searched again here."""
    from chap.kernels.cuda.qubo.enumeration import MOST_BLOCKS, BlockMinima

    blocks = BlockEnumerator(qubo, spectrum, GPU_BLOCK_BITS, resources.abandon_if_late)
    shift = UNIT_BITS - GPU_BLOCK_BITS
    minima = BlockMinima(*padded(qubo, GPU_BLOCK_BITS), width_for(qubo, GPU_WIDTHS))
    ends = units.start << shift, min(units.stop << shift, blocks.count)
    for first, count in aligned_pieces(*ends, MOST_BLOCKS):
        lowest = minima.of(first, count)
        promising = np.flatnonzero(lowest <= spectrum.threshold(qubo))
        for block in promising[np.argsort(lowest[promising], kind="stable")].tolist():
            if lowest[block] > spectrum.threshold(qubo):
                break
            blocks.search(first + block, resources.parameters.exhaustive.gpu_block_surcharge)
            resources.check_time()


def aligned_pieces(start: int, stop: int, longest: int) -> Iterator[tuple[int, int]]:
    """Each length is a power of two and divides its start, so only the low bits vary."""
    while start < stop:
        length = min(start & -start or longest, 1 << (stop - start).bit_length() - 1, longest)
        yield start, length
        start += length
