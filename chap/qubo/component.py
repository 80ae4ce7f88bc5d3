"""An independent part of a QUBO, and how far each method has got with it."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from chap.kernels.cpu.qubo.pruning import Nodes
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import States
from chap.qubo.work_queue import WorkQueue
from chap.runtime.arrays import Ints

if TYPE_CHECKING:
    from chap.qubo.semidefinite.nodes import Node


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A pruned search between two rounds. It is replaced as a whole, so Ctrl-C cannot tear it."""

    digest: str  # of the integer QUBO that it searches
    order: Ints  # of the spins
    size: int  # of the nested problem; one more than there are spins once the optimum is proven
    ground: Ints  # for each k, the ground-state energy of the first k spins, or a bound on it
    best: Ints  # the spins of the lowest state at this size
    nodes: Nodes  # that are still open
    seconds: float = 0.0


class Frontier(NamedTuple):
    """Likewise for a semidefinite search."""

    nodes: list["Node"]
    seconds: float = 0.0


class Epochs(NamedTuple):
    """Likewise for annealing."""

    done: int = 0
    growths: int = 0  # of their length, since the first
    improved: float = 0.0  # by how much they have lowered the energy
    recombined: float = 0.0  # how much of that came from recombining independent states


class Core(NamedTuple):
    """What elimination leaves of a component. It is searched in the component's place."""

    component: "Component"
    offset: float  # by which its energies are below those of the whole
    project: Callable[[States], States]  # a state of the whole to one that is no worse


@dataclass(eq=False)
class Component:
    """Variables that share no term with any other component."""

    variables: Ints
    spectrum: Spectrum
    is_proven: bool = False
    queue: WorkQueue | None = None  # of the exhaustive search, once it has begun
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    frontier: Frontier | None = None
    epochs: Epochs = Epochs()
    core: Core | None = None
    open_bound: float = -math.inf  # on all states that the semidefinite search has yet to see

    @functools.cached_property
    def _termwise_bound(self) -> float:
        return self.spectrum.terms.termwise_bound()

    def bound(self) -> float:
        """No state is lower."""
        lowest: float = self.spectrum.ranking[1].item(0)
        if self.is_proven:
            return lowest
        if self.core:
            return min(self.core.component.bound() + self.core.offset, lowest)
        return min(max(self.open_bound, self._termwise_bound), lowest)

    def offer(self, state: States) -> None:
        self.spectrum.offer(state[None])
        if self.core:
            self.core.component.offer(self.core.project(state))

    def meets_its_bound(self) -> bool:
        return self.spectrum.top == 1 and bool(self.bound() >= self.spectrum.ranking[1][0])
