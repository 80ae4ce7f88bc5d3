import csv
import gzip
import lzma
from pathlib import Path

import highspy
import numpy as np
import pytest
import scipy.sparse as sp

import chap
from tests import reference

CASES = Path(__file__).parent / "cases"
TABLE = list(csv.DictReader((CASES / "cases.csv").read_text().splitlines()))


@pytest.mark.parametrize("case", TABLE, ids=lambda case: case["file"])
def test_cases(case):
    right = [case["expected"], case["also_right"]]
    try:
        model = chap.read_model(CASES / case["file"])
    except chap.InputError as error:
        message = str(error)
    else:
        result = chap.solve(model, time_limit=5, threads=1, device="cpu", work_limit=5e7)
        assert f"{result.objective:.12g}" in right or result.status in right
        return
    assert case["file"] in message
    assert "\n" not in message
    assert any(answer.startswith("refuse") for answer in right)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("decimal_comma.mps", "line 13: '-1,5' is not a number; use a decimal point"),
        ("unknown_row.mps", "line 8: row 'wod' is not declared"),
        ("cut.mps.gz", "truncated"),
        ("product_term.lp", "nonlinear terms, other than products of two variables in"),
        ("missing.mps", "No such file"),
        (".", "Is a directory"),
    ],
)
def test_messages_name_the_cause(name, words):
    with pytest.raises(chap.InputError, match=words):
        chap.read_model(CASES / name)


@pytest.mark.parametrize("name", ["negative_up.mps", "pulp_sense_comment.mps", "dup_entry.mps"])
def test_points_on_which_solvers_differ_are_warned_of(name, caplog):
    chap.read_model(CASES / name)
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def as_highs_reads_it(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    return highs


def assert_same(model, highs):
    lp = highs.getLp()
    entries = lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_
    assert list(model.names) == lp.col_names_
    assert (model.matrix != sp.csc_array(entries, shape=model.matrix.shape)).nnz == 0
    assert model.cost.tolist() == list(lp.col_cost_)
    assert (model.lower.tolist(), model.upper.tolist()) == (lp.col_lower_, lp.col_upper_)
    assert (model.row_lower.tolist(), model.row_upper.tolist()) == (lp.row_lower_, lp.row_upper_)
    assert model.integer.tolist() == [bool(int(kind)) for kind in lp.integrality_]
    assert (model.offset, model.maximize) == (lp.offset_, int(lp.sense_) < 0)


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_highs_on_what_highs_writes(seed, suffix, tmp_path):
    random = np.random.default_rng(seed)
    model = reference.random_model(random)
    writer = highspy.Highs()
    writer.silent()
    for j, cost in enumerate(model.cost):
        lower, upper = (
            random.choice([model.lower[j], -np.inf]),
            random.choice([model.upper[j], np.inf]),
        )
        writer.addCol(cost / 8, lower, upper, 0, [], [])
        writer.changeColIntegrality(j, highspy.HighsVarType(int(model.integer[j])))
    for row, lower, upper in zip(
        model.matrix.toarray(), model.row_lower, model.row_upper, strict=True
    ):
        if np.isfinite([lower, upper]).any():
            writer.addRow(lower, upper, np.count_nonzero(row), np.flatnonzero(row), row[row != 0])
    writer.changeObjectiveOffset(model.offset)
    writer.changeObjectiveSense(highspy.ObjSense(-1 if model.maximize else 1))
    path = tmp_path / f"model{suffix}"
    writer.writeModel(str(path))
    assert_same(chap.read_model(path), as_highs_reads_it(path))


@pytest.mark.parametrize("name", ["app1-1", "gmu-35-40", "swath1", "traininstance6"])
def test_agrees_with_highs_on_real_instances(name, shared):
    path = shared / "instances" / "miplib" / f"{name}.mps.gz"
    assert_same(chap.read_model(path), as_highs_reads_it(path))


@pytest.mark.parametrize(("suffix", "pack"), [(".GZ", gzip.compress), (".xz", lzma.compress)])
def test_a_compressed_lp_file(suffix, pack, tmp_path):
    path = tmp_path / f"model.lp{suffix}"
    path.write_bytes(pack((CASES / "base.lp").read_bytes()))
    assert chap.read_model(path).cost.tolist() == [-5, -4, -1.5]
