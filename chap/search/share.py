"""How much of the CPU time a worker gets, relative to the others and for all its copies."""

import math
from dataclasses import dataclass

from chap.search.pool import Pool

MERIT, ELITE = 50.0, 2.0  # are divided among the workers that earn
HEAD_START = 8.0
MOST_FADING = 5.0


@dataclass(frozen=True)
class Share:
    base: float
    opening: float = 0.0  # is added until there is a solution
    stalled: float = 0.0  # is added as far as the search has stalled
    head_start: float = 0.0  # seconds of work for which `HEAD_START` is added
    fades_after: float = math.inf  # seconds of work, by which the base has halved
    earns: bool = True  # more by improving the incumbent and the elite

    def now(self, worker: str, pool: Pool, effort: float) -> float:
        merits = pool.gate.merits
        stall = merits.stall() ** 2
        share = self.base / min(1 + effort / self.fades_after, MOST_FADING)
        share += self.opening * (pool.gate.best is None) + self.stalled * stall
        share += HEAD_START * (effort < self.head_start)
        if self.earns:
            share += MERIT * merits.of(worker) * (1 - stall) + ELITE * pool.credit(worker)
        return share
