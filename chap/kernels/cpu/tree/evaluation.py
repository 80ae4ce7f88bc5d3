"""Solves a node's LP, in as few attempts as its proof needs.

The costs are perturbed at first. Where that decides nothing but should, the exact costs follow, and
then strict tolerances. If the point is integral but for a trace that a big M magnifies, a last
attempt fixes the rounded integers.
"""

import numpy as np

from chap.kernels.cpu.idiom import inline
from chap.kernels.cpu.lp.simplex import CUT_OFF, FAILED, OPTIMAL, UNFINISHED, load_basis, load_costs
from chap.kernels.cpu.tree.blocks import holds_rounded
from chap.kernels.cpu.tree.branching import list_candidates
from chap.kernels.cpu.tree.certificates import is_weak, raised
from chap.kernels.cpu.tree.node_lp import EXACT, PERTURBED, ROUNDED, STRICT, solve
from chap.kernels.cpu.tree.nodes import ROOT
from chap.kernels.cpu.tree.state import Tree


@inline
def begin_attempt(tree: Tree, attempt: int) -> None:
    """The exact costs go on until `perturb`. A cold root is perturbed in full."""
    simplex, progress, tolerances = tree.lp.simplex, tree.progress, tree.tolerances
    primal, simplex.settings.dual_tolerance = (
        tolerances.strict if attempt == STRICT else tolerances.usual
    )
    simplex.basis.totals.primal_tolerance = primal
    least, for_each = tolerances.most_iterations
    allowed = least + for_each * simplex.lp.shape.variables
    progress.attempt, progress.last_iteration = attempt, simplex.progress.iterations + allowed


@inline
def _read_point(tree: Tree) -> None:
    """After the last attempt, the integers stay as they were, to be branched on."""
    problem, simplex, progress = tree.problem, tree.lp.simplex, tree.progress
    integers, x = problem.shape.integers, tree.lp.certificate.x
    for j in range(integers if progress.attempt == ROUNDED else 0, problem.shape.columns):
        value = simplex.basis.value[j] * simplex.lp.scale[j] if progress.is_solved else 0.0
        lower = tree.box.lower[j] if j < integers else problem.lower[j]
        x[j] = min(max(value, lower), tree.box.upper[j] if j < integers else problem.upper[j])
    list_candidates(problem, tree.branching, x)
    tree.box.counts.work += 3 * problem.shape.columns + 30 * tree.branching.tally.fractional


@inline
def _needs_attempt(tree: Tree) -> bool:
    progress, is_integral = tree.progress, tree.branching.tally.fractional == 0
    if progress.attempt == ROUNDED:
        return False
    if (
        is_integral
        and progress.is_solved
        and not holds_rounded(tree.problem, tree.lp.certificate.x)
    ):
        return True
    is_doubtful = progress.attempt == EXACT and is_weak(progress.proven, progress.objective)
    is_doubtful |= progress.attempt == PERTURBED
    matters = progress.node == ROOT or is_integral or progress.objective >= progress.limit
    return is_doubtful and matters


@inline
def solve_node(tree: Tree, work: int) -> bool:
    """Go on with the node's LP. False while there is more to do."""
    problem, lp, simplex, progress = tree.problem, tree.lp, tree.lp.simplex, tree.progress
    node, attempt = tree.nodes.all[progress.node], progress.attempt
    limit = progress.limit if attempt == PERTURBED else np.inf
    outcome, proven = solve(problem, tree.box, simplex, lp.certificate, attempt, limit, work)
    node.bound = max(node.bound, raised(proven, tree.orders.step))
    progress.is_solved, progress.proven = outcome == OPTIMAL, proven
    progress.objective = simplex.basis.totals.objective if outcome in (OPTIMAL, CUT_OFF) else np.inf
    if node.bound >= progress.cutoff:
        return True
    if outcome == UNFINISHED and simplex.progress.iterations <= progress.last_iteration:
        return False
    _read_point(tree)
    if not _needs_attempt(tree):
        return True
    if outcome in (FAILED, UNFINISHED) or attempt == STRICT:  # fixed columns then stay nonbasic
        load_basis(simplex, problem.status[:0])
    begin_attempt(tree, attempt + 1)
    load_costs(simplex, problem.objective.value[: problem.shape.columns], False, lp.random)
    return False
