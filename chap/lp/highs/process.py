"""The parent's handle on a HiGHS process.

A long call is cut into slices by pausing the process between them. So HiGHS shares a thread with
other workers, and uses a core only while a thread is waiting for it.
"""

import contextlib
import ctypes
import math
import multiprocessing
import signal
import socket
import threading
from collections.abc import Generator
from multiprocessing.connection import Connection, wait
from typing import Any

from chap.runtime.child import GRACE_SECONDS, Child

SLICE_SECONDS = 0.02
# The process that wakes often takes the sender's core, and `os.kill` would hold the GIL meanwhile.
_kill = ctypes.CDLL(None).kill


class HighsError(RuntimeError):
    """The process died, or HiGHS refused a call."""


class HighsLauncher:
    """A fork server, which imports HiGHS once and forks each of a search's HiGHS processes.

    It starts when it is first needed. All end with `close`, or when this process dies. Any thread
    may call any method.
    """

    def __init__(self, repeatable: bool) -> None:
        """With `repeatable`, calls are not sliced, since the clock ends a slice."""
        self.slice = None if repeatable else SLICE_SECONDS
        self._lock = threading.RLock()
        self._server: Child | None = None
        self._is_closed = self._ready = False

    def start(self) -> None:
        """Have the server import HiGHS ahead of the first call, unless it has been started."""
        with self._lock:
            if not (self._server or self._is_closed):
                self._socket, theirs = socket.socketpair()
                self._ready = False
                with theirs:
                    self._server = Child("chap.lp.highs.server:fork_sessions", theirs.fileno())

    def is_starting(self, after: float | None = 0.0) -> bool:
        """Whether the server is still importing HiGHS, after a wait of at most so many seconds."""
        if self._server and not self._ready:
            with contextlib.suppress(OSError, ValueError):  # closed meanwhile
                self._ready = bool(wait([self._socket], after)) or self._ready
        return bool(self._server) and not self._ready

    def launch(self) -> "HighsProcess":
        return HighsProcess(self)

    def fork(self) -> Connection:
        """A connection to a new HiGHS process. The server is restarted if it has died."""
        ours, theirs = multiprocessing.Pipe()
        with self._lock, theirs, contextlib.suppress(OSError):  # the first call will report it
            if self._server and self._server.has_ended():
                self._socket.close()
                self._server.close()
                self._server = None
            self.start()
            if self._server:
                socket.send_fds(self._socket, [bytes(4)], [theirs.fileno()])
        return ours

    def end(self, pid: int) -> None:
        """Have the server kill and reap one of its processes."""
        with self._lock, contextlib.suppress(OSError):
            self._socket.send(pid.to_bytes(4), socket.MSG_DONTWAIT)

    def close(self) -> None:
        """End all processes. A thread that is waiting for an answer gets a `HighsError`."""
        with self._lock:
            grace = 0.0 if self.is_starting() else GRACE_SECONDS
            server, self._server, self._is_closed = self._server, None, True
        if server:
            with self._socket, contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            server.close(grace)


class HighsProcess:
    """One HiGHS instance in a process of its own, which is forked at the first call.

    Only one thread at a time may use it.
    """

    def __init__(self, launcher: HighsLauncher) -> None:
        self._launcher = launcher
        self._connection: Connection
        self.is_sliced = launcher.slice is not None
        self.pid: int | None = None

    def call(
        self, method: str, *arguments: Any, patience: float = math.inf
    ) -> Generator[int, None, Any]:
        """Call a method of the server's `Session`, yielding after each slice of waiting.

        After `patience` seconds of slices, the process is closed and the answer is None.
        """
        if self.pid is None:
            self._launcher.start()
            while self.is_sliced and self._launcher.is_starting():
                yield 0  # idle
            self._connection = self._launcher.fork()
            self.pid = self._receive()
        self._send(method, arguments)
        return (yield from self._wait(patience))

    def close(self) -> None:
        pid, self.pid = self.pid, None
        if pid is not None:
            self._launcher.end(pid)
            self._connection.close()

    def _signal(self, number: int) -> None:
        if self.pid is not None:
            _kill(self.pid, number)  # if it has died, the connection will tell

    def _wait(self, patience: float) -> Generator[int, None, Any]:
        while not self._connection.poll(self._launcher.slice):
            if (patience := patience - SLICE_SECONDS) < 0:
                self.close()
                return None
            self._signal(signal.SIGSTOP)
            yield 1
            self._signal(signal.SIGCONT)
        return self._receive()

    def _send(self, method: str, arguments: tuple[Any, ...]) -> None:
        try:
            self._connection.send((method, arguments))
        except OSError as error:
            raise HighsError("the HiGHS process ended") from error

    def _receive(self) -> Any:
        try:
            answer = self._connection.recv()
        except (EOFError, OSError) as error:
            raise HighsError("the HiGHS process ended") from error
        if isinstance(answer, Exception):
            raise HighsError(str(answer))
        return answer
