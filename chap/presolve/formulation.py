"""A model in the terms that the search knows, and the way of a point there and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from chap.model import Model
from chap.model.products import NO_PRODUCTS, Products
from chap.presolve.program import LinearProgram
from chap.presolve.semicontinuous import Switches
from chap.presolve.transforms import Transform
from chap.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Formulation:
    """The model's columns come first. `products` add to the program's cost and rows.

    Any thread may use it.
    """

    model: Model
    switches: Switches
    program: LinearProgram
    products: Products = NO_PRODUCTS
    transforms: Sequence[Transform] = ()
    allows_proofs: bool = True  # if the model has an optimum, one is in here, at no higher cost
    is_relaxation: bool = False  # a solution here may be none of the model, or cost more there
    largest_m: float = 0.0

    @classmethod
    def of_linear_parts(cls, model: Model) -> Self:
        return cls(model, Switches(model), LinearProgram.of(model))

    @property
    def is_exact(self) -> bool:
        return self.allows_proofs and not self.is_relaxation

    def extend(self, x: Floats) -> Floats:
        """A point of the model with the added columns set. With a NaN, they are unknown too."""
        x = self.switches.extend(x[: len(self.model.cost)])
        if not self.transforms:
            return x
        extended = np.full(len(self.program.cost), np.nan)
        extended[: len(x)] = x
        if not np.isnan(x).any():
            for transform in self.transforms:
                transform.reduce(extended)
        return extended

    def lift(self, x: Floats) -> Floats:
        """In place. The added columns stay."""
        for transform in reversed(self.transforms):
            transform.lift(x)
        return x
