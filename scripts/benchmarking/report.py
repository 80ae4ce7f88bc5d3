"""Prints the scores of stored runs, for each instance and overall."""

import csv
from pathlib import Path

from benchmarking.runs import Run
from benchmarking.score import final_gap, score, shifted_geometric_mean

Runs = dict[str, dict[str, Run]]  # by instance, then by solver

COLUMN = 22


def read_references(lists: list[Path]) -> dict[str, float]:
    rows = (row for path in lists for row in csv.DictReader(path.read_text().splitlines()))
    return {row["name"]: float(row["reference"]) for row in rows if row["reference"]}


def best_known(runs: dict[str, Run], listed: float | None) -> float:
    """The better of the listed value and any that was verified among these runs."""
    values = [run.trace[-1][1] for run in runs.values() if run.trace]
    values += [] if listed is None else [listed]
    maximize = any(run.maximize for run in runs.values())
    return (max if maximize else min)(values, default=0.0)


def print_report(runs: Runs, references: dict[str, float], time_limit: float) -> None:
    solvers = list(next(iter(runs.values())))
    scores: dict[str, list[float]] = {solver: [] for solver in solvers}
    gaps: dict[str, list[float]] = {solver: [] for solver in solvers}
    _print_row("score (objective)", solvers)
    for instance, by_solver in runs.items():
        reference, cells = best_known(by_solver, references.get(instance)), []
        for solver, run in by_solver.items():
            scores[solver].append(score(run.trace, reference, time_limit))
            gaps[solver].append(final_gap(run.trace, reference))
            found = f"{run.trace[-1][1]:.7g}" if run.trace else "WRONG" if run.wrong else "none"
            cells.append(f"{scores[solver][-1]:.1f} ({found})")
        _print_row(instance, cells)
    print()
    by_solver_runs = [[by_solver[solver] for by_solver in runs.values()] for solver in solvers]
    _print_row(
        "found", [f"{sum(bool(r.trace) for r in own)} of {len(own)}" for own in by_solver_runs]
    )
    _print_row("wrong", [str(sum(bool(run.wrong) for run in own)) for own in by_solver_runs])
    for label, values in (("score", scores), ("final gap", gaps)):
        _print_row(label, [f"{shifted_geometric_mean(values[solver]):.1f}" for solver in solvers])


def _print_row(label: str, cells: list[str]) -> None:
    print(f"{label:{COLUMN}}" + "".join(f"{cell:>{COLUMN}}" for cell in cells))
