"""Prints the scores of stored runs, for each instance and overall."""

import csv
import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarking.runs import Run
from benchmarking.score import Trace, final_gap, gap, score, shifted_geometric_mean

Runs = dict[str, dict[str, Run]]  # by instance, then by solver

COLUMN = 22


def _rows(lists: list[Path]) -> list[dict[str, str]]:
    return [row for path in lists for row in csv.DictReader(path.read_text().splitlines())]


def read_column(lists: list[Path], column: str) -> dict[str, float]:
    return {row["name"]: float(row[column]) for row in _rows(lists) if row.get(column)}


def read_optima(lists: list[Path]) -> dict[str, float]:
    """These are minima. Each is raised by what its listing may have rounded off."""
    rows = (row for row in _rows(lists) if row.get("published_kind") == "optimal")
    optima = {row["name"]: float(row["published"]) for row in rows}
    return {name: value + 1e-7 * max(abs(value), 1) for name, value in optima.items()}


def best_known(runs: dict[str, Run], listed: float | None) -> float:
    """The better of the listed value and any that was verified among these runs."""
    values = [run.trace[-1][1] for run in runs.values() if run.trace]
    values += [] if listed is None else [listed]
    maximize = any(run.maximize for run in runs.values())
    return (max if maximize else min)(values, default=0.0)


def until(trace: Trace, seconds: float) -> Trace:
    return [(time, objective) for time, objective in trace if time <= seconds]


def matches(trace: Trace, published: float | None, maximize: bool) -> bool:
    """Whether a run is as good as the published value. Without one, any solution is."""
    if not trace or published is None:
        return bool(trace)
    shortfall = (trace[-1][1] - published) * (-1 if maximize else 1)
    return shortfall <= 1e-6 * max(1.0, abs(published))


def print_report(
    runs: Runs, references: dict[str, float], published: dict[str, float], seconds: float
) -> None:
    solvers = list(next(iter(runs.values())))
    columns: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    _print_row("score (objective)", solvers)
    for instance, by_solver in runs.items():
        cells = []
        for solver, run in by_solver.items():
            trace = until(run.trace, seconds)
            figures = {
                "found": bool(trace),
                "as good as published": matches(trace, published.get(instance), run.maximize),
                "wrong": bool(run.wrong),
                "score": score(trace, references[instance], seconds),
                "final gap": final_gap(trace, references[instance]),
            }
            figures["within 0.01 %"] = figures["final gap"] <= 0.01
            for label, figure in figures.items():
                columns[label, solver].append(figure)
            found = f"{trace[-1][1]:.7g}" if trace else "WRONG" if run.wrong else "none"
            cells.append(f"{figures['score']:.1f} ({found})")
        _print_row(instance, cells)
    print()
    for label in ("found", "within 0.01 %", "as good as published", "wrong"):
        _print_row(label, [f"{sum(columns[label, solver])} of {len(runs)}" for solver in solvers])
    for label in ("score", "final gap"):
        _print_row(label, [f"{shifted_geometric_mean(columns[label, s]):.2f}" for s in solvers])
    _print_row("mean final gap", [f"{fmean(columns['final gap', s]):.2f}" for s in solvers])
    lengths = ([own[s].report.get("seconds", 0) for own in runs.values()] for s in solvers)
    _print_row("longest search, s", [f"{max(own):.2f}" if any(own) else "" for own in lengths])


def print_contributions(runs: Runs, references: dict[str, float]) -> None:
    """Progress is the fall of log(1 + gap) after the first solution, as the score weighs it."""
    for solver in next(iter(runs.values())):
        totals: defaultdict[str, dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(("time", "progress", "first solution", "last solution"), 0.0)
        )
        for instance, by_solver in runs.items():
            run = by_solver[solver]
            for worker, statistics in run.report.get("workers", {}).items():
                totals[worker]["time"] += statistics["time"]
            finders = run.report.get("finders", [])[: len(run.trace)]
            levels = [math.log1p(gap(value, references[instance])) for _, value in run.trace]
            for worker, before, after in zip(finders[1:], levels, levels[1:], strict=False):
                totals[worker]["progress"] += before - after
            if finders:
                totals[finders[0]]["first solution"] += 1
                totals[finders[-1]]["last solution"] += 1
        if totals:
            _print_totals(solver, totals)


def _print_totals(solver: str, totals: dict[str, dict[str, float]]) -> None:
    time, progress = (sum(own[key] for own in totals.values()) or 1 for key in ("time", "progress"))
    print()
    _print_row(solver, ["time, %", "progress, %", "first solution", "last solution"])
    for worker, own in sorted(totals.items(), key=lambda item: -item[1]["progress"]):
        shares = (100 * own["time"] / time, 100 * own["progress"] / progress)
        figures = (*shares, own["first solution"], own["last solution"])
        _print_row(worker, [f"{figure:.0f}" for figure in figures])


def _print_row(label: str, cells: list[str]) -> None:
    print(f"{label:{COLUMN}}" + "".join(f" {cell:>{COLUMN - 1}}" for cell in cells))
