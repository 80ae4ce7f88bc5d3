"""Runs one solver on one instance, verifies what it found, and stores the outcome."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import chap
from benchmarking import peers
from chap.runtime.parameters import VARIABLE

CHAP_VARIANTS = {  # the device and the preset
    "chap": ("cpu", "default"),
    "chap-competition": ("cpu", "competition"),
    "chap-gpu": ("gpu", "default"),
    "chap-gpu-competition": ("gpu", "competition"),
}
SOLVERS = (*CHAP_VARIANTS, *peers.PEERS)
GRACE_SECONDS = 6.0  # and more for reading, by the file's size
READING_SECONDS_PER_BYTE = 3e-6


@dataclass(frozen=True)
class Setup:
    solver: str
    time_limit: float
    threads: int
    seed: int
    workers: str | None = None  # CHAP's only
    tag: str | None = None  # likewise: keeps the runs of two versions apart
    assignments: tuple[str, ...] = ()  # likewise: to its parameters

    @property
    def label(self) -> str:
        return "-".join(filter(None, (self.solver, self.workers, self.tag, *self.assignments)))

    def record(self, store: Path, instance: Path) -> Path:
        conditions = f"{self.time_limit:g}s-{self.threads}threads-seed{self.seed}"
        return store / conditions / self.label / f"{instance_name(instance)}.json"


@dataclass(frozen=True)
class Run:
    trace: list[tuple[float, float]]  # empty if the solution was wrong
    wrong: list[str]  # what is wrong with it
    maximize: bool
    report: dict[str, Any]  # the rest of CHAP's JSON, and the `finders` of the trace


def overrides_of(assignments: Iterable[str]) -> dict[str, object]:
    """From texts like `tabu.share.base=3`, whose values are JSON."""
    parts = (assignment.partition("=") for assignment in assignments)
    return {path: json.loads(value) for path, _, value in parts}


def instance_name(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def stored_run(setup: Setup, instance: Path, store: Path) -> Run | None:
    record = setup.record(store, instance)
    return Run(**json.loads(record.read_text())) if record.exists() else None


def make_run(setup: Setup, instance: Path, store: Path, optimum: float | None = None) -> Run:
    """CHAP stops at the optimum, if it is given. Its score cannot change from then on."""
    record = setup.record(store, instance)
    record.parent.mkdir(parents=True, exist_ok=True)
    solution = record.with_suffix(".sol")
    solution.unlink(missing_ok=True)
    run = judge(setup, instance, _execute(setup, instance, solution, optimum), solution)
    solution.unlink(missing_ok=True)
    draft = record.with_suffix(".draft")
    draft.write_text(json.dumps(asdict(run)))
    draft.replace(record)
    return run


@functools.cache
def _warm_up(device: str) -> None:
    subprocess.run([sys.executable, "-m", "chap", "warmup", "--device", device], check=True)
    # The quadratic kernels are compiled off a search's clock, but would outlast `patience`.
    square = chap.Model([-1], upper=3, integer=True, quadratic_cost=[[1]])
    chap.solve(square, time_limit=1, device="auto" if device == "gpu" else "cpu")


def _execute(setup: Setup, instance: Path, solution: Path, optimum: float | None) -> str:
    limit, threads, seed = str(setup.time_limit), str(setup.threads), str(setup.seed)
    if setup.solver in CHAP_VARIANTS:
        device, preset = CHAP_VARIANTS[setup.solver]
        _warm_up(device)
        command = ["-m", "chap", "solve", str(instance), "--json", "--quiet"]
        command += ["--time-limit", limit, "--threads", threads, "--seed", seed]
        command += ["--device", device, "--preset", preset, "--solution", str(solution)]
        command += ["--workers", setup.workers] if setup.workers else []
        command += [] if optimum is None else [f"--target={optimum}"]
    else:
        if setup.solver.endswith("+chap"):
            _warm_up("cpu")
        command = [peers.__file__, setup.solver, str(instance), str(solution), limit, threads, seed]
    patience = setup.time_limit + GRACE_SECONDS + READING_SECONDS_PER_BYTE * instance.stat().st_size
    environment = os.environ | {VARIABLE: json.dumps(overrides_of(setup.assignments))}
    try:
        done = subprocess.run(
            [sys.executable, *command], stdout=subprocess.PIPE, timeout=patience, env=environment
        )
    except subprocess.TimeoutExpired as overrun:
        if setup.solver in CHAP_VARIANTS:
            raise
        return (overrun.stdout or b"").decode()
    if done.returncode not in (0, 3):
        raise RuntimeError(f"{setup.label} ended with status {done.returncode} on {instance}")
    return done.stdout.decode()


def judge(setup: Setup, instance: Path, output: str, solution: Path) -> Run:
    """Incumbents count only if the last solution is valid and as good as the solver claimed."""
    report: dict[str, Any] = {}
    if setup.solver in CHAP_VARIANTS:
        report = json.loads(output)
        incumbents = report.pop("incumbents")
        claimed = [(found["time"], found["objective"]) for found in incumbents]
        report["finders"] = [found["worker"] for found in incumbents]
    else:
        lines = peers.INCUMBENT_LINE[setup.solver].finditer(output)
        claimed = [(float(line["time"]), float(line["objective"])) for line in lines]
    trace = [(time, objective) for time, objective in claimed if time <= setup.time_limit]
    model = chap.read_model(instance)
    wrong = []
    if trace and not solution.exists():
        wrong = ["no solution was written"]
    elif trace:
        verdict = chap.check(model, *chap.read_solution(solution, model))
        wrong = list(verdict.problems)
        shortfall = (verdict.objective - trace[-1][1]) * (-1 if model.maximize else 1)
        if shortfall > 1e-5 * max(1.0, abs(verdict.objective)):
            wrong.append(f"claimed {trace[-1][1]}, but the solution has {verdict.objective}")
    return Run([] if wrong else trace, wrong, model.maximize, report)
