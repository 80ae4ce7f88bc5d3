import json

import chap
from tests.cli.running import run


def test_the_solutions_are_printed_and_written(examples, tmp_path):
    path = examples / "knapsack.lp"
    model = chap.read_model(path)
    for name in ("top_7.sol", "notes.txt"):
        (tmp_path / name).write_text("from before")
    done = run("solve", path, "--top", 3, "--min-distance", 2, "--top-dir", tmp_path, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["top"][0]["objective"]) == (0, report["objective"])
    assert {file.stem for file in tmp_path.iterdir()} == {"top_1", "top_2", "top_3", "notes"}
    for at, member in enumerate(report["top"], 1):
        x, objective = chap.read_solution(tmp_path / f"top_{at}.sol", model)
        assert member == {
            "objective": objective,
            "x": {name: value for name, value in zip(model.names, x, strict=True) if value},
        }
        assert chap.check(model, x, objective).valid


def test_too_few_solutions_get_a_warning(tmp_path):
    chap.write_model(path := tmp_path / "one.lp", chap.Model([2], upper=1, integer=True))
    done = run("solve", path, "--top", 3, "--quiet")
    assert done.stdout.splitlines()[1:] == ["top 1: objective 0", "top 2: objective 2"]
    assert "found only 2 of the 3 solutions; no other" in done.stderr


def test_a_start_is_not_overwritten(examples, tmp_path):
    (start := tmp_path / "top_1.sol").write_text("item0 1\n")
    done = run("solve", examples / "knapsack.lp", "--start", start, "--top-dir", tmp_path)
    assert (done.returncode, start.read_text()) == (2, "item0 1\n")
    assert "it is the start" in done.stderr
