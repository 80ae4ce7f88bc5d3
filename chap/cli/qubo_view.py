"""Shows a running QUBO search in the view of `chap solve`."""

import threading
import time
from typing import Self, cast

import chap
from chap.cli.view import choose_view

REFRESH_SECONDS = 0.15


class QuboView:
    """The search has the main thread, so another one refreshes the view. Cuts are shown as such."""

    def __init__(self, time_limit: float, quiet: bool, is_cut: bool) -> None:
        self._view, self._is_cut = choose_view(time_limit, quiet), is_cut
        self._started: float | None = None
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._keep_fresh, daemon=True)
        self.bound: float | None = None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started if self._started else 0.0

    def on_incumbent(self, found: chap.Incumbent) -> None:
        self._started = time.perf_counter() - found.time
        self._view.add(chap.Improvement(found.time, self._shown(found.objective), found.worker))

    def on_bound(self, bound: float) -> None:
        self.bound = self._shown(bound)

    def _shown(self, energy: float) -> float:
        return 0 - energy if self._is_cut else energy

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()
        self._refresh()
        self._view.close(None)

    def _keep_fresh(self) -> None:
        while not self._is_over.wait(REFRESH_SECONDS):
            self._refresh()

    def _refresh(self) -> None:
        if self._started:
            self._view.refresh(cast(chap.Search, self))  # it reads `seconds` and `bound`
