import json

import chap
from tests.cli.running import run

SHORT = """Minimize
 cost: day + night
Subject To
 demand: day + 2 night >= 12
 overtime: day - night <= 9
Bounds
 day <= 4
 night <= 3
End
"""


def test_an_infeasible_model(tmp_path):
    (path := tmp_path / "short.lp").write_text(SHORT)
    conflict, point = tmp_path / "conflict.lp", tmp_path / "point.sol"
    done = run("explain", path, "--conflict", conflict, "--point", point)
    assert done.returncode == 3
    assert done.stdout.splitlines()[1:] == [
        "conflict: 1 row, 2 bounds (proven, minimal)",
        "  demand: day + 2 night >= 12",
        "  day <= 4",
        "  night <= 3",
        "least violation: 1 row broken by 2 in all (proven least)",
        "  demand is too low by 2",
    ]
    assert chap.read_model(conflict).row_names == ("demand",)
    assert chap.read_solution(point, chap.read_model(path))[0].tolist() == [4, 3]

    solved = run("solve", path, "--json")
    assert (solved.returncode, "demand is too low" in solved.stderr) == (3, True)
    assert json.loads(solved.stdout)["least_violation"]["broken"].keys() == {"demand"}


def test_an_unbounded_model_as_json(tmp_path):
    chap.write_model(path := tmp_path / "open.mps", chap.Model([-1, 1], names=["sell", "buy"]))
    done = run("explain", path, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["ray"]) == (0, "unbounded", {"sell": 1.0})
    assert (report["conflict"], report["least_violation"]) == (None, None)


def test_the_model_is_not_overwritten(tmp_path):
    (path := tmp_path / "short.lp").write_text(SHORT)
    done = run("explain", path, "--conflict", path)
    assert (done.returncode, path.read_text()) == (2, SHORT)
    assert "it is the model" in done.stderr
