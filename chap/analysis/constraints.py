"""A model's constraints as one list, of which any subset makes a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from chap.model import Model
from chap.model.explanation import Conflict
from chap.model.feasibility import TOLERANCE, certify_domains, row_activity, row_excess
from chap.model.logic_check import descriptions, violations
from chap.model.products import OBJECTIVE, Products
from chap.runtime.arrays import Flags, Floats, Ints

MOST_MENDINGS = 20  # of one row


class Constraints:
    """The rows, then the sets and functions, the lower bounds, and the upper bounds.

    A subset has a flag for each; `whole` is that of all that restrict anything. What belongs to a
    variable's kind always holds: integrality, a binary's 0 and 1, and a semi-continuous domain.
    """

    def __init__(self, model: Model) -> None:
        self.model, logic = model, model.logic
        is_binary = model.integer & (model.lower > -1) & (model.upper < 2)
        widest = np.where(is_binary, [[0.0], [1.0]], [[-np.inf], [np.inf]])
        self._widest = np.where(model.semicontinuous, [model.lower, model.upper], widest)
        self._members = [
            *logic.sos1,
            *logic.sos2,
            *((c.result, *c.operands) for c in logic.general),
        ]
        self._ends = np.cumsum([len(model.row_lower), len(self._members), len(model.cost)])
        self._kinds = Model(
            0 * model.cost,
            lower=self._widest[0],
            upper=self._widest[1],
            integer=model.integer,
            semicontinuous=model.semicontinuous,
        )
        self.whole: Flags = np.concatenate(
            [
                np.isfinite(model.row_lower) | np.isfinite(model.row_upper),
                np.ones(len(self._members), bool),
                model.lower > self._widest[0],
                model.upper < self._widest[1],
            ]
        )
        lower = np.where(model.integer, np.ceil(model.lower - TOLERANCE), model.lower)
        upper = np.where(model.integer, np.floor(model.upper + TOLERANCE), model.upper)
        self._has_no_value = (lower > upper) & ~model.semicontinuous
        self.near_zero: Floats = np.where(model.semicontinuous, 0.0, np.clip(0.0, lower, upper))

    def split(self, subset: Flags) -> list[Flags]:
        """Views of its four parts."""
        return np.split(subset, self._ends)

    def bounds(self, subset: Flags) -> tuple[Floats, Floats]:
        *_, lower, upper = self.split(subset)
        model, (lowest, highest) = self.model, self._widest
        return np.where(lower, model.lower, lowest), np.where(upper, model.upper, highest)

    def columns(self, subset: Flags) -> Flags:
        """Those in its rows, sets and functions, and integers that its bounds leave no value."""
        model, (rows, logic, lower, upper) = self.model, self.split(subset)
        is_used: Flags = self._has_no_value & lower & upper
        is_used[model.matrix.indices[np.repeat(rows, np.diff(model.matrix.indptr))]] = True
        products, indicators = self._products(rows), model.logic.indicators
        is_used[products.first] = is_used[products.second] = True
        is_used[indicators.column[rows[indicators.row]]] = True
        for at in np.flatnonzero(logic):
            is_used[list(self._members[at])] = True
        return is_used

    def trimmed(self, subset: Flags) -> Flags:
        """Without the bounds of other columns, which cannot matter."""
        is_used = self.columns(subset)
        matters: Flags = np.concatenate([np.ones(self._ends[1], bool), is_used, is_used])
        return subset & matters

    def broken_by(self, x: Floats) -> Flags | None:
        """By the nearest point that gives each variable a value of its kind. None if it is huge."""
        if (point := certify_domains(self._kinds, x)) is None:
            return None
        model = self.model
        of_logic = violations(model.logic, point)[0]
        excess = [row_excess(model, point), of_logic, model.lower - point, point - model.upper]
        return self.whole & ~(np.concatenate(excess) <= TOLERANCE)

    def mendings(self, x: Floats, broken: Flags, subset: Flags) -> Iterator[Floats]:
        """`x` with a broken row mended by a column that is in no other row of the subset.

        That mostly breaks just this column's bound. It is a step of model rotation (Marques-Silva
        and Lynce, "On improving MUS extraction algorithms", SAT 2011).
        """
        model, matrix = self.model, self.model.matrix
        in_subset = np.repeat(self.split(subset)[0], np.diff(matrix.indptr))
        is_alone = np.bincount(matrix.indices[in_subset], minlength=len(x)) == 1
        x = np.where(model.integer, np.round(x), x)
        for row in np.flatnonzero(self.split(broken)[0]):
            activity = row_activity(model, x)[row]
            change = np.clip(activity, model.row_lower[row], model.row_upper[row]) - activity
            entries = np.arange(*matrix.indptr[row : row + 2])
            for at in entries[is_alone[matrix.indices[entries]]][:MOST_MENDINGS]:
                moved, step, j = x.copy(), change / matrix.data[at], matrix.indices[at]
                moved[j] += np.copysign(np.ceil(abs(step)), step) if model.integer[j] else step
                yield moved

    def model_of(self, subset: Flags) -> Model:
        """Over its `columns`, with their names, and without an objective."""
        model, (rows, logic, *_) = self.model, self.split(subset)
        is_used, (lower, upper) = self.columns(subset), self.bounds(subset)
        kept_rows, kept_columns = np.flatnonzero(rows), np.flatnonzero(is_used)
        row_at, column_at = np.cumsum(rows) - 1, np.cumsum(is_used) - 1
        row, first, second, value = self._products(rows)
        sos1, sos2, general = np.split(logic, np.cumsum([len(model.sos1), len(model.sos2)]))

        def moved(sets: tuple[tuple[int, ...], ...], kept: Flags) -> list[list[int]]:
            return [column_at[list(sets[at])].tolist() for at in np.flatnonzero(kept)]

        return Model(
            np.zeros(len(kept_columns)),
            model.matrix[kept_rows][:, kept_columns],
            row_lower=model.row_lower[rows],
            row_upper=model.row_upper[rows],
            lower=lower[is_used],
            upper=upper[is_used],
            integer=model.integer[is_used],
            semicontinuous=model.semicontinuous[is_used],
            names=_picked(model.names, kept_columns),
            row_names=_picked(model.row_names, kept_rows),
            quadratic_rows=Products(row_at[row], column_at[first], column_at[second], value),
            indicators={
                row_at[at]: (column_at[switch], on)
                for at, (switch, on) in model.indicators.items()
                if rows[at]
            },
            sos1=moved(model.sos1, sos1),
            sos2=moved(model.sos2, sos2),
            general_constraints=[
                replace(c, result=column_at[c.result], operands=[column_at[j] for j in c.operands])
                for c, is_kept in zip(model.general_constraints, general, strict=True)
                if is_kept
            ],
        )

    def conflict(self, subset: Flags, proven: bool, minimal: bool) -> Conflict:
        model, subset = self.model, self.trimmed(subset)
        names = model.row_names, descriptions(model.logic, model.names), model.names, model.names
        rows, logic, lower, upper = map(_picked, names, map(np.flatnonzero, self.split(subset)))
        return Conflict(rows, lower, upper, logic, proven, minimal, self.model_of(subset))

    def _products(self, rows: Flags) -> Products:
        products = self.model.products.where(self.model.products.row != OBJECTIVE)
        return products.where(rows[products.row])


def _picked(names: Sequence[str], places: Ints) -> tuple[str, ...]:
    return tuple(names[at] for at in places.tolist())
