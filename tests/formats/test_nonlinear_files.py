"""Logic and quadratic terms, as other solvers write them and as people type them."""

import highspy
import numpy as np
import pytest

import chap
from tests import hosts, nonlinear


def assert_same(model, read, random):
    """The columns may have another order, and Gurobi adds one for the constant."""
    points, is_solution, objective = nonlinear.solutions(model)
    for at in [*np.flatnonzero(is_solution)[:20], *random.integers(len(points), size=30)]:
        values = dict(zip(model.names, points[at], strict=True)) | {"Constant": 1}
        verdict = chap.check(read, [values[name] for name in read.names])
        assert (verdict.valid, verdict.objective) == (is_solution[at], objective[at])


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize("kind", [*nonlinear.LOGIC, "objective", "rows"])
def test_gurobis_files(kind, suffix, tmp_path):
    pytest.importorskip("gurobipy", reason="needs the extra [gurobi]")
    for seed in range(4):
        model = nonlinear.random_model(random := np.random.default_rng(seed), [kind])
        hosts.in_gurobi(model).write(path := str(tmp_path / f"model.{suffix}"))
        assert_same(model, chap.read_model(path), random)


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize("kind", ["indicators", "sos1", "sos2", "and", "rows"])
def test_scips_files(kind, suffix, tmp_path):
    pytest.importorskip("pyscipopt", reason="needs the extra [scip]")
    for seed in range(4):
        model = nonlinear.random_model(random := np.random.default_rng(seed), [kind])
        hosts.in_scip(model).writeProblem(path := str(tmp_path / f"model.{suffix}"), verbose=False)
        assert_same(model, chap.read_model(path), random)


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return chap.read_model(tmp_path / name)


SQUARES = [[1, -1.5], [0, 2]]  # x² - 1.5 x y + 2 y²
LP = "Minimize\n obj: x + y + {}\nSubject To\n c: x + y >= 1\n{}\nEnd\n"
MPS = "NAME\nROWS\n N obj\n G c\nCOLUMNS\n x obj 1 c 1\n y obj 1 c 1\n z c 1\n{}\nENDATA\n"


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_the_files_of_highs(suffix, tmp_path):
    (tmp_path / "typed.lp").write_text(LP.format("[ 2 x^2 - 3 x * y + 4 y^2 ]/2", ""))
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "typed.lp"))
    highs.writeModel(path := str(tmp_path / f"model.{suffix}"))
    assert chap.read_model(path).quadratic_cost.toarray().tolist() == SQUARES


@pytest.mark.parametrize(
    "terms",
    [
        "[ 2 x ^ 2 - 3 x * y + 4 y ^ 2 ] / 2",
        "[2x^2-3x*y+4y^2]/2",
        "[ 2 x * x - x * y - 2 y\n * x ] / 2 -\n [ -4 y ^2 ]\n/ 2",
    ],
)
def test_typed_objectives(terms, tmp_path):
    model = read(tmp_path, "model.lp", LP.format(terms, " q: [ x^2 - 1.5 x*y + 2 y^2 ] <= 4"))
    assert model.quadratic_cost.toarray().tolist() == SQUARES
    assert model.quadratic_rows[1].toarray().tolist() == SQUARES


@pytest.mark.parametrize(
    "section",
    [
        "QUADOBJ\n x x 2\n x y -1.5\n y y 4",
        "QSECTION obj\n x x 2\n y x -1.5\n y y 4",
        "QMATRIX\n x x 2\n x y -1.5\n y x -1.5\n y y 4",
        "QSECTION c\n x x 2\n y x -1.5\n y y 4",
        "QCMATRIX c\n x x 1\n x y -0.75\n y x -0.75\n y y 2",
    ],
)
def test_each_section_has_its_own_factor(section, tmp_path):
    model = read(tmp_path, "model.mps", MPS.format(section))
    matrix = model.quadratic_rows[0] if " c\n" in section else model.quadratic_cost
    assert matrix.toarray()[:2, :2].tolist() == SQUARES


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("model.lp", LP.format("z", "SOS\n s: S2:: x:3 y:1 z:2")),
        ("model.lp", LP.format("z", "sos\ns:\nS2 ::\n x : 3\n y : -1\n z : 2.5")),
        ("model.mps", MPS.format("SOS\n S2 SOS s 1\n x 3\n y 1\n z 2")),
        ("model.mps", MPS.format("SOS\n S2 s\n s x 3\n s y 1\n s z 2")),
        ("model.mps", MPS.format("SOS\n S2\n x:3\n y:1\n z:2")),
        ("model.mps", MPS.format("SOS\n S2 s\n y\n z\n x")),
    ],
)
def test_weights_order_a_set(name, text, tmp_path):
    assert read(tmp_path, name, text).sos2 == ((1, 2, 0),)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.lp", LP.format("[ x ^ 2 ]", ""), "needs / 2"),
        ("m.lp", LP.format("[ x ^ 3 ] / 2", ""), "nonlinear terms"),
        ("m.lp", LP.format("[ x * y * x ] / 2", ""), "nonlinear terms"),
        ("m.lp", LP.format("[ x ] / 2", ""), r"expected \* or \^ 2"),
        ("m.lp", LP.format("z", " i: z = 1 <-> x >= 1"), "both ways"),
        ("m.lp", LP.format("z", " i: z >= 1 -> x >= 1"), "a binary and its value"),
        ("m.lp", LP.format("z", " i: z = 2 -> x >= 1"), "0 or 1"),
        ("m.lp", LP.format("z", "SOS\n s: S3:: x:1"), "type 'S3'"),
        ("m.lp", LP.format("z", "SOS\n s: S1:: x:1 x:2"), "twice"),
        ("m.lp", LP.format("z", "General Constraints\n g: y = EXP ( x )"), "kind 'EXP'"),
        ("m.lp", LP.format("z", "General Constraints\n g: y = MAX ( x"), "closing bracket"),
        ("m.lp", LP.format("z", "PWLObj\n x: (0, 0) (1, 1)"), "PWLObj"),
        ("m.mps", MPS.format("GENCONS\n NORM 1 g\n x\n y"), "kind 'NORM'"),
        ("m.mps", MPS.format("QUADOBJ\n x y 1\n y x 1"), "belongs in QMATRIX"),
        ("m.mps", MPS.format("QCMATRIX d\n x y 1"), "row 'd' is not declared"),
        ("m.mps", MPS.format("INDICATORS\n IF obj x 1"), "only a constraint"),
    ],
)
def test_refusals_name_the_cause_and_the_line(name, text, message, tmp_path):
    with pytest.raises(chap.InputError, match=f"line \\d+: .*{message}"):
        read(tmp_path, name, text)


QPLIB = """! a comment
example
QGQ
maximize
3 # variables
1 # constraints
3 # quadratic terms in the objective
1 1 2.0
2 1 -3.0
2 2 4.0
1.0 # default cost
1
3 -2.0
7.5 # constant
1 # quadratic terms in the constraints
1 3 1 6.0
2 # linear terms in the constraints
1 1 1.0
1 2 2.0
1.0E+20 # infinity
-1.0E+20
0
9.0
0
0.0 # lower bounds
0
1.0E+20 # upper bounds
1
2 5.0
0 # types
2
2 1
3 2
0.0
0
0.0
0
0.0
0
1 # names
3 open
0
"""


def test_qplib(tmp_path):
    model = read(tmp_path, "model.qplib", QPLIB)
    assert model.quadratic_cost.toarray()[:2, :2].tolist() == SQUARES
    assert model.quadratic_rows[0].toarray()[0].tolist() == [0, 0, 3]
    assert (model.cost.tolist(), model.offset, model.maximize) == ([1, 1, -2], 7.5, True)
    assert (model.upper.tolist(), model.integer.tolist()) == ([np.inf, 5, 1], [False, True, True])
    assert (model.row_lower[0], model.row_upper[0], model.names) == (
        -np.inf,
        9,
        ("x1", "x2", "open"),
    )
    with pytest.raises(chap.InputError, match="truncated"):
        read(tmp_path, "cut.qplib", QPLIB[:200])
    with pytest.raises(chap.InputError, match="line 9: expected an index from 1 to 3"):
        read(tmp_path, "wrong.qplib", QPLIB.replace("2 1 -3.0", "4 1 -3.0"))


def test_qplib_leaves_out_what_the_type_implies(tmp_path):
    text = "cut\nQBN\nminimize\n2\n1\n2 1 -4\n0\n0\n0\n1e30\n0\n0\n0\n0\n0\n0\n"
    model = read(tmp_path, "model.qplib", text)
    assert (model.matrix.shape, chap.check(model, [1, 1]).objective) == ((0, 2), -2)
