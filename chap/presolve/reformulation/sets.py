"""Special ordered sets (Beale and Tomlin), by binaries that say which members may be nonzero."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chap.model.feasibility import TOLERANCE
from chap.presolve.reformulation.extension import Addition, Extension, Unless
from chap.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Supports(Addition):
    members: Ints
    binaries: Ints

    def reduce(self, x: Floats) -> None:
        x[self.binaries] = np.abs(x[self.members]) > TOLERANCE


@dataclass(frozen=True, eq=False)
class Segments(Addition):
    members: Ints
    binaries: Ints

    def reduce(self, x: Floats) -> None:
        sizes = np.abs(x[self.members])
        x[self.binaries] = 0.0
        x[self.binaries[(sizes[:-1] + sizes[1:]).argmax()]] = 1.0


def add_sos1(extension: Extension, sets: Sequence[Sequence[int]]) -> None:
    """A variable has one binary for all its sets, so that overlapping sets form cliques."""
    support: dict[int, int] = {}
    for members in sets:
        if len(members) < 2:
            continue
        for member in members:
            if member not in support and not extension.is_binary(member):
                support[member] = extension.add_binary()
                extension.add_row([(member, 1.0)], 0.0, 0.0, Unless([(support[member], 1.0)]))
        extension.add_row([(support.get(member, member), 1.0) for member in members], upper=1.0)
    if support:
        extension.transforms.append(Supports(np.array([*support]), np.array([*support.values()])))


def add_sos2(extension: Extension, sets: Sequence[Sequence[int]]) -> None:
    """One binary for each pair of neighbours."""
    for members in sets:
        if len(members) < 3:
            continue
        segments = extension.add_choice(len(members) - 1)
        for place, member in enumerate(members):
            touching = [(segment, 1.0) for segment in segments[max(place - 1, 0) : place + 1]]
            extension.add_row([(member, 1.0)], 0.0, 0.0, Unless(touching))
        extension.transforms.append(Segments(np.array(members), np.array(segments)))
