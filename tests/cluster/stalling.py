import time
from dataclasses import dataclass
from pathlib import Path

from chap.qubo.exhaustive import Shard


@dataclass(frozen=True, eq=False)
class StallingShard(Shard):
    """It shows by a file that it has begun, and waits until that is gone."""

    flag: Path

    def run(self, effort):
        self.flag.touch()
        while self.flag.exists():
            time.sleep(0.02)
        return super().run(effort)
