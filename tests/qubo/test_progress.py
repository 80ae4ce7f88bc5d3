import json
import threading

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.qubo.terms import Terms
from tests.cli.running import run
from tests.qubo.problems import WEIGHTS, planted, random_qubo
from tests.qubo.test_annealing import BRIEF
from tests.qubo.tuning import tune
from tests.reference import all_energies

ENDLESS = {"time_limit": 1e6, "threads": 2, "device": "cpu"}


def test_the_callbacks_see_true_and_ever_better_values(monkeypatch):
    tune(monkeypatch, BRIEF)
    q, found, bounds, threads = random_qubo(900, 6), [], [], set()

    def on_incumbent(incumbent):
        found.append(incumbent)
        threads.add(threading.current_thread())

    result = chap.solve_qubo(q, on_incumbent=on_incumbent, on_bound=bounds.append, device="cpu")
    objectives = [incumbent.objective for incumbent in found]
    assert objectives == [each.x @ q @ each.x for each in found] == sorted(set(objectives))[::-1]
    assert (objectives[-1], bounds[-1]) == (result.objective, result.bound)
    assert (threads, len(found) > 1) == ({threading.current_thread()}, True)


def test_a_target_ends_the_search():
    q, optimum = planted(500, 10)
    result = chap.solve_qubo(q, target=optimum, method="anneal", **ENDLESS)
    assert (result.status, result.objective) == ("feasible", optimum)


def test_a_callback_can_stop_the_search_or_fail_it(tmp_path):
    def raising(error):
        def on_incumbent(incumbent):
            if incumbent.worker == "anneal":
                raise error

        return on_incumbent

    q = random_qubo(3000, 8)
    assert chap.solve_qubo(q, on_incumbent=raising(chap.StopSearch), **ENDLESS).status == "feasible"
    with pytest.raises(ZeroDivisionError):
        chap.solve_qubo(q, on_incumbent=raising(ZeroDivisionError), **ENDLESS)


@pytest.mark.parametrize("resumes", [False, True])
def test_the_result_is_no_worse_than_the_start(resumes, tmp_path, monkeypatch):
    tune(monkeypatch, BRIEF)
    q, options = random_qubo(2500, 6), {"device": "cpu", "checkpoint": tmp_path / "progress"}
    good = chap.solve_qubo(q, device="cpu")
    if resumes:
        poor = chap.solve_qubo(q, target=0, **options)
        assert poor.objective > good.objective
    assert chap.solve_qubo(q, start=good.x, time_limit=1e-9, **options).objective <= good.objective


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_bound_of_a_run_that_is_cut_short(weights, is_cut):
    parts = [random_qubo(17, degree, weights, degree, is_cut) for degree in (3, 12)]
    optima = [all_energies(part.toarray()).min() for part in parts]
    for part, optimum in zip(parts, optima, strict=True):
        assert 8 * optimum < Terms.of(part).termwise_bound() <= optimum
    for options in ({"time_limit": 1e-9}, {"target": 0}, {"target": 0.99 * sum(optima)}):
        result = chap.solve_qubo(q := sp.block_diag(parts), device="cpu", **options)
        assert 8 * sum(optima) < result.bound <= sum(optima) + Terms.of(q).tolerance


@pytest.mark.parametrize(
    "content",
    [
        b"101",
        b"\xef\xbb\xbf1,0,1\r\n",
        b"1.0\n0.0\n1.0\n\n",
        b"[1, 0, 1]",
        "1\t0\t1\r\n".encode("utf-16"),
        b"feasible, cut 3, bound 4, 0.01 s\r\n101 3\r\n010 3\r\n",
        b'{"status": "optimal", "x": [1, 0, 1]}',
    ],
)
def test_the_forms_of_a_start_file(content, tmp_path):
    (tmp_path / "start").write_bytes(content)
    result = chap.solve_qubo(np.zeros((3, 3)), start=tmp_path / "start", target=0, device="cpu")
    assert result.x.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": [1]}, r"shape \(1,\), expected \(2,\)"),
        ({"start": [1, -1]}, "must be binary, but holds -1 at 1"),
        ({"start": "no such file"}, "no such file: No such file"),
        ({"start": __file__}, "test_progress.py: "),
        ({"target": float("nan")}, "the target must be a number"),
        ({"seed": -1}, "the seed must be"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(chap.InputError, match=words):
        chap.solve_qubo(np.eye(2), **options)


def test_the_command_speaks_of_cuts(tmp_path):
    q, optimum = planted(400, 10)
    edges = sp.coo_array(sp.triu(q, 1))
    rows = np.column_stack([edges.row + 1, edges.col + 1, edges.data])
    np.savetxt(tmp_path / "graph", rows, "%d", header=f"400 {len(rows)}", comments="")
    command = "qubo", tmp_path / "graph", "--format", "maxcut", "--target", -optimum, "--seed", 3
    first = run(*command, "--method", "anneal")
    assert first.stdout.startswith(f"feasible, cut {-optimum}, bound ")
    (tmp_path / "start").write_text(first.stdout)
    again = run(*command, "--start", tmp_path / "start", "--json")
    report = json.loads(again.stdout)
    assert -optimum == report["objective"] < report["bound"]
    assert again.stderr.split()[2:] == [str(-optimum), "start"]
