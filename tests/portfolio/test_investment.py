import math

import pytest

from chap.portfolio.rewards import Rewards
from chap.portfolio.share import Earnings


def stall_after(gains, gap):
    rewards = Rewards(1)
    for gain in gains:
        rewards.charge("anneal", 1.0)
        rewards.credit("anneal", gain, gap)
    return rewards.stall()


def test_creeping_is_a_stall_only_beside_a_wide_gap():
    gains = [0.5] + [1e-5] * 9
    assert stall_after(gains, gap=0.1) == pytest.approx(0.9)
    assert stall_after(gains, gap=1e-4) == 0


def test_small_gains_add_up_to_end_a_stall():
    assert stall_after([0.5] + [6e-4] * 4, gap=math.inf) == 0


def test_investments_grow_with_the_time_limit():
    assert [Earnings().horizon(limit) for limit in (1, 60, 1e6, math.inf)] == [1, 6, 30, 1]


def test_one_leap_outweighs_many_small_steps():
    rewards = Rewards(1)
    for epoch in range(12):
        rewards.credit("tabu", 1e-5, gap=0.5)
        if epoch == 4:
            rewards.credit("cdcl", 0.05, gap=0.5)
        rewards.charge("cdcl", 0.01)
        rewards.charge("tabu", 0.07)
    assert rewards.merit("cdcl") > 3 * rewards.merit("tabu") > 0
