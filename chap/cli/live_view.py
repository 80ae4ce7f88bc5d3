"""The view of a running search on a terminal."""

import logging
import math
from collections import deque
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

import chap
from chap.cli.terminal import log
from chap.cli.view import worker_rows
from chap.model.result import relative_gap

RECENT = 6  # improvements that are shown
WIDTH = 64


class _AboveTheView(logging.Handler):
    def __init__(self, console: Console, like: logging.Handler) -> None:
        super().__init__()
        self._console, self.formatter = console, like.formatter

    def emit(self, record: logging.LogRecord) -> None:
        self._console.print(self.format(record), markup=False)


class LiveView:
    def __init__(self, console: Console, time_limit: float) -> None:
        self._console, self._time_limit = console, time_limit
        self._recent: deque[chap.Improvement] = deque(maxlen=RECENT)
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
        self._handlers = log.handlers
        log.handlers = [_AboveTheView(console, log.handlers[0])]

    def add(self, found: chap.Improvement) -> None:
        self._recent.append(found)

    def refresh(self, search: chap.Search) -> None:
        self._live.start()
        self._live.update(self._picture(search.seconds, search.bound), refresh=True)

    def close(self, result: chap.Result | None) -> None:
        if result:
            self._live.start()
            self._live.update(self._picture(result.seconds, result.bound))
        self._live.stop()
        log.handlers = self._handlers
        if result:
            header, *rows = worker_rows(result)
            self._console.print(_table(header, rows, left=0), "")

    def _picture(self, seconds: float, bound: float | None) -> RenderableType:
        recent, is_limited = list(self._recent), math.isfinite(self._time_limit)
        clock = Table.grid(padding=(0, 2))
        bar = ProgressBar(self._time_limit if is_limited else None, seconds, width=WIDTH - 20)
        clock.add_row(bar, f"{seconds:.1f} s" + (f" of {self._time_limit:g}" if is_limited else ""))
        facts = [
            f"best [bold green]{recent[-1].objective:.10g}[/]" if recent else "no solution yet"
        ]
        if bound is not None:
            facts.append(f"bound [bold]{bound:.10g}[/]")
        if bound is not None and recent:
            facts.append(f"gap [bold]{100 * relative_gap(recent[-1].objective, bound):.2f} %[/]")
        rows = [(f"{f.time:.2f}", f"{f.objective:.12g}", f.worker) for f in reversed(recent)]
        latest = Group(_table(("seconds", "objective", "found by"), rows, left=2), "")
        return Group("", clock, "   ".join(facts), "", latest if rows else Group())


def _table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]], left: int) -> Table:
    """Column `left` holds names, and the others numbers."""
    table = Table(box=None, header_style="dim", pad_edge=False, padding=(0, 2))
    for at, title in enumerate(header):
        table.add_column(title, justify="left" if at == left else "right")
    for row in rows:
        table.add_row(*row)
    return table
