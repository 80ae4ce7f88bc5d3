import itertools

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.heuristics.lns import elastic
from chap.presolve.space import SearchSpace
from tests import reference


def tight_lot_sizing(random, items=6, periods=8):
    """Production, stock and set-ups, with exactly the capacity that a hidden plan needs."""
    size = items * periods
    is_set_up = (random.random((items, periods)) < 0.4) | (np.arange(periods) == 0)
    demand, setup_time = random.integers(5, 40, (items, periods)), random.integers(10, 30, items)
    made = np.zeros((items, periods))
    last_setup = np.maximum.accumulate(is_set_up * np.arange(periods), axis=1)
    np.add.at(made, (np.arange(items)[:, None], last_setup), demand)
    capacity = made.sum(axis=0) + setup_time @ is_set_up
    one, per_period = sp.eye(size), sp.eye(periods)
    matrix = sp.bmat(
        [
            [one, sp.kron(sp.eye(items), sp.eye(periods, k=-1)) - one, None],
            [one, None, -demand.sum(axis=1).max() * one],
            [sp.kron(np.ones((1, items)), per_period), None, sp.kron([setup_time], per_period)],
        ]
    )
    is_binary = np.arange(3 * size) >= 2 * size
    return chap.Model(
        np.repeat([0, 1, 50], size),
        matrix,
        row_lower=np.r_[demand.ravel(), np.full(size + periods, -np.inf)],
        row_upper=np.r_[demand.ravel(), np.zeros(size), capacity],
        upper=np.where(is_binary, 1, np.inf),
        integer=is_binary,
    )


@pytest.mark.parametrize("seed", range(10))
def test_each_slack_takes_up_the_excess_of_its_own_row(seed):
    random = np.random.default_rng(seed)
    space = reference.space_of(reference.random_model(random))
    stretched, x = (
        SearchSpace(elastic.with_slacks(space.program)),
        reference.random_point(space, random),
    )
    slack = np.maximum(space.residual(x), 0)
    assert stretched.is_feasible(np.r_[x, slack])
    assert stretched.objective(np.r_[x, slack]) == pytest.approx(slack.sum())
    for row in np.flatnonzero(slack > 0.01):
        short = slack - 0.01 * (np.arange(len(slack)) == row)
        assert not stretched.is_feasible(np.r_[x, short])


@pytest.mark.parametrize("softness", ["all", "numeric", "violated"])
@pytest.mark.parametrize("seed", range(3))
def test_it_descends_from_nothing_to_a_solution(seed, softness):
    model = tight_lot_sizing(np.random.default_rng(seed))
    context = reference.context_of(model, seed)
    context.offer(np.zeros(context.space.size))
    assert not context.pool.has_solution
    work = 0
    for spent in elastic.run(context, elastic.ElasticParameters(delay=0, softness=(softness,))):
        assert (work := work + spent) < 3e9
    assert chap.check(model, context.space.lift(context.pool.elite()[0].x)).valid


def test_it_ends_at_once_if_there_is_a_solution():
    context = reference.context_of(chap.Model([1, 1], [[1, 1]], row_lower=1, integer=True))
    context.offer(np.zeros(2))
    context.offer(np.ones(2))
    assert list(elastic.run(context, elastic.ElasticParameters(delay=0))) == []


def test_on_an_infeasible_model_it_goes_on_in_slices(caplog):
    model = chap.Model([1, 1, 1], [[2, 4, 6]], row_lower=7, row_upper=7, upper=9, integer=True)
    context = reference.context_of(model)
    context.offer(np.zeros(3))
    slices = elastic.run(context, elastic.ElasticParameters(delay=0, patience=2))
    assert len(list(itertools.islice(slices, 300))) == 300
    assert not context.pool.has_solution
    assert caplog.text == ""
