"""One round of all separators, at the optimal vertex of the tree's root."""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import add, clear, entries, widen
from chap.kernels.cpu.cuts.aggregation import Aggregation, cut_from_path, cut_from_row, find_bounds
from chap.kernels.cpu.cuts.covers import Knapsack, cut_by_cover
from chap.kernels.cpu.cuts.implications import Conflicts, cut_by_cliques, probe
from chap.kernels.cpu.cuts.mir import Cuts, Lp, add_row, clear_base, nearer_side
from chap.kernels.cpu.cuts.paths import Flows, cut_by_path, find_switches
from chap.kernels.cpu.idiom import inline, kernel
from chap.kernels.cpu.lp.lu import btran
from chap.kernels.cpu.lp.simplex import Simplex
from chap.kernels.cpu.tree.blocks import Problem
from chap.kernels.cpu.tree.box import Box
from chap.runtime.arrays import Ints

NOISE = 1e-10  # a row's weight so small beside the largest is dropped


class Effort:
    """The work that each separator may take."""

    paths: int
    flows: int
    tableau: int
    covers: int
    probing: int
    lifting: int


class Separators(NamedTuple):
    aggregation: Aggregation
    flows: Flows
    knapsack: Knapsack
    conflicts: Conflicts
    rows: Ints  # to start from, in this order
    fractional: Ints  # likewise, the basic integers
    effort: Effort


@inline
def _sum_tableau_row(lp: Lp, simplex: Simplex, aggregation: Aggregation, j: int) -> None:
    """The sum of rows in which j is the only basic column. Its rounding is Gomory's mixed cut."""
    inverse, scale, largest = simplex.inverse_row, simplex.lp.scale, 0.0
    clear(inverse)
    add(inverse, simplex.basis.place[j], 1.0)
    btran(simplex.factors, inverse, True)
    for i in inverse.touched[: inverse.size[0]]:
        largest = max(largest, abs(inverse.value[i]))
    clear_base(aggregation.path)
    for i in inverse.touched[: inverse.size[0]]:
        if abs(inverse.value[i]) > NOISE * largest and abs(nearer_side(lp, widen(i))[0]) < np.inf:
            weight = inverse.value[i] * scale[j] / scale[len(lp.x) + i]
            add_row(lp, aggregation.path, widen(i), weight)


@kernel
def separate(
    lp: Lp, simplex: Simplex, problem: Problem, box: Box, separators: Separators, cuts: Cuts
) -> int:
    """Returns the work."""
    aggregation, effort = separators.aggregation, separators.effort
    path, trial, before = aggregation.path.totals, aggregation.trial.totals, box.counts.work
    path.work = trial.work = cover_work = 0
    for row in separators.rows:
        if cover_work < effort.covers and row < lp.own_rows:
            cut_by_cover(lp, separators.knapsack, row, -nearer_side(lp, row)[1], cuts)
            cover_work += 10 * len(entries(lp.rows, row))
    probe(lp, problem, box, separators.conflicts, effort.probing, cuts)
    cut_by_cliques(lp, problem, box, separators.conflicts, effort.lifting, cuts)
    find_bounds(lp, aggregation, lp.own_rows)
    find_switches(lp, separators.flows)
    for row in separators.rows:
        for turn in range(2):
            if path.work + trial.work < effort.flows and row < lp.own_rows:
                cut_by_path(lp, aggregation, separators.flows, row, 1.0 - 2 * turn, cuts)
    find_bounds(lp, aggregation, len(lp.activity))
    stop = path.work + trial.work + effort.paths
    for row in separators.rows:
        if path.work + trial.work < stop:
            cut_from_row(lp, aggregation, row, cuts)
    stop = path.work + trial.work + effort.tableau
    for j in separators.fractional:
        if path.work + trial.work < stop and simplex.basis.place[j] >= 0:
            _sum_tableau_row(lp, simplex, aggregation, j)
            cut_from_path(lp, aggregation, np.float64(1), cuts)
    probing_work = box.counts.work - before + len(separators.conflicts.literals) ** 2
    return len(lp.columns.value) + path.work + trial.work + cover_work + probing_work
