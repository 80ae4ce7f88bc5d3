"""`Search`: a search in the background. The search's modules are imported on first use."""

import math
import queue
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from types import TracebackType
from typing import Self

from numpy.typing import ArrayLike

from chap.api.starts import Start, as_point, warn_of_faults
from chap.api.warmup import warmup
from chap.formats import read_model
from chap.kernels.cuda.startup import gpu_has_failed
from chap.model.model import Model, as_vector
from chap.model.options import Device, Options, Preset, Top, default_threads
from chap.model.result import Incumbent, Result
from chap.model.stops import Stops
from chap.runtime.arrays import Floats
from chap.runtime.device import GpuChoice
from chap.runtime.errors import StopSearch

SIGNAL_SECONDS = 0.1  # Ctrl-C does not end a wait if another thread receives it
GPU_DETECTION_SECONDS = 5.0  # the longest that a finished search waits to name its device


class Search:
    """A search that starts at once and runs until `stop`, a limit, a stop or a proof.

    The arguments are those of `solve`, but there is no time limit unless one is given, and
    `on_incumbent` is called in a thread of the search. Any thread may call any method.
    """

    def __init__(
        self,
        model: Model | str | PathLike[str],
        *,
        time_limit: float = math.inf,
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
    ) -> None:
        names = None if workers is None else _as_list(workers)
        count = default_threads() if threads is None else threads
        stops = Stops(gap, absolute_gap, target, stall)
        options = Options(
            time_limit, count, device, seed, work_limit, preset, names is not None, stops
        )
        wanted = Top(top, min_distance, max_loss)
        if device == "gpu" and cluster is None:
            warmup(device, threads=count, wait=False)
        self.model = model if isinstance(model, Model) else read_model(model)
        wanted.check_for(int(self.model.integer.sum()), options)
        starts = [] if start is None else [as_point(self.model, start)]
        for point in starts:
            warn_of_faults(self.model, point)

        from chap.analysis.sequel import Sequel
        from chap.heuristics.configuration import configure_at_once, configure_in_steps
        from chap.portfolio.portfolio import Portfolio

        self._hub = None
        if cluster is None and names is None and start is None and top == 1:
            configuration = configure_in_steps(self.model, options)
        elif cluster is None:
            configuration = configure_at_once(self.model, names, options)
        else:
            from chap.cluster.address import require_reachable
            from chap.cluster.hub import Hub

            require_reachable(cluster)
            # In a cluster, each GPU has a search of its own.
            configuration = configure_at_once(self.model, names, replace(options, device="cpu"))
            self._hub = Hub(cluster, options, threads, names, Search)
        self._options = self._hub.own_options if self._hub else options
        self._on_incumbent = on_incumbent
        self._polled: Incumbent | None = None
        self._result: Result | None = None
        self._failure: BaseException | None = None
        self._ended, self._has_news = threading.Event(), threading.Event()
        self._sequel = Sequel(wanted, self._options, names, configuration)
        self._portfolio = Portfolio(
            self.model, self._options, configuration, self._sequel.hand_over
        )
        self._outcome, self._clock = self._portfolio.outcome, self._portfolio.clock
        self._wake = self._portfolio.scheduler.on_stop = partial(self._outcome.news.put, None)
        self._supervisor = threading.Thread(target=self._supervise, name="chap", daemon=True)
        try:
            self._portfolio.start(*starts)
            if self._hub:
                self._hub.start(self.model, self._portfolio)
            self._supervisor.start()
        except BaseException:
            self._shut_down()
            raise

    @property
    def best(self) -> Incumbent | None:
        return self._outcome.best

    @property
    def bound(self) -> float | None:
        """The proven bound on the objective, in the model's own sense."""
        return self._outcome.bound()

    @property
    def seconds(self) -> float:
        """The time on the search's clock."""
        return self._result.seconds if self._result else self._clock.elapsed()

    def poll(self) -> Incumbent | None:
        """The best solution, if it is new since the last call."""
        self._raise_failure()
        best, polled = self._outcome.best, self._polled
        self._polled = best
        return None if best is polled else best

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the search has ended within so many seconds."""
        has_ended = self._ended.wait(timeout)
        self._raise_failure()
        return has_ended

    def elite(self, count: int = 12) -> list[Floats]:
        """Up to so many verified solutions that are good and unlike each other, best first."""
        return self._portfolio.elite(count)

    def offer(self, point: Start) -> None:
        """Hand in a solution, or a partial or infeasible point to complete, as `start` does."""
        self._portfolio.take_point(as_point(self.model, point), "host")

    def offer_lp(self, x: ArrayLike) -> None:
        """Hand in a point of the LP relaxation, to guide the neighbourhood searches."""
        self._portfolio.take_lp_point(as_vector("x", x, len(self.model.cost)))

    def stop(self) -> Result:
        """End the search, if it has not ended, with all its threads and processes."""
        if threading.current_thread() is self._supervisor:
            raise StopSearch
        self._interrupt()
        self._supervisor.join()
        self._raise_failure()
        assert self._result is not None
        return self._result

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.stop()

    def _wait_for_news(self) -> bool:
        """Wait for an incumbent, a bound or the end, and say whether the search has ended.

        It may return without news. It serves one thread of `solve` or of a modelling layer.
        """
        if not self._ended.is_set():
            self._has_news.wait(SIGNAL_SECONDS)
            self._has_news.clear()
        return self.wait(0)

    def _raise_failure(self) -> None:
        """A failure is raised only once, so that the next call can still get the result."""
        if self._ended.is_set() and self._failure:
            failure, self._failure = self._failure, None
            raise failure

    def _supervise(self) -> None:
        """The supervisor thread: it calls `on_incumbent`, keeps the time and makes the result."""
        clock, stopping = self._clock, self._portfolio.scheduler.stopping
        choice = GpuChoice(self._options.device, self._wake, quietly=bool(self._hub))
        try:
            while not stopping.is_set():
                if self._portfolio.has_started_all:
                    choice.begin()
                self._deliver_incumbent(min(self._portfolio.keep_watch(), threading.TIMEOUT_MAX))
                choice.raise_failure()
        except BaseException as failure:
            self._fail(failure)
        try:
            self._shut_down()
            left = min(self._options.time_limit - clock.elapsed(), GPU_DETECTION_SECONDS)
            if self._portfolio.has_met_stop and self._options.device == "auto":
                left = 0.0
            has_gpu = choice.end(max(left, 0)) and not gpu_has_failed()
            on_gpu = (
                self._hub.has_used_gpu if self._hub else has_gpu and self._portfolio.wants_gpu()
            )
            self._deliver_news()
            self._result = self._sequel.finish(
                self._portfolio, "gpu" if on_gpu else "cpu", self._deliver_news
            )
            self._deliver_news()
            choice.raise_failure()
        except BaseException as failure:
            self._fail(failure)
        finally:
            self._ended.set()
            self._has_news.set()

    def _interrupt(self) -> None:
        self._sequel.interrupted.set()
        self._portfolio.scheduler.stop()

    def _fail(self, failure: BaseException) -> None:
        self._failure = self._failure or failure
        self._interrupt()

    def _shut_down(self) -> None:
        self._portfolio.stop()
        if self._hub:
            self._hub.close()

    def _deliver_news(self) -> None:
        while not self._outcome.news.empty():
            self._deliver_incumbent(0.0)

    def _deliver_incumbent(self, timeout: float) -> None:
        try:
            incumbent = self._outcome.news.get(timeout=timeout)
            if incumbent and self._on_incumbent and not self._failure:
                self._on_incumbent(incumbent)
            self._has_news.set()
        except queue.Empty:
            pass
        except StopSearch:
            self._on_incumbent = None
            self._interrupt()
        except BaseException as failure:
            self._fail(failure)


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
