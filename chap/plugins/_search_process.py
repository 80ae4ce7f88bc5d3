"""A search beside a host solver, in a process of its own.

A host may hold the GIL throughout its solve, as PySCIPOpt does, which would starve CHAP's threads.
"""

import contextlib
import inspect
import logging
import logging.handlers
import math
import multiprocessing
import queue
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import chap
from chap.runtime.child import Child

log = logging.getLogger("chap")

Point = NDArray[np.float64]

# The lead is a head start, in which CHAP searches and the host only checks its solutions.
LEAD_PART = 0.5  # of the host's time limit
LONGEST_LEAD = 5.0  # seconds
STALL_FACTOR, STALL_SECONDS = 1.5, 0.5  # it ends at factor * time of the best solution + seconds
STALL_SECONDS_PER_NONZERO = 1e-5  # more of them, as a host's presolve and root LP take longer too
REST_FACTOR = 2.0  # in the lead, the host rests for so many times as long as its last check took
POLL_SECONDS = 0.02
LEAST_GAIN = 1e-6  # relative; a smaller one may be owed to the tolerances, and is not worth a delay
LP_SECONDS = 1.0  # between two LP points


class SearchProcess:
    """The host's handle on the process. Any thread may call any method.

    Each of the host's solves lies between `begin` and `end`. If CHAP fails, there is a warning,
    later calls do nothing, and the host goes on.
    """

    def __init__(self, lead: float | None, options: dict[str, Any]) -> None:
        """Start the process, and wait until it has loaded the kernels and checked the options."""
        inspect.signature(chap.Search).bind(None, on_incumbent=None, start=None, **options)
        self._lead, self._options = lead, options
        self._lock = threading.RLock()  # hosts call back from any of their threads
        self._connection: Connection | None = None
        self._sign, self._lead_seconds = 1.0, 0.0
        self._known = math.inf  # the best objective, minimised, that both sides have seen
        self._polled_at = self._lp_sent_at = -math.inf
        self.is_searching = False
        self._launch()

    def begin(self, model: chap.Model, time_limit: float, start: ArrayLike | None) -> None:
        with self._lock:
            if self._connection is None:
                self._launch()
            self._sign, self._known = -1.0 if model.maximize else 1.0, math.inf
            options = {"time_limit": max(time_limit, 1e-3)} | self._options
            lead = min(LEAD_PART * time_limit, LONGEST_LEAD) if self._lead is None else self._lead
            self._lead_seconds = min(lead, time_limit)
            self.is_searching, self._polled_at = True, -math.inf
            self._call("begin", model, options, start)

    def lead(self) -> Iterator[Point]:
        """Better and better solutions as they are found, until the lead is over."""
        is_on, rested_at = True, -math.inf
        while is_on:
            with self._lock:
                is_on = self._call("keeps_lead", self._lead_seconds)
                self._polled_at = -math.inf
            if (not is_on or time.monotonic() >= rested_at) and (x := self.poll()) is not None:
                given_at = time.monotonic()
                yield x
                rested_at = time.monotonic() + REST_FACTOR * (time.monotonic() - given_at)

    def last(self, objective: float | None) -> Point | None:
        """CHAP's final solution, if it beats this objective, which is the host's at its end.

        The host may have had it before: it can drop a solution without a word.
        """
        with self._lock:
            if not self.is_searching:
                return None
            to_beat = math.inf
            if objective is not None:
                to_beat = self._sign * objective - LEAST_GAIN * max(1.0, abs(objective))
            x: Point | None = self._call("last", self._sign, to_beat)
            return x

    def poll(self) -> Point | None:
        """A solution that is better than any which the host has had or given."""
        with self._lock:
            if not self.is_searching or time.monotonic() < self._polled_at + POLL_SECONDS:
                return None
            incumbent: chap.Incumbent | None = self._call("poll")
            self._polled_at = time.monotonic()
            if incumbent is None or not self.is_improvement(incumbent.objective):
                return None
            self._known = self._sign * incumbent.objective
            return incumbent.x

    def is_improvement(self, objective: float) -> bool:
        return self.is_searching and self._sign * objective < self._known - 1e-9 * abs(objective)

    def offer(self, objective: float, x: ArrayLike) -> None:
        with self._lock:
            if self.is_improvement(objective):
                self._known = self._sign * objective
                self._call("offer", np.asarray(x, float))

    def is_lp_due(self) -> bool:
        return self.is_searching and time.monotonic() > self._lp_sent_at + LP_SECONDS

    def offer_lp(self, x: ArrayLike) -> None:
        with self._lock:
            self._lp_sent_at = time.monotonic()
            self._call("offer_lp", np.asarray(x, float))

    def end(self) -> None:
        """Stop the search and its process."""
        with self._lock:
            self.is_searching, self._connection = False, None
            self._finalizer()

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Around a plug-in's own code, whose failure must not end the host's solve."""
        try:
            yield
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self.end()
        _warn(f"CHAP failed, and the host goes on without it: {str(error) or repr(error)}")

    def _launch(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            process = Child(f"{__name__}:{_serve.__name__}", theirs.fileno(), shows_errors=True)
        self._finalizer = weakref.finalize(self, _terminate, self._connection, process)
        self._call("prepare", self._options)

    def _call(self, method: str, *arguments: Any) -> Any:
        if self._connection is None:
            return None
        try:
            self._connection.send((method, arguments))
            answer, messages = self._connection.recv()
        except (EOFError, OSError):
            answer, messages = RuntimeError("its process ended"), []
        for message in messages:
            _warn(f"CHAP: {message}")
        if not isinstance(answer, Exception):
            return answer
        if method == "prepare" and isinstance(answer, chap.InputError):
            self.end()
            raise answer
        self._fail(answer)
        return None


def _warn(text: str) -> None:
    if log.hasHandlers():  # or else the record would repeat the warning on standard error
        log.warning("%s", text)
    warnings.warn(text, RuntimeWarning, stacklevel=2)


def _terminate(connection: Connection, process: Child) -> None:
    connection.close()
    process.close()


class _Server:
    """The child's side. `SearchProcess._call` names its methods."""

    _search: chap.Search

    def prepare(self, options: dict[str, Any]) -> None:
        """A search of an empty model refuses bad options, and with a start loads all kernels."""
        chap.Search(chap.Model([]), start=[], **options).stop()

    def begin(self, model: chap.Model, options: dict[str, Any], start: ArrayLike | None) -> None:
        """A solution must be there from the first, or a worse one might take its place."""
        is_solution = (
            start is not None and not np.isnan(start).any() and chap.check(model, start).valid
        )
        self._search = chap.Search(model, start=start if is_solution else None, **options)
        if start is not None and not is_solution:
            self._search.offer(start)  # which, unlike `start`, does not warn of a stale one

    def keeps_lead(self, lead: float) -> bool:
        search = self._search
        if search.seconds >= lead or search.wait(POLL_SECONDS):
            return False
        best, patience = (
            search.best,
            STALL_SECONDS + STALL_SECONDS_PER_NONZERO * search.model.matrix.nnz,
        )
        return best is None or search.seconds <= STALL_FACTOR * best.time + patience

    def last(self, sign: float, to_beat: float) -> Point | None:
        if (best := self._search.best) is None or sign * best.objective >= to_beat:
            return None
        result = self._search.stop()  # which cleans the continuous values
        is_better = result.objective is not None and sign * result.objective < to_beat
        return result.x if is_better else None

    def poll(self) -> chap.Incumbent | None:
        return self._search.poll()

    def offer(self, x: Point) -> None:
        self._search.offer(x)

    def offer_lp(self, x: Point) -> None:
        self._search.offer_lp(x)


def _serve(descriptor: int) -> None:
    """Each answer brings along the warnings that the search has logged since the last one."""
    server, connection = _Server(), Connection(descriptor)
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    log.addHandler(logging.handlers.QueueHandler(records))
    with contextlib.suppress(EOFError, OSError):
        while True:
            method, arguments = connection.recv()
            try:
                answer = getattr(server, method)(*arguments)
            except Exception as error:
                answer = error
            connection.send((answer, [records.get().getMessage() for _ in range(records.qsize())]))
