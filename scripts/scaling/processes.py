"""What a process and all that it started use, from Linux's /proc."""

import os
from pathlib import Path


def _read(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:  # it has ended
        return b""


def _stat(pid: int) -> list[bytes]:
    """From the state on."""
    return _read(pid, "stat").rpartition(b")")[2].split()


def family(pid: int) -> list[int]:
    """The process and its descendants, parents first."""
    everyone = {int(name): _stat(int(name)) for name in os.listdir("/proc") if name.isdigit()}
    members = [pid]
    for member in members:
        members += [own for own, stat in everyone.items() if stat and int(stat[1]) == member]
    return members


def is_running(pid: int) -> bool:
    return _stat(pid)[:1] not in ([], [b"Z"])


def memory(pid: int) -> int:
    """In bytes. A page that several processes share is divided among them."""
    lines = (_read(pid, "smaps_rollup") or _read(pid, "smaps")).splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(b"Pss:"))


def cpu_seconds(pid: int) -> float:
    """With those of its children that have ended."""
    return sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
