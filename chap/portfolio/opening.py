"""On a small model one worker goes ahead. If it closes the model, nothing else has to start."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from chap.model.options import Options
from chap.portfolio.outcome import Outcome
from chap.portfolio.worker import IDLE, WORK_PER_SECOND, Slices
from chap.runtime.parameters import Count, Fraction, Parameters


@dataclass(frozen=True)
class OpeningParameters(Parameters):
    largest: Count = 5000  # nonzeros and columns
    work: Count = 30_000_000  # after which the other workers join
    work_in_vain: Count = 2_500_000  # likewise while there is no solution
    part_of_limit: Fraction = 0.1  # or after this part of a short search


def open_alone(
    slices: Slices,
    start_all: Callable[[], None],
    outcome: Outcome,
    options: Options,
    parameters: OpeningParameters,
) -> Slices:
    """The opener's slices, with a call of `start_all` once it has had its chance."""
    limit, work = min(options.work_limit or math.inf, options.time_limit * WORK_PER_SECOND), 0
    with closing(slices):
        for done in slices:
            yield done
            work += done
            most = parameters.work if outcome.best else parameters.work_in_vain
            if done == IDLE or work >= min(most, parameters.part_of_limit * limit):
                break
        if not outcome.is_settled():
            start_all()
            yield from slices
