"""`chap qubo`."""

import json
import signal
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import chap
from chap.cli.terminal import (
    ClusterOption,
    Device,
    DeviceOption,
    JsonOption,
    QuietOption,
    ThreadsOption,
    say,
    show_log,
)


class Format(StrEnum):
    NPY = "npy"
    MTX = "mtx"
    QBSOLV = "qbsolv"
    BIQMAC = "biqmac"
    MAXCUT = "maxcut"


class Method(StrEnum):
    AUTO = "auto"
    EXHAUSTIVE = "exhaustive"
    PRUNED = "pruned"


def qubo(
    file: Annotated[Path, typer.Argument(help="A matrix Q, or a graph to cut.")],
    format: Annotated[
        Format | None, typer.Option(help="Needed for biqmac and maxcut, which look alike.")
    ] = None,
    method: Annotated[Method, typer.Option(help="With auto, whichever is faster.")] = Method.AUTO,
    top: Annotated[int, typer.Option(metavar="K", help="Find the K best states.")] = 1,
    device: DeviceOption = Device.AUTO,
    threads: ThreadsOption = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds.", show_default="none")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the progress here, and go on from it.")
    ] = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
    quiet: QuietOption = False,
) -> None:
    """Minimise x'Qx over binary x, exactly. Ctrl-C stops early and keeps the best so far."""
    show_log(quiet)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    result = chap.solve_qubo(
        chap.read_qubo(file, format.value if format else None),
        method=method.value,
        top=top,
        device=device.value,
        threads=threads,
        time_limit=time_limit,
        checkpoint=checkpoint,
        cluster=cluster,
    )
    is_cut = format is Format.MAXCUT
    objectives = (0 - result.objectives if is_cut else result.objectives).tolist()
    states = list(zip(objectives, result.states.tolist(), strict=True))
    if as_json:
        ranking = [{"objective": objective, "x": x} for objective, x in states]
        facts = {"top": ranking, "device": result.device, "seconds": result.seconds}
        say(json.dumps({"status": result.status, **ranking[0], **facts}))
        return
    label = "cut" if is_cut else "objective"
    lines = (f"{''.join(map(str, x))} {objective}" for objective, x in states)
    say(f"{result.status}, {label} {objectives[0]}, {result.seconds:.2f} s", *lines)
