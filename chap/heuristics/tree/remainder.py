"""What is left for the tree to search: at first the whole space, and less after each restart.

A restart presolves the program with the integers that the root has fixed, mostly by their reduced
costs. Rows go and big Ms shrink, so the new root is smaller and stronger.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace

import numpy as np

from chap.presolve.draft import InfeasibleError
from chap.presolve.program import LinearProgram
from chap.presolve.rounds import RoundParameters, presolve
from chap.runtime.arrays import Floats
from chap.runtime.parameters import Count, Fraction, Parameters


@dataclass(frozen=True)
class RestartParameters(Parameters):
    least_fixed: Fraction = 0.1  # of the integers
    least_work: Count = 30_000_000  # of a search, since most small ones end sooner than presolve
    largest: Count = 300_000  # nonzeros: the new root starts without a basis
    presolve: RoundParameters = RoundParameters()


@dataclass(frozen=True, eq=False)
class Remainder:
    """Its objectives, with the program's offset, are those of the search space."""

    program: LinearProgram | None  # with its integers first; None if it has no solution
    lift: Callable[[Floats], Floats] = lambda x: x  # into the search space
    outside: float = math.inf  # no solution that it has lost is better
    is_whole: bool = True  # it is the search space itself

    def within(
        self, lower: Floats, upper: Floats, outside: float, parameters: RoundParameters
    ) -> Generator[int, None, "Remainder"]:
        """No solution beyond these bounds may be better than `outside`."""
        assert self.program is not None
        outside = min(outside, self.outside)
        try:
            presolved = yield from presolve(
                replace(self.program, lower=lower, upper=upper), parameters
            )
        except InfeasibleError:
            return Remainder(None, outside=outside, is_whole=False)
        program = presolved.relaxation()
        order = np.argsort(~program.integer, kind="stable")
        places, lift = np.argsort(order), self.lift
        return Remainder(
            program.with_columns(order), lambda x: lift(presolved.lift(x[places])), outside, False
        )
