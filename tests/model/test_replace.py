import numpy as np
import pytest

import chap
from tests import nonlinear
from tests.formats.test_write_model import ALL_KINDS, contents

SHOP = chap.Model(
    [5, 4], [[6, 4], [1, 2]], row_upper=[24, 6], integer=True, maximize=True,
    names=["tables", "chairs"], row_names=["wood", "hours"],
)  # fmt: skip


def test_all_that_is_not_replaced_stays():
    model = nonlinear.random_model(np.random.default_rng(0), ALL_KINDS)
    assert contents(model.replace()) == contents(model)
    changed = model.replace(quadratic_cost=None, cost=-model.cost)
    assert (changed.quadratic_cost.nnz, changed.cost.tolist()) == (0, (-model.cost).tolist())
    restored = changed.replace(quadratic_cost=model.quadratic_cost, cost=model.cost)
    assert contents(restored) == contents(model)


def test_a_mapping_changes_single_entries():
    changed = SHOP.replace(row_upper={"hours": 9}, upper={0: 2, "chairs": 7}, integer={1: False})
    assert (changed.row_upper.tolist(), changed.upper.tolist()) == ([24, 9], [2, 7])
    assert (changed.integer.tolist(), changed.names) == ([True, False], SHOP.names)
    assert SHOP.row_upper.tolist() == [24, 6]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cost": {"wood": 1}}, "cost: the model has no 'wood'"),
        ({"row_upper": {2: 1}}, "no index below 2"),
        ({"upper": {"chairs": -1}}, "no value lies between .* of chairs"),
        ({"cost": {"chairs": np.nan}}, "NaN, for chairs"),
        ({"matrix": [[1, 1]], "row_lower": 0, "row_upper": 1}, "row_names must hold 1 different"),
    ],
)
def test_bad_changes_are_refused(changes, message):
    with pytest.raises(chap.InputError, match=message):
        SHOP.replace(**changes)


def test_a_product_may_not_lose_its_row():
    model = chap.Model([1], [[1], [1]], quadratic_rows={1: [[1]]})
    with pytest.raises(chap.InputError, match="outside the matrix"):
        model.replace(matrix=[[1]], row_lower=0, row_upper=1)
