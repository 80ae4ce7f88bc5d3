"""Keeps the GPU's lesser workers out of the first moments of a search.

All workers set themselves up at once, and again after presolve, and that needs the GIL. Meanwhile
the cores find their first solutions at half speed.
"""

from collections.abc import Generator
from dataclasses import dataclass

from chap.portfolio.worker import IDLE, Context
from chap.runtime.parameters import Fraction, NonNegative, Parameters


@dataclass(frozen=True)
class Delay(Parameters):
    seconds: NonNegative = 1.0
    part_of_limit: Fraction = 0.05  # if that is shorter


def wait_for_gpu_and(context: Context, delay: Delay) -> Generator[int, None, bool]:
    """False if there is no GPU."""
    until = context.clock.elapsed() + min(delay.seconds, delay.part_of_limit * context.time_limit)
    if not (yield from context.wait_for_gpu()):
        return False
    while context.clock.elapsed() < until:
        yield IDLE
    return True
