"""Chooses the workers of one search and loads their kernels: for a small model, in two steps."""

from dataclasses import replace
from functools import partial

from chap.heuristics.loading import load_cpu_kernels, load_opening_kernels, load_quadratic_kernels
from chap.heuristics.tree.worker import WORKER as OPENER
from chap.model import Model
from chap.model.options import Options
from chap.portfolio.portfolio import Configuration, SchedulerParameters
from chap.portfolio.worker import Worker
from chap.runtime.device import has_driver
from chap.runtime.errors import InputError
from chap.runtime.parameters import environment_overrides

_PARAMETERS = SchedulerParameters()
# The registry's names, without its imports. A test keeps them in step.
_OWN = (
    "tabu anneal route fpr pdhg lp polish lns glide dive pump tree qubo cdcl islands cut-lns"
    " elastic"
)
_OUTSIDE, _ON_GPU = "submip highs-tree", "gpu-anneal gpu-repair climbers gpu-dive"


def configure_in_steps(model: Model, options: Options) -> Configuration:
    """For the default workers. If one may close the model alone, the rest are not imported."""
    is_small = model.matrix.nnz + len(model.cost) <= _PARAMETERS.opening.largest
    if not is_small or model.products.size or options.device == "gpu" or environment_overrides():
        return configure_at_once(model, None, options)
    load_opening_kernels(options.threads)
    load_whole = partial(configure_at_once, model, None, options)
    return Configuration([OPENER], None, _PARAMETERS, load_whole, _names(options))


def _may_use_gpu(options: Options) -> bool:
    return options.device != "cpu" and has_driver()


def _names(options: Options) -> list[str]:
    outside = _OUTSIDE.split() * options.allows_outside_mip
    return [*_OWN.split(), *outside, *_ON_GPU.split() * _may_use_gpu(options)]


def configure_at_once(model: Model, names: list[str] | None, options: Options) -> Configuration:
    """The quadratic workers run only if the model has products, stated or linearised by hand."""
    from chap.heuristics.quadratic.parameters import SECTIONS
    from chap.heuristics.registry import configure
    from chap.presolve.reformulation.recognition import recognise_products

    linear = None if names is None else [name for name in names if name not in SECTIONS]
    may_be_quadratic = names is None or names != linear
    recognised = recognise_products(model) if may_be_quadratic and model.is_linear else None
    is_quadratic = may_be_quadratic and bool(model.products.size or recognised)
    if names and not linear and not is_quadratic:
        raise InputError(f"the worker {names[0]!r} is for quadratic models only")
    if names and not linear:
        configuration = configure(None, options)._replace(workers=[])
    else:
        configuration = configure(linear, options)
    load_cpu_kernels(options.threads)
    if not is_quadratic:
        return configuration
    is_mixed = not recognised and (not model.integer.all() or bool(model.general_constraints))
    load_quadratic_kernels(options.threads, is_mixed)
    workers = [*_quadratic_workers(names, options), *configuration.workers]
    if not workers:
        raise InputError("none of the chosen workers runs on the CPU")
    return configuration._replace(workers=workers, recognised=recognised)


def _quadratic_workers(names: list[str] | None, options: Options) -> list[Worker]:
    from chap.heuristics.quadratic.workers import WORKERS
    from chap.heuristics.registry import all_parameters

    parameters = all_parameters(environment_overrides())
    usable = (worker for worker in WORKERS if _may_use_gpu(options) or not worker.needs_gpu)
    chosen = (worker for worker in usable if names is None or worker.name in names)
    return [replace(worker, parameters=parameters[worker.name]) for worker in chosen]
