"""Joins a Ray cluster, or starts one. Ray allows a process one connection, so searches share it."""

import atexit
import contextlib
import importlib.util
import logging
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, ClassVar
from urllib.parse import urlsplit

from chap.errors import InputError

LOCAL = "local"
DEFAULT_PORT = 6379
KNOCKING_SECONDS, JOINING_SECONDS, STARTING_SECONDS, LEAVING_SECONDS = 3.0, 10.0, 90.0, 10.0
_LOOPBACK = (LOCAL, "localhost", "127.0.0.1", "::1")
# HTTP/2's greeting with empty settings. Ray's head answers with its own, a frame of type 4.
_GREETING, _SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]), 4


class Connection:
    """A thread of its own holds it, since Ray ties processes to the thread that started them.

    In the main thread, Ray would also take over the signals.
    """

    _lock: ClassVar = threading.RLock()
    _latest: ClassVar["Connection | None"] = None

    def __init__(self, address: str, cpus: int) -> None:
        self._address, self._users = address, 0
        self._opened: Future[None] = Future()
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._hold, args=[cpus], name="chap-ray", daemon=True
        )

    @classmethod
    def to(cls, address: str, cpus: int) -> "Connection":
        """A local cluster gets so many CPUs. Each call needs its `release`."""
        if not isinstance(address, str) or not address:
            raise InputError(f"the cluster must be HOST:PORT, auto or local, not {address!r}")
        if importlib.util.find_spec("ray") is None:
            raise InputError("a cluster needs Ray: pip install 'chap-mip[ray]'")
        with cls._lock:
            if (latest := cls._latest) and latest._users and latest._address != address:
                raise InputError(f"this process is using the cluster {latest._address} already")
            if not (latest and latest._users):
                if latest:
                    latest._end()
                latest = cls._latest = cls(address, cpus)
                latest._open()
            latest._users += 1
            return latest

    def release(self, patience: float = LEAVING_SECONDS) -> None:
        """After so many seconds, leaving goes on in the background."""
        with self._lock:
            self._users -= 1
            if not self._users:
                self._end(patience)

    def _open(self) -> None:
        if self._address not in (LOCAL, "auto"):
            _knock(self._address)
        import ray  # noqa: F401  # its own exit handler must come after ours

        atexit.register(self._end)
        self._thread.start()
        try:
            self._opened.result(STARTING_SECONDS if self._address == LOCAL else JOINING_SECONDS)
        except Exception as error:
            reason = str(error).partition("\n")[0] or "Ray does not answer, or runs no node here"
            self._closing.set()
            raise InputError(f"cannot use the cluster {self._address}: {reason}") from error
        except BaseException:
            self._closing.set()
            raise

    def _end(self, patience: float = LEAVING_SECONDS) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(patience)

    def _hold(self, cpus: int) -> None:
        import ray

        is_the_callers = ray.is_initialized()
        try:
            if not is_the_callers:
                _initialise(self._address, cpus)
            elif self._address not in ("auto", ray.get_runtime_context().gcs_address):
                raise ConnectionError("this process has joined a cluster already; auto uses that")
            self._opened.set_result(None)
            self._closing.wait()
        except Exception as error:
            self._opened.set_exception(error)
        finally:
            if not is_the_callers:
                ray.shutdown()


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.path:
        raise ValueError("it is not of the form HOST:PORT")
    return parts.hostname, parts.port or DEFAULT_PORT


def _knock(address: str) -> None:
    """Ray itself would try for minutes."""
    try:
        with socket.create_connection(_host_and_port(address), KNOCKING_SECONDS) as head:
            head.sendall(_GREETING)
            if head.makefile("rb").read(4)[3:] != bytes([_SETTINGS]):
                raise ValueError("what answers there is not Ray")
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot reach the cluster {address}: {reason}") from error


def _initialise(address: str, cpus: int) -> None:
    import ray

    host, port = _host_and_port(address)
    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    with discreet_ray(on_loopback=host in _LOOPBACK):
        if address == LOCAL:
            ray.init(LOCAL, num_cpus=cpus, include_dashboard=False, **quiet)
        else:
            ray.init(address if address == "auto" else f"{_bracketed(host)}:{port}", **quiet)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@contextlib.contextmanager
def discreet_ray(on_loopback: bool) -> Iterator[None]:
    """What Ray starts in here reports and prints nothing, and leaves SIGTERM alone.

    Ray has no option to leave out its API server, which even without a dashboard and usage reports
    asks the cloud providers' metadata addresses where it is running.
    """
    from unittest.mock import patch

    from ray._private import node, ray_constants, worker

    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    constants = {"RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True}
    if on_loopback:
        environment[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
        constants["ENABLE_RAY_CLUSTER"] = False
    with (
        patch.dict(os.environ, environment),
        patch.dict(vars(ray_constants), constants),
        patch.object(node.Node, "start_api_server"),
        patch.object(worker, "listen_error_messages"),  # which prints to standard output
    ):
        yield
