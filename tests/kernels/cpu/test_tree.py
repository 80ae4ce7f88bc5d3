"""The tree's safe steps, run as plain Python against enumeration and rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import chap
from chap.heuristics.components import Components, Partition
from chap.kernels.cpu.tree import nodes as queue
from chap.kernels.cpu.tree.blocks import load_block
from chap.kernels.cpu.tree.box import enqueue, propagate, undo
from chap.kernels.cpu.tree.certificates import dual_bound, fix_by_reduced_cost
from chap.kernels.cpu.tree.state import new_tree
from tests import reference


def at_root(seed):
    """The tree, and all solutions, of a model of one block with decimals."""
    random = np.random.default_rng(seed)
    matrix = random.integers(1, 10, (3, 5)) * random.choice([-1, 1], (3, 5)) / 7
    activity = matrix @ random.integers(0, 3, 5)
    model = chap.Model(
        random.normal(size=5), matrix, row_lower=activity - random.choice([1, np.inf], 3),
        row_upper=activity + 0.3, upper=2, integer=True,
    )  # fmt: skip
    tree = new_tree(3, 5, 15, random)
    load_block(tree.problem, Components(Partition(reference.space_of(model).program)).blocks, 0)
    tree.box.lower[:], tree.box.upper[:] = 0, 2
    return tree, np.array(reference.feasible_points(model)), random


def cost_of(tree, x):
    return sum(Fraction(c) * int(v) for c, v in zip(tree.problem.objective.value, x, strict=True))


def is_inside(box, points):
    return ((box.lower <= points) & (points <= box.upper)).all()


@pytest.mark.parametrize("seed", range(20))
def test_propagation_keeps_every_solution_and_is_undone(seed):
    tree, points, _ = at_root(seed)
    for row in range(3):
        enqueue(tree.box, row)
    assert propagate(tree.problem, tree.box, True)
    assert is_inside(tree.box, points)
    undo(tree.box, 0)
    assert (tree.box.lower.tolist(), tree.box.upper.tolist()) == ([0] * 5, [2] * 5)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("size", [1e-3, 1, 1e12, np.nan])
def test_false_certificates_prove_nothing_false(seed, size):
    tree, points, random = at_root(seed)
    problem, box, certificate = tree.problem, tree.box, tree.lp.certificate
    certificate.duals[:] = size * random.normal(size=3)
    assert dual_bound(problem, box, certificate, 0.0, 1.0) <= 0
    bound, costs = (
        dual_bound(problem, box, certificate, 1.0, 1.0),
        [cost_of(tree, x) for x in points],
    )
    assert bound <= min(costs)
    limit = float(min(costs)) + 0.2
    assert fix_by_reduced_cost(problem, box, certificate.reduced_cost, limit - bound)
    assert is_inside(box, points[[cost <= limit for cost in costs]])


@pytest.mark.parametrize("most_nodes", [5, 1000])
def test_each_node_is_visited_once_and_then_freed(most_nodes):
    random, visits = np.random.default_rng(0), 0
    nodes = queue.new_nodes(queue.NodeParameters(most_nodes, deepest=7, plunge_leaves=2))
    queue.plant(nodes, 0.0)
    index = queue.ROOT
    while index != queue.NONE:
        node, visits = nodes.all[index], visits + 1
        node.bound += random.random()
        is_leaf = node.depth == 7
        for up in () if is_leaf else (False, True):
            queue.stack_child(nodes, index, 0, 0.5, up, 0.0, 0.5)
        queue.release(nodes, index)
        index = queue.take_next(nodes, 100.0, is_leaf)
    assert (visits, nodes.counts.alive, nodes.counts.closed) == (2**8 - 1, 0, 1)
