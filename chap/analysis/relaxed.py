"""What the LP relaxation tells about subsets of a model's constraints."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

import numpy as np

from chap.analysis.constraints import Constraints
from chap.analysis.lp_runner import LpRunner
from chap.lp.certificates import Prover
from chap.lp.relaxation import LpPoint, Relaxation
from chap.model.feasibility import TOLERANCE
from chap.model.products import OBJECTIVE
from chap.presolve.program import LinearProgram
from chap.runtime.arrays import Flags, Floats

NOISE = 1e-9  # of a multiplier beside the largest, or of a price beside its terms
DIVE_DEPTH = 100


class RelaxedSubsets:
    """The relaxation leaves out most logic, and rows with products. Answers come in slices."""

    def __init__(self, constraints: Constraints, lps: LpRunner) -> None:
        self._constraints, self._lps, model = constraints, lps, constraints.model
        self._is_linear = np.ones(len(model.row_lower), bool)
        self._is_linear[model.products.row[model.products.row != OBJECTIVE]] = False
        self._relaxation: Relaxation | None = None

    def judge(self, subset: Flags) -> Generator[int, None, tuple[Flags | None, Floats | None]]:
        """A proven conflict within the subset, or else a point of its relaxation."""
        if (program := self.program(subset)).is_plainly_infeasible():
            return subset, None
        with self._loaded(program) as lp:
            point = yield from lp.solve(extras=["certificate"])
        if point.status == "infeasible" and point.ray is not None:
            return self._proven_by(point.ray, subset), None
        return None, point.x

    def dive(self, subset: Flags) -> Generator[int, None, Floats | None]:
        with self._loaded(self.program(subset)) as lp:
            return (yield from _dive(lp, self._constraints.model.integer))

    @contextmanager
    def _loaded(self, program: LinearProgram) -> Iterator[Relaxation]:
        """It keeps its basis, unless it is left in the middle of a solve."""
        lp, self._relaxation = self._relaxation or self._lps.relaxation(program), None
        lp.row_lower, lp.row_upper = program.row_lower, program.row_upper
        lp.lower, lp.upper = program.lower, program.upper
        yield lp
        self._relaxation = lp

    def _proven_by(self, ray: Floats, subset: Flags) -> Flags | None:
        """The part of the subset that this Farkas ray uses, if it passes the check."""
        matrix = self._constraints.model.matrix
        y = np.where(np.abs(ray) > NOISE * np.abs(ray).max(initial=0), ray, 0.0)
        price, noise = y @ matrix, NOISE * (np.abs(y) @ abs(matrix))
        no_logic = np.zeros_like(self._constraints.split(subset)[1])
        rising, falling = price > noise, price < -noise
        # The solvers differ in the sign of their rays.
        for bounds in (falling, rising), (rising, falling):
            part: Flags = subset & np.concatenate([y != 0, no_logic, *bounds])
            if self._is_proven(y, part):
                return part
        return self._constraints.trimmed(subset) if self._is_proven(ray, subset) else None

    def _is_proven(self, ray: Floats, subset: Flags) -> bool:
        program, point = self.program(subset), LpPoint("infeasible", None, 0, ray=ray)
        return Prover(program).bound(point, program.lower, program.upper) == np.inf

    def program(self, subset: Flags) -> LinearProgram:
        """It has as much of the logic as the bounds decide, which then needs no big M."""
        model, (lower, upper) = self._constraints.model, self._constraints.bounds(subset)
        rows, logic, *_ = self._constraints.split(subset)
        lower = np.where(model.semicontinuous, lower.clip(max=0), lower)
        upper = np.where(model.semicontinuous, upper.clip(min=0), upper)
        is_kept, (switched, switch, value) = rows & self._is_linear, model.logic.indicators
        is_kept[switched] &= (lower[switch] == value) & (upper[switch] == value)
        is_nonzero, is_zero = (lower > TOLERANCE) | (upper < -TOLERANCE), np.zeros(len(lower), bool)
        for at in np.flatnonzero(logic[: len(sets := model.sos1 + model.sos2)]):
            members, width = np.array(sets[at]), 1 + (at >= len(model.sos1))
            for place in np.flatnonzero(is_nonzero[members])[:1]:
                is_zero[members[np.abs(np.arange(len(members)) - place) >= width]] = True
        return LinearProgram(
            np.zeros(len(lower)),
            0.0,
            model.matrix,
            np.where(is_kept, model.row_lower, -np.inf),
            np.where(is_kept, model.row_upper, np.inf),
            np.where(is_zero, lower.clip(min=0), lower),
            np.where(is_zero, upper.clip(max=0), upper),
            model.integer,
        ).with_whole_bounds()


def _dive(lp: Relaxation, integer: Flags) -> Generator[int, None, Floats | None]:
    """Fractional diving, which tries both sides of each variable but never goes back further."""
    point = yield from lp.solve()
    for _ in range(DIVE_DEPTH):
        if point.status != "optimal" or (x := point.x) is None:
            return None
        fraction = np.abs(x - np.round(x)) * integer
        if not (fraction > TOLERANCE).any():
            break
        j = np.where(fraction > TOLERANCE, fraction, np.inf).argmin()
        lower, upper, is_nearer_up = lp.lower, lp.upper, x[j] % 1 >= 0.5
        for is_up in is_nearer_up, not is_nearer_up:
            lp.lower, lp.upper = lower.copy(), upper.copy()
            lp.lower[j], lp.upper[j] = (
                (np.ceil(x[j]), upper[j]) if is_up else (lower[j], np.floor(x[j]))
            )
            if (point := (yield from lp.solve())).status == "optimal":
                break
    return point.x
