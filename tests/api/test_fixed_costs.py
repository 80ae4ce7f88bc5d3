"""A small model pays for nothing that it does not use."""

import json
import subprocess
import sys
import time

import pytest

import chap
from chap.heuristics.registry import WORKERS, configure
from chap.model.options import Options
from chap.portfolio.clock import Clock
from tests.conftest import ROOT

HEAVY = {
    "numba",
    "cupy",
    "highspy",
    "rich.console",
    "scipy.linalg",
    "numpy.f2py",
    "chap.heuristics.registry",
}
COMMAND = """
import json, subprocess, sys
import chap.cli

subprocess.Popen.__init__ = None
chap.cli._exit_at_once = lambda _: print(json.dumps(list(sys.modules)))
chap.cli.main()
"""
GOING_ON = """
import sys, chap

chap.Search(sys.argv[1], device="cpu", threads=1, work_limit=1).wait()
assert "chap.heuristics.warmup" not in sys.modules
result = chap.solve(sys.argv[1], device="cpu", threads=1, work_limit=1e8)
assert result.workers["tabu"].calls and "chap.heuristics.warmup" in sys.modules
assert "numba" not in sys.modules
"""


@pytest.fixture(autouse=True)
def _warm_cache():
    chap.warmup("cpu")


def test_the_command_starts_no_process_and_imports_nothing_heavy(examples):
    command = [sys.executable, "-c", COMMAND, "solve", examples / "knapsack.lp"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    summary, modules = done.stdout.splitlines()
    assert summary.startswith("optimal")
    assert "warning" not in done.stderr
    # An old `scipy.sparse` imports `scipy.linalg` itself.
    probe = "import sys, scipy.sparse; sys.exit('scipy.linalg' in sys.modules)"
    unavoidable = {"scipy.linalg"} if subprocess.call([sys.executable, "-c", probe]) else set()
    assert not (HEAVY - unavoidable) & set(json.loads(modules))


def test_a_search_that_goes_on_loads_the_other_kernels(examples):
    command = [sys.executable, "-c", GOING_ON, examples / "set_cover.lp"]
    subprocess.run(command, cwd=ROOT, check=True)


def test_the_driver_is_asked_only_if_the_search_goes_on(examples, monkeypatch):
    asked = []
    monkeypatch.setattr("chap.runtime.device.has_driver", lambda: True)
    monkeypatch.setattr("chap.runtime.device.choose_gpu", asked.append)
    result = chap.solve(examples / "knapsack.lp", threads=1)
    assert (result.status, result.device, asked) == ("optimal", "cpu", [])
    chap.solve(examples / "set_cover.lp", threads=1, work_limit=2e8)
    assert asked == ["auto"]


@pytest.mark.parametrize("preset", ["default", "competition"])
@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_the_result_lists_the_workers_that_never_started(device, preset, examples, monkeypatch):
    for module in ("configuration", "registry"):
        monkeypatch.setattr(f"chap.heuristics.{module}.has_driver", lambda: True)
    result = chap.solve(examples / "knapsack.lp", threads=1, device=device, preset=preset)
    chosen = configure(None, Options(1.0, 1, device, preset=preset)).workers
    assert result.workers.keys() - {"setup"} == {worker.name for worker in chosen}
    assert result.workers["tabu"] == chap.WorkerStats(0.0, 0, 0)


def test_a_pause_is_not_on_the_clock(monkeypatch):
    now = [10.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    clock = Clock()
    now[0] += 1
    with clock.paused():
        now[0] += 5
        assert clock.elapsed() == 1
    now[0] += 2
    assert clock.elapsed() == 3


def test_the_steps_of_loading_do_not_change_the_search(examples):
    options = {"threads": 1, "device": "cpu", "work_limit": 1e8}
    names = [worker.name for worker in WORKERS]
    first, second = (
        chap.solve(examples / "set_cover.lp", workers=each, **options) for each in (None, names)
    )
    assert first.x.tolist() == second.x.tolist()
    assert first.workers["tabu"].calls == second.workers["tabu"].calls
