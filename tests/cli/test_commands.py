import json

import pytest

import chap
from tests.cli.running import run


def test_solve_then_check(examples, tmp_path):
    model, solution = examples / "knapsack.lp", tmp_path / "best.sol"
    solved = run("solve", model, "--json", "--solution", solution)
    result = json.loads(solved.stdout)
    assert (solved.returncode, result["status"]) == (0, "optimal")
    assert set(result) >= {"status", "objective", "bound", "incumbents", "workers", "device"}
    assert set(result["incumbents"][0]) == {"time", "objective", "worker"}
    assert set(result["workers"]["tabu"]) == {"time", "calls", "improvements"}
    assert f"device: {result['device']} (" in solved.stderr

    checked = run("check", model, solution, "--json")
    assert checked.returncode == 0
    assert json.loads(checked.stdout) == {
        "valid": True,
        "objective": result["objective"],
        "problems": [],
    }

    solution.write_text("item0 3\nitem1 3\nitem2 3.5\n")
    checked = run("check", model, solution)
    assert checked.returncode == 3
    assert "item2 is off an integer by 0.5" in checked.stdout


def test_a_start_from_a_file(examples, tmp_path):
    (tmp_path / "start.sol").write_text("item0 1\n")
    solved = run("solve", examples / "knapsack.lp", "--start", tmp_path / "start.sol", "--json")
    assert json.loads(solved.stdout)["incumbents"][0]["worker"] == "start"


def test_the_output_folder_is_the_competitions(examples, tmp_path):
    (tmp_path / "solution_99.sol").write_text("of an earlier run")
    path = examples / "set_cover.lp"
    solved = run("solve", path, "--time-limit", 0.5, "--output-dir", tmp_path, "--quiet")
    assert (solved.returncode, solved.stderr) == (0, "")
    labels = [line.split()[0] for line in (tmp_path / "timing.log").read_text().splitlines()]
    names = [f"solution_{number}.sol" for number in range(1, len(labels) - 1)]
    assert labels == ["input", "compilation", *names]
    assert {file.name for file in tmp_path.iterdir()} == {"timing.log", *names}
    model = chap.read_model(path)
    verdicts = [chap.check(model, *chap.read_solution(tmp_path / name, model)) for name in names]
    assert all(verdict.valid for verdict in verdicts)
    assert f"objective {verdicts[-1].objective:g}," in solved.stdout


def test_no_solution_gives_status_3_and_no_stale_file(tmp_path):
    model, solution = tmp_path / "model.lp", tmp_path / "best.sol"
    model.write_text("Minimize\n x\nSubject To\n x <= -1\nEnd\n")
    solution.write_text("of an earlier run")
    solved = run("solve", model, "--solution", solution)
    assert (solved.returncode, solved.stdout.split(",")[0]) == (3, "infeasible")
    assert not solution.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["solve", "missing.mps"], "No such file"),
        (["solve", "tests/formats/cases/base.lp", "--solution", "missing/a.sol"], "cannot write"),
        (["solve", "tests/formats/cases/base.lp", "--workers", "oracle"], "no worker 'oracle'"),
        (["solve", "tests/formats/cases/base.lp", "--start", "missing.sol"], "No such file"),
        (["solve", "tests/formats/cases/base.lp", "--plot", "plot.doc"], "must end in .png"),
        (["check", "tests/formats/cases/base.lp", "missing.sol"], "No such file"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(arguments, words):
    done = run(*arguments, *["--quiet"] * (arguments[0] == "solve"))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr


def test_warmup_and_version():
    assert "ready after" in run("warmup").stderr
    assert run("--version").stdout == f"chap {chap.__version__}\n"


def test_qubo_reports_a_cut_as_its_weight(tmp_path):
    graph = tmp_path / "triangle"
    graph.write_text("3 3\n1 2 5\n2 3 4\n1 3 1\n")
    result = json.loads(run("qubo", graph, "--format", "maxcut", "--top", 3, "--json").stdout)
    assert (result["status"], result["objective"]) == ("optimal", 9)
    assert result["x"] in ([0, 1, 0], [1, 0, 1])
    assert [state["objective"] for state in result["top"]] == [9, 9, 6]
    assert result["seconds"] > 0
    assert run("qubo", graph, "--format", "biqmac").stdout.startswith("optimal, objective 0,")
    refused = run("qubo", graph)
    assert (refused.returncode, refused.stderr.count("--format")) == (2, 2)


def test_a_start_that_is_no_solution_is_repaired(tmp_path):
    """It passes `chap check`, whose tolerance grows with the terms."""
    model, start = tmp_path / "model.lp", tmp_path / "start.sol"
    model.write_text(
        "Minimize\n z\nSubject To\n 10000000 x - 10000000 y + z >= 5\n"
        "Bounds\n x = 1\n y = 1\nGenerals\n z\nEnd\n"
    )
    start.write_text("x 1\ny 1\nz 0\n")
    solved = run("solve", model, "--start", start, "--json", "--quiet", "--time-limit", 20)
    assert {found["objective"] >= 5 for found in json.loads(solved.stdout)["incumbents"]} == {True}
    assert solved.stderr.startswith("warning: the start is no solution")


def test_the_result_says_which_stop_ended_the_search(examples):
    path, others = examples / "set_cover.lp", ["--gap", 0, "--absolute-gap", 0, "--stall", 600]
    result = json.loads(run("solve", path, "--target", 1e6, *others, "--json").stdout)
    assert (result["status"], result["ended_by"]) == ("feasible", "target")
    assert run("solve", path, "--absolute-gap", 1e6).stdout.endswith(" s, ended by absolute gap\n")
