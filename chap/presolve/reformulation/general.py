"""General constraints as rows.

max, abs and a convex piecewise-linear function are the upper envelope of some lines, and min and a
concave one the lower. That the result is beyond each line is linear. That it touches one needs
binaries, unless the model pushes it there by itself, as a makespan's cost does.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from chap.model import Model
from chap.model.logic import GeneralConstraint
from chap.presolve.program import LinearProgram
from chap.presolve.reformulation.extension import Addition, Extension, Unless
from chap.presolve.reformulation.piecewise import add_piecewise, piecewise_range
from chap.presolve.rowwise import for_each_entry
from chap.runtime.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Envelope:
    """x[result] is the largest (`side` 1) or the least (-1) of slope * x[column] + intercept."""

    result: int
    side: int
    columns: Ints
    slopes: Floats
    intercepts: Floats

    @classmethod
    def of(cls, constraint: GeneralConstraint) -> "Envelope | None":
        """None if the function is neither convex nor concave."""
        side, lines = 1, [(operand, 1.0, 0.0) for operand in constraint.operands]
        match constraint.function:
            case "and" | "or":
                return None
            case "min":
                side = -1
            case "abs":
                lines.append((constraint.operands[0], -1.0, 0.0))
            case "piecewise":
                x, y = np.array(constraint.points).T
                if not np.diff(x).all():
                    return None
                slopes = np.diff(y) / np.diff(x)
                side = 1 if slopes[0] <= slopes[-1] else -1
                if (side * np.diff(slopes) < 0).any():
                    return None
                operand = itertools.repeat(constraint.operands[0])
                lines = list(zip(operand, slopes, y[:-1] - slopes * x[:-1], strict=False))
        if constraint.constant is not None:
            lines.append((constraint.result, 0.0, constraint.constant))
        columns, slopes, intercepts = np.array(lines).T
        return cls(constraint.result, side, columns.astype(int), slopes, intercepts)

    def add_rows(self, extension: Extension, binaries: list[int] | None = None) -> None:
        """The result is beyond each line; or given their binaries, not beyond the chosen one."""
        side = -self.side if binaries else self.side
        for place, (column, slope) in enumerate(zip(self.columns, self.slopes, strict=True)):
            unless = Unless.differs(binaries[place], 1) if binaries else None
            terms = (self.result, side), (column, -side * slope)
            extension.add_row(terms, lower=side * self.intercepts[place], unless=unless)

    def heights(self, x: Floats) -> Floats:
        return self.side * (self.slopes * x[self.columns] + self.intercepts)

    def reduce(self, x: Floats) -> None:
        """As a transform, it lets the result lie beyond the envelope."""

    def lift(self, x: Floats) -> None:
        x[self.result] = self.side * self.heights(x).max()


@dataclass(frozen=True, eq=False)
class Touching(Addition):
    envelope: Envelope
    binaries: Ints

    def reduce(self, x: Floats) -> None:
        x[self.binaries] = 0.0
        x[self.binaries[self.envelope.heights(x).argmax()]] = 1.0


def add_linear_parts(extension: Extension, constraints: tuple[GeneralConstraint, ...]) -> None:
    for constraint in constraints:
        if envelope := Envelope.of(constraint):
            envelope.add_rows(extension)
        elif constraint.function in ("and", "or"):
            sign, result = 1.0 if constraint.function == "or" else -1.0, constraint.result
            for operand in constraint.operands:
                extension.add_row([(result, sign), (operand, -sign)], lower=0.0)
            terms = [(result, sign), *((operand, -sign) for operand in constraint.operands)]
            extension.add_row(terms, upper=0.0 if sign > 0 else len(constraint.operands) - 1)


def add_choices(extension: Extension, model: Model) -> None:
    """The rest, which needs the operands' bounds."""
    is_free_to_go = _free_directions(extension.base, model)
    for constraint in model.general_constraints:
        envelope = Envelope.of(constraint)
        is_pushed = envelope and is_free_to_go[-envelope.side][constraint.result]
        if envelope and is_pushed and _can_touch(extension, constraint, envelope):
            extension.transforms.append(envelope)
        elif constraint.function == "piecewise":
            add_piecewise(extension, constraint)
        elif envelope:
            binaries = extension.add_choice(len(envelope.columns))
            envelope.add_rows(extension, binaries)
            extension.transforms.append(Touching(envelope, np.array(binaries)))


def result_range(
    constraint: GeneralConstraint, least: Floats | list[float], most: Floats | list[float]
) -> tuple[float, float]:
    constants = [] if constraint.constant is None else [constraint.constant]
    low, high = ([*(side[j] for j in constraint.operands), *constants] for side in (least, most))
    match constraint.function:
        case "min":
            return min(low), min(high)
        case "max":
            return max(low), max(high)
        case "abs":
            return max(low[0], -high[0], 0.0), max(-low[0], high[0])
        case "piecewise":
            return piecewise_range(constraint, low[0], high[0])
        case "and" | "or":
            return 0.0, 1.0


def _free_directions(program: LinearProgram, model: Model) -> dict[int, Flags]:
    """The results that can go up (1) or down (-1) at no cost, and harm no other constraint."""
    matrix = program.matrix
    is_alone = np.bincount(model.logic.columns(), minlength=len(program.cost)) == 1
    is_alone[model.products.first] = is_alone[model.products.second] = False
    has_upper = for_each_entry(matrix.indptr, np.isfinite(program.row_upper))
    has_lower = for_each_entry(matrix.indptr, np.isfinite(program.row_lower))
    directions = {sign: is_alone & (sign * program.cost <= 0) for sign in (1, -1)}
    for sign, is_free in directions.items():
        is_free[matrix.indices[np.where(sign * matrix.data > 0, has_upper, has_lower)]] = False
    return directions


def _can_touch(extension: Extension, constraint: GeneralConstraint, envelope: Envelope) -> bool:
    """Whether the result's own bound and type allow every value of the envelope."""
    result, lower, upper = constraint.result, extension.lower, extension.upper
    low, high = result_range(constraint, lower, upper)
    numbers = np.append(envelope.slopes, envelope.intercepts)
    is_whole = not (numbers % 1).any() and all(extension.integer[j] for j in envelope.columns)
    is_within = lower[result] <= low if envelope.side > 0 else high <= upper[result]
    return is_within and (is_whole or not extension.integer[result])
