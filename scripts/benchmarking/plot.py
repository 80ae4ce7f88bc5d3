"""Draws each solver's gap over time, combined over the instances as the score is."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarking.report import Runs, until
from benchmarking.score import final_gap, shifted_geometric_mean

LOWEST_GAP = 0.01  # the axis is logarithmic


def draw(runs: Runs, references: dict[str, float], seconds: float, path: Path, title: str) -> None:
    times = np.linspace(0, seconds, 101)
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for solver in next(iter(runs.values())):
        gaps = [
            [
                min(final_gap(until(by_solver[solver].trace, time), references[instance]), 100)
                for instance, by_solver in runs.items()
            ]
            for time in times
        ]
        width = 2.2 if solver.startswith("chap") else 1.2
        means = [max(shifted_geometric_mean(at_time), LOWEST_GAP) for at_time in gaps]
        axes.plot(times, means, label=solver, linewidth=width)
    axes.set(title=title, xlabel="seconds", ylabel="gap, %", yscale="log", xlim=(0, seconds))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(which="both", alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "chap"}):
        figure.savefig(path, metadata={"Date": None})
