"""Chooses the workers of one search and loads their kernels: for a small model, in two steps."""

from dataclasses import replace
from functools import partial

from chap.heuristics.loading import load_cpu_kernels, load_opening_kernels, load_quadratic_kernels
from chap.heuristics.tree.worker import WORKER as OPENER
from chap.model import Model
from chap.model.options import Options
from chap.portfolio.portfolio import Configuration, SchedulerParameters
from chap.runtime.device import has_driver
from chap.runtime.errors import InputError
from chap.runtime.parameters import environment_overrides

_PARAMETERS = SchedulerParameters()
# The registry's names, without its imports. A test keeps them in step.
_OWN = "tabu anneal route fpr pdhg lp polish lns glide dive pump tree qubo cdcl"
_OUTSIDE, _ON_GPU = "submip", "gpu-anneal gpu-repair climbers gpu-dive"


def configure_in_steps(model: Model, options: Options) -> Configuration:
    """For the default workers. If one may close the model alone, the rest are not imported."""
    is_small = model.matrix.nnz + len(model.cost) <= _PARAMETERS.opening.largest
    if not is_small or model.products.size or options.device == "gpu" or environment_overrides():
        return configure_at_once(model, None, options)
    load_opening_kernels(options.threads)
    load_whole = partial(configure_at_once, model, None, options)
    return Configuration([OPENER], None, _PARAMETERS, load_whole, _names(options))


def _names(options: Options) -> list[str]:
    with_gpu = options.device != "cpu" and has_driver()
    return [*_OWN.split(), *[_OUTSIDE] * options.allows_outside_mip, *_ON_GPU.split() * with_gpu]


def configure_at_once(model: Model, names: list[str] | None, options: Options) -> Configuration:
    """The quadratic workers may be named for any model, and run only if it has products."""
    from chap.heuristics.quadratic.parameters import SECTIONS
    from chap.heuristics.registry import all_parameters, configure

    linear = None if names is None else [name for name in names if name not in SECTIONS]
    if names and not linear and model.products.size:
        configuration = configure(None, options)._replace(workers=[])
    elif names and not linear:
        raise InputError(f"the worker {names[0]!r} is for quadratic models only")
    else:
        configuration = configure(linear, options)
    load_cpu_kernels(options.threads)
    if not model.products.size:
        return configuration

    from chap.heuristics.quadratic.workers import WORKERS

    is_mixed = not model.integer.all() or bool(model.general_constraints)
    load_quadratic_kernels(options.threads, is_mixed=is_mixed)
    parameters = all_parameters(environment_overrides())
    quadratic = [
        replace(worker, parameters=parameters[worker.name])
        for worker in WORKERS
        if names is None or worker.name in names
    ]
    return configuration._replace(workers=[*quadratic, *configuration.workers])
