"""LP-based branch and bound over the open blocks of a program, one after the other.

A node is pruned only by propagation, or by a bound that its LP's duals prove.
"""

import numpy as np

from chap.kernels.cpu.containers import copy_into, widen
from chap.kernels.cpu.idiom import inline, kernel, subroutine
from chap.kernels.cpu.lp.simplex import BASIC, load_basis, load_costs, save_basis
from chap.kernels.cpu.tree.blocks import Blocks, has_cuts, keep_basis, keep_if_solution, load_block
from chap.kernels.cpu.tree.box import enqueue, propagate, propagate_row, undo
from chap.kernels.cpu.tree.branching import decide, forget, last_resort, observe
from chap.kernels.cpu.tree.certificates import (
    WEAK_RELATIVE_GAP,
    dual_bound,
    fix_by_reduced_cost,
    raised,
    step_margin,
)
from chap.kernels.cpu.tree.evaluation import begin_attempt, solve_node
from chap.kernels.cpu.tree.node_lp import PERTURBED, load_lp, perturb
from chap.kernels.cpu.tree.nodes import (
    NONE,
    ROOT,
    least_bound,
    plant,
    release,
    stack_child,
    take_next,
)
from chap.kernels.cpu.tree.state import (
    BRANCHING,
    CUTTING,
    DONE,
    ENTERING,
    LOADING,
    NEXT_BLOCK,
    SOLVING,
    Orders,
    Progress,
    Tree,
    work_done,
)
from chap.kernels.cpu.tree.strong_branching import choose_variable


@subroutine
def _lower_cutoff(progress: Progress, orders: Orders, value: float) -> None:
    margin = orders.margin + WEAK_RELATIVE_GAP * abs(value) if value < np.inf else 0.0
    cutoff = progress.cutoff = progress.limit = min(progress.cutoff, orders.ceiling, value - margin)
    if orders.step and abs(cutoff) < np.inf:
        below = (np.ceil(cutoff / orders.step) - 1) * orders.step
        progress.limit = min(cutoff, below + 2 * step_margin(below))


@inline
def _start_block(tree: Tree, blocks: Blocks) -> None:
    problem, box, progress = tree.problem, tree.box, tree.progress
    load_block(problem, blocks, progress.block)
    for j in range(problem.shape.columns):
        box.lower[j], box.upper[j] = problem.lower[j], problem.upper[j]
    box.counts.trail = progress.nodes = 0
    box.counts.work += 1000 + 10 * problem.rows.start[problem.shape.rows]
    plant(tree.nodes, blocks.bound[progress.block])
    forget(tree.branching, problem.shape.integers)
    progress.cutoff = progress.unsettled = np.inf
    progress.proven = -np.inf
    _lower_cutoff(progress, tree.orders, blocks.value[progress.block])
    progress.node, progress.wants_cuts = ROOT, tree.orders.is_thorough


@inline
def _enter(tree: Tree) -> bool:
    """Move the box to the node, from its deepest ancestor on the path. False if it is empty."""
    problem, box, nodes, progress = tree.problem, tree.box, tree.nodes, tree.progress
    counts, index, depth = nodes.counts, progress.node, nodes.all[progress.node].depth
    is_outdated = progress.limit < progress.root_limit
    counts.on_path = 1 if is_outdated else counts.on_path
    level = depth
    while level >= counts.on_path or nodes.path[level] != index:
        nodes.path[level], index, level = index, nodes.all[index].parent, level - 1
    undo(box, nodes.trail[level])
    holds, counts.on_path = True, level + 1
    if is_outdated:
        progress.root_limit, room = progress.limit, progress.limit - progress.root_proven
        holds = propagate_row(problem, box, problem.objective, widen(0), 1.0, progress.limit)
        holds = fix_by_reduced_cost(problem, box, tree.root_reduced_cost, room if holds else -1.0)
        box.counts.trail = 0
    while holds and level < depth:
        level += 1
        node = nodes.all[nodes.path[level]]
        holds = decide(problem, box, node.variable, node.value, node.up)
        nodes.trail[level], counts.on_path = box.counts.trail, level + holds
        progress.implied = box.counts.trail - nodes.trail[level - 1]
    return holds


@inline
def _branch(tree: Tree, blocks: Blocks) -> None:
    """Give the node its children, unless it turns out to need none."""
    problem, box, nodes, progress = tree.problem, tree.box, tree.nodes, tree.progress
    node, certificate = nodes.all[progress.node], tree.lp.certificate
    j, value, useless = NONE, 0.0, NONE
    if progress.is_solved and tree.branching.tally.fractional:
        room = progress.limit - progress.proven
        if room < np.inf and not fix_by_reduced_cost(problem, box, certificate.reduced_cost, room):
            return
        j, useless = choose_variable(tree)
        value = certificate.x[j]
    else:
        if keep_if_solution(problem, certificate.x, blocks, progress.block):
            progress.solutions += 1
            blocks.is_vertex[progress.block] = progress.is_solved and not has_cuts(problem)
            _lower_cutoff(progress, tree.orders, blocks.value[progress.block])
        by_bounds = dual_bound(problem, box, certificate, 1.0, 0.0)
        node.bound = max(node.bound, raised(by_bounds, tree.orders.step))
        if node.bound >= progress.cutoff:
            return
        j, value = last_resort(problem, box, certificate.x)
    if (
        j == NONE
        or node.depth == nodes.parameters.deepest
        or len(nodes.all) - nodes.counts.alive < 2
    ):
        progress.unsettled = min(progress.unsettled, node.bound)
        return
    box.counts.trail *= node.depth > 0  # the root's changes are for good
    nodes.trail[node.depth] = box.counts.trail
    is_up_first = value - np.floor(value) > tree.branching.parameters.up_first_above
    part = 0.5 if useless == NONE else 1.0
    for turn in range(2):
        up = is_up_first == (turn == 1)
        if widen(up) != useless:
            stack_child(nodes, progress.node, j, value, up, progress.objective, part)


@inline
def _learn(tree: Tree, objective: float) -> None:
    node, progress = tree.nodes.all[tree.progress.node], tree.progress
    if progress.node != ROOT and node.parent_objective < np.inf:
        gain = objective - node.parent_objective
        observe(tree.branching.history, node.variable, node.value, node.up, gain, progress.implied)


@inline
def _note_bound(tree: Tree, blocks: Blocks) -> None:
    """What has been pruned holds no solution below the cutoff."""
    progress = tree.progress
    least = min(least_bound(tree.nodes), progress.unsettled, progress.cutoff)
    if progress.node != NONE:
        least = min(least, tree.nodes.all[progress.node].bound)
    bound = raised(least, tree.orders.step)
    blocks.bound[progress.block] = max(blocks.bound[progress.block], bound)


@inline
def _load_root(tree: Tree) -> bool:
    """With the problem's rows and basis as they now are. False if the box is empty."""
    problem, box, lp, progress = tree.problem, tree.box, tree.lp, tree.progress
    load_lp(problem, lp.simplex, lp.is_left_out)
    begin_attempt(tree, PERTURBED)
    is_cold = True
    for j in range(problem.shape.columns):
        is_cold &= problem.status[j] != BASIC
    load_costs(lp.simplex, problem.objective.value[: problem.shape.columns], is_cold, lp.random)
    load_basis(lp.simplex, problem.status)
    for row in range(problem.shape.own_rows):
        enqueue(box, row)
    holds = propagate_row(problem, box, problem.objective, widen(0), 1.0, progress.limit)
    return propagate(problem, box, holds)


@inline
def _end_root(tree: Tree, blocks: Blocks) -> None:
    problem, progress = tree.problem, tree.progress
    save_basis(tree.lp.simplex, problem.status)
    if progress.is_solved and not has_cuts(problem):
        keep_basis(problem, blocks, progress.block)
    copy_into(tree.root_reduced_cost, tree.lp.certificate.reduced_cost[: problem.shape.columns])
    progress.root_proven = progress.proven if progress.is_solved else -np.inf
    progress.root_limit, progress.root_work = progress.limit, work_done(tree)
    tree.box.counts.trail = 0


@kernel
def search(tree: Tree, blocks: Blocks, work: int) -> None:
    """Go on for about so much work, or until the stage is CUTTING or DONE."""
    progress, nodes, stop = tree.progress, tree.nodes, work_done(tree) + work
    if progress.stage not in (NEXT_BLOCK, DONE):
        _lower_cutoff(progress, tree.orders, blocks.value[progress.block])
    while work_done(tree) < stop and progress.stage not in (CUTTING, DONE):
        stage, is_over = progress.stage, False
        if stage == NEXT_BLOCK:
            if progress.block == len(blocks.is_open):
                progress.stage = DONE
            elif blocks.is_open[progress.block]:
                _start_block(tree, blocks)
                progress.stage = LOADING
            else:
                progress.block += 1
        elif stage == LOADING:
            is_over, progress.stage = not _load_root(tree), SOLVING
        elif stage == ENTERING:
            is_over, progress.stage = not _enter(tree), SOLVING
            begin_attempt(tree, PERTURBED)
            if is_over:
                _learn(tree, np.inf)
        elif stage == SOLVING:
            if solve_node(tree, stop - work_done(tree)):
                is_over = nodes.all[progress.node].bound >= progress.cutoff
                _learn(tree, progress.objective)
                if progress.node == ROOT:
                    _end_root(tree, blocks)
                progress.stage = CUTTING if progress.wants_cuts else BRANCHING
                if progress.attempt != PERTURBED and progress.is_solved:
                    perturb(tree.lp.simplex, tree.box, tree.lp.random)
        else:
            _branch(tree, blocks)
            is_over = True
        if is_over:
            is_leaf = nodes.all[progress.node].children == 0
            release(nodes, progress.node)
            progress.node = take_next(nodes, progress.cutoff, is_leaf)
            progress.nodes += 1
            progress.stage, progress.wants_cuts = ENTERING, False
            is_late = is_leaf and work_done(tree) - progress.root_work > tree.orders.block_work
            if progress.node == NONE or is_late:
                _note_bound(tree, blocks)
                blocks.is_open[progress.block] = progress.node != NONE
                progress.stage = DONE if blocks.bound[progress.block] == np.inf else NEXT_BLOCK
                progress.block += progress.stage == NEXT_BLOCK
    if progress.stage not in (NEXT_BLOCK, DONE):
        _note_bound(tree, blocks)
