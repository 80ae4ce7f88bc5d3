"""Takes many nodes at once to their ends on the GPU, which only advises.

The host keeps the tree, and checks the multipliers of each node that it drops. So an error of the
device can cost time, but no state.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from chap.kernels.cuda.semidefinite.layout import LITERAL_BITS, Points, Settings
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.nodes import IntegerIsing, Node, NodeProof
from chap.qubo.semidefinite.relaxation import Relaxation

if TYPE_CHECKING:
    from chap.kernels.cuda.semidefinite.relaxations import GpuRelaxations


class Origin(NamedTuple):
    """The last fields of a `Job`."""

    parent: int = -1
    gone: int = 0
    joined: int = 0


class BatchBrancher:
    def __init__(self, ising: IntegerIsing, device: "GpuRelaxations", resources: Resources) -> None:
        self._ising, self._device, self._resources = ising, device, resources
        self._bisections = resources.parameters.semidefinite.bisections
        self._random = np.random.default_rng(resources.seed)
        self._origins: WeakKeyDictionary[Node, Origin] = WeakKeyDictionary()
        self.width = device.width

    @classmethod
    def start(cls, ising: IntegerIsing, resources: Resources) -> "BatchBrancher | None":
        """None if the root is too large for the GPU's shared memory."""
        from chap.kernels.cuda.semidefinite.relaxations import GpuRelaxations, fits

        parameters, root = resources.parameters.semidefinite, ising.root()
        if not fits(root.size):
            return None
        settings = Settings(*(getattr(parameters, name) for name in Settings._fields))
        device = GpuRelaxations(ising.cost(root)[0], settings, parameters.gpu_slots)
        return cls(ising, device, resources)

    def settle(self, nodes: list[Node], threshold: int, tightens: bool) -> list[Node]:
        """The children of those that stay open. Tightening their bounds costs the host time."""
        slots, literals = self._free_slots(len(nodes)), np.stack([node.literals for node in nodes])
        jobs = [
            (node.size, slot, *self._origins.get(node, Origin()))
            for node, slot in zip(nodes, slots, strict=True)
        ]
        goal, seed = self._ising.value_of(threshold), int(self._random.integers(2**32))
        advice, points = self._device.relax(jobs, literals, goal, seed)

        def checked(at: int) -> Node | None:
            node, closes = nodes[at], advice["closes"][at]
            if not (closes or tightens):
                return node
            relaxation = _relaxation(points, at, node.size)
            proof = NodeProof(self._ising, node, relaxation, self._resources.abandon_if_late)
            if closes and proof.exceeds(threshold):
                return None
            return replace(node, bound=proof.best(self._bisections * tightens))

        children = []
        for at, node in enumerate(self._resources.parallel_map(checked, range(len(nodes)))):
            if node:
                _, stays, gone = advice[at].item()
                pair = replace(node, relaxation=None).children(stays, gone)
                for is_opposite, child in enumerate(pair):
                    self._origins[child] = Origin(slots[at], gone, 2 * stays + is_opposite)
                children += pair
        return children

    def _free_slots(self, count: int) -> list[int]:
        """-1 once there are none: that node's children start afresh."""
        taken = [origin.parent for origin in self._origins.values()]
        free: list[int] = np.setdiff1d(np.arange(self._device.slots), taken)[:count].tolist()
        return free + [-1] * (count - len(free))


def _relaxation(points: Points, at: int, size: int) -> Relaxation:
    """Only its multipliers. A certificate holds for any, but needs proper triangles."""
    count = points.counts[at]
    bits = points.triangles[at, :count, None].astype(np.int64)
    triangles = bits >> LITERAL_BITS * np.arange(3) & (1 << LITERAL_BITS) - 1
    low, middle, high = triangles.T >> 1
    if not ((low < middle) & (middle < high) & (high < size)).all():
        raise RuntimeError("it has returned a malformed triangle")
    vectors, diagonal = np.zeros((0, size), np.float32), points.diagonals[at, :size]
    return Relaxation(vectors, diagonal, triangles, points.multipliers[at, :count])
