"""The settings of one search, checked."""

import math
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
class Top:
    """So many solutions are wanted. Any two differ in `min_distance` integer variables or more,
    and none is worse than the best by more than the part `max_loss` of its objective."""

    count: int = 1
    min_distance: int = 1
    max_loss: float | None = None

    def __post_init__(self) -> None:
        for label, value in (("top", self.count), ("the least distance", self.min_distance)):
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{label} must be a whole number from 1, not {value!r}")
        if self.max_loss is not None and not as_number(self.max_loss) >= 0:
            raise InputError(f"the largest loss must be a number from 0, not {self.max_loss!r}")
        if self.count == 1 and (self.min_distance > 1 or self.max_loss is not None):
            raise InputError("a least distance or a largest loss needs a top of 2 or more")

    def check_for(self, integers: int, options: "Options") -> None:
        """Refuse what a model with so many integer variables, or such a search, cannot give."""
        if self.count > 1 and integers < self.min_distance:
            raise InputError(
                f"the top solutions must differ in {self.min_distance} or more integer variables, "
                f"and the model has {integers}"
            )
        is_endless = options.time_limit == math.inf and options.work_limit is None
        if self.count > 1 and is_endless and options.stops == Stops():
            raise InputError("top needs a limit or a stop, to know when to turn to the others")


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
