"""`solve_qubo`. The search is imported on first use."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chap.model.numbers import as_reals
from chap.model.options import Device, Options, QuboMethod, default_threads
from chap.model.result import Incumbent
from chap.qubo.terms import States, Terms
from chap.runtime.arrays import Numbers
from chap.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class QuboResult:
    """`states` has a row for each of the lowest states, and `x` is the first.

    The energies are exact integers if the matrix holds whole numbers only. With the status
    `feasible`, the search did not finish: lower states may exist, and there may be fewer than
    `top`. No state is lower than `bound`.
    """

    status: Literal["optimal", "feasible"]
    objective: float
    x: NDArray[np.int64] = field(repr=False)
    objectives: Numbers = field(repr=False)
    states: NDArray[np.int64] = field(repr=False)
    device: Literal["cpu", "gpu"]
    seconds: float
    bound: float = -math.inf


def solve_qubo(
    matrix: Any,
    *,
    method: QuboMethod = "auto",
    top: int = 1,
    device: Device = "auto",
    threads: int | None = None,
    time_limit: float | None = None,
    checkpoint: str | PathLike[str] | None = None,
    cluster: str | None = None,
    seed: int = 0,
    start: str | PathLike[str] | ArrayLike | None = None,
    target: float | None = None,
    on_incumbent: Callable[[Incumbent], object] | None = None,
    on_bound: Callable[[float], object] | None = None,
) -> QuboResult:
    """Minimise x'Qx over binary x, for any square matrix, dense or sparse.

    Finds the `top` lowest states, and proves them if that is in reach. At the time limit, the
    `target` or Ctrl-C, it returns the best so far. The callbacks run in the calling thread. A
    `checkpoint` file keeps the progress, and a later call goes on from it.
    `docs/qubo.md` explains the methods and what "exact" means for floats.
    """
    options = Options(
        math.inf if time_limit is None else time_limit,
        default_threads() if threads is None else threads,
        device,
        seed,
    )
    if method not in (methods := get_args(QuboMethod)):
        raise InputError(f"the method must be one of {', '.join(methods)}, not {method!r}")
    if target is not None and (not isinstance(target, Real) or math.isnan(target)):
        raise InputError(f"the target must be a number, not {target!r}")
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be a whole number from 1, not {top}")
    started = time.perf_counter()
    terms = Terms.of(matrix)
    spent = time.perf_counter() - started
    state = None if start is None else _as_state(start, terms.size)
    if cluster is not None:
        from chap.cluster.address import require_reachable

        require_reachable(cluster)

    from chap.qubo.checkpoint import Checkpoint
    from chap.qubo.decomposition import Decomposition
    from chap.qubo.merging import merge_spectra
    from chap.qubo.parameters import solver_parameters
    from chap.qubo.progress import Progress
    from chap.qubo.resources import Resources
    from chap.qubo.solver import search_components
    from chap.qubo.warmup import load_qubo_kernels

    top, parameters = int(top), solver_parameters()
    file = None if checkpoint is None else Checkpoint(Path(checkpoint), terms, top, parameters)
    decomposition, farm = (file and file.read()) or Decomposition(terms, top, parameters), None
    if state is not None:
        decomposition.start_from(state)
    if file:
        file.begin(decomposition)
    with ExitStack() as ending:
        if cluster is not None:
            from chap.cluster.farm import RayFarm

            farm, device = ending.enter_context(closing(RayFarm(cluster, options))), "cpu"
        load_qubo_kernels()
        resources = Resources(options.threads, device, options.time_limit, spent, int(seed))
        ending.callback(resources.close)
        resources.farm = farm
        resources.wants_gpu(cpu_seconds=0)  # fails at once if a GPU is demanded and missing
        progress = Progress(decomposition, resources, target, on_incumbent, on_bound)
        search_components(decomposition, method, resources, file)
        states, energies, is_whole = merge_spectra(decomposition, resources)
        objective, is_proven = energies[0].item(), decomposition.is_proven()
        bound = objective if is_proven else min(decomposition.bound(), objective)
        ranked, seconds = states.astype(np.int64), resources.elapsed()
        progress.finish(states[0], objective, bound)
    return QuboResult(
        status="optimal" if is_proven and is_whole else "feasible",
        objective=objective,
        x=ranked[0],
        objectives=energies,
        states=ranked,
        device="gpu" if (farm or resources).on_gpu else "cpu",
        seconds=seconds,
        bound=bound,
    )


def _as_state(start: str | PathLike[str] | ArrayLike, size: int) -> States:
    from chap.formats.qubo_start import read_start

    values = as_reals(
        "the start", read_start(Path(start)) if isinstance(start, str | PathLike) else start
    )
    if values.shape != (size,):
        raise InputError(f"the start has shape {values.shape}, expected ({size},)")
    if len(others := np.flatnonzero((values != 0) & (values != 1))):
        raise InputError(
            f"the start must be binary, but holds {values[others[0]]:g} at {others[0]}"
        )
    return values.astype(np.uint8)
