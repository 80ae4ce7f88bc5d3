"""Shows a search's progress in the output of a notebook's cell."""

import math
import sys
from typing import Any

from chap.api.search import Search
from chap.model.display import facts_table, text_of
from chap.model.result import relative_gap

REFRESH_SECONDS = 0.5  # also before the first picture, so that a loop of short solves shows nothing


class NotebookProgress:
    """Outside a notebook it does nothing. The thread that runs the cell calls its methods."""

    def __init__(self, time_limit: float, is_wanted: bool) -> None:
        ipython = sys.modules.get("IPython")  # a kernel has imported it, so this never has to
        shell = ipython.get_ipython() if ipython and is_wanted else None
        self._is_shown = getattr(shell, "kernel", None) is not None
        self._time_limit, self._due = time_limit, REFRESH_SECONDS
        self._handle: Any = None

    def refresh(self, search: Search) -> None:
        if self._is_shown and search.seconds >= self._due:
            self._due = search.seconds + REFRESH_SECONDS
            self._show(search, is_running=True)

    def close(self, search: Search) -> None:
        if self._handle:
            self._show(search, is_running=False)

    def _show(self, search: Search, is_running: bool) -> None:
        best, bound, seconds = search.best, search.bound, search.seconds
        gap = None if best is None or bound is None else relative_gap(best.objective, bound)
        facts = {
            "time": f"{seconds:.1f} s",
            "objective": best.objective if best else "no solution",
            "bound": bound,
            "gap": None if gap is None else f"{100 * gap:.2f} %",
            "found": f"at {best.time:.1f} s by {best.worker}" if best else None,
        }
        html = facts_table("CHAP is searching" if is_running else "CHAP has searched", facts)
        if is_running and math.isfinite(self._time_limit):
            html += f'<progress value="{seconds / self._time_limit:.3f}"></progress>'
        known = (f"{label} {text_of(value)}" for label, value in facts.items() if value is not None)
        picture = {"text/html": html, "text/plain": ", ".join(known)}
        if self._handle:
            self._handle.update(picture, raw=True)
        else:
            display = sys.modules["IPython"].display.display
            self._handle = display(picture, raw=True, display_id=True)
