"""Checks a cluster's address without Ray, which would try a wrong one for minutes."""

import importlib.util
import socket
import threading
from concurrent.futures import Future
from urllib.parse import urlsplit

from chap.errors import InputError

LOCAL, AUTO = "local", "auto"
DEFAULT_PORT = 6379
KNOCKING_SECONDS = 3.0
# HTTP/2's greeting with empty settings. Ray's head answers with its own, a frame of type 4.
_SETTINGS = bytes([4])
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes(3) + _SETTINGS + bytes(5)


def require_reachable(address: str) -> None:
    if not isinstance(address, str) or not address:
        raise InputError(f"the cluster must be HOST:PORT, auto or local, not {address!r}")
    if importlib.util.find_spec("ray") is None:
        raise InputError("a cluster needs Ray: pip install 'chap-mip[ray]'")
    if address in (LOCAL, AUTO):
        return
    answer: Future[None] = Future()  # from a thread, since looking up a name has no time limit
    threading.Thread(target=_knock, args=[address, answer], daemon=True).start()
    try:
        answer.result(KNOCKING_SECONDS)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error) or "timed out"
        raise InputError(f"cannot reach the cluster {address}: {reason}") from error


def is_on_loopback(address: str) -> bool:
    return _host_and_port(address)[0] in (LOCAL, "localhost", "127.0.0.1", "::1")


def with_port(address: str) -> str:
    is_whole = address in (LOCAL, AUTO) or urlsplit(f"//{address}").port
    return address if is_whole else f"{address}:{DEFAULT_PORT}"


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname or parts.path:
        raise ValueError("it is not of the form HOST:PORT")
    return parts.hostname, parts.port or DEFAULT_PORT


def _knock(address: str, answer: Future[None]) -> None:
    try:
        with socket.create_connection(_host_and_port(address), KNOCKING_SECONDS) as head:
            head.sendall(_GREETING)
            with head.makefile("rb") as reply:
                if reply.read(4)[3:] != _SETTINGS:
                    raise ValueError("what answers there is not Ray")
        answer.set_result(None)
    except (OSError, ValueError) as error:
        answer.set_exception(error)
