"""The heuristics, one a file. They meet only in the pool."""

from collections.abc import Iterable

from chap.errors import InputError
from chap.kernels.cuda.device import choose_gpu, has_driver
from chap.options import Options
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
    Worker(
        "tabu", tabu.run, 2.0, opening_share=2.0, stalled_share=4.0, copies=2, threads_per_copy=4
    ),
    Worker("anneal", anneal.run, 4.0, opening_share=2.0, head_start=0.05, threads_per_copy=2),
    Worker("fpr", fpr.run, 0.3, opening_share=1.5, threads_per_copy=8),
    Worker("pdhg", pdhg.run, 4.0, opening_share=4.0, fades_after=0.4, earns=False, likes_gpu=True),
    Worker(
        "lp",
        lp.run,
        4.0,
        head_start=0.05,
        opening_share=2.0,
        fades_after=0.3,
        earns=False,
        copies=2,
    ),
    Worker("polish", polish.run, 2.0, fades_after=0.3, earns=False),
    Worker("lns", lns.run, 4.0, threads_per_copy=2),
    Worker(
        "submip",
        lns.run_with_highs,
        0.5,
        stalled_share=2.5,
        threads_per_copy=4,
        uses_outside_mip=True,
    ),
    Worker("glide", glide.run, 0.8, opening_share=8.0, head_start=0.3, likes_gpu=True),
    Worker("dive", dive.run, 0.8, opening_share=4.0, head_start=0.1, threads_per_copy=4),
    Worker("pump", pump.run, 0.15, opening_share=0.7, threads_per_copy=12),
    Worker("tree", tree.run, 0.3, head_start=0.2, stalled_share=0.3),
    Worker("qubo", qubo.run, 0.1, head_start=0.05, stalled_share=0.3),
    Worker("climbers", climbers.run, 100.0, needs_gpu=True),
)


def choose_workers(names: Iterable[str] | None, options: Options) -> list[Worker]:
    """Those that are named, or all, as far as the preset and the device allow."""
    known = {worker.name: worker for worker in WORKERS}
    wanted = dict.fromkeys(known if names is None else [names] if isinstance(names, str) else names)
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"there is no worker {unknown[0]!r}; choose from {', '.join(known)}")
    chosen = [known[name] for name in wanted]
    if not options.allows_outside_mip:
        if names is not None and (banned := [w.name for w in chosen if w.uses_outside_mip]):
            raise InputError(f"the competition preset forbids the worker {banned[0]!r}")
        chosen = [worker for worker in chosen if not worker.uses_outside_mip]
    if options.device == "cpu" or not has_driver():
        if options.device == "gpu":
            choose_gpu("gpu")  # raises, with the reason
        chosen = [worker for worker in chosen if not worker.needs_gpu]
    if not chosen:
        raise InputError("none of the chosen workers runs on the CPU")
    return chosen
