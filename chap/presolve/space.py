"""The variables and rows that workers search over, and the way from there to the user's model."""

from functools import cached_property

import numpy as np

from chap.kernels.cpu.containers import compress
from chap.kernels.cpu.mip import TOLERANCE, MipArrays
from chap.kernels.cpu.tree.certificates import raised
from chap.presolve.formulation import Formulation
from chap.presolve.presolved import Presolved
from chap.presolve.program import LinearProgram
from chap.presolve.rowwise import by_row, count_by_line, for_each_entry
from chap.runtime.arrays import Floats, Ints

# An artificial bound lies so many times the largest side or bound away, within these limits.
BOX_FACTOR, BOX_LIMITS = 100, (1e5, 1e9)
INTEGRALITY = 1e-6


class SearchSpace:
    """A program with binaries first, then other integers. Any thread may read it; none writes.

    `program` keeps the two-sided rows, for LPs. `matrix` and `mip` have one row a'x <= b for
    each finite side. Objectives here are `cost @ x`, without the offset.
    """

    def __init__(
        self, given: LinearProgram | Presolved, formulation: Formulation | None = None
    ) -> None:
        """Of a presolved program it takes the relaxation, on which proofs hold for the model.

        But heuristics need to see equalities as such. If some would be lost, it forgoes proofs.
        The formulation is the one that the program is of, or was presolved from.
        """
        if isinstance(given, Presolved):
            self._presolved: Presolved | None = given
            self.allows_proofs = given.keeps_equalities()
            program = given.relaxation() if self.allows_proofs else given.program
        else:
            self._presolved, self.allows_proofs, program = None, True, given
        self._formulation = formulation
        self.allows_proofs &= formulation is None or formulation.allows_proofs
        binary = program.integer & (program.lower == 0) & (program.upper == 1)
        self._order = np.argsort(np.where(binary, 0, 2 - program.integer), kind="stable")
        self._origin = self._presolved.origin[self._order] if self._presolved else self._order
        self.program = program = program.with_columns(self._order)
        self.size = len(program.cost)
        self.binaries = int(binary.sum())
        self.integers = int(program.integer.sum())
        self.granularity = program.granularity()

        sides = np.column_stack([program.row_upper, -program.row_lower]).ravel()
        source, is_lower_side = np.divmod(finite := np.flatnonzero(np.isfinite(sides)), 2)
        matrix = self.matrix = program.matrix[source]
        np.negative(
            matrix.data, matrix.data, where=for_each_entry(matrix.indptr, is_lower_side == 1)
        )
        self.sweep = int(matrix.nnz) + self.size  # the work of one pass over everything
        self.mip = self._for_kernels(sides[finite], source)

    def _for_kernels(self, rhs: Floats, source: Ints) -> MipArrays:
        matrix = self.matrix
        is_flip = matrix.indices < self.binaries
        flips = count_by_line(matrix.indptr, is_flip)
        reach = by_row(np.maximum, matrix, np.abs(matrix.data, np.zeros(matrix.nnz), where=is_flip))
        return MipArrays(
            rows=compress(self.matrix),
            columns=compress(self.matrix.tocsc()),
            rhs=rhs,
            cost=self.program.cost,
            lower=self.program.lower,
            upper=self.program.upper,
            binaries=self.binaries,
            integers=self.integers,
            binary_end=(matrix.indptr[:-1] + flips).astype(np.uint32),
            flip_reach=reach,
            is_twin=np.diff(source, prepend=-1) == 0,
        )

    @cached_property
    def model_order(self) -> Ints:
        """The columns as the modeller wrote them."""
        return np.argsort(self._order, kind="stable")

    @cached_property
    def boxed(self) -> MipArrays:
        """`mip` with a distant artificial bound in place of each infinite one, for propagation."""
        mip = self.mip
        numbers = np.abs(np.concatenate([mip.rhs, mip.lower, mip.upper]))
        width = np.ceil(
            np.clip(BOX_FACTOR * numbers[np.isfinite(numbers)].max(initial=0), *BOX_LIMITS)
        )
        centre = self.zero()
        return mip._replace(
            lower=np.where(np.isfinite(mip.lower), mip.lower, centre - width),
            upper=np.where(np.isfinite(mip.upper), mip.upper, centre + width),
        )

    def objective(self, x: Floats) -> float:
        return float((self.program.cost * x).sum())  # a dot product would wake BLAS's threads

    def residual(self, x: Floats) -> Floats:
        """a'x - b for each row of `matrix`: positive where it is violated."""
        residual: Floats = self.matrix @ x - self.mip.rhs
        return residual

    def is_feasible(self, x: Floats) -> bool:
        return bool((self.residual(x) <= TOLERANCE).all())

    def scaled_cost(self, exponent: float) -> Floats:
        """sign(c) |c|^exponent, scaled so that the nonzeros have a mean size of 1."""
        cost = self.program.cost
        scaled_cost: Floats = np.sign(cost) * np.abs(cost) ** exponent
        return scaled_cost / np.abs(scaled_cost[cost != 0]).mean() if cost.any() else scaled_cost

    def snap(self, x: Floats) -> Floats:
        """The nearest point that is integral and within the bounds."""
        snapped = np.clip(x, self.program.lower, self.program.upper)
        snapped[: self.integers] = np.round(snapped[: self.integers]) + 0.0
        return snapped

    def zero(self) -> Floats:
        """The point within the bounds that is nearest to the origin."""
        return self.snap(np.zeros(self.size))

    def round_at_random(self, x: Floats, random: np.random.Generator) -> Floats:
        """Randomised rounding. The noise is triangular, which favours the nearer integer."""
        noisy = x.copy()
        noisy[: self.integers] += random.triangular(-0.5, 0.0, 0.5, self.integers)
        return self.snap(noisy)

    def fractional(self, x: Floats) -> Ints:
        integers = x[: self.integers]
        return np.flatnonzero(np.abs(integers - np.round(integers)) > INTEGRALITY)

    def bound_from(self, relaxed_objective: float) -> float:
        """Raise a relaxation's objective to the next value that a solution can have."""
        return raised(relaxed_objective, self.granularity)

    def lift(self, x: Floats) -> Floats:
        """The same point in the model's variables."""
        unsorted = np.empty_like(x)
        unsorted[self._order] = x
        lifted = self._presolved.lift(unsorted) if self._presolved else unsorted
        return self._formulation.lift(lifted) if self._formulation else lifted

    def gather(self, x: Floats) -> Floats:
        """The values that a point of the formulation has for the variables here."""
        return x[self._origin]

    def guess(self, x: Floats) -> Floats:
        """A point of the model brought here. A solution stays one, but for the tolerances."""
        x = self._formulation.extend(x) if self._formulation else x
        return self.snap((self._presolved.reduce(x) if self._presolved else x)[self._order])
