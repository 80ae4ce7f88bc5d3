"""Launchers of the scoring kernels. They are independent, so all can run side by side."""

import itertools
import math
from collections.abc import Callable

import cupy as cp
import numpy as np

from chap.kernels.cpu.mip import MipArrays
from chap.kernels.cuda.climbers.layout import TILE, Base, Nonzero, SummedStep, Tile
from chap.kernels.cuda.climbers.state import State
from chap.kernels.cuda.layout import BLOCK
from chap.kernels.cuda.runtime import launch
from chap.kernels.cuda.structs import LANES, dtype_of
from chap.kernels.cuda.upload import upload, upload_structs
from chap.runtime.arrays import Ints

Launcher = Callable[[], None]

ITERATIONS_PER_GRAPH = 24
LARGEST_GROUP = 64  # one thread walks it
TEAM_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256, 512, TILE)


def flip_scorer(mip: MipArrays, state: State) -> Launcher:
    """It adds to the binaries' scores, which `clear_flip_scores` must have set to zero."""
    rows = mip.rows
    of_binary = rows.other < mip.binaries
    nonzeros = np.zeros(math.ceil(np.count_nonzero(of_binary) / BLOCK) * BLOCK, dtype_of(Nonzero))
    used = nonzeros[: np.count_nonzero(of_binary)]
    used["value"], used["column"] = rows.value[of_binary], rows.other[of_binary]
    used["row"] = np.repeat(np.arange(state.rows), mip.binary_end - rows.start[:-1])
    on_device, count = upload_structs(nonzeros), len(nonzeros)
    return lambda: launch(
        "climbers/flips.cu", "score_flips", count, *state.structs, on_device, height=state.groups
    )


def clear_flip_scores(state: State) -> None:
    if state.binaries:
        scores = state.arrays.score[: state.binaries]
        scores.data.memset_async(0, scores.nbytes)


def swap_scorer(mip: MipArrays, state: State, groups: Ints | None) -> Launcher:
    """It must run after all other scoring."""
    groups = np.zeros(0, np.int64) if groups is None else groups
    groups = groups[np.diff(mip.rows.start)[groups] <= LARGEST_GROUP]
    arguments = (*state.structs, upload(groups, np.int32), len(groups))
    threads = len(groups) * LANES
    return lambda: launch(
        "climbers/swaps.cu", "credit_swaps", threads, *arguments, height=state.groups
    )


def step_counts(mip: MipArrays) -> Ints:
    """The length of the vector that each variable's best shift sorts."""
    neighbours = 2 * (np.arange(len(mip.cost)) < mip.integers)
    counts: Ints = neighbours + np.diff(mip.columns.start)
    return counts + np.isfinite(mip.lower) + np.isfinite(mip.upper)


def shift_scorers(mip: MipArrays, state: State, most_steps: float) -> list[list[Launcher]]:
    """The launchers of each iteration, in a cycle whose length divides `ITERATIONS_PER_GRAPH`.

    Sorting a long column takes far longer than all else. So if the long ones have more than
    `most_steps` in all, they take turns, as in the simplex method's partial pricing.
    """
    columns, steps = np.arange(mip.binaries, state.columns), step_counts(mip)
    short, long = columns[steps[columns] <= LANES], columns[steps[columns] > LANES]
    needed = min(steps[long].sum() / most_steps, len(long), ITERATIONS_PER_GRAPH)
    turns = next(n for n in itertools.count(1) if n >= needed and ITERATIONS_PER_GRAPH % n == 0)
    always, long = _by_length(state, short, steps), long[np.argsort(steps[long])]
    return [
        always + _by_length(state, part, steps) + [_passer(state, np.setdiff1d(long, part))]
        for part in (long[turn::turns] for turn in range(turns))
    ]


def _by_length(state: State, columns: Ints, steps: Ints) -> list[Launcher]:
    """A launcher for each class of length that occurs."""
    classes = np.searchsorted(TEAM_WIDTHS, steps[columns])
    parts = {kind: columns[classes == kind] for kind in np.unique(classes)}
    return [
        team_scorer(state, part, TEAM_WIDTHS[kind])
        if kind < len(TEAM_WIDTHS)
        else _grid_scorer(state, part, steps[part])
        for kind, part in parts.items()
    ]


def _passer(state: State, columns: Ints) -> Launcher:
    arguments = (*state.structs, upload(columns, np.int32), len(columns))
    threads = len(columns) * LANES
    return lambda: launch(
        "climbers/shifts.cu", "pass_over", threads, *arguments, height=state.groups
    )


def team_scorer(state: State, columns: Ints, width: int, block: int = BLOCK) -> Launcher:
    arguments = (*state.structs, upload(columns, np.int32), len(columns))
    threads, block = len(columns) * LANES * width, max(width, block)
    return lambda: launch(
        "climbers/shifts.cu",
        f"best_shift_{width}",
        threads,
        *arguments,
        height=state.groups,
        block=block,
    )


def _grid_scorer(state: State, columns: Ints, steps: Ints) -> Launcher:
    counts = -(-steps // TILE)
    per_column = np.rec.fromarrays([columns, np.cumsum(counts) - counts, counts], dtype_of(Tile))
    tiles, total = upload_structs(np.repeat(per_column, counts)), int(counts.sum())
    slots = total * state.count
    buffers = [cp.empty(slots * TILE * dtype_of(SummedStep).itemsize, np.uint8) for _ in range(2)]
    bases = cp.empty(slots * dtype_of(Base).itemsize, np.uint8)

    def over_tiles(name: str, *arguments: object) -> None:
        launch("climbers/shifts.cu", name, total * TILE, *arguments, height=state.count, block=TILE)

    def score() -> None:
        runs, merged = buffers
        over_tiles("sort_tiles", *state.structs, tiles, runs, bases)
        for doublings in range(int(counts.max() - 1).bit_length()):
            over_tiles("merge_runs", tiles, runs, merged, TILE << doublings)
            runs, merged = merged, runs
        over_tiles("pick_from_tiles", *state.structs, tiles, runs, bases)

    return score
