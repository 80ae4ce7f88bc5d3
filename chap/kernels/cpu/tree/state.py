"""All that a tree holds between two calls."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import random_state
from chap.kernels.cpu.idiom import as_record, inline, record
from chap.kernels.cpu.lp.simplex import SimplexParameters, new_simplex
from chap.kernels.cpu.tree.blocks import Problem, new_problem
from chap.kernels.cpu.tree.box import Box, new_box
from chap.kernels.cpu.tree.branching import Branching, BranchingParameters, new_branching
from chap.kernels.cpu.tree.certificates import new_certificate
from chap.kernels.cpu.tree.node_lp import NodeLp
from chap.kernels.cpu.tree.nodes import NodeParameters, Nodes, new_nodes
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Parameters, Positive

# What comes next. `search` returns at CUTTING, for its caller to change the rows and go on with
# LOADING, or else with BRANCHING. It also returns at DONE: after the last block, or at one that
# has no solution.
NEXT_BLOCK, LOADING, ENTERING, SOLVING, CUTTING, BRANCHING, DONE = range(7)


@dataclass(frozen=True)
class Tolerances(Parameters):
    usual: tuple[Positive, Positive] = (1e-7, 1e-9)  # primal and dual
    strict: tuple[Positive, Positive] = (1e-10, 1e-12)
    # An LP that needs more iterations, at all and for each variable, is taken to cycle:
    most_iterations: tuple[Count, Count] = (1000, 20)


@dataclass(frozen=True)
class TreeParameters(Parameters):
    nodes: NodeParameters = NodeParameters()
    branching: BranchingParameters = BranchingParameters()
    simplex: SimplexParameters = SimplexParameters()
    tolerances: Tolerances = Tolerances()


class Orders:
    """The caller may change these between two calls."""

    step: float  # that the objective is always a multiple of, or 0
    margin: float  # by which a block's solution must beat its best one
    ceiling: float  # and the objective that it must be below
    block_work: int  # beyond the root, after which a block is left open at the next leaf
    is_thorough: bool  # with cuts and strong branching


class Progress:
    stage: int
    block: int
    node: int
    attempt: int
    last_iteration: int  # of this attempt
    is_solved: bool  # the node's LP, and the certificate has its point
    objective: float  # of that
    proven: float  # by the certificate
    implied: int  # the bounds that the node's decision has changed
    cutoff: float  # only solutions below it are wanted
    limit: float  # so none of them is above this
    root_limit: float  # the limit that the root's box has been tightened by
    root_proven: float
    unsettled: float  # the least bound of the nodes that could be neither pruned nor branched
    wants_cuts: bool
    root_work: int  # when the root was done
    nodes: int  # of this block
    solutions: int


class Tree(NamedTuple):
    problem: Problem
    box: Box
    lp: NodeLp
    nodes: Nodes
    branching: Branching
    root_reduced_cost: Floats
    tolerances: Tolerances
    orders: Orders
    progress: Progress


def new_tree(
    rows: int,
    columns: int,
    nonzeros: int,
    random: np.random.Generator,
    parameters: TreeParameters = TreeParameters(),
) -> Tree:
    """It serves any block that is no larger, with its cuts."""
    lp = NodeLp(
        new_simplex(rows, columns, nonzeros, parameters.simplex),
        new_certificate(rows, columns),
        np.empty(rows + columns),
        np.zeros(rows, np.bool_),
        random_state(random),
    )
    return Tree(
        new_problem(rows, columns, nonzeros),
        new_box(rows, columns, parameters.nodes.deepest),
        lp,
        new_nodes(parameters.nodes),
        new_branching(columns, parameters.branching),
        np.zeros(columns),
        as_record(parameters.tolerances),
        record(Orders, ceiling=np.inf),
        record(Progress),
    )


@inline
def work_done(tree: Tree) -> int:
    return tree.box.counts.work + tree.lp.simplex.factors.counts.work
