"""Sparse LDL' without pivoting, row by row along the elimination tree, as in Davis's LDL.

The KKT matrices that it is for are quasi-definite where the problem is convex, so any order will
do. It takes the rows by their length, which suits the arrow shapes that they mostly have.
"""

from typing import NamedTuple

import numpy as np

from chap.kernels.cpu.containers import Indices, Sparse, entries, widen
from chap.kernels.cpu.idiom import subroutine
from chap.runtime.arrays import Floats, Ints

_TINY_PIVOT = 1e-30
_MOST_OPERATIONS = 2_000_000_000


class Ldl(NamedTuple):
    """The caller fills `first`, `second` and, after `analyse`, `value` and `diagonal`."""

    first: Indices  # the two ends of each entry off the diagonal; a pair may repeat
    second: Indices
    value: Floats
    diagonal: Floats
    place: Ints  # of each row in the order of elimination
    order: Ints
    upper: Sparse  # by columns in that order, without values
    source: Indices  # the entry that each of its own is
    parent: Ints
    factor: Sparse  # L by columns
    filled: Ints
    pivot: Floats
    mark: Ints
    stack: Ints
    dense: Floats


def new_ldl(order: int, count: int, capacity: int) -> Ldl:
    """For up to `order` rows, `count` entries off the diagonal, and `capacity` in L."""

    def whole() -> Ints:
        return np.zeros(order + 2, np.int64)

    def indices(length: int) -> Indices:
        return np.zeros(length, np.uint32)

    return Ldl(
        first=indices(count),
        second=indices(count),
        value=np.zeros(count),
        diagonal=np.zeros(order),
        place=whole(),
        order=whole(),
        upper=Sparse(indices(order + 1), indices(count), np.zeros(0)),
        source=indices(count),
        parent=whole(),
        factor=Sparse(indices(order + 1), indices(capacity), np.zeros(capacity)),
        filled=whole(),
        pivot=np.zeros(order),
        mark=whole(),
        stack=whole(),
        dense=np.zeros(order),
    )


@subroutine
def _order_by_length(ldl: Ldl, order: int, count: int) -> None:
    length, start = ldl.mark, ldl.filled
    length[:order] = 0
    start[: order + 2] = 0
    for k in range(count):
        length[ldl.first[k]] += 1
        length[ldl.second[k]] += 1
    for row in range(order):
        start[min(length[row], order) + 1] += 1
    for at in range(order):
        start[at + 1] += start[at]
    for row in range(order):
        at = min(length[row], order)
        ldl.place[row], ldl.order[start[at]] = start[at], row
        start[at] += 1


@subroutine
def analyse(ldl: Ldl, order: int, count: int) -> int:
    """Returns the operations of one factorisation, or -1 if it would be too large."""
    _order_by_length(ldl, order, count)
    upper, filled = ldl.upper, ldl.filled
    upper.start[: order + 1] = 0
    for k in range(count):
        upper.start[max(ldl.place[ldl.first[k]], ldl.place[ldl.second[k]])] += 1
    for column in range(order):
        upper.start[column + 1] += upper.start[column]
    for k in range(count):
        first, second = ldl.place[ldl.first[k]], ldl.place[ldl.second[k]]
        upper.start[max(first, second)] -= 1
        at = upper.start[max(first, second)]
        upper.other[at], ldl.source[at] = min(first, second), k
    total = operations = 0
    for column in range(order):
        ldl.parent[column], ldl.mark[column], filled[column] = -1, column, 0
        for k in entries(upper, column):
            node = widen(upper.other[k])
            while ldl.mark[node] != column:
                if ldl.parent[node] < 0:
                    ldl.parent[node] = column
                filled[node] += 1
                total, operations = total + 1, operations + filled[node] + 8
                ldl.mark[node], node = column, ldl.parent[node]
        if total > len(ldl.factor.other) or operations > _MOST_OPERATIONS:
            return -1
    for column in range(order):
        ldl.factor.start[column + 1] = ldl.factor.start[column] + filled[column]
    return operations


@subroutine
def factorise(ldl: Ldl, order: int) -> int:
    """Returns the number of negative pivots."""
    upper, factor, dense, stack, negatives = ldl.upper, ldl.factor, ldl.dense, ldl.stack, 0
    dense[:order] = 0.0
    for column in range(order):
        top, pivot = order, ldl.diagonal[ldl.order[column]]
        ldl.mark[column], ldl.filled[column] = column, 0
        for k in entries(upper, column):
            node, path = widen(upper.other[k]), 0
            dense[node] += ldl.value[ldl.source[k]]
            while ldl.mark[node] != column:
                stack[path], path = node, path + 1
                ldl.mark[node], node = column, ldl.parent[node]
            while path:
                top, path = top - 1, path - 1
                stack[top] = stack[path]
        for at in range(top, order):
            node = stack[at]
            start, value, dense[node] = widen(factor.start[node]), dense[node], 0.0
            end = start + ldl.filled[node]
            for k in range(start, end):
                dense[factor.other[np.uint32(k)]] -= factor.value[np.uint32(k)] * value
            factor.other[end], factor.value[end] = column, value / ldl.pivot[node]
            pivot -= factor.value[end] * value
            ldl.filled[node] += 1
        ldl.pivot[column] = pivot if abs(pivot) > _TINY_PIVOT else -_TINY_PIVOT
        negatives += ldl.pivot[column] < 0
    return negatives


@subroutine
def solve(ldl: Ldl, order: int, vector: Floats) -> None:
    """In place."""
    factor, dense = ldl.factor, ldl.dense
    for column in range(order):
        dense[column] = vector[ldl.order[column]]
    for column in range(order):
        for k in entries(factor, column):
            dense[factor.other[k]] -= factor.value[k] * dense[column]
    for column in range(order - 1, -1, -1):
        value = dense[column] / ldl.pivot[column]
        for k in entries(factor, column):
            value -= factor.value[k] * dense[factor.other[k]]
        dense[column] = vector[ldl.order[column]] = value
