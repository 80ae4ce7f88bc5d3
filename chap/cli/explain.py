"""`chap explain`."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

import chap
from chap.cli.memory import load_blas
from chap.cli.paths import as_input_error, check_writable
from chap.cli.reports import MOST_LINES, indented, nonzeros, violation_json, violation_lines
from chap.cli.terminal import (
    NO_SOLUTION,
    JsonOption,
    ModelArgument,
    QuietOption,
    ThreadsOption,
    log,
    print_result,
    raise_on_signals,
    show_log,
)


def explain(
    model_file: ModelArgument,
    time_limit: Annotated[float, typer.Option(metavar="S", help="Seconds, after reading.")] = 20.0,
    threads: ThreadsOption = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives another search.")] = 0,
    conflict: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the conflict, as .lp or .mps.")
    ] = None,
    point: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the point that breaks least, or a solution."),
    ] = None,
    as_json: JsonOption = False,
    quiet: QuietOption = False,
) -> None:
    """Say why a model is infeasible or unbounded. Ctrl-C stops early and keeps what is known."""
    show_log(quiet)
    raise_on_signals()
    if conflict:
        if conflict.suffix.lower() not in (".lp", ".mps"):
            raise chap.InputError(f"{conflict}: the suffix must be .lp or .mps")
        check_writable(conflict, {"the model": model_file})
    if point:
        check_writable(point, {"the model": model_file, "the conflict": conflict})
    load_blas()
    model = chap.read_model(model_file)
    log.info("read %s: %s", model_file.name, model)
    found = chap.explain(model, time_limit=time_limit, threads=threads, seed=seed)
    try:
        _write_files(found, model, conflict, point)
    finally:
        print_result(*([_as_json(found, model)] if as_json else _lines(found)))
    if found.x is None:
        raise typer.Exit(NO_SOLUTION)


def _write_files(
    found: chap.Explanation, model: chap.Model, conflict: Path | None, point: Path | None
) -> None:
    x = found.least_violation.x if found.least_violation else found.x
    with as_input_error(conflict):
        if conflict and found.conflict:
            chap.write_model(conflict, found.conflict.model)
        elif conflict:
            log.warning("there is no conflict, so %s is not written", conflict)
    with as_input_error(point):
        if point and x is not None:
            chap.write_solution(point, model, x)
        elif point:
            log.warning("there is no point, so %s is not written", point)


def _lines(found: chap.Explanation) -> list[str]:
    lines = [f"{found.status}, {found.seconds:.2f} s"]
    if conflict := found.conflict:
        lines.append(f"conflict: {conflict}")
        for _, first, count in conflict._sections(MOST_LINES):
            lines += indented(first, count)
    if found.least_violation:
        lines += violation_lines(found.least_violation)
    if found.ray:
        steps = [f"{name} {step:+.10g}" for name, step in islice(found.ray.items(), MOST_LINES)]
        lines.append("ray: the objective improves without end by these steps")
        lines += indented(steps, len(found.ray))
    return lines


def _as_json(found: chap.Explanation, model: chap.Model) -> str:
    keys, conflict = ("rows", "lower", "upper", "logic", "proven", "minimal"), found.conflict
    report = {
        "status": found.status,
        "conflict": {key: getattr(conflict, key) for key in keys} if conflict else None,
        "least_violation": violation_json(found.least_violation, model),
        "x": None if found.x is None else nonzeros(found.x, model),
        "ray": found.ray,
        "seconds": found.seconds,
    }
    return json.dumps(report)
