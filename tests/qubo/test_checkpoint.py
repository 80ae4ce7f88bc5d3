import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.qubo import exhaustive
from chap.qubo.checkpoint import Checkpoint
from chap.qubo.parameters import SolverParameters
from chap.qubo.resources import OutOfTimeError, Resources
from chap.qubo.terms import Terms
from chap.qubo.warmup import load_qubo_kernels
from tests.cli.running import eventually, start
from tests.qubo.problems import random_qubo
from tests.qubo.tuning import tune

STORED = Path(__file__).parent / "checkpoints"


def dense(size, seed=0):
    return np.random.default_rng(seed).integers(-100, 101, (size, size))


def unsearched(path):
    saved = json.loads(path.read_text())["run"]["parts"][0]["unsearched"] if path.exists() else None
    return [unit for ends in saved or () for unit in range(*ends)]


def test_a_killed_run_repeats_no_finished_shard(tmp_path, monkeypatch):
    q, path, searched = dense(36), tmp_path / "progress", []
    np.save(tmp_path / "q.npy", q)
    options = ["--method", "exhaustive", "--top", 5, "--threads", 1, "--device", "cpu"]
    with start("qubo", tmp_path / "q.npy", *options, "--checkpoint", path) as solver:
        eventually(lambda: 0 < len(unsearched(path)) < 100)
        solver.kill()
    left, search_units = unsearched(path), exhaustive.search_units
    unbroken = chap.solve_qubo(q, top=5, method="pruned", device="cpu")

    def spy(*arguments):
        searched.extend(arguments[-1])
        search_units(*arguments)

    monkeypatch.setattr(exhaustive, "search_units", spy)
    for _ in range(2):  # the second finds nothing left to do
        resumed = chap.solve_qubo(q, top=5, method="exhaustive", device="cpu", checkpoint=path)
        assert (resumed.status, resumed.states.tolist()) == ("optimal", unbroken.states.tolist())
        assert searched == left != []


PROBLEMS = {
    "dense": dense(32),
    "floats": np.random.default_rng(1).normal(size=(31, 31)),
    "parts": sp.block_diag([sp.coo_array(dense(12, 2)), np.diag([-5, 5]), dense(31, 3)]),
}


@pytest.mark.parametrize("top", [1, 6])
@pytest.mark.parametrize(
    ("method", "name"),
    [*(("pruned", name) for name in PROBLEMS), ("exhaustive", "floats"), ("auto", "parts")],
)
def test_a_run_that_is_cut_again_and_again(method, name, top, tmp_path, monkeypatch):
    """Without a good start, so that what the searches find has to survive."""
    monkeypatch.setattr("chap.qubo.solver._local_search", lambda *_, **__: None)
    short = {"pruned.first_steps": 200, "exhaustive.shard_seconds": 0}
    tune(monkeypatch, {"pruned.tabu_steps_per_pair": 0, **short})
    options = {"method": method, "top": top, "threads": 1, "device": "cpu"}
    unbroken, results, checks = chap.solve_qubo(PROBLEMS[name], **options), [], []

    def check_time(_):
        checks.append(None)
        if len(checks) % 4 == 0:
            raise OutOfTimeError

    monkeypatch.setattr(Resources, "check_time", check_time)
    while not results or results[-1].status != "optimal":
        results.append(chap.solve_qubo(PROBLEMS[name], **options, checkpoint=tmp_path / "file"))
    assert len(results) > 1
    assert results[-1].objectives.tolist() == unbroken.objectives.tolist()


@pytest.mark.parametrize(("weights", "top"), [("signs", 1), ("real", 3)])
def test_a_semidefinite_search_goes_on_from_its_open_nodes(weights, top, tmp_path, monkeypatch):
    """With one state wanted, it searches the core that elimination leaves."""
    q, path, results = random_qubo(44, 30, weights, is_cut=True), tmp_path / "progress", []
    expected = chap.solve_qubo(q, method="pruned", top=top, device="cpu").objectives
    weak = {
        "iterations": 15,
        "root_steps": 2,
        "most_steps": 2,
        "shard_nodes": 99,
        "round_seconds": 0,
    }
    tune(monkeypatch, {f"semidefinite.{name}": value for name, value in weak.items()})
    monkeypatch.setattr("chap.qubo.strategy._Strategy._anneal_first", lambda _: False)
    rounds = itertools.count(1)
    monkeypatch.setattr(Resources, "report", lambda own, _: next(rounds) % 20 or own.stop())
    options = {"method": "semidefinite", "top": top, "threads": 1, "device": "cpu"}
    while not results or results[-1].status != "optimal":
        results.append(chap.solve_qubo(q, **options, checkpoint=path))
        assert ('"core"' in path.read_text()) == (top == 1 and results[-1].status != "optimal")
    bounds = [result.bound for result in results]
    assert len(results) > 1
    assert (bounds, results[-1].objectives) == (sorted(bounds), pytest.approx(expected))


def test_annealing_goes_on_with_longer_epochs(tmp_path, monkeypatch):
    q, path, results = random_qubo(2500, 8, is_cut=True), tmp_path / "progress", []
    for epochs in (1, 3):
        tune(monkeypatch, {"annealing.most_trials": 2e5 * 4**epochs})
        results.append(chap.solve_qubo(q, device="cpu", checkpoint=path))
        parts = json.loads(path.read_text())["run"]["parts"]
        assert [part["core"]["epochs"]["done"] for part in parts if "core" in part] == [epochs]
    assert results[1].objective < results[0].objective
    assert chap.solve_qubo(q, checkpoint=path, time_limit=1e-9).objective == results[1].objective


@pytest.mark.parametrize("method", ["exhaustive", "pruned"])
def test_files_of_version_1_open_whole(method, tmp_path, monkeypatch):
    """They were stored halfway, and must never be made anew."""
    q, path = np.loadtxt(STORED / "matrix.txt"), tmp_path / "progress"
    shutil.copy(STORED / f"v1-{method}.json", path)
    stored = json.loads(path.read_text())["run"]
    load_qubo_kernels()
    monkeypatch.setattr("chap.qubo.pruned._first_snapshot", None)  # nothing may start over
    checkpoint = Checkpoint(path, Terms.of(q), 3, SolverParameters())
    checkpoint.begin(checkpoint.read())
    assert json.loads(path.read_text())["run"] == stored
    result = chap.solve_qubo(q, method=method, top=3, device="cpu", checkpoint=path)
    assert (result.status, result.objectives.tolist()) == ("optimal", [-1459, -1442, -1439])


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (str, {"matrix": dense(9, 1)}, "belongs to another matrix"),
        (str, {"top": 2}, "for top 1, not 2"),
        (lambda text: text.replace('"version": 1', '"version": 2'), {}, "needs a newer CHAP"),
        (lambda text: text.replace("true", "false"), {}, "damaged"),
        (lambda text: text[:-9], {}, "damaged"),
        (lambda text: "my thesis", {}, "not a checkpoint"),
    ],
)
def test_refusals_leave_the_file_alone(change, options, words, tmp_path):
    arguments = {"matrix": dense(9), "method": "exhaustive", "checkpoint": tmp_path / "progress"}
    chap.solve_qubo(**arguments)
    arguments["checkpoint"].write_text(text := change(arguments["checkpoint"].read_text()))
    with pytest.raises(chap.InputError, match=words):
        chap.solve_qubo(**arguments | options)
    assert arguments["checkpoint"].read_text() == text


def test_no_changed_byte_changes_the_answer(tmp_path):
    q, path, random = dense(6), tmp_path / "progress", np.random.default_rng(0)
    expected = chap.solve_qubo(q, top=2, checkpoint=path).objectives.tolist()
    original, refused = path.read_bytes(), 0
    for at in range(len(original)):
        path.write_bytes(
            original[:at] + bytes([random.choice(list(b'019"[,\xff'))]) + original[at + 1 :]
        )
        try:
            assert chap.solve_qubo(q, top=2, checkpoint=path).objectives.tolist() == expected
        except chap.InputError:
            refused += 1
    assert refused > 0.9 * len(original)


def test_an_unwritable_file_fails_before_the_search_and_only_warns_later(
    tmp_path, monkeypatch, caplog
):
    path = tmp_path / "folder" / "progress"
    with pytest.raises(chap.InputError, match="cannot write"):
        chap.solve_qubo(dense(200), checkpoint=path)
    path.parent.mkdir()
    monkeypatch.setattr(
        "chap.qubo.solver._local_search", lambda *_, **__: shutil.rmtree(path.parent)
    )
    assert chap.solve_qubo(dense(9), method="exhaustive", checkpoint=path).status == "optimal"
    assert caplog.text.count("the search goes on") == 1
