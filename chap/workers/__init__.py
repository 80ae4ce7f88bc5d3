"""The heuristics, one a file. They meet only in the pool."""

from chap.search.worker import Worker
from chap.workers import (
    anneal,
    climbers,
    dive,
    fpr,
    glide,
    lns,
    lp,
    pdhg,
    polish,
    pump,
    qubo,
    tabu,
    tree,
)

WORKERS = (
    Worker("tabu", tabu.run, 1.5, opening_share=4.0, copies=lambda threads: 2 + threads // 4),
    Worker("fpr", fpr.run, 0.4, opening_share=3.0, copies=lambda threads: 1 + threads // 8),
    Worker("anneal", anneal.run, 2.0, copies=lambda threads: 1 + threads // 2),
    Worker("pdhg", pdhg.run, 2.0, earns=False),
    Worker("lp", lp.run, 3.0, earns=False, copies=lambda threads: 2),
    Worker("glide", glide.run, 0.7, opening_share=2.0, head_start=0.3),
    Worker("polish", polish.run, 1.5, earns=False),
    Worker("lns", lns.run, 3.0, copies=lambda threads: 1 + threads // 2),
    Worker(
        "submip",
        lns.run_with_highs,
        1.5,
        uses_outside_mip=True,
        copies=lambda threads: 1 + threads // 4,
    ),
    Worker("pump", pump.run, 0.2, opening_share=1.0, copies=lambda threads: 1 + threads // 12),
    Worker(
        "dive",
        dive.run,
        1.0,
        opening_share=2.0,
        head_start=0.3,
        copies=lambda threads: 1 + threads // 4,
    ),
    Worker("tree", tree.run, 0.3, head_start=0.25),
    Worker("qubo", qubo.run, 0.1, head_start=0.05),
    Worker("climbers", climbers.run, 100.0, needs_gpu=True),
)
