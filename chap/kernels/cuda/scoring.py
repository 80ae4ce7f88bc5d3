"""Launchers of the scoring kernels. They are independent, so all can run side by side."""

import math
from collections.abc import Callable

import cupy as cp
import numpy as np

from chap.arrays import Ints
from chap.kernels.cpu.problem import Problem
from chap.kernels.cuda.runtime import BLOCK, launch
from chap.kernels.cuda.state import LANES, State, upload

Launcher = Callable[[], None]

TILE = 1024
LARGEST_GROUP = 64  # one thread walks it
TEAM_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256, 512, TILE)
_NONZERO = np.dtype([("value", np.float64), ("row", np.int32), ("column", np.int32)])
_SUMMED_STEP_BYTES, _BASE_BYTES = 16, 8


def flip_scorer(problem: Problem, state: State) -> Launcher:
    """It adds to the binaries' scores, which `clear_flip_scores` must have set to zero."""
    rows = problem.rows
    of_binary = rows.other < problem.binaries
    nonzeros = np.zeros(math.ceil(np.count_nonzero(of_binary) / BLOCK) * BLOCK, _NONZERO)
    used = nonzeros[: np.count_nonzero(of_binary)]
    used["value"], used["column"] = rows.value[of_binary], rows.other[of_binary]
    used["row"] = np.repeat(np.arange(state.rows), problem.binary_end - rows.start[:-1])
    on_device, count = upload(nonzeros), len(nonzeros)
    return lambda: launch(
        "flips.cu", "score_flips", count, *state.structs, on_device, height=state.groups
    )


def clear_flip_scores(state: State) -> None:
    if state.binaries:
        state.score.data.memset_async(0, state.score[: state.binaries].nbytes)


def swap_scorer(problem: Problem, state: State, groups: Ints | None) -> Launcher:
    """It must run after all other scoring."""
    groups = np.zeros(0, np.int64) if groups is None else groups
    groups = groups[np.diff(problem.rows.start)[groups] <= LARGEST_GROUP]
    arguments = (*state.structs, upload(groups.astype(np.int32)), len(groups))
    threads = len(groups) * LANES
    return lambda: launch("swaps.cu", "credit_swaps", threads, *arguments, height=state.groups)


def step_counts(problem: Problem) -> Ints:
    """The length of the vector that each variable's best shift sorts."""
    neighbours = 2 * (np.arange(len(problem.cost)) < problem.integers)
    counts: Ints = neighbours + np.diff(problem.columns.start)
    return counts + np.isfinite(problem.lower) + np.isfinite(problem.upper)


def shift_scorers(problem: Problem, state: State) -> list[Launcher]:
    """One for each class of length that occurs."""
    columns = np.arange(problem.binaries, state.columns)
    steps = step_counts(problem)[columns]
    classes = np.searchsorted(TEAM_WIDTHS, steps)
    return [
        team_scorer(state, columns[classes == kind], TEAM_WIDTHS[kind])
        if kind < len(TEAM_WIDTHS)
        else _grid_scorer(state, columns[classes == kind], steps[classes == kind])
        for kind in np.unique(classes)
    ]


def team_scorer(state: State, columns: Ints, width: int, block: int = BLOCK) -> Launcher:
    arguments = (*state.structs, upload(columns.astype(np.int32)), len(columns))
    threads, block = len(columns) * LANES * width, max(width, block)
    return lambda: launch(
        "shifts.cu", f"best_shift_{width}", threads, *arguments, height=state.groups, block=block
    )


def _grid_scorer(state: State, columns: Ints, steps: Ints) -> Launcher:
    counts = -(-steps // TILE)
    per_column = np.column_stack([columns, np.cumsum(counts) - counts, counts])
    tiles, total = upload(np.repeat(per_column, counts, axis=0).astype(np.int32)), int(counts.sum())
    slots = total * state.count
    buffers = [cp.empty(slots * TILE * _SUMMED_STEP_BYTES, np.uint8) for _ in range(2)]
    bases = cp.empty(slots * _BASE_BYTES, np.uint8)

    def over_tiles(name: str, *arguments: object) -> None:
        launch("shifts.cu", name, total * TILE, *arguments, height=state.count, block=TILE)

    def score() -> None:
        runs, merged = buffers
        over_tiles("sort_tiles", *state.structs, tiles, runs, bases)
        for doublings in range(int(counts.max() - 1).bit_length()):
            over_tiles("merge_runs", tiles, runs, merged, TILE << doublings)
            runs, merged = merged, runs
        over_tiles("pick_from_tiles", *state.structs, tiles, runs, bases)

    return score
