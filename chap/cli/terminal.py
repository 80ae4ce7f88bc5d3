"""What the commands have in common: exit statuses, arguments and the log on standard error."""

import logging
import signal
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import chap

BAD_INPUT = 2
NO_SOLUTION = 3

log = logging.getLogger("chap")


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="An MPS or LP file, compressed or not.")
]
DeviceOption = Annotated[Device, typer.Option(help="With auto, a GPU is used if there is one.")]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", help="CPU threads.", show_default="all cores, up to 16")
]
ClusterOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Use a Ray cluster: HOST:PORT, auto or local."),
]
QuietOption = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def show_log(quiet: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.handlers = [handler]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def note_signals() -> list[int]:
    """SIGINT and SIGTERM are from now on only listed here, so that they cut nothing short."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))
    return received


def say(*lines: str) -> None:
    """Print the result."""
    try:
        print(*lines, sep="\n", flush=True)
    except BrokenPipeError:
        raise  # the reader has had enough, which Typer knows to pass over
    except OSError as error:
        raise chap.InputError(f"cannot write the result: {error.strerror}") from error
