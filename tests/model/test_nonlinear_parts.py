import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap import GeneralConstraint
from chap.model.feasibility import certify
from tests import nonlinear


@pytest.mark.parametrize("kind", [*nonlinear.LOGIC, "objective", "rows"])
def test_verdicts_agree_with_enumeration(kind):
    for seed in range(4):
        random = np.random.default_rng(seed)
        model = pickle.loads(pickle.dumps(nonlinear.random_model(random, [kind])))
        points, is_solution, objective = nonlinear.solutions(model)
        for at in [*np.flatnonzero(is_solution)[:10], *random.integers(len(points), size=30)]:
            verdict = chap.check(model, points[at])
            assert (verdict.valid, verdict.objective) == (is_solution[at], objective[at])
            assert (certify(model, points[at]) is not None) == is_solution[at]


def test_problems_name_the_constraint():
    model = chap.Model(
        np.zeros(4),
        names="abcd",
        sos2=[[0, 1, 2]],
        general_constraints=[GeneralConstraint("max", 3, [0, 1])],
    )
    assert chap.check(model, [1, 0, 0.5, 1]).problems == ("SOS2(a, b, c) is violated by 0.5",)
    assert chap.check(model, [1, 2, 0, 5]).problems == ("d = max(a, b) is violated by 3",)


@pytest.mark.parametrize(
    ("x", "y", "valid"), [(1, 1, True), (1, 3, True), (1, 2, False), (-2, -2, True), (4, 0, True)]
)
def test_a_piecewise_function_jumps_and_goes_on(x, y, valid):
    function = GeneralConstraint("piecewise", 1, [0], points=[(0, 0), (1, 1), (1, 3), (2, 2)])
    model = chap.Model([0, 0], lower=-np.inf, general_constraints=[function])
    assert chap.check(model, [x, y]).valid == valid


def test_large_products_are_added_up_exactly():
    model = chap.Model([0, 0], [[0, 0]], row_upper=0, quadratic_rows={0: [[1, 0], [0, -1]]})
    assert certify(model, np.array([3e7, 3e7])) is not None
    assert certify(model, np.array([np.nextafter(3e7, np.inf), 3e7])) is None


def test_a_matrix_is_kept_as_its_upper_triangle():
    model = chap.Model(
        [0, 0], [[1, 1]], quadratic_cost=[[1, 2], [3, 0]], quadratic_rows={0: sp.eye(2)}
    )
    assert model.quadratic_cost.toarray().tolist() == [[1, 5], [0, 0]]
    assert model.quadratic_rows[0].toarray().tolist() == [[1, 0], [0, 1]]
    assert str(model).endswith("4 quadratic terms")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"quadratic_cost": [[1]]}, r"quadratic_cost has shape \(1, 1\)"),
        ({"quadratic_cost": [[np.nan, 0], [0, 0]]}, "not finite"),
        ({"quadratic_rows": {1: np.eye(2)}}, "no index below 1"),
        ({"quadratic_rows": [np.eye(2)]}, "must map"),
        ({"indicators": {0: (1, 1)}}, "x1 is an indicator, and so must be binary"),
        ({"indicators": {0: (0, 2)}}, "a column and 0 or 1"),
        ({"indicators": [(0, 0, 1)]}, "must map"),
        ({"sos1": [0, 1]}, "must be a list of indices"),
        ({"sos1": [[0, -1]]}, "holds -1"),
        ({"sos2": [[1, 1]]}, "holds x1 twice"),
        ({"general_constraints": [("max", 0, [1])]}, "no GeneralConstraint"),
        ({"general_constraints": [GeneralConstraint("exp", 0, [1])]}, "'exp' is not supported"),
        ({"general_constraints": [GeneralConstraint("abs", 0, [0, 1])]}, "takes one operand"),
        ({"general_constraints": [GeneralConstraint("or", 0, [1])]}, "x1 .* must be binary"),
        (
            {
                "general_constraints": [
                    GeneralConstraint("piecewise", 0, [1], points=[(1, 0), (0, 0)])
                ]
            },
            "in the order of x",
        ),
    ],
)
def test_bad_parts_are_refused(arguments, message):
    with pytest.raises(chap.InputError, match=message):
        chap.Model([0, 0], [[1, 1]], upper=1, integer=[True, False], **arguments)
