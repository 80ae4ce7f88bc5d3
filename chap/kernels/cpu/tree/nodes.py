"""The tree's nodes, and the order in which they are visited.

A plunge goes depth first, and stacks the siblings that it passes. When the next of those no longer
promises much, they all join a heap, and a new plunge starts from the best bound.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chap.kernels.cpu.idiom import as_record, inline, record, subroutine
from chap.runtime.arrays import Ints
from chap.runtime.parameters import Count, Fraction, Parameters, PositiveCount

ROOT, NONE = 0, -1


@dataclass(frozen=True)
class NodeParameters(Parameters):
    most_nodes: PositiveCount = 500_000  # in memory; with more, a plunge goes on to its end
    deepest: PositiveCount = 10_000
    plunge_gap: Fraction = 0.25  # a plunge stays within this part of the gap above the best bound
    plunge_leaves: Count = 100  # and ends after so many


class Node:
    """One bound change, and through `parent` all that came before it."""

    parent: int  # of a free node, the next free one
    depth: int
    children: int
    variable: int
    up: bool
    value: float  # of the variable in the parent's LP
    parent_objective: float
    bound: float  # proven
    weight: float  # its part of the tree: siblings share their parent's


class Counts:
    used: int  # nodes beyond these have never been handed out
    alive: int
    free: int  # the first of the list
    in_heap: int
    stacked: int
    leaves: int  # of this plunge
    on_path: int
    closed: float  # the weight of the leaves so far


class Nodes(NamedTuple):
    all: Any  # an array of `Node`
    heap: Ints
    stack: Ints
    path: Ints  # by depth, the nodes whose bounds are in the box
    trail: Ints  # by depth, the trail's length with all that is known there
    counts: Counts
    parameters: NodeParameters


def new_nodes(parameters: NodeParameters) -> Nodes:
    """The system gives the memory only as it is used."""
    room = parameters.most_nodes + 2 * parameters.deepest + 4
    layout: Any = record(Node)
    stack, path, trail = np.empty((3, parameters.deepest + 2), np.int64)
    heap, counts = np.empty(room, np.int64), record(Counts)
    return Nodes(
        np.empty(room, layout.dtype), heap, stack, path, trail, counts, as_record(parameters)
    )


@inline
def plant(nodes: Nodes, bound: float) -> None:
    """Leave only a root."""
    counts, root = nodes.counts, nodes.all[ROOT]
    root.parent, root.depth, root.children, root.bound = NONE, 0, 0, bound
    counts.used = counts.alive = counts.on_path = 1
    counts.in_heap = counts.stacked = counts.leaves = nodes.trail[0] = 0
    counts.free, nodes.path[0], root.weight, counts.closed = NONE, ROOT, 1.0, 0.0


@inline
def stack_child(
    nodes: Nodes, parent: int, j: int, value: float, up: bool, objective: float, part: float
) -> None:
    counts, index = nodes.counts, nodes.counts.free
    if index == NONE:
        index, counts.used = counts.used, counts.used + 1
    else:
        counts.free = nodes.all[index].parent
    node, above = nodes.all[index], nodes.all[parent]
    node.parent, node.depth, node.children, node.bound = parent, above.depth + 1, 0, above.bound
    node.variable, node.value, node.up, node.parent_objective = j, value, up, objective
    node.weight = part * above.weight
    above.children += 1
    nodes.stack[counts.stacked] = index
    counts.stacked, counts.alive = counts.stacked + 1, counts.alive + 1


@subroutine
def release(nodes: Nodes, index: int) -> None:
    """Free a leaf, and the ancestors that it leaves childless."""
    counts = nodes.counts
    counts.closed += nodes.all[index].weight * (nodes.all[index].children == 0)
    while index != NONE and nodes.all[index].children == 0:
        node = nodes.all[index]
        if 0 < node.depth < counts.on_path and nodes.path[node.depth] == index:
            counts.on_path = node.depth
        parent, node.parent, counts.free = node.parent, counts.free, index
        counts.alive -= 1
        index = parent
        if index != NONE:
            nodes.all[index].children -= 1


@inline
def _precedes(nodes: Nodes, one: int, other: int) -> bool:
    a, b = nodes.all[one], nodes.all[other]
    return bool(a.bound < b.bound or (a.bound == b.bound and a.depth > b.depth))


@inline
def _push(nodes: Nodes, index: int) -> None:
    heap, place = nodes.heap, nodes.counts.in_heap
    nodes.counts.in_heap += 1
    while place and _precedes(nodes, index, heap[(place - 1) >> 1]):
        heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
    heap[place] = index


@inline
def _pop(nodes: Nodes) -> int:
    nodes.counts.in_heap -= 1
    heap, size, place = nodes.heap, nodes.counts.in_heap, 0
    first, last = heap[0], heap[size]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and _precedes(nodes, heap[child + 1], heap[child])
        if not _precedes(nodes, heap[child], last):
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return int(first)


@subroutine
def least_bound(nodes: Nodes) -> float:
    """Of those that wait."""
    least: float = nodes.all[nodes.heap[0]].bound if nodes.counts.in_heap else np.inf
    for place in range(nodes.counts.stacked):
        least = min(least, nodes.all[nodes.stack[place]].bound)
    return least


@subroutine
def take_next(nodes: Nodes, cutoff: float, after_leaf: bool) -> int:
    """The next node that may hold a solution below the cutoff, or NONE."""
    counts, parameters = nodes.counts, nodes.parameters
    counts.leaves += after_leaf
    while counts.stacked or counts.in_heap:
        if counts.stacked and after_leaf and counts.alive < parameters.most_nodes:
            best, bound = least_bound(nodes), nodes.all[nodes.stack[counts.stacked - 1]].bound
            is_poor = bound - best > parameters.plunge_gap * (cutoff - best) and bound < cutoff
            while counts.stacked and (is_poor or counts.leaves > parameters.plunge_leaves):
                counts.stacked -= 1
                _push(nodes, nodes.stack[counts.stacked])
        if counts.stacked:
            counts.stacked -= 1
            index = int(nodes.stack[counts.stacked])
        else:
            index, counts.leaves = _pop(nodes), 0
        if nodes.all[index].bound < cutoff:
            return index
        release(nodes, index)
    return NONE
