import numpy as np
import pytest
import scipy.sparse as sp

import chap


@pytest.mark.parametrize("kind", [list, np.array, sp.coo_matrix, sp.csc_array])
def test_any_matrix_will_do_and_scalars_broadcast(kind):
    model = chap.Model([1, 2], kind([[1, 0], [3, 4]]), row_upper=5, upper=[1, 1e30], integer=True)
    assert model.matrix.toarray().tolist() == [[1, 0], [3, 4]]
    assert model.row_upper.tolist() == [5, 5]
    assert model.upper.tolist() == [1, np.inf]
    assert model.names == ("x0", "x1")


def test_it_is_a_frozen_copy():
    cost, matrix = np.ones(2), sp.csr_array(np.eye(2))
    model = chap.Model(cost, matrix)
    cost[0] = matrix.data[0] = 7
    assert model.cost[0] == model.matrix[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        model.cost[0] = 2
    with pytest.raises(AttributeError):
        model.offset = 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"cost": [1, np.nan]}, r"cost\[1\] is NaN"),
        ({"cost": "cheap"}, "not an array of numbers"),
        ({"matrix": [[1, np.inf]]}, "matrix holds a value that is not finite"),
        ({"matrix": [[1, 2, 3]]}, r"shape \(1, 3\)"),
        ({"lower": [0, 0, 0]}, r"lower has shape \(3,\)"),
        ({"lower": 2, "upper": [3, 1]}, "between the bounds 2.0 and 1.0 of x1"),
        ({"lower": 1.00001, "upper": 1, "names": ["a", "b"]}, "1.00001 and 1.0 of a"),
        ({"lower": [0, 1e30]}, "and inf of x1"),
        ({"upper": [1, np.nan], "names": ["a", "b"]}, r"upper\[1\] is NaN, for b"),
        ({"cost": [1, 1e20], "names": ["a", "b"]}, "1e20 or more, for b"),
        ({"matrix": [[0, 0], [np.nan, 1]], "row_names": ["p", "q"]}, "for x0 in q"),
        ({"integer": [0, 2]}, "true or false"),
        ({"names": ["x", "x"]}, "different names"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(chap.InputError, match=words):
        chap.Model(**{"cost": [1, 1]} | arguments)


@pytest.mark.parametrize(
    ("lower", "upper", "value"),
    [
        (0.1 + 0.2, 0.3, 0.3),
        (0.8, 0.1 + 0.7, 0.8),
        (-0.3, -0.1 - 0.2, -0.3),
        (0.1 + 0.2 - 0.3, 0, 0),
        (np.float32(0.3), 0.3, 0.3),
        (np.nextafter(3e12, np.inf), 3e12, 3e12),
    ],
)
def test_bounds_that_cross_by_rounding_are_equal(lower, upper, value):
    model = chap.Model([1], [[1]], lower=lower, upper=upper, row_lower=lower, row_upper=upper)
    assert [*model.lower, *model.upper, *model.row_lower, *model.row_upper] == [value] * 4


def test_many_names_come_back_as_they_were_given():
    names = tuple(f"größe {'x' * (index % 7)}{index}" for index in range(60_000))
    assert chap.Model(np.zeros(len(names)), names=names).names == names
