import numpy as np
import pytest

import chap
from chap.heuristics.box import boxed
from tests import reference


def total_cost_as_a_variable(sign):
    """Two of four binaries are chosen, and the free variable ±z is at least their cost."""
    matrix = [[1, 1, 1, 1, 0], [3e6, 5e6, 2e6, 7e6, -sign]]
    return chap.Model(
        [0, 0, 0, 0, sign],
        matrix,
        row_lower=[2, -np.inf],
        row_upper=[np.inf, 0],
        lower=[0, 0, 0, 0, -np.inf],
        upper=[1, 1, 1, 1, np.inf],
        integer=[True] * 4 + [False],
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_can_go_as_far_as_its_terms_push_it(sign):
    space = reference.space_of(total_cost_as_a_variable(sign))
    box = boxed(space)
    assert (box.upper if sign > 0 else -box.lower)[-1] == 17e6
    assert (box.lower if sign > 0 else -box.upper)[-1] == space.boxed.lower[-1]


@pytest.mark.parametrize("seed", range(10))
def test_real_bounds_stay(seed):
    space = reference.space_of(reference.random_model(np.random.default_rng(seed)))
    for real, finite in (
        (space.mip.lower, boxed(space).lower),
        (space.mip.upper, boxed(space).upper),
    ):
        assert np.isfinite(finite).all()
        assert (finite == real)[np.isfinite(real)].all()
