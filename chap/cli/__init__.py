"""The `chap` command. It uses the public API only."""

import gc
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
    try:
        app(prog_name="chap")
    except chap.InputError as error:
        print(f"chap: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        gc.freeze()  # spares the last collection, a tenth of a short run
