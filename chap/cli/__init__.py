"""The `chap` command. It uses the public API only."""

import atexit
import contextlib
import gc
import os
import sys
from typing import Annotated

import typer

import chap
from chap.cli.check import check
from chap.cli.qubo import qubo
from chap.cli.solve import solve
from chap.cli.terminal import BAD_INPUT
from chap.cli.warmup import warmup

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (solve, check, qubo, warmup):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"chap {chap.__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find very good solutions to mixed-integer programs, very fast."""


def main() -> None:
    gc.set_threshold(100_000)  # importing Numba makes many objects and no garbage
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="chap")
    except chap.InputError as error:
        print(f"chap: {error}", file=sys.stderr)
        _exit(BAD_INPUT)
    except SystemExit as ending:
        _exit(ending.code if isinstance(ending.code, int) else 1)


def _exit(status: int) -> None:
    """At once: a thread may still be in a long step, and tearing down Numba takes its time."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)
