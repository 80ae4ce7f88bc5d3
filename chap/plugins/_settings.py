"""The options that modelling layers and their solvers know, in CHAP's terms."""

import contextlib
import inspect
import math
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from os import PathLike
from typing import Any, Self

import chap

DEFAULT_TIME_LIMIT = 60.0
_SHORTEST_TIME_LIMIT = 1e-9  # other solvers accept 0

# The names of PuLP, Pyomo, linopy, HiGHS, Gurobi, CPLEX, CBC, SCIP, GLPK, Xpress and CP-SAT:
# letters only, in lower case.
_SPELLINGS = {
    "time_limit": "timelimit limitstime sec seconds tmlim maxtimeinseconds",
    "gap": (
        "gap gaprel relgap relativegap miprelgap mipgap miptolerancesmipgap ratio ratiogap "
        "limitsgap miprelstop relativegaplimit"
    ),
    "absolute_gap": (
        "absolutegap gapabs absgap mipabsgap mipgapabs absmipgap miptolerancesabsmipgap allow "
        "allowablegap limitsabsgap mipabsstop absolutegaplimit"
    ),
    "target": "target objectivetarget bestobjstop limitsprimal",
    "stall": "stall stalltime maxstalltime",
    "threads": "threads numworkers numsearchworkers",
    "seed": "seed randomseed",
    "log_path": "logpath logfile logfn",
}
_LEAST = {"threads": -1, "target": -math.inf}  # all other numbers begin at 0
_NO_TARGET = 1e20  # and beyond, as other solvers have it by default
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words.split()}


@dataclass(frozen=True)
class Settings:
    """`search` holds arguments of `chap.Search`."""

    search: dict[str, Any] = field(default_factory=dict)
    prints: bool = False
    log_path: str | PathLike[str] | None = None
    on_line: Callable[[str], None] | None = None  # gets the log too

    @classmethod
    def of(
        cls, *sources: Mapping[str, Any], prints: bool, unused: Iterable[str] = (), stacklevel: int
    ) -> Self:
        """Later sources overrule earlier ones, and None is no value.

        One warning names the options that mean nothing to CHAP, and those in `unused`.
        """
        own = inspect.signature(chap.Search).parameters.keys() - {"model"}
        values: dict[str, Any] = {"time_limit": DEFAULT_TIME_LIMIT}
        ignored = list(unused)
        for name, value in (item for source in sources for item in source.items()):
            if value is None:
                continue
            meaning = _MEANINGS.get(re.sub("[^a-z]", "", str(name).lower()), name)
            if meaning == "log_path":
                values[meaning] = value
            elif meaning in _SPELLINGS:
                values[meaning] = _number(name, value, _LEAST.get(meaning, 0))
            elif meaning in own:
                values[meaning] = value
            else:
                ignored.append(str(name))
        if ignored:
            text = f"CHAP ignores these options: {', '.join(dict.fromkeys(ignored))}"
            warnings.warn(text, RuntimeWarning, stacklevel + 1)
        values["time_limit"] = max(values["time_limit"], _SHORTEST_TIME_LIMIT)
        if values.get("threads") in (0, -1):  # "choose for me"
            del values["threads"]
        if values.get("stall") == 0:  # Xpress's "no limit"
            del values["stall"]
        if abs(values.get("target", 0)) >= _NO_TARGET:
            del values["target"]
        search = {name: values.pop(name) for name in own & values.keys()}
        return cls(search, prints=prints, **values)


def _number(name: str, value: Any, least: float) -> float:
    """Options for command-line solvers are often text. Whole numbers come back as such."""
    number = value
    if not isinstance(value, Real):
        number = math.nan
        with contextlib.suppress(TypeError, ValueError):
            number = float(value)
    if not number >= least:
        kind = "a number from 0" if math.isfinite(least) else "a number"
        raise chap.InputError(f"{name} must be {kind}, not {value!r}")
    return int(number) if float(number).is_integer() else float(number)
