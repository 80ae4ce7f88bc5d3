"""Loads the CPU kernels ahead of their use, once for the process. Any thread may ask for it."""

import threading

from chap.heuristics.tree.warmup import load_tree_kernels
from chap.kernels.cpu.compile_team import Part, load_as_team, load_if_cached, take_part

_loading = threading.Lock()
_loaded: set[Part] = set()


def load_opening_kernels(threads: int) -> None:
    """Those that close a small model. If one must be compiled, this is a first run, and all are."""
    if load_tree_kernels in _loaded or load_if_cached(load_tree_kernels):
        _loaded.add(load_tree_kernels)
    else:
        load_cpu_kernels(threads)


def load_cpu_kernels(threads: int, with_qubo_solver: bool = False) -> None:
    """All that a MIP search can use, and on request those that only `solve_qubo` does."""
    helper = _help_with_all if with_qubo_solver else _help_with_search
    with _loading:
        parts = [part for part in _parts(with_qubo_solver) if part not in _loaded]
        load_as_team(parts, f"{__name__}:{helper.__name__}", threads)
        _loaded.update(parts)


def load_quadratic_kernels(threads: int, is_mixed: bool) -> None:
    """Only a model with continuous variables needs the interior-point method."""
    with _loading:
        parts = [part for part in _quadratic_parts()[not is_mixed :] if part not in _loaded]
        helpers = threads if len(parts) > 1 else 1
        load_as_team(parts, f"{__name__}:{_help_with_quadratic.__name__}", helpers)
        _loaded.update(parts)


def _quadratic_parts() -> list[Part]:
    from chap.heuristics.quadratic.workers import load_continuous_kernel, load_local_search_kernels

    return [load_continuous_kernel, load_local_search_kernels]


def _help_with_quadratic(claims: int) -> None:
    take_part(_quadratic_parts(), lambda: claims)


def _parts(with_qubo_solver: bool) -> list[Part]:
    from chap.heuristics.warmup import PARTS

    if not with_qubo_solver:
        return [*PARTS]

    from chap.qubo.warmup import call_qubo_kernels

    return [*PARTS, call_qubo_kernels]


def _help_with_search(claims: int) -> None:
    take_part(_parts(with_qubo_solver=False), lambda: claims)


def _help_with_all(claims: int) -> None:
    take_part(_parts(with_qubo_solver=True), lambda: claims)
