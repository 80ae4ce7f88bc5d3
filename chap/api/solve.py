"""`solve`: a search that the caller waits for."""

import contextlib
import logging
import queue
from collections.abc import Callable, Iterable
from os import PathLike

from chap.api.notebook import NotebookProgress
from chap.api.search import Search
from chap.api.starts import Start
from chap.model import Model
from chap.model.options import Device, Preset
from chap.model.result import Incumbent, Result
from chap.runtime.errors import StopSearch

log = logging.getLogger("chap")


def solve(
    model: Model | str | PathLike[str],
    *,
    time_limit: float = 60.0,
    threads: int | None = None,
    device: Device = "auto",
    seed: int = 0,
    work_limit: float | None = None,
    workers: Iterable[str] | None = None,
    preset: Preset = "default",
    start: Start | None = None,
    on_incumbent: Callable[[Incumbent], object] | None = None,
    cluster: str | None = None,
    gap: float | None = None,
    absolute_gap: float | None = None,
    target: float | None = None,
    stall: float | None = None,
    top: int = 1,
    min_distance: int = 1,
    max_loss: float | None = None,
    progress: bool = True,
) -> Result:
    """Search for the best solution of a model, or of a model file.

    The search ends at a limit, at a proof, at Ctrl-C, or at the first of these stops: a relative
    `gap` or an `absolute_gap` to the bound, an objective as good as `target`, or `stall` seconds
    without a better solution. It returns the best solution so far. Its clock starts once the model
    is read and the CPU kernels are loaded. `on_incumbent` is called in the calling thread for each
    new best solution.

    With `top`, it seeks so many solutions that differ pairwise in `min_distance` integer variables
    and are within `max_loss` of the best, where 0.01 is 1 %. A notebook shows the search's
    `progress`. `docs/python.md` explains every argument.
    """
    incumbents: queue.SimpleQueue[Incumbent] = queue.SimpleQueue()
    latest: Incumbent | None = None
    reported: Incumbent | None = None

    def receive(incumbent: Incumbent) -> None:
        nonlocal latest
        incumbents.put(latest := incumbent)

    def report(incumbent: Incumbent) -> None:
        nonlocal reported
        if on_incumbent:
            on_incumbent(incumbent)
        reported = incumbent

    view = NotebookProgress(time_limit, progress)
    search = Search(
        model,
        time_limit=time_limit,
        threads=threads,
        device=device,
        seed=seed,
        work_limit=work_limit,
        workers=workers,
        preset=preset,
        start=start,
        on_incumbent=receive,
        cluster=cluster,
        gap=gap,
        absolute_gap=absolute_gap,
        target=target,
        stall=stall,
        top=top,
        min_distance=min_distance,
        max_loss=max_loss,
    )
    with search, contextlib.suppress(StopSearch):
        try:
            while not search._wait_for_news():
                view.refresh(search)
                while not incumbents.empty():
                    report(incumbents.get())
        except KeyboardInterrupt:
            log.info("interrupted")
        search.stop()
        while not incumbents.empty():
            report(incumbents.get())
        if latest and latest is not reported:  # Ctrl-C cut its report short
            report(latest)
    view.close(search)
    return search.stop()
