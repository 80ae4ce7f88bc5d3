"""A node's LP, and the bound that its duals prove."""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import Random, add, clear, random_between
from chap.kernels.cpu.idiom import inline, subroutine
from chap.kernels.cpu.lp.lu import btran
from chap.kernels.cpu.lp.scaled import load_matrix
from chap.kernels.cpu.lp.simplex import (
    FAILED,
    INFEASIBLE,
    LEAST_MAGNITUDE,
    Simplex,
    load_basis,
    load_bounds,
    save_basis,
    set_bounds,
    solve_lp,
)
from chap.kernels.cpu.tree.blocks import Problem
from chap.kernels.cpu.tree.box import Box
from chap.kernels.cpu.tree.certificates import DRIFT, Certificate, dual_bound, is_weak
from chap.runtime.arrays import Flags, Floats

PERTURBED, EXACT, STRICT, ROUNDED = range(4)  # the attempts at a node's LP

NOISE = 1e-11  # a dual so small beside the largest is dropped
MAGNIFIED = 2.0**50  # or the solve would drop such residuals as noise


class NodeLp(NamedTuple):
    simplex: Simplex
    certificate: Certificate
    weight: Floats  # of the edges at the basis that is kept in the problem
    is_left_out: Flags  # no row is
    random: Random


@inline
def load_lp(problem: Problem, simplex: Simplex, is_left_out: Flags) -> None:
    lp, shape = simplex.lp, problem.shape
    load_matrix(lp, problem.rows, is_left_out[: shape.rows], shape.columns)
    for j in range(shape.columns):
        load_bounds(lp, j, problem.lower[j], problem.upper[j])
    for i in range(shape.rows):
        load_bounds(lp, shape.columns + i, problem.row_lower[i], problem.row_upper[i])


@inline
def perturb(simplex: Simplex, box: Box, random: Random) -> None:
    """Against stalling: hold the nonbasic columns more firmly at their bounds.

    The duals stay as they are. A column that lacks a bound would spoil their later certificates.
    """
    lp, basis, total = simplex.lp, simplex.basis, 0.0
    for j in range(lp.shape.columns):
        total += abs(lp.cost[j])
    least = LEAST_MAGNITUDE * (total / lp.shape.columns if total else 1.0)
    for j in range(lp.shape.columns):
        if basis.place[j] < 0:
            noise = simplex.settings.perturbation * random_between(random, (0.1, 1.0))
            noise *= abs(lp.cost[j]) + least
            noise /= np.sqrt(max((box.upper[j] - box.lower[j]) / lp.scale[j], 1.0))
            noise *= 1 if basis.value[j] == lp.lower[j] else -1
            basis.cost[j] += noise
            basis.reduced_cost[j] += noise


@inline
def keep_vertex(problem: Problem, lp: NodeLp) -> None:
    save_basis(lp.simplex, problem.status)
    for v in range(lp.simplex.lp.shape.variables):
        lp.weight[v] = lp.simplex.basis.weight[v]


@inline
def return_to_vertex(problem: Problem, lp: NodeLp) -> None:
    load_basis(lp.simplex, problem.status)
    for v in range(lp.simplex.lp.shape.variables):
        lp.simplex.basis.weight[v] = lp.weight[v]


@inline
def _refine(problem: Problem, simplex: Simplex, certificate: Certificate, sign: float) -> None:
    """Iterative refinement: the price of a basic column without bounds must cancel its cost."""
    lp, vector = simplex.lp, simplex.column
    for p in range(problem.shape.rows):
        j = simplex.basis.basic[p]
        if (
            j < problem.shape.columns
            and 0 < abs(certificate.residual[j]) < DRIFT * certificate.size[j]
        ):
            add(vector, p, sign * MAGNIFIED * certificate.residual[j] * lp.scale[j])
    btran(simplex.factors, vector, False)
    for i in vector.touched[: vector.size[0]]:
        if certificate.duals[i] != 0:
            certificate.duals[i] += (
                vector.value[i] / MAGNIFIED / lp.scale[problem.shape.columns + i]
            )
    clear(vector)


@subroutine
def solve(
    problem: Problem,
    box: Box,
    simplex: Simplex,
    certificate: Certificate,
    attempt: int,
    limit: float,
    work: int,
) -> tuple[int, float]:
    """The simplex's outcome, and the proven bound. The LP implies the continuous bounds."""
    lp, basis, shape = simplex.lp, simplex.basis, problem.shape
    for j in range(shape.integers):
        lower, upper = box.lower[j], box.upper[j]
        if attempt == ROUNDED:
            lower = upper = np.rint(certificate.x[j])
        if lower != lp.lower[j] * lp.scale[j] or upper != lp.upper[j] * lp.scale[j]:
            set_bounds(simplex, j, lower, upper)
    box.counts.work += 300 + shape.integers + 2 * shape.rows
    outcome, duals, largest = solve_lp(simplex, limit, work), certificate.duals, 0.0
    for i in range(shape.rows):
        v = shape.columns + i
        # Without the shifts of the costs, a logical's reduced cost is its row's dual.
        dual = basis.reduced_cost[v] - basis.cost[v] if basis.place[v] < 0 else 0.0
        duals[i] = simplex.inverse_row.value[i] if outcome == INFEASIBLE else dual
        largest = max(largest, abs(duals[i]))
    for i in range(shape.rows):
        duals[i] *= (abs(duals[i]) > NOISE * largest) / lp.scale[shape.columns + i]
    is_ray = outcome == INFEASIBLE
    for turn in range(4 if is_ray else 2):  # a ray may have either sign
        if turn & 1 and outcome != FAILED:
            _refine(problem, simplex, certificate, 1.0 - (turn & 2))
        bound = dual_bound(problem, box, certificate, 1.0 - is_ray, 1.0 - (turn & 2))
        if is_ray and bound > 0:
            for i in range(shape.rows):
                duals[i] *= 1.0 - (turn & 2)
            return outcome, np.inf
        is_final = attempt == PERTURBED or turn == 1 or not is_weak(bound, basis.totals.objective)
        if not is_ray and bound > -np.inf and is_final:
            return outcome, bound
    return outcome, -np.inf
