"""Exhaustive search, in shards short enough for the clock, Ctrl-C and a report between them."""

from collections.abc import Iterator

import numpy as np

from chap.qubo.blocks import CPU_LOADS, Blocks, padded, width_for
from chap.qubo.effort import Effort, time_left
from chap.qubo.leaders import Leaders
from chap.qubo.rounding import Copy, Load, total, touching
from chap.qubo.terms import Numbers

CPU_BLOCK_BITS = 29
GPU_BLOCK_BITS = 25  # as in enumeration.cu
SHARD_SECONDS = 0.1
RECOVERY_EFFORT = 20  # searching a GPU block again counts as so many near misses
# Nominal states a second, to choose a method and a device by.
THREAD_RATE, GPU_RATE = 3e10, 1e13


def _load_32(linear: Numbers, pairs: Numbers) -> float:
    return total(linear, pairs) / (2**31 - 1)


def _load_16(linear: Numbers, pairs: Numbers) -> float:
    """Only the terms of a thread's six register variables are packed; the rest are 32 bits wide."""
    return max(touching(linear, pairs, 6) / (2**16 - 1), _load_32(linear, pairs))


GPU_LOADS: dict[int, Load] = {16: _load_16, 32: _load_32}


def expected_seconds(size: int, effort: Effort) -> float:
    return 2.0 ** min(size, 1000) / (GPU_RATE if effort.on_gpu else THREAD_RATE * effort.threads)


def loads(effort: Effort) -> list[Load]:
    return list((GPU_LOADS if effort.on_gpu else CPU_LOADS).values())


def search_all(copy: Copy, leaders: Leaders, effort: Effort) -> None:
    blocks = Blocks(copy, leaders, GPU_BLOCK_BITS if effort.on_gpu else CPU_BLOCK_BITS)
    shards = _on_gpu(copy, leaders, blocks, effort) if effort.on_gpu else _on_cpu(blocks, effort)
    started, done = effort.elapsed(), 0

    def progress() -> str:
        left = time_left(effort.elapsed() - started, done, blocks.count)
        return f"{100 * done / blocks.count:.3g} % of the states, {left}"

    for done in shards:
        if done < blocks.count:
            effort.check_time()
            effort.report(progress)


def _on_cpu(blocks: Blocks, effort: Effort) -> Iterator[int]:
    done = 0
    while done < blocks.count:
        shard = range(done, min(done + effort.threads, blocks.count))
        effort.side_by_side(blocks.search, shard)
        done = shard.stop
        yield done


def _on_gpu(copy: Copy, leaders: Leaders, blocks: Blocks, effort: Effort) -> Iterator[int]:
    """The GPU finds each block's lowest energy. The few that matter are searched again here."""
    from chap.kernels.cuda.enumeration import MOST_BLOCKS, BlockMinima

    minima = BlockMinima(*padded(copy, GPU_BLOCK_BITS), width_for(copy, GPU_LOADS))
    done, count = 0, 512
    while done < blocks.count:
        count, started = min(count, blocks.count - done), effort.elapsed()
        lowest = minima.of(done, count)
        was_short = effort.elapsed() - started < SHARD_SECONDS / 2
        promising = np.flatnonzero(lowest <= leaders.threshold(copy))
        for block in promising[np.argsort(lowest[promising], kind="stable")].tolist():
            if lowest[block] > leaders.threshold(copy):
                break
            blocks.search(done + block, RECOVERY_EFFORT)
            effort.check_time()
        done += count
        # A shard starts at a multiple of its length, so it differs in its low bits only.
        if was_short and count < MOST_BLOCKS and done % (2 * count) == 0:
            count *= 2
        yield done
