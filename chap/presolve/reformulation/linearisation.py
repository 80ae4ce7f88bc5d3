"""Replaces each product by a column, held on those sides towards which the model pushes it.

A product gets McCormick's inequalities, which are exact if one factor is binary and the other is
bounded. A square or a convex form gets tangents, as in outer approximation (Duran and Grossmann).
All are valid, so bounds on the result are bounds on the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from chap.model.products import NO_PRODUCTS, OBJECTIVE, Products
from chap.presolve.formulation import Formulation
from chap.presolve.program import LinearProgram
from chap.presolve.reformulation.big_m import SAFE_M
from chap.presolve.reformulation.bounds import ROUNDING, product_range, propagate
from chap.presolve.reformulation.convexity import ConvexForm, convex_forms
from chap.presolve.reformulation.extension import Addition, assembled, widened
from chap.runtime.arrays import Flags, Floats, Ints

MOST_PAIRS, MOST_SQUARES = 3000, 20_000  # beyond them, the linear workers would only be slow
_FIRST_TANGENTS = 6000  # of all squares together
_TANGENTS_OF_SQUARE = (3, 9)
_SMALL_FORM = 30  # variables; it starts with two tangents for each
_NEAR = 10.0  # stands for an infinite bound when the first tangents are placed


@dataclass(frozen=True, eq=False)
class ProductColumns(Addition):
    start: int
    pairs: Products
    forms: Sequence[ConvexForm]

    def reduce(self, x: Floats) -> None:
        values = [x[form.columns] @ form.matrix @ x[form.columns] for form in self.forms]
        x[self.start :] = np.append(self.pairs.terms(x), values)


class Linearisation:
    """Of one formulation. It keeps the tangents that it has been given.

    If it `is_convex`, enough of them make it as tight as one likes.
    """

    def __init__(self, quadratic: Formulation) -> None:
        self._quadratic, program, products = quadratic, quadratic.program, quadratic.products
        self._start = len(program.cost)
        self._least, self._most = least, most = program.lower.copy(), program.upper.copy()
        linear_rows = np.setdiff1d(np.arange(len(program.row_lower)), products.row)
        propagate(program.with_rows(linear_rows), least, most)
        is_binary, is_bounded = program.is_binary(), np.maximum(-least, most) <= SAFE_M
        first, second = products.first, products.second
        is_exact = is_binary[first] & is_bounded[second] | is_binary[second] & is_bounded[first]
        self._is_relaxation = not is_exact.all()
        has_upper = np.append(np.isfinite(program.row_upper), True)[products.row]
        has_lower = np.append(np.isfinite(program.row_lower), False)[products.row]
        self._forms, is_in_form = list[ConvexForm](), np.zeros(products.size, bool)
        if self._is_relaxation:
            sign = (1.0 * has_upper - has_lower)[~is_exact]
            self._forms, is_in_form[~is_exact] = convex_forms(products.where(~is_exact), sign)
        self._terms = terms = products.where(~is_in_form)
        keys, self._pair_of = np.unique(terms.first * self._start + terms.second, False, True)
        left, right = np.divmod(keys, self._start)
        self._pairs = Products(np.full(len(keys), OBJECTIVE), left, right, np.ones(len(keys)))
        self._is_pushed_down, self._is_pushed_up = (
            np.bincount(self._pair_of, np.where(products.value > 0, *sides)[~is_in_form]) > 0
            for sides in ((has_upper, has_lower), (has_lower, has_upper))
        )
        self._squares = np.flatnonzero((left == right) & self._is_pushed_down)
        is_inexact = np.bincount(self._pair_of, ~is_exact[~is_in_form]) > 0
        self.is_convex = not (is_inexact & ((left != right) | self._is_pushed_up)).any()
        self._square_tangents = np.zeros((0, 2))  # a pair, and where it is touched
        self._form_tangents: list[list[Floats]] = [[] for _ in self._forms]
        self._add_first_tangents()

    @property
    def is_too_large(self) -> bool:
        squares = np.count_nonzero(self._pairs.first == self._pairs.second)
        return bool(self._pairs.size - squares > MOST_PAIRS or squares > MOST_SQUARES)

    def add_tangents(self, x: Floats) -> bool:
        """At a point of the formulation. False if they are all there already."""
        known = len(self._square_tangents) + sum(map(len, self._form_tangents))
        self._touch_squares(x[self._pairs.first[self._squares]])
        for form, points in zip(self._forms, self._form_tangents, strict=True):
            point = x[form.columns]
            is_new = not any(np.allclose(point, p, 1e-9, 1e-9) for p in points)
            if is_new and np.abs(point).max() <= SAFE_M:
                points.append(point)
        return len(self._square_tangents) + sum(map(len, self._form_tangents)) > known

    def formulation(self) -> Formulation:
        quadratic, pairs, forms = self._quadratic, self._pairs, self._forms
        program, terms, start = quadratic.program, self._terms, self._start
        width, zeros = start + pairs.size + len(forms), np.zeros(len(forms))
        table = assembled(
            np.append(terms.row, [form.row for form in forms]) - OBJECTIVE,
            np.append(start + self._pair_of, np.arange(start + pairs.size, width)),
            np.append(terms.value, [form.sign for form in forms]),
            (len(program.row_lower) + 1, width),
        )
        low, high = product_range(pairs, self._least, self._most)
        is_whole = program.is_binary()[pairs.first] & program.is_binary()[pairs.second]
        linear = replace(
            program,
            cost=np.pad(program.cost, (0, width - start)) + table[[0]].toarray()[0],
            matrix=sp.csr_array(widened(program.matrix, width) + table[1:]),
            lower=np.concatenate(
                [program.lower, np.where(low < -(SAFE_M**2), -np.inf, low), zeros]
            ),
            upper=np.concatenate(
                [program.upper, np.where(high > SAFE_M**2, np.inf, high), zeros + np.inf]
            ),
            integer=np.concatenate([program.integer, is_whole, zeros > 0]),
        )
        for matrix, sides in (*self._mccormick(), self._square_rows(), *self._form_rows()):
            linear = linear.with_added_rows(widened(matrix, width), sides)
        return replace(
            quadratic,
            program=linear.with_tiny_rows_scaled(),
            products=NO_PRODUCTS,
            transforms=(*quadratic.transforms, ProductColumns(start, pairs, forms)),
            is_relaxation=quadratic.is_relaxation or self._is_relaxation,
        )

    def _add_first_tangents(self) -> None:
        centre = np.clip(0.0, self._least, self._most)
        low = np.where(self._least < -SAFE_M, centre - _NEAR, self._least)
        high = np.where(self._most > SAFE_M, centre + _NEAR, self._most)
        columns = self._pairs.first[self._squares]
        count = np.clip(_FIRST_TANGENTS // (len(columns) + 1), *_TANGENTS_OF_SQUARE)
        for part in np.linspace(0, 1, count):
            self._touch_squares((low + part * (high - low))[columns])
        for form, points in zip(self._forms, self._form_tangents, strict=True):
            if len(form.columns) <= _SMALL_FORM:
                for end in low, high:
                    steps = np.diag((end - centre)[form.columns])
                    points += [centre[form.columns] + step for step in steps if step.any()]

    def _touch_squares(self, values: Floats) -> None:
        """A few digits are enough, since the error is their square."""
        is_integer = self._quadratic.program.integer[self._pairs.first[self._squares]]
        values = np.where(is_integer, np.floor(values + 1e-6), np.round(values * 2**20) / 2**20)
        new = np.column_stack([self._squares, values])[np.abs(values) <= SAFE_M]
        self._square_tangents = np.unique(np.vstack([self._square_tangents, new]), axis=0)

    def _planes(self, pair: Ints, a: Floats, b: Floats, side: int) -> tuple[sp.csr_array, Floats]:
        """(x - a) (y - b) >= 0 for each pair (x, y) if `side` is 1, and <= 0 if it is -1."""
        usable: Flags = np.maximum(np.abs(a), np.abs(b)) <= SAFE_M
        pair, a, b, pairs = pair[usable], a[usable], b[usable], self._pairs
        matrix = assembled(
            np.tile(np.arange(len(pair)), 3),
            np.concatenate([pairs.first[pair], pairs.second[pair], self._start + pair]),
            side * np.concatenate([b, a, -np.ones(len(pair))]),
            (len(pair), self._start + pairs.size),
        )
        is_whole = (a % 1 == 0) & (b % 1 == 0)
        return matrix, side * a * b + np.where(is_whole, 0.0, ROUNDING / 1000 * np.abs(a * b))

    def _mccormick(self) -> list[tuple[sp.csr_array, Floats]]:
        least, most, (_, first, second, _) = self._least, self._most, self._pairs
        down, up = self._is_pushed_down & (first != second), self._is_pushed_up
        corners = (
            (down, least, least, 1),
            (down, most, most, 1),
            (up, least, most, -1),
            (up & (first != second), most, least, -1),
        )
        planes = []
        for is_wanted, of_first, of_second, side in corners:
            a, b = of_first[first], of_second[second]
            pair = np.flatnonzero(is_wanted & ((a != 0) | (b != 0)))  # or it is the column's bound
            planes.append(self._planes(pair, a[pair], b[pair], side))
        return planes

    def _square_rows(self) -> tuple[sp.csr_array, Floats]:
        """For an integer, the secant to the next one is valid too, and tighter."""
        pair, at = self._square_tangents[:, 0].astype(int), self._square_tangents[:, 1]
        is_integer = self._quadratic.program.integer[self._pairs.first[pair]]
        is_new = is_integer | (at != 0)  # or it is the column's bound
        return self._planes(pair[is_new], at[is_new], (at + is_integer)[is_new], 1)

    def _form_rows(self) -> list[tuple[sp.csr_array, Floats]]:
        blocks, column = [], self._start + self._pairs.size
        for place, (form, points) in enumerate(zip(self._forms, self._form_tangents, strict=True)):
            at = np.reshape(points, (-1, len(form.columns)))
            slopes = at @ form.matrix
            margin = ROUNDING / 100 * (np.abs(at) @ np.abs(form.matrix) * np.abs(at)).sum(axis=1)
            matrix = assembled(
                np.arange(len(at)).repeat(at.shape[1] + 1),
                np.tile(np.append(form.columns, column + place), len(at)),
                np.column_stack([2 * slopes, -np.ones(len(at))]).ravel(),
                (len(at), column + len(self._forms)),
            )
            blocks.append((matrix, (slopes * at).sum(axis=1) + margin))
        if not blocks:
            return []
        matrices, sides = zip(*blocks, strict=True)
        return [(sp.vstack(matrices, format="csr"), np.concatenate(sides))]


def for_feasibility(quadratic: Formulation) -> Formulation:
    """Without the objective's products, and those of the rows too if they are too many."""
    in_rows = quadratic.products.where(quadratic.products.row != OBJECTIVE)
    loose = replace(quadratic, products=in_rows, allows_proofs=False, is_relaxation=True)
    if in_rows.size and not (linearisation := Linearisation(loose)).is_too_large:
        return linearisation.formulation()
    program: LinearProgram = quadratic.program
    linear_rows = np.setdiff1d(np.arange(len(program.row_lower)), in_rows.row)
    return replace(loose, program=program.with_rows(linear_rows), products=NO_PRODUCTS)
