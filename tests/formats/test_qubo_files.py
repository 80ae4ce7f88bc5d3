import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import chap
from tests.reference import all_energies, all_states


def read(tmp_path, text, format=None, name="problem.txt"):
    (tmp_path / name).write_text(text)
    return chap.read_qubo(tmp_path / name, format).toarray()


def test_biqmac_counts_off_diagonals_twice(tmp_path):
    assert read(tmp_path, "2 2\n1 1 -3\n1 2 5\n", "biqmac").tolist() == [[-3, 5], [5, 0]]


def test_qbsolv_counts_them_once(tmp_path):
    text = "c a comment\np qubo 0 2 1 1\n0 0 -3\nc couplers\n0 1 2.5\n"
    assert read(tmp_path, text).tolist() == [[-3, 2.5], [0, 0]]


def test_maxcut_gives_minus_the_cut(tmp_path):
    edges = [(0, 1, 4), (2, 1, -2), (0, 2, 1), (1, 1, 7)]
    q = read(tmp_path, "3 4\n" + "".join(f"{i + 1} {j + 1} {w}\n" for i, j, w in edges), "maxcut")
    cuts = [sum(w for i, j, w in edges if x[i] != x[j]) for x in all_states(3)]
    assert (-all_energies(q)).tolist() == cuts


def test_large_integers_keep_every_digit(tmp_path):
    assert read(tmp_path, f"1 1\n1 1 {2**55 + 1}\n", "biqmac")[0, 0] == 2**55 + 1


@pytest.mark.parametrize("layout", [np.array, sp.coo_array])
@pytest.mark.parametrize("sign", [0, 1, -1])
@pytest.mark.parametrize("scale", [1, 0.25])
def test_matrix_market_and_npy_as_their_libraries_write_them(layout, sign, scale, tmp_path):
    q = np.random.default_rng(0).integers(-3, 4, (5, 5)) * scale
    q = q + sign * q.T
    scipy.io.mmwrite(tmp_path / "q.mtx", layout(q))
    (tmp_path / "q.gz").write_bytes(gzip.compress((tmp_path / "q.mtx").read_bytes()))
    np.save(tmp_path / "q.npy", q)
    for name in ("q.mtx", "q.gz", "q.npy"):
        assert chap.read_qubo(tmp_path / name).toarray().tolist() == q.tolist()


@pytest.mark.parametrize(
    ("text", "format", "words"),
    [
        ("2 1\n1 2 3\n", None, "give --format biqmac or --format maxcut"),
        ("", "biqmac", "empty"),
        ("2 2\n1 2 3\n", "biqmac", "line 2: the file ends where entry 2 of 2"),
        ("2 1\n1 2 3\n2 2 1\n", "biqmac", "line 3: the header announces only 1"),
        ("2 1\n1 3 3\n", "maxcut", "line 2: expected a whole number from 1 to 2, found '3'"),
        ("2 1\n1 2 nan\n", "biqmac", "line 2: 'nan' is not a number"),
        ("2 1\n1 2\n", "biqmac", "line 2: expected 3 numbers"),
        ("2 2\n1 2 3\n2 1 3\n", "biqmac", "line 3: this pair of variables already has an entry"),
        ("1000000000 0\n", "biqmac", "line 1: expected a whole number from 0 to 10000000"),
        ("%%MatrixMarket matrix coordinate real general\n2 3 0\n", None, "line 2: .* square"),
        ("%%MatrixMarket matrix array complex general\n1 1\n1 1\n", None, "not supported"),
        ("2 1\n1 2 3\n", "npy", "not a NumPy array"),
    ],
)
def test_refusals(text, format, words, tmp_path):
    with pytest.raises(chap.InputError, match=words):
        read(tmp_path, text, format)


@pytest.mark.parametrize("array", [np.ones((2, 3)), np.array([[np.nan]]), np.array([[None]])])
def test_unusable_arrays(array, tmp_path):
    np.save(tmp_path / "q.npy", array)
    with pytest.raises(chap.InputError, match=r"q\.npy"):
        chap.read_qubo(tmp_path / "q.npy")
