"""`solve` and `warmup`. The search is imported on first use, since Numba is slow to import."""

import logging
import queue
from collections.abc import Callable, Iterable
from os import PathLike
from typing import TYPE_CHECKING

from chap.errors import InputError
from chap.formats import read_model
from chap.kernels.cuda.device import choose_gpu, has_driver
from chap.model import Model
from chap.options import Device, Options, Preset, check_device, default_threads
from chap.result import Incumbent, Result

if TYPE_CHECKING:
    from chap.search.portfolio import Portfolio
    from chap.search.worker import Worker

log = logging.getLogger("chap")

POLL_SECONDS = 0.01


def solve(
    model: Model | str | PathLike[str],
    *,
    time_limit: float = 60.0,
    threads: int | None = None,
    device: Device = "auto",
    seed: int = 0,
    work_limit: float | None = None,
    workers: Iterable[str] | None = None,
    preset: Preset = "default",
    on_incumbent: Callable[[Incumbent], object] | None = None,
) -> Result:
    """Search for the best solution of a model, or of a model file.

    The search ends at a limit, at a proof, or at Ctrl-C, and returns the best solution so far. Its
    clock starts once the model is read and the CPU kernels are loaded. `on_incumbent` is called
    in the calling thread for each new best solution. `docs/python.md` explains every argument.
    """
    threads = default_threads() if threads is None else threads
    options = Options(time_limit, threads, device, seed, work_limit, preset)
    if not isinstance(model, Model):
        model = read_model(model)
    chosen = _choose_workers(workers, options)
    warmup("cpu")

    from chap.search.portfolio import Portfolio

    portfolio = Portfolio(model, options, chosen)
    gate, on_gpu = portfolio.gate, False
    reported: Incumbent | None = None

    def report(incumbent: Incumbent) -> None:
        nonlocal reported
        if on_incumbent:
            on_incumbent(incumbent)
        reported = incumbent

    try:
        portfolio.start()
        # Waking the GPU's driver takes a while, so the search is already under way.
        on_gpu = choose_gpu(device) and any(worker.needs_gpu for worker in chosen)
        _relay_incumbents(portfolio, time_limit, report)
    except KeyboardInterrupt:
        log.info("interrupted")
    finally:
        portfolio.stop()
    seconds = gate.elapsed()
    while not gate.news.empty():
        report(gate.news.get())
    if gate.best and gate.best is not reported:  # Ctrl-C cut its report short
        report(gate.best)
    return Result(
        status=gate.status(),
        objective=gate.best.objective if gate.best else None,
        x=gate.best.x.copy() if gate.best else None,
        bound=gate.bound(),
        incumbents=tuple(gate.history),
        workers=portfolio.statistics(),
        device="gpu" if on_gpu else "cpu",
        seconds=seconds,
    )


def warmup(device: Device = "auto") -> None:
    """Compile the kernels for a device, or load them from the cache, ahead of a timed search."""
    check_device(device)
    with_gpu = device != "cpu" and choose_gpu(device)

    from chap.qubo.warmup import load_qubo_kernels
    from chap.search.warmup import load_search_kernels

    load_search_kernels()
    load_qubo_kernels()
    if with_gpu:
        from chap.kernels.cuda.runtime import load_gpu_kernels

        load_gpu_kernels()


def _choose_workers(names: Iterable[str] | None, options: Options) -> list["Worker"]:
    from chap.workers import WORKERS

    known = {worker.name: worker for worker in WORKERS}
    wanted = dict.fromkeys(known if names is None else [names] if isinstance(names, str) else names)
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"there is no worker {unknown[0]!r}; choose from {', '.join(known)}")
    if not options.allows_outside_mip:
        banned = [name for name in wanted if known[name].uses_outside_mip]
        if banned and names is not None:
            raise InputError(f"the competition preset forbids the worker {banned[0]!r}")
        wanted = {name: None for name in wanted if name not in banned}
    with_gpu = options.device != "cpu" and has_driver()
    if options.device == "gpu" and not with_gpu:
        choose_gpu(options.device)  # raises, with the reason
    chosen = [known[name] for name in wanted if with_gpu or not known[name].needs_gpu]
    if not chosen:
        raise InputError("none of the chosen workers runs on the CPU")
    return chosen


def _relay_incumbents(
    portfolio: "Portfolio", time_limit: float, report: Callable[[Incumbent], object]
) -> None:
    gate = portfolio.gate
    while not portfolio.scheduler.stopping.is_set() and (left := time_limit - gate.elapsed()) > 0:
        try:
            incumbent = gate.news.get(timeout=min(left, POLL_SECONDS))
        except queue.Empty:
            continue
        report(incumbent)
