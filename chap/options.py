"""The settings of one search, checked."""

import os
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from chap.errors import InputError

Device = Literal["auto", "cpu", "gpu"]
Preset = Literal["default", "competition"]
QuboMethod = Literal["auto", "exhaustive", "pruned"]

MOST_DEFAULT_THREADS = 16


def default_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MOST_DEFAULT_THREADS)


def check_device(device: str) -> None:
    if device not in get_args(Device):
        raise InputError(f"the device must be auto, cpu or gpu, not {device!r}")


@dataclass(frozen=True)
class Options:
    time_limit: float
    threads: int
    device: Device
    seed: int = 0
    work_limit: float | None = None
    preset: Preset = "default"

    @property
    def allows_outside_mip(self) -> bool:
        """HiGHS's MIP solver and MIP presolve, which competitions forbid."""
        return self.preset != "competition"

    def __post_init__(self) -> None:
        if not self.time_limit > 0:
            raise InputError(f"the time limit must be positive, not {self.time_limit}")
        if self.work_limit is not None and not self.work_limit > 0:
            raise InputError(f"the work limit must be positive, not {self.work_limit}")
        if not isinstance(self.threads, Integral) or self.threads < 1:
            raise InputError(f"threads must be a whole number from 1, not {self.threads}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed must be a whole number from 0, not {self.seed}")
        if self.preset not in get_args(Preset):
            raise InputError(f"the preset must be default or competition, not {self.preset!r}")
        check_device(self.device)
