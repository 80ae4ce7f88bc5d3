"""Very good solutions to mixed-integer programs, very fast.

The names in `__all__` are the whole public API. Every submodule is internal, but for the
plug-ins.
"""

# ruff: noqa: F405
import importlib
from typing import TYPE_CHECKING

from chap.runtime.version import VERSION

__version__ = VERSION
__all__ = [
    "Conflict",
    "Explanation",
    "GeneralConstraint",
    "Improvement",
    "Incumbent",
    "InputError",
    "LeastViolation",
    "Model",
    "QuboResult",
    "Result",
    "Search",
    "Solution",
    "StopSearch",
    "Verdict",
    "WorkerStats",
    "check",
    "explain",
    "milp",
    "read_model",
    "read_qubo",
    "read_solution",
    "solve",
    "solve_qubo",
    "warmup",
    "write_model",
    "write_solution",
]

# NumPy and SciPy are imported on first use, so that the command can prepare for them.
if TYPE_CHECKING:
    from chap._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'chap' has no attribute {name!r}")
        return getattr(importlib.import_module("chap._public"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
