"""Tries the children of the candidates whose pseudocosts are not reliable yet."""

import numpy as np

from chap.kernels.cpu.containers import widen
from chap.kernels.cpu.idiom import inline
from chap.kernels.cpu.lp.simplex import CUT_OFF, OPTIMAL, UNFINISHED
from chap.kernels.cpu.tree.box import undo
from chap.kernels.cpu.tree.branching import decide, is_reliable, observe, score_of, take_best
from chap.kernels.cpu.tree.certificates import raised
from chap.kernels.cpu.tree.node_lp import PERTURBED, keep_vertex, return_to_vertex, solve
from chap.kernels.cpu.tree.nodes import NONE
from chap.kernels.cpu.tree.state import Tree, work_done


@inline
def _try_child(tree: Tree, j: int, up: bool, work: int) -> float:
    """Strong branching. Returns the gain, which is infinite if the child is proven useless."""
    problem, box, lp, progress = tree.problem, tree.box, tree.lp, tree.progress
    value, mark, gain, is_useless = lp.certificate.x[j], box.counts.trail, np.inf, True
    if decide(problem, box, j, value, up):
        outcome, proven = solve(
            problem, box, lp.simplex, lp.certificate, PERTURBED, progress.limit, work
        )
        is_useless = raised(proven, tree.orders.step) >= progress.cutoff
        is_known = outcome in (OPTIMAL, CUT_OFF, UNFINISHED)
        if is_known and not lp.simplex.basis.totals.is_first_phase:
            gain = min(lp.simplex.basis.totals.objective, progress.limit) - progress.objective
        elif not is_useless:
            gain = 0.0
        return_to_vertex(problem, lp)
    observe(tree.branching.history, j, value, up, gain, box.counts.trail - mark)
    undo(box, mark)
    return np.inf if is_useless else gain


@inline
def _trial_budget(tree: Tree) -> tuple[float, int]:
    """The work for this node's trials, and for each of them."""
    parameters, problem, progress = tree.branching.parameters, tree.problem, tree.progress
    spent, on_trials = work_done(tree) - progress.root_work, tree.branching.tally.trial_work
    allowed = parameters.free_trial_work + parameters.trial_part * spent - on_trials
    # Until there are some nodes to go by, one is taken to cost ten sweeps.
    usual = (spent - on_trials + 100 * problem.rows.start[problem.shape.rows]) / (
        progress.nodes + 10
    )
    allowed = min(allowed, parameters.most_trial_work) if tree.orders.is_thorough else 0.0
    return allowed, widen(parameters.trial_nodes * usual)


@inline
def choose_variable(tree: Tree) -> tuple[int, int]:
    """The variable, and which of its children is useless: 0, 1, or NONE."""
    branching, started = tree.branching, work_done(tree)
    allowed, trial_work = _trial_budget(tree)
    chosen, useless, highest, misses, has_vertex = NONE, NONE, -1.0, 0, False
    while branching.tally.fractional and misses < branching.parameters.lookahead:
        j, score = take_best(branching)
        is_spent = work_done(tree) - started >= allowed
        if not is_spent and not is_reliable(branching, j):
            if not has_vertex:
                keep_vertex(tree.problem, tree.lp)
            has_vertex, down, gain = True, 0.0, 0.0
            for up in range(2):
                if useless == NONE:
                    down, gain = gain, _try_child(tree, j, up == 1, trial_work)
                    useless = up if gain == np.inf else NONE
            score = score_of(branching, j, down, gain)
        misses += 1
        if score > highest or chosen == NONE or useless != NONE:
            chosen, highest, misses = j, score, 0
        if is_spent or useless != NONE:
            break
    branching.tally.trial_work += work_done(tree) - started
    return chosen, useless
