import numpy as np
import pytest

import chap
from chap.heuristics.lns.islands import Island, IslandParameters
from chap.heuristics.lns.state import view_of
from tests import reference


def pairs(count):
    """One of each two binaries is chosen. The second costs twice as much."""
    matrix = np.kron(np.eye(count), [1, 1])
    return chap.Model([1, 2] * count, matrix, row_lower=1, row_upper=1, upper=1, integer=True)


def island_beside(model, x, **parameters):
    context = reference.context_of(model)
    context.offer(np.array(x, float))
    return context, Island(context, IslandParameters(**parameters))


@pytest.mark.parametrize("start", ["kick", "elite"])
def test_an_island_descends_to_a_better_solution(start):
    context, island = island_beside(pairs(10), [0, 1] * 10)
    x = reference.finish(island.explore(start, patience=20))
    assert x.tolist() == [1, 0] * 10
    assert context.pool.incumbent_objective() == 10


def test_a_kick_leaves_the_optimum_without_troubling_the_pool():
    context, island = island_beside(pairs(10), [1, 0] * 10, kicked_part=(1, 1), penalty=(99, 99))
    visited = []
    for _ in island.explore("kick", patience=20):
        visited.append(context.space.objective(island._x))
    assert max(visited) > visited[-1] == 10
    assert len(context.pool.elite()) == 1


def test_a_fresh_start_ignores_the_cutoff():
    context, island = island_beside(pairs(10), [1, 0] * 10)
    assert not len(reference.finish(island.explore("afresh", patience=20)))
    context.offer(np.zeros(20))
    assert context.space.is_feasible(reference.finish(island.explore("afresh", patience=20)))


def test_crossover_sees_several_parents():
    context, _ = island_beside(pairs(4), [1, 0] * 4)
    for pair in range(3):
        context.offer(np.array([1.0, 0] * pair + [0, 1] + [1, 0] * (3 - pair)))
    views = [view_of(context.pool, context.random, 0.0) for _ in range(50)]
    assert {int((view.other != view.best).sum()) for view in views} == {2, 4, 6}
