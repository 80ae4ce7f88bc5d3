"""A search's result on standard output: as lines for people, or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice

import numpy as np

import chap
from chap.runtime.arrays import Floats

MOST_LINES = 20  # of a list; the JSON has them all
BRIEF_LINES = 5


def summary(result: chap.Result) -> str:
    facts = [result.status, f"{result.seconds:.2f} s"]
    for label, value in (("bound", result.bound), ("objective", result.objective)):
        if value is not None:
            facts.insert(1, f"{label} {value:.15g}")
    if result.proven_by == "highs":
        facts.append("proven by HiGHS's tree")
    if result.ended_by != "proof":  # of which the status tells
        facts.append(f"ended by {result.ended_by.replace('_', ' ')}")
    return ", ".join(facts)


def top_lines(result: chap.Result) -> list[str]:
    return [f"top {at}: objective {s.objective:.15g}" for at, s in enumerate(result.top, 1)]


def violation_lines(found: chap.LeastViolation, most: int = MOST_LINES) -> list[str]:
    rows = [
        f"{name} is too {'high' if amount > 0 else 'low'} by {abs(amount):.10g}"
        for name, amount in islice(found.broken.items(), most)
    ]
    return [f"least violation: {found}", *indented(rows, len(found.broken))]


def indented(first: Sequence[str], count: int) -> list[str]:
    """The first lines of a list of so many."""
    rest = [f"and {count - len(first):,} more"] * (count > len(first))
    return [f"  {line}" for line in (*first, *rest)]


def result_json(result: chap.Result, model: chap.Model, with_top: bool) -> str:
    """Values are long, so they come only where they were asked for."""
    report: dict[str, object] = {
        "status": result.status,
        "objective": result.objective,
        "bound": result.bound,
        "incumbents": [asdict(found) for found in result.incumbents],
        "workers": {name: asdict(own) for name, own in result.workers.items()},
        "device": result.device,
        "seconds": result.seconds,
        "ended_by": result.ended_by,
        "proven_by": result.proven_by,
        "least_violation": violation_json(result.least_violation, model),
    }
    if with_top:
        report["top"] = [{"objective": s.objective, "x": nonzeros(s.x, model)} for s in result.top]
    return json.dumps(report)


def violation_json(found: chap.LeastViolation | None, model: chap.Model) -> object:
    if found is None:
        return None
    facts = {key: getattr(found, key) for key in ("total", "bound", "proven", "broken")}
    return facts | {"x": nonzeros(found.x, model)}


def nonzeros(x: Floats, model: chap.Model) -> dict[str, float]:
    columns = np.flatnonzero(x)
    return dict(zip((model.names[j] for j in columns.tolist()), x[columns].tolist(), strict=True))
