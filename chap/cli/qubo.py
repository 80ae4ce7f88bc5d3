"""`chap qubo`."""

import json
import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import chap
from chap.cli.memory import load_blas
from chap.cli.paths import as_input_error, check_writable
from chap.cli.qubo_view import QuboView
from chap.cli.terminal import (
    ClusterOption,
    Device,
    DeviceOption,
    JsonOption,
    QuietOption,
    ThreadsOption,
    print_result,
    raise_on_signals,
    show_log,
)
from chap.runtime.atomic import is_stream


class Format(StrEnum):
    NPY = "npy"
    NPZ = "npz"
    MATRIX = "matrix"
    MTX = "mtx"
    QBSOLV = "qbsolv"
    BIQMAC = "biqmac"
    MAXCUT = "maxcut"


class Method(StrEnum):
    AUTO = "auto"
    EXHAUSTIVE = "exhaustive"
    PRUNED = "pruned"
    SEMIDEFINITE = "semidefinite"
    ANNEAL = "anneal"


def qubo(
    file: Annotated[
        Path,
        typer.Argument(
            help="A matrix Q (.npy, .npz, .csv, plain text, .mtx or .qubo), or a graph to cut."
        ),
    ],
    format: Annotated[
        Format | None, typer.Option(help="Needed for biqmac and maxcut, which look alike.")
    ] = None,
    method: Annotated[
        Method, typer.Option(help="With auto, whichever suits the problem.")
    ] = Method.AUTO,
    top: Annotated[int, typer.Option(metavar="K", help="Find the K best states.")] = 1,
    device: DeviceOption = Device.AUTO,
    threads: ThreadsOption = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds.", show_default="none")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the progress here, and go on from it.")
    ] = None,
    cluster: ClusterOption = None,
    start: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A state to start from: zeros and ones, or an output."),
    ] = None,
    target: Annotated[
        float | None, typer.Option(metavar="V", help="Stop at an objective or a cut this good.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives another search.")] = 0,
    as_json: JsonOption = False,
    quiet: QuietOption = False,
) -> None:
    """Minimise x'Qx over binary x. Ctrl-C stops early and keeps the best so far."""
    show_log(quiet)
    raise_on_signals()
    with as_input_error(checkpoint):
        if checkpoint and is_stream(checkpoint):  # a file is checked by writing it at once
            check_writable(checkpoint, {"the matrix": file})
    load_blas()
    matrix, is_cut = chap.read_qubo(file, format.value if format else None), format is Format.MAXCUT
    with QuboView(time_limit or math.inf, quiet, is_cut) as view:
        result = chap.solve_qubo(
            matrix,
            method=method.value,
            top=top,
            device=device.value,
            threads=threads,
            time_limit=time_limit,
            checkpoint=checkpoint,
            cluster=cluster,
            seed=seed,
            start=start,
            target=-target if is_cut and target is not None else target,
            on_incumbent=None if quiet else view.on_incumbent,
            on_bound=None if quiet else view.on_bound,
        )
    objectives = (0 - result.objectives if is_cut else result.objectives).tolist()
    bound = 0 - result.bound if is_cut else result.bound
    if as_json:
        print_result(_as_json(result, objectives, bound))
        return
    facts = [result.status, f"{'cut' if is_cut else 'objective'} {objectives[0]}"]
    facts += [f"bound {bound}"] * (result.status != "optimal")
    lines = map("{} {}".format, _digits(result, ""), objectives)
    print_result(", ".join([*facts, f"{result.seconds:.2f} s"]), *lines)


def _digits(result: chap.QuboResult, separator: str) -> list[str]:
    """Each state as text. There may be millions of values, which `str` takes seconds for."""
    count, size = result.states.shape
    cell = f"0{separator}".encode()
    characters = np.frombuffer(bytearray((cell * size + b"\n") * count), np.uint8)
    characters.reshape(count, -1)[:, : -1 : len(cell)] += result.states.astype(np.uint8)
    return characters.tobytes().decode().split(f"{separator * bool(size)}\n")[:-1]


def _as_json(result: chap.QuboResult, objectives: list[float], bound: float) -> str:
    members = list(map('"objective": {!r}, "x": [{}]'.format, objectives, _digits(result, ", ")))
    top = "}, {".join(members)
    facts = json.dumps({"bound": bound, "device": result.device, "seconds": result.seconds})[1:-1]
    return f'{{"status": "{result.status}", {members[0]}, "top": [{{{top}}}], {facts}}}'
