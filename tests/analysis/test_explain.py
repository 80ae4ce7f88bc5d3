import math

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.analysis.filtering import DeletionFilter
from chap.model.wording import row_text
from tests import nonlinear
from tests.analysis.test_least_violation import (
    assert_truthful,
    infeasible_models,
    least_total,
    market_split,
)
from tests.reference import random_model

OPTIONS = {"threads": 1, "time_limit": 120}

pytestmark = pytest.mark.usefixtures("nothing_is_left_behind")


def members(conflict):
    return conflict.rows, conflict.lower, conflict.upper, conflict.logic


def assert_minimal(model, conflict):
    """By HiGHS, on subsets that are built here from the names alone."""
    is_binary = model.integer & (model.lower >= 0) & (model.upper <= 1)

    def is_feasible(rows, lower, upper):
        has_row = np.isin(model.row_names, list(rows))
        subset = model.replace(
            cost=0 * model.cost,
            row_lower=np.where(has_row, model.row_lower, -np.inf),
            row_upper=np.where(has_row, model.row_upper, np.inf),
            lower=np.where(np.isin(model.names, list(lower)) | is_binary, model.lower, -np.inf),
            upper=np.where(np.isin(model.names, list(upper)) | is_binary, model.upper, np.inf),
        )
        return nonlinear.optimum(subset) != "infeasible"

    assert (conflict.proven, conflict.minimal) == (True, True)
    parts = [set(names) for names in members(conflict)[:3]]
    assert not is_feasible(*parts)
    for names in parts:
        for name in names:
            assert is_feasible(*(other - {name} if other is names else other for other in parts))


@pytest.mark.parametrize("model", infeasible_models(3))
def test_the_conflict_is_minimal_and_the_violation_least(model):
    found = chap.explain(model, **OPTIONS)
    assert (found.status, found.x, found.ray) == ("infeasible", None, {})
    assert_minimal(model, found.conflict)
    assert_truthful(model, found.least_violation)
    assert (found.least_violation.proven, found.least_violation.total) == (True, least_total(model))


def test_an_lp_gets_a_minimal_conflict():
    random = np.random.default_rng(0)
    models = iter(lambda: random_model(random, 25, 0, 0, 10, feasible=False), None)
    model = next(model for model in models if nonlinear.optimum(model) == "infeasible")
    found = chap.explain(model, **OPTIONS)
    assert_minimal(model, found.conflict)
    assert_truthful(model, found.least_violation)


def test_a_conflict_of_integers_is_found_beside_a_hard_part():
    hard, odd_cycle = market_split(), [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
    sides = np.append(hard.row_lower, [1, 1, 1])
    model = chap.Model(
        np.zeros(63),
        sp.block_diag([hard.matrix, odd_cycle]),
        row_lower=sides - 60 * (sides > 1),
        row_upper=sides + 60 * (sides > 1),
        upper=1,
        integer=True,
    )
    conflict = chap.explain(model, **OPTIONS).conflict
    assert (members(conflict), conflict.minimal) == ((("r7", "r8", "r9"), (), (), ()), True)
    assert conflict.model.names == ("x60", "x61", "x62")


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (
            {"lower": [0, 0.2, 0], "upper": [9, 0.8, 9], "integer": [False, True, False]},
            ((), ("x1",), ("x1",), ()),
        ),
        ({"lower": [1, 0, 2], "sos1": [[0, 1], [0, 2]]}, ((), ("x0", "x2"), (), ("SOS1(x0, x2)",))),
        (
            {
                "lower": [1, 0, 0],
                "upper": [1, 2, 9],
                "integer": [True, False, False],
                "row_lower": [-np.inf, 3],
                "indicators": {1: (0, 1)},
            },
            (("r1",), ("x0",), ("x1",), ()),
        ),
        (
            {"lower": [0, 5, 0], "upper": 9, "semicontinuous": [0, 1, 0], "row_lower": [0, 1]}
            | {"row_upper": 4},
            (("r1",), (), (), ()),
        ),
        (
            {
                "lower": [-2, 0, 3],
                "upper": [2, 9, 9],
                "general_constraints": [chap.GeneralConstraint("max", 0, [2], constant=0)],
            },
            ((), ("x2",), ("x0",), ("x0 = max(x2)",)),
        ),
    ],
)
def test_each_kind_of_constraint_can_be_a_member(parts, expected):
    model = chap.Model([1, 1, 1], [[1, 0, 1], [0, 1, 0]], **{"row_upper": 50} | parts)
    conflict = chap.explain(model, **OPTIONS).conflict
    assert (members(conflict), conflict.proven, conflict.minimal) == (expected, True, True)
    assert members(chap.explain(conflict.model, **OPTIONS).conflict) == expected


def test_without_a_proof_none_is_claimed():
    found = chap.explain(model := market_split(), threads=1, time_limit=0.5)
    assert found.status == "unknown"
    assert found.conflict is None or not (found.conflict.proven or found.conflict.minimal)
    assert_truthful(model, found.least_violation)


def test_ctrl_c_keeps_the_conflict_so_far(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(DeletionFilter, "run", interrupt)
    found = chap.explain(chap.Model([1], [[1]], row_upper=-1), **OPTIONS)
    assert (found.conflict.rows, found.conflict.lower) == (("r0",), ("x0",))
    assert (found.conflict.proven, found.conflict.minimal) == (True, False)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_ray_names_only_the_variables_that_must_move(sign):
    model = chap.Model(
        sign * np.array([-3, 1, -1, 0]),
        [[1, 2, 0, 0], [0, 0, 1, 0], [0, 0, 1, -1]],
        row_lower=[4, 0, -np.inf],
        row_upper=[4, 7, 0],
        lower=[0, -np.inf, 0, 0],
        integer=True,
        maximize=sign < 0,
        names=["sell", "stock", "make", "spare"],
    )
    found = chap.explain(model, **OPTIONS)
    assert (found.status, found.ray) == ("unbounded", {"sell": 1.0, "stock": -0.5})
    assert chap.check(model, found.x + 2e6 * np.array([1, -0.5, 0, 0])).valid


def test_a_ray_keeps_the_logic():
    model = chap.Model([-5, -1, 0], upper=[np.inf, np.inf, 1], lower=[0, 0, 1], sos1=[[0, 2]])
    found = chap.explain(model, **OPTIONS)
    assert (found.status, found.ray) == ("unbounded", {"x1": 1.0})


def test_a_ray_without_a_solution_is_no_unboundedness():
    found = chap.explain(chap.Model([-1, 0], [[0, 1]], row_upper=-1), **OPTIONS)
    assert (found.status, found.ray) == ("infeasible", {})


def test_a_sound_model_needs_no_explanation(examples):
    found = chap.explain(path := examples / "knapsack.lp", **OPTIONS)
    assert (found.status, found.conflict, found.least_violation) == ("feasible", None, None)
    assert chap.check(chap.read_model(path), found.x).valid


def test_a_bad_option_is_refused():
    with pytest.raises(chap.InputError, match="time limit"):
        chap.explain(chap.Model([1]), time_limit=math.nan)


def test_rows_read_as_they_were_meant():
    model = chap.Model(
        np.zeros(8),
        [[-1, 2.5, *[0] * 6], [1] * 8, [0] * 8],
        row_lower=[1, 2, -np.inf],
        row_upper=[3, 2, 4],
        upper=1,
        integer=True,
        quadratic_rows={2: -2 * np.diag([1, *[0] * 6], 1)},
        indicators={0: (7, 0)},
    )
    assert [row_text(model, row) for row in range(3)] == [
        "r0: 1 <= - x0 + 2.5 x1 <= 3 if x7 = 0",
        "r1: x0 + x1 + x2 + x3 + x4 + x5 ... (8 terms) = 2",
        "r2: - 2 x0 * x1 <= 4",
    ]
