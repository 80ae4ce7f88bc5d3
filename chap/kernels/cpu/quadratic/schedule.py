"""The cooling of one episode, and the rises of the objective from which the next one's is set."""

from typing import NamedTuple, Protocol

import numpy as np

from chap.kernels.cpu.idiom import inline, record
from chap.runtime.arrays import Floats

_SAMPLES = 1024
_NO_RISE = 1e-9  # of the objective


class Cooling(Protocol):
    temperature: float
    factor: float  # for each move that is tried
    left: int  # moves
    noted: int  # rises


class Schedule(NamedTuple):
    rises: Floats  # the last ones of moves between solutions, whether they were made or not
    cooling: Cooling


def new_schedule() -> Schedule:
    return Schedule(np.zeros(_SAMPLES), record(Cooling))  # type: ignore[type-abstract]


def temperature_for(schedule: Schedule, acceptance: float) -> float:
    """At which this part of the noted rises would be accepted. 0 without any."""
    rises = schedule.rises[: schedule.cooling.noted]
    if not len(rises):
        return 0.0
    low, high = np.log(rises.min() / 20), np.log(rises.max() * 20)
    for _ in range(12):
        middle = (low + high) / 2
        is_cold = np.exp(-rises / np.exp(middle)).mean() < acceptance
        low, high = (middle, high) if is_cold else (low, middle)
    return float(np.exp(low))


def note_rises(schedule: Schedule, rises: Floats) -> None:
    """In place of those noted so far."""
    if count := min(len(rises), _SAMPLES):
        schedule.rises[:count], schedule.cooling.noted = rises[:count], count


def plan(schedule: Schedule, moves: int, first: float, last: float) -> None:
    """From one temperature to another, geometrically."""
    cooling = schedule.cooling
    cooling.temperature, cooling.left = first, moves
    cooling.factor = (last / first) ** (1 / moves) if first and moves else 1.0


@inline
def cool(schedule: Schedule) -> None:
    schedule.cooling.temperature *= schedule.cooling.factor
    schedule.cooling.left -= 1


@inline
def note_rise(schedule: Schedule, rise: float, objective: float) -> None:
    if rise > _NO_RISE * (1 + abs(objective)):
        schedule.rises[np.uint32(schedule.cooling.noted & (_SAMPLES - 1))] = rise
        schedule.cooling.noted += 1
