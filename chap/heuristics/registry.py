"""The list of all workers, and the choice among them for one search."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from chap.heuristics import (
    batch_diving,
    climbers,
    feasibility_pump,
    fix_and_solve,
    pdhg_diving,
    root_lp,
    root_pdhg,
    simplex_diving,
    tabu,
)
from chap.heuristics.annealing import parallel, repair, sequential
from chap.heuristics.conflict_search import worker as conflict_search
from chap.heuristics.flow import worker as flow
from chap.heuristics.fpr import worker as fpr
from chap.heuristics.lns import completion, elastic, islands
from chap.heuristics.lns import worker as lns
from chap.heuristics.quadratic import parameters as quadratic
from chap.heuristics.qubo import worker as qubo
from chap.heuristics.tree import outside
from chap.heuristics.tree import worker as tree
from chap.model.options import Options
from chap.portfolio.portfolio import Configuration, SchedulerParameters
from chap.portfolio.worker import Worker
from chap.runtime.device import choose_gpu, has_driver
from chap.runtime.errors import InputError
from chap.runtime.parameters import environment_overrides, overridden

# They take their first turns, and get their seeds, in this order.
WORKERS = (
    tabu.WORKER,
    sequential.WORKER,
    flow.WORKER,
    fpr.WORKER,
    root_pdhg.WORKER,
    root_lp.WORKER,
    fix_and_solve.WORKER,
    lns.WORKER,
    lns.SUBMIP_WORKER,
    pdhg_diving.WORKER,
    simplex_diving.WORKER,
    feasibility_pump.WORKER,
    tree.WORKER,
    qubo.WORKER,
    conflict_search.WORKER,
    islands.WORKER,
    parallel.WORKER,
    repair.WORKER,
    climbers.WORKER,
    batch_diving.WORKER,
    outside.WORKER,
    lns.CUTTING_WORKER,
    elastic.WORKER,
)
_OTHER_SECTIONS = {
    "completion": completion.CompletionParameters(),
    **quadratic.SECTIONS,
    "scheduler": SchedulerParameters(),
}


def all_parameters(overrides: Mapping[str, object]) -> dict[str, Any]:
    """A section for each worker by its name, `completion` for starts, and `scheduler`."""
    sections = {worker.name: worker.parameters for worker in WORKERS}
    return overridden(sections | _OTHER_SECTIONS, overrides)


def configure(names: list[str] | None, options: Options) -> Configuration:
    parameters = all_parameters(environment_overrides())
    workers = [
        w if w.parameters is parameters[w.name] else replace(w, parameters=parameters[w.name])
        for w in _choose(names, options)
    ]
    complete = partial(completion.worker, parameters=parameters["completion"])
    return Configuration(workers, complete, parameters["scheduler"])


def _choose(names: list[str] | None, options: Options) -> list[Worker]:
    """Those that are named, or all, as far as the preset and the device allow."""
    known = {worker.name: worker for worker in WORKERS}
    wanted = dict.fromkeys(known if names is None else names)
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
