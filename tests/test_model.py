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
        ({"integer": [0, 2]}, "true or false"),
        ({"names": ["x", "x"]}, "different names"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(chap.InputError, match=words):
        chap.Model(**{"cost": [1, 1]} | arguments)
