"""`chap solve`."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

import chap
from chap.cli.memory import load_blas, memory_limit
from chap.cli.plot import check_plot, draw_plot
from chap.cli.reports import BRIEF_LINES, result_json, summary, top_lines, violation_lines
from chap.cli.solution_files import BestFile, CompetitionFolder, Output, SolutionWriter, clear_all
from chap.cli.terminal import (
    NO_SOLUTION,
    ClusterOption,
    Device,
    DeviceOption,
    JsonOption,
    MemoryNotice,
    ModelArgument,
    QuietOption,
    ThreadsOption,
    log,
    print_result,
    raise_on_signals,
    record_signals,
    show_log,
)
from chap.cli.top_folder import TopFolder
from chap.cli.view import choose_view

# A smaller model is mostly solved before a GPU has started.
SMALL_FILE, SMALL_MODEL = 250_000, 5000  # bytes, nonzeros
REFRESH_SECONDS = 0.15
STOPS, TOP, OUTPUT, TUNING = "Stops", "Several solutions", "Output", "Tuning"  # panels of the help


class Preset(StrEnum):
    DEFAULT = "default"
    COMPETITION = "competition"


def _path_option(metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=help, rich_help_panel=OUTPUT
    )
    return option


def _stop_option(metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar=metavar, help=help, rich_help_panel=STOPS
    )
    return option


def _top_option(metavar: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=help, rich_help_panel=TOP)
    return option


def solve(
    model_file: ModelArgument,
    time_limit: Annotated[
        float, typer.Option(metavar="S", help="Seconds of search, after reading.")
    ] = 60.0,
    threads: ThreadsOption = None,
    device: DeviceOption = Device.AUTO,
    cluster: ClusterOption = None,
    start: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A solution to start from. It may be partial or infeasible."
        ),
    ] = None,
    gap: Annotated[
        float | None, _stop_option("G", "Stop at this relative gap to the bound; 0.01 is 1 %.")
    ] = None,
    absolute_gap: Annotated[
        float | None, _stop_option("G", "Stop at this distance from the bound.")
    ] = None,
    target: Annotated[float | None, _stop_option("V", "Stop at an objective this good.")] = None,
    stall: Annotated[
        float | None, _stop_option("S", "Stop so many seconds after the last improvement.")
    ] = None,
    top: Annotated[int | None, _top_option("K", "Find K good and different solutions.")] = None,
    min_distance: Annotated[
        int, _top_option("D", "Any two of them differ in so many integer variables.")
    ] = 1,
    max_loss: Annotated[
        float | None, _top_option("L", "None is worse than the best by more; 0.01 is 1 %.")
    ] = None,
    top_dir: Annotated[
        Path | None, _top_option("DIR", "Write them here, as top_1.sol, top_2.sol, ...")
    ] = None,
    solution: Annotated[
        Path | None, _path_option("FILE", "Keep the best solution in this file.")
    ] = None,
    output_dir: Annotated[
        Path | None, _path_option("DIR", "Write every new best solution, and timing.log, here.")
    ] = None,
    plot: Annotated[
        Path | None, _path_option("FILE", "Draw the objective over time, as .png, .svg or .pdf.")
    ] = None,
    as_json: JsonOption = False,
    quiet: QuietOption = False,
    seed: Annotated[
        int,
        typer.Option(
            metavar="N", help="Another seed gives another search.", rich_help_panel=TUNING
        ),
    ] = 0,
    work_limit: Annotated[
        float | None,
        typer.Option(
            metavar="W",
            help="Stop after so much work (3e8 is about 1 s). With --threads 1, runs then repeat.",
            rich_help_panel=TUNING,
        ),
    ] = None,
    workers: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="Run only these heuristics, as in tabu,lns.",
            rich_help_panel=TUNING,
        ),
    ] = None,
    preset: Annotated[
        Preset,
        typer.Option(
            help="With competition, no MIP code but CHAP's own runs.", rich_help_panel=TUNING
        ),
    ] = Preset.DEFAULT,
) -> None:
    """Search for the best solution of a model. Ctrl-C stops early and keeps the best so far.

    For example: chap solve model.mps.gz --time-limit 10 --solution best.sol
    """
    show_log(quiet)
    raise_on_signals()
    protected = {"the model": model_file, "the start": start, "the solution": solution}
    if plot:
        check_plot(plot, protected)
    top_folder = TopFolder(top_dir, protected) if top_dir else None
    best_file = BestFile(solution, model_file, start) if solution else None
    folder = CompetitionFolder(output_dir, model_file, start) if output_dir else None
    outputs = [output for output in (best_file, folder) if output]
    with _cleared_if_interrupted(outputs):
        model = _prepare(model_file, device.value, threads, cluster, folder)
    writer, view = SolutionWriter(outputs, model), choose_view(time_limit, quiet)

    def on_incumbent(incumbent: chap.Incumbent) -> None:
        writer.write(incumbent)
        view.add(chap.Improvement(incumbent.time, incumbent.objective, incumbent.worker))

    log.addFilter(memory_notice := MemoryNotice())
    result = None
    try:
        with _cleared_if_interrupted(outputs):  # it may have to compile
            search = chap.Search(
                model,
                time_limit=time_limit,
                threads=threads,
                device=device.value,
                seed=seed,
                work_limit=work_limit,
                workers=None if workers is None else [name.strip() for name in workers.split(",")],
                preset=preset.value,
                start=start,
                on_incumbent=on_incumbent,
                cluster=cluster,
                gap=gap,
                absolute_gap=absolute_gap,
                target=target,
                stall=stall,
                top=1 if top is None else top,
                min_distance=min_distance,
                max_loss=max_loss,
            )
            signals = record_signals()
        with search:
            writer.start()
            if top_folder:
                top_folder.clear()
            while not signals and not search.wait(REFRESH_SECONDS):
                view.refresh(search)
                if search.best:
                    memory_notice.emit()
        result = search.stop()
    finally:
        view.close(result)
    writer.finish(search.best)
    if result.status != "unknown":
        memory_notice.emit()
    if signals:
        log.info("interrupted")
    if result.least_violation and log.isEnabledFor(logging.INFO):
        lines = violation_lines(result.least_violation, BRIEF_LINES)
        log.info("%s\n`chap explain` looks for the cause", "\n".join(lines))
    if top and 0 < len(result.top) < top:
        reason = "; no other is good and different enough" * (result.ended_by == "proof")
        reason = "; the model is unbounded" if result.status == "unbounded" else reason
        log.warning("found only %d of the %d solutions%s", len(result.top), top, reason)
    try:
        if top_folder:
            top_folder.write(model, result.top)
    except chap.InputError as failure:
        writer.failure = failure
    try:
        if any(output.is_stream for output in outputs):
            raise_on_signals()  # the files are safe, and a pipe may wait for its reader for ever
        writer.close()
        if as_json:
            print_result(result_json(result, model, with_top=top is not None))
        else:
            print_result(summary(result), *(top_lines(result) if top else ()))
    except chap.InputError as failure:
        writer.failure = failure
    if plot:
        draw_plot(plot, result, model_file.name)
    if writer.failure:
        raise writer.failure
    if result.status == "unknown" and memory_notice.is_due:
        raise MemoryError
    if result.x is None:
        raise typer.Exit(NO_SOLUTION)


@contextmanager
def _cleared_if_interrupted(outputs: Sequence[Output]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        clear_all(outputs)
        raise


def _prepare(
    model_file: Path,
    device: Literal["auto", "cpu", "gpu"],
    threads: int | None,
    cluster: str | None,
    folder: CompetitionFolder | None,
) -> chap.Model:
    started = time.perf_counter()
    load_blas()
    if cluster is not None:  # a wrong address should not wait for a large file
        chap.warmup("cpu", threads=threads, cluster=cluster)
    elif device == "gpu" or (model_file.is_file() and model_file.stat().st_size > SMALL_FILE):
        chap.warmup(device, threads=threads, wait=False)
    opened = time.perf_counter()
    model = chap.read_model(model_file)
    reading = time.perf_counter() - opened
    log.info("read %s in %.2f s: %s", model_file.name, reading, model)
    if cluster is None and model.matrix.nnz > SMALL_MODEL:
        chap.warmup(device, threads=threads, wait=False)
    # The search would load its kernels as it goes, where neither time nor memory can be accounted.
    if folder or memory_limit():
        chap.warmup("cpu", threads=threads)
    if folder:
        folder.reading, folder.compilation = reading, time.perf_counter() - started - reading
    return model
