"""The heuristics, one a file. They meet only in the pool."""

from chap.search.worker import Worker
from chap.workers import climbers, dive, fpr, lp, polish, pump, qubo, tabu, tree

WORKERS = (
    Worker("tabu", tabu.run, share=4.0, copies=lambda threads: max(2, 1 + threads // 2)),
    Worker("fpr", fpr.run, share=1.5, opening_share=2.0, copies=lambda threads: 1 + threads // 8),
    Worker("lp", lp.run, share=4.0, copies=lambda threads: 2 + (threads >= 4)),
    Worker("polish", polish.run, share=2.0),
    Worker("pump", pump.run, share=1.0, copies=lambda threads: 1 + threads // 12),
    Worker("dive", dive.run, share=3.0, copies=lambda threads: 1 + threads // 4),
    Worker("tree", tree.run, share=0.6, head_start=0.25),
    Worker("qubo", qubo.run, share=0.15, head_start=0.05, earned_share=6.0),
    Worker("climbers", climbers.run, share=100.0, needs_gpu=True),
)
