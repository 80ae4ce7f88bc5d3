"""The settings of one search, checked."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from chap.model.stops import Stops, as_number
from chap.runtime.device import Device as Device
from chap.runtime.errors import InputError
from chap.runtime.machine import usable_cores

Preset = Literal["default", "competition"]
QuboMethod = Literal["auto", "exhaustive", "pruned", "semidefinite", "anneal"]

MOST_DEFAULT_THREADS, MOST_THREADS = 16, 1024


def default_threads() -> int:
    return min(usable_cores(), MOST_DEFAULT_THREADS)


def _is_positive(value: object) -> bool:
    return as_number(value) > 0


@dataclass(frozen=True)
class Options:
    time_limit: float
    threads: int
    device: Device
    seed: int = 0
    work_limit: float | None = None
    preset: Preset = "default"
    has_chosen_workers: bool = False  # the user has named them
    stops: Stops = Stops()

    @property
    def allows_outside_mip(self) -> bool:
        """Whether HiGHS's MIP solver may run. Competitions forbid it."""
        return self.preset != "competition"

    def __post_init__(self) -> None:
        if not _is_positive(self.time_limit):
            raise InputError(f"the time limit must be positive, not {self.time_limit!r}")
        if self.work_limit is not None and not _is_positive(self.work_limit):
            raise InputError(f"the work limit must be positive, not {self.work_limit!r}")
        if not isinstance(self.threads, Integral) or not 1 <= self.threads <= MOST_THREADS:
            raise InputError(f"threads must be from 1 to {MOST_THREADS}, not {self.threads!r}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed must be a whole number from 0, not {self.seed}")
        if self.preset not in get_args(Preset):
            raise InputError(f"the preset must be default or competition, not {self.preset!r}")
        if self.device not in get_args(Device):
            raise InputError(f"the device must be auto, cpu or gpu, not {self.device!r}")
