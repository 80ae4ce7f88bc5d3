"""The search space of the workers that handle products."""

from functools import cached_property

import numpy as np

from chap.kernels.cpu.quadratic.problem import QuadraticArrays, quadratic_arrays
from chap.model.products import NO_PRODUCTS, OBJECTIVE
from chap.presolve.formulation import Formulation
from chap.presolve.presolved import Presolved
from chap.presolve.space import SearchSpace
from chap.runtime.arrays import Floats, Ints


class QuadraticSpace(SearchSpace):
    """`program`, `matrix` and `mip` hold the linear parts only. Rows are those of `program`."""

    def __init__(self, formulation: Formulation) -> None:
        whole, products = formulation.program, formulation.products
        is_kept = (whole.lower != 0) | (whole.upper != 0)  # transforms fix at 0 what they replace
        is_kept[products.first] = is_kept[products.second] = True
        kept, no_errors = np.flatnonzero(is_kept), np.zeros((2, len(whole.row_lower)))
        reduced = Presolved(whole.with_columns(kept), no_errors, 0.0, kept, len(is_kept), ())
        super().__init__(reduced, formulation)
        place = np.zeros(len(is_kept), np.int64)
        place[kept] = self.model_order
        moved = products._replace(first=place[products.first], second=place[products.second])
        self.products = moved.merged()
        self._of_objective = self.products.where(self.products.row == OBJECTIVE)
        self._of_rows = self.products.where(self.products.row != OBJECTIVE)
        self.sweep += 2 * products.size
        if self._of_objective.size:
            self.granularity = 0.0

    @cached_property
    def arrays(self) -> QuadraticArrays:
        return self._arrays(np.arange(len(self.program.row_lower)), with_objective=True)

    @cached_property
    def integer_rows(self) -> QuadraticArrays:
        """Only the rows without a continuous variable, and no products in the objective."""
        is_mixed = np.diff(self.program.matrix[:, self.integers :].indptr) > 0
        is_mixed[self._of_rows.row[self._of_rows.second >= self.integers]] = True
        return self._arrays(np.flatnonzero(~is_mixed), with_objective=False)

    def objective(self, x: Floats) -> float:
        return super().objective(x) + float(self._of_objective.terms(x).sum())

    def residual(self, x: Floats) -> Floats:
        """How far each row is beyond its sides."""
        program, products = self.program, self._of_rows
        activity = program.matrix @ x + products.by_row(products.terms(x), len(program.row_lower))
        residual: Floats = np.maximum(program.row_lower - activity, activity - program.row_upper)
        return residual

    def _arrays(self, rows: Ints, with_objective: bool) -> QuadraticArrays:
        program, products = self.program.with_rows(rows), self._of_rows
        products = products.where(np.isin(products.row, rows))
        return quadratic_arrays(
            program.cost,
            self._of_objective if with_objective else NO_PRODUCTS,
            program.matrix,
            products._replace(row=rows.searchsorted(products.row)),
            (program.row_lower, program.row_upper),
            (program.lower, program.upper),
            self.integers,
        )
