"""The commands of `chap`, and the options that they share."""

from typing import Annotated

import typer

import chap
from chap.cli.check import check
from chap.cli.explain import explain
from chap.cli.qubo import qubo
from chap.cli.solve import solve
from chap.cli.warmup import warmup

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (solve, check, explain, qubo, warmup):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"chap {chap.__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find very good solutions to mixed-integer programs, very fast."""
