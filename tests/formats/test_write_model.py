"""What CHAP writes is read back exactly by CHAP, and means the same to other solvers."""

import gzip
import os

import highspy
import numpy as np
import pytest

import chap
from tests import nonlinear
from tests.formats.test_round_trip import READABLE, UNCLEAR

ALL_KINDS = [*nonlinear.LOGIC, "objective", "rows"]
AWKWARD = [*READABLE, *UNCLEAR, "x_1", "x(0)", "inflow", "Nano", "S1", "MAX", "abs", "QCMATRIX"]
AWKWARD += [
    "OBJSENSE",
    "RHS1",
    "BND1",
    "'MARKER'",
    "set0",
    "general0",
    "y" * 300,
    "y" * 301,
    "ü" * 200,
]
AWKWARD = list(
    dict.fromkeys([*AWKWARD, "tab\there", "SOS", "IF", "UP", "N", "Constant", "QUADOBJ", "'a'"])
)

both_formats = pytest.mark.parametrize("suffix", [".lp", ".mps"])


def contents(model):
    vectors = ("cost", "row_lower", "row_upper", "lower", "upper", "integer", "semicontinuous")
    arrays = [*(getattr(model, name) for name in vectors), model.matrix.toarray(), *model.products]
    logic = model.indicators, model.sos1, model.sos2, model.general_constraints
    return [array.tolist() for array in arrays], logic, model.offset, model.maximize


def written(model, path):
    chap.write_model(path, model)
    return chap.read_model(path)


def without_ranges(model):
    is_ranged = (model.row_lower < model.row_upper) & np.isfinite(model.row_lower)
    return model.replace(row_upper=np.where(is_ranged, np.inf, model.row_upper))


def untidy_model(random, columns=12, rows=9):
    """Every kind of bound and side, in numbers that need all their digits."""

    def numbers(*shape):
        return random.normal(size=shape) * 10.0 ** random.choice([-300, -9, 0, 0, 0, 17], shape)

    def interval(count):
        lower, upper = np.sort(numbers(2, count), axis=0)
        choices = [(lower, upper), (lower, lower), (lower, np.inf), (-np.inf, upper)]
        choices += [(-np.inf, np.inf), (0, 1), (0, np.inf), (0, 0)]
        kind = random.integers(len(choices), size=count)
        return [np.choose(kind, side) for side in zip(*choices, strict=True)]

    def sparse(*shape):
        return np.where(random.random(shape) < 0.4, numbers(*shape), random.choice([0, 0, 1, -1]))

    (lower, upper), (row_lower, row_upper) = interval(columns), interval(rows)
    return chap.Model(
        sparse(columns),
        sparse(rows, columns),
        row_lower=row_lower,
        row_upper=row_upper,
        lower=lower,
        upper=upper,
        integer=random.random(columns) < 0.5,
        semicontinuous=random.random(columns) < 0.2,
        offset=sparse(1)[0],
        maximize=random.random() < 0.5,
        quadratic_cost=sparse(columns, columns) if random.random() < 0.3 else None,
        quadratic_rows={0: sparse(columns, columns)} if rows and random.random() < 0.3 else None,
    )


@both_formats
def test_every_number_comes_back_exactly(suffix, tmp_path, caplog):
    for seed in range(60):
        model = without_ranges(untidy_model(np.random.default_rng(seed), rows=seed % 10))
        read = written(model, tmp_path / f"a{suffix}")
        assert contents(read) == contents(model)
        assert (read.names, read.row_names) == (model.names, model.row_names)
    assert not caplog.records


@both_formats
def test_a_range_stays_exact_as_one_row_or_two(suffix, tmp_path):
    lower, upper = np.sort(np.random.default_rng(0).normal(size=(2, 200)), axis=0)
    model = chap.Model([1], np.arange(1, 201)[:, None], row_lower=lower, row_upper=upper)
    read = written(model, tmp_path / f"a{suffix}")
    split = read.matrix.data[200:].astype(int) - 1
    assert len(split) == 200 if suffix == ".lp" else 0 < len(split) < 50
    assert read.row_names[200:] == tuple(f"r{row}_upper" for row in split)
    assert np.isinf(read.row_upper[split]).all()
    joined = read.row_upper[:200].copy()
    joined[split] = read.row_upper[200:]
    assert (read.row_lower[:200].tolist(), joined.tolist()) == (lower.tolist(), upper.tolist())


@both_formats
def test_logic_comes_back_whatever_the_names(suffix, tmp_path):
    for seed in range(50):
        random = np.random.default_rng(seed)
        model = without_ranges(nonlinear.random_model(random, ALL_KINDS, continuous=0.5))
        names, row_names = (random.choice(AWKWARD, count, replace=False) for count in (7, 4))
        model = model.replace(names=names.tolist(), row_names=row_names.tolist())
        if suffix == ".mps":  # which would move a quadratic row that came before an indicator
            first = min(model.quadratic_rows, default=np.inf)
            model = model.replace(
                indicators={r: s for r, s in model.indicators.items() if r <= first}
            )
        assert contents(written(model, tmp_path / f"a{suffix}")) == contents(model)


def test_moved_rows_keep_their_names_products_and_indicators(tmp_path):
    def by_name(model):
        products = {row: terms.toarray().tolist() for row, terms in model.quadratic_rows.items()}
        rows = zip(model.matrix.toarray().tolist(), model.row_lower, model.row_upper, strict=True)
        return {
            model.row_names[i]: (row, products.get(i), model.indicators.get(i))
            for i, row in enumerate(rows)
        }

    moved = 0
    for seed in range(20):
        model = without_ranges(nonlinear.random_model(np.random.default_rng(seed), ALL_KINDS))
        read = written(model, tmp_path / "a.mps")
        assert by_name(read) == by_name(model)
        moved += read.row_names != model.row_names
    assert moved


@both_formats
def test_products_come_back_through_scip(suffix, tmp_path):
    host = pytest.importorskip("pyscipopt", reason="needs the extra [scip]").Model()
    host.hideOutput()
    products = {0: [[2, -1, 3], [0, 0, 1], [0, 0, -1]]}
    model = chap.Model([1, 2, 3], [[4, 0, 1]], row_upper=9, upper=5, quadratic_rows=products)
    chap.write_model(path := tmp_path / f"a{suffix}", model)
    host.readProblem(str(path))
    host.writeProblem(str(path), verbose=False)
    read = chap.read_model(path)
    assert read.names == model.names
    assert read.quadratic_rows[0].toarray().tolist() == products[0]
    assert read.matrix.toarray().tolist() == [[4, 0, 1]]


@both_formats
def test_both_halves_of_a_split_row_keep_its_indicator_and_products(suffix, tmp_path):
    for seed in range(6):
        model = nonlinear.random_model(np.random.default_rng(seed), ["indicators", "rows"])
        model = model.replace(row_lower=-2, row_upper=3)
        read = written(model, tmp_path / f"a{suffix}")
        assert read.matrix.shape[0] > 6
        assert nonlinear.solutions(read)[1].tolist() == nonlinear.solutions(model)[1].tolist()


def by_gurobi(path):
    gurobipy = pytest.importorskip("gurobipy", reason="needs the extra [gurobi]")
    host = gurobipy.read(str(path), gurobipy.Env(params={"OutputFlag": 0, "Threads": 1}))
    host.Params.Presolve = 0  # that of version 13.0 loses an optimum of a model with a minimum
    host.optimize()
    return host.ObjVal if host.SolCount else None


def by_scip(path):
    host = pytest.importorskip("pyscipopt", reason="needs the extra [scip]").Model()
    host.hideOutput()
    host.readProblem(str(path))
    host.optimize()
    return host.getObjVal() if host.getNSols() else None


def by_highs(path):
    host = highspy.Highs()
    host.silent()
    assert host.readModel(str(path)) == highspy.HighsStatus.kOk
    host.run()
    return host.getObjectiveValue() if host.getInfo().primal_solution_status == 2 else None


@both_formats
@pytest.mark.parametrize(
    ("solve", "kind"),
    [(by_gurobi, kind) for kind in ALL_KINDS]
    + [(by_scip, kind) for kind in ("indicators", "sos1", "sos2", "objective", "rows")],
)
def test_other_solvers_find_the_same_optimum(solve, kind, suffix, tmp_path):
    for seed in range(5):
        model = nonlinear.random_model(np.random.default_rng(seed), [kind])
        chap.write_model(path := tmp_path / f"a{suffix}", model)
        optimum = nonlinear.optimum(model)
        assert solve(path) == (
            None if optimum == "infeasible" else pytest.approx(optimum, abs=1e-4)
        )


@both_formats
@pytest.mark.parametrize("solve", [by_gurobi, by_scip])
def test_other_solvers_read_a_quadratic_row_before_an_indicator(solve, suffix, tmp_path):
    """x <= 3 by the square, and y <= 1 unless the switch, which costs 2, allows y <= 5."""
    model = chap.Model(
        [1, 1, -2], [[0, 0, 0], [0, 1, 0], [1, 1, 0]], row_upper=[10, 1, 8], upper=[9, 5, 1],
        integer=True, maximize=True, quadratic_rows={0: np.diag([1, 0, 0])}, indicators={1: (2, 0)},
    )  # fmt: skip
    chap.write_model(path := tmp_path / f"a{suffix}", model)
    assert solve(path) == pytest.approx(6)


@both_formats
@pytest.mark.parametrize("solve", [by_gurobi, by_scip, by_highs])
def test_other_solvers_read_every_name_and_bound(solve, suffix, tmp_path):
    """Each variable has a row of its name, and both its least and its greatest value count."""
    cases = [  # the bounds, whether integer and semi-continuous, and the extremes within the row
        (0, np.inf, 0, 0, 0, 7.5), (0, np.inf, 1, 0, 0, 7), (2, np.inf, 1, 0, 2, 7),
        (-np.inf, np.inf, 1, 0, -6, 7), (-np.inf, -1, 0, 0, -6.5, -1), (-3, -2, 1, 0, -3, -2),
        (0, 1, 1, 0, 0, 1), (4, 4, 1, 0, 4, 4), (2, 5.5, 0, 1, 0, 5.5), (2, 9, 1, 1, 0, 7),
        (8, 9, 0, 1, 0, 0),
    ]  # fmt: skip
    lower, upper, integer, semi, least, most = np.resize(cases, (len(AWKWARD), 6)).T
    cost, matrix = 1.0 + np.arange(len(AWKWARD)), np.eye(len(AWKWARD) + 2, len(AWKWARD))
    matrix[-1, 0] = 1  # a free row, after an empty one
    model = chap.Model(
        cost, matrix, row_lower=[*[-6.5] * len(cost), -1, -np.inf], offset=-2.5,
        row_upper=[*[7.5] * len(cost), np.inf, np.inf], lower=lower, upper=upper, integer=integer,
        semicontinuous=semi, names=AWKWARD, row_names=[*AWKWARD, "empty", "unlimited"],
    )  # fmt: skip
    for maximize, x in (False, least), (True, most):
        chap.write_model(path := tmp_path / f"a{suffix}", model.replace(maximize=maximize))
        assert solve(path) == pytest.approx(cost @ x - 2.5)


@both_formats
def test_highs_reads_a_quadratic_objective(suffix, tmp_path):
    model = chap.Model([-3, 0], [[1, 1]], row_upper=9, offset=1, quadratic_cost=[[1, -1], [0, 1]])
    chap.write_model(path := tmp_path / f"a{suffix}", model)
    assert by_highs(path) == pytest.approx(-2, abs=1e-5)


def test_a_changed_name_is_reported_and_takes_no_other_name(tmp_path, caplog):
    model = chap.Model([1, 2, 3, 4], names=["a b", "a_b", "x[1,2]", "end"])
    assert written(model, tmp_path / "a.lp").names == ("a_b_0", "a_b", "x(1,2)", "_end")
    assert written(model, tmp_path / "a.mps").names == ("a_b_0", "a_b", "x[1,2]", "end")
    assert "names of 3 of the variables; for example, 'a b' became 'a_b_0'" in caplog.messages[0]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize(
    ("name", "magic"), [("a.lp.gz", b"\x1f\x8b"), ("a.MPS.BZ2", b"BZh"), ("a.mps.xz", b"\xfd7z")]
)
def test_the_suffix_chooses_the_compression(name, magic, tmp_path):
    model = without_ranges(untidy_model(np.random.default_rng(1)))
    assert contents(written(model, tmp_path / name)) == contents(model)
    assert (tmp_path / name).read_bytes().startswith(magic)


@both_formats
def test_an_empty_model(suffix, tmp_path):
    model = chap.Model([], np.zeros((1, 0)), row_upper=1, offset=2)
    assert contents(written(model, tmp_path / f"a{suffix}")) == contents(model)


def test_the_variable_for_the_constant_stays_once_it_has_another_use(tmp_path):
    chap.write_model(path := tmp_path / "a.lp", chap.Model([1], [[1]], row_lower=2, offset=5))
    path.write_text(path.read_text().replace(">= 2", "+ Constant >= 2"))
    read = chap.read_model(path)
    assert (read.offset, read.cost.tolist(), read.names) == (0, [1, 5], ("x0", "Constant"))


def test_a_failure_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    chap.write_model(path := tmp_path / "a.lp.gz", chap.Model([7]))
    with pytest.raises(chap.InputError, match=r"suffix must be \.mps or \.lp"):
        chap.write_model(tmp_path / "a.txt", chap.Model([8]))
    monkeypatch.setattr("chap.formats.lp.writer._bounds", interrupt)
    with pytest.raises(KeyboardInterrupt):
        chap.write_model(path, chap.Model([8]))
    assert os.listdir(tmp_path) == ["a.lp.gz"]
    assert b"7 x0" in gzip.decompress(path.read_bytes())
