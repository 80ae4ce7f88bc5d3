"""`chap solve`."""

import json
import math
import signal
import time
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import chap
from chap.cli.solution_files import BestFile, CompetitionFolder, SolutionWriter
from chap.cli.terminal import (
    NO_SOLUTION,
    Device,
    DeviceOption,
    JsonOption,
    ModelArgument,
    QuietOption,
    ThreadsOption,
    log,
    show_log,
)

QUIET_SECONDS = 0.2  # within this time of a progress line, only a large gain earns another
LARGE_GAIN = 0.01


class Preset(StrEnum):
    DEFAULT = "default"
    COMPETITION = "competition"


def solve(
    model_file: ModelArgument,
    time_limit: Annotated[float, typer.Option(help="Seconds of search, after reading.")] = 60.0,
    threads: ThreadsOption = None,
    device: DeviceOption = Device.AUTO,
    seed: Annotated[int, typer.Option(help="Seed of the random choices.")] = 0,
    work_limit: Annotated[
        float | None, typer.Option(help="Stop after visiting so many nonzeros (3e8 is about 1 s).")
    ] = None,
    workers: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Run only these workers.")
    ] = None,
    preset: Annotated[
        Preset, typer.Option(help="competition uses no MIP code but CHAP's own.")
    ] = Preset.DEFAULT,
    solution: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the best solution in this file.")
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write solution_N.sol and timing.log here.")
    ] = None,
    as_json: JsonOption = False,
    quiet: QuietOption = False,
) -> None:
    """Search for the best solution of a model. Ctrl-C stops early and keeps the best so far."""
    show_log(quiet)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = time.perf_counter()
    model = chap.read_model(model_file)
    reading = time.perf_counter() - started
    log.info("read %s in %.2f s: %s", model_file.name, reading, model)
    outputs: list[BestFile | CompetitionFolder] = [BestFile(solution, model)] if solution else []
    chap.warmup("cpu")
    if output_dir:
        compilation = time.perf_counter() - started - reading
        outputs.append(CompetitionFolder(output_dir, model, reading, compilation))
    writer, progress = SolutionWriter(outputs), _Progress()

    def on_incumbent(incumbent: chap.Incumbent) -> None:
        writer.write(incumbent)
        progress.show(incumbent)

    result = chap.solve(
        model,
        time_limit=time_limit,
        threads=threads,
        device=device.value,
        seed=seed,
        work_limit=work_limit,
        workers=None if workers is None else [name.strip() for name in workers.split(",")],
        preset=preset.value,
        on_incumbent=on_incumbent,
    )
    if result.incumbents:
        progress.show(result.incumbents[-1], last=True)
    writer.finish(found=result.x is not None)
    print(_as_json(result) if as_json else _summary(result))
    if result.x is None:
        raise typer.Exit(NO_SOLUTION)


class _Progress:
    def __init__(self) -> None:
        self._shown = chap.Improvement(-math.inf, math.inf, "")

    def show(self, found: chap.Improvement, last: bool = False) -> None:
        gain = abs(found.objective - self._shown.objective)
        due = last or found.time >= self._shown.time + QUIET_SECONDS
        if gain and (due or gain > LARGE_GAIN * abs(found.objective)):
            self._shown = found
            log.info("%8.2f s  %18.12g  %s", found.time, found.objective, found.worker)


def _summary(result: chap.Result) -> str:
    facts = [result.status, f"{result.seconds:.2f} s"]
    for label, value in (("bound", result.bound), ("objective", result.objective)):
        if value is not None:
            facts.insert(1, f"{label} {value:.15g}")
    return ", ".join(facts)


def _as_json(result: chap.Result) -> str:
    return json.dumps({key: value for key, value in asdict(result).items() if key != "x"})
