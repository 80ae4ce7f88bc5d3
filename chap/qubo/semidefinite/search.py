"""The tree of the semidefinite search, in rounds: on threads, the GPU or a farm.

Between two rounds, all that is left to do is a list of open nodes, which can be split or saved.
"""

import functools
from dataclasses import dataclass, replace

from chap.qubo.component import Component, Frontier
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.batches import BatchBrancher
from chap.qubo.semidefinite.branching import Brancher
from chap.qubo.semidefinite.nodes import IntegerIsing, Node
from chap.qubo.spectrum import Spectrum
from chap.qubo.terms import States


@dataclass(frozen=True, eq=False)
class BranchShard:
    """Steps on these nodes and their children, for so many seconds and at least once."""

    ising: IntegerIsing
    spectrum: Spectrum
    nodes: list[Node]
    dives: bool
    seconds: float
    seed: tuple[int, ...]

    def run(self, resources: Resources) -> tuple[list[Node], States]:
        """The nodes that remain, and the lowest states."""
        brancher = Brancher(self.ising, self.spectrum, resources, self.seed)
        nodes, until = list(self.nodes), resources.elapsed() + self.seconds
        while nodes:
            nodes.sort(key=lambda node: _urgency(node, self.dives))
            nodes += brancher.step(nodes.pop())
            if resources.elapsed() >= until:
                break
        return nodes, self.spectrum.ranking[0]


def _urgency(node: Node, dives: bool) -> int:
    """The lowest bound goes first, which raises that of the whole. Diving saves memory."""
    return -node.size if dives else -node.bound


class SemidefiniteSearch:
    def __init__(self, component: Component, resources: Resources) -> None:
        self._component, self._resources = component, resources
        self._parameters, terms = resources.parameters.semidefinite, component.spectrum.terms
        resources.abandon_if_late(8 * terms.size**2)
        self._ising, self._rounds = IntegerIsing(terms), 0
        self._frontier = component.frontier or Frontier([self._ising.root()])

    @property
    def seconds(self) -> float:
        return self._frontier.seconds

    def advance(self) -> bool:
        """Work for one round. False if the spectrum is proven."""
        resources, component = self._resources, self._component
        resources.turn_to("semidefinite")
        resources.check_time()
        started = resources.elapsed()
        threshold = component.spectrum.threshold(self._ising.qubo)
        if not (nodes := [node for node in self._frontier.nodes if node.bound <= threshold]):
            return False
        nodes = self._round(nodes, threshold)
        self._frontier = Frontier(nodes, self.seconds + resources.elapsed() - started)
        component.frontier, self._rounds = self._frontier, self._rounds + 1
        if nodes:
            lowest = self._ising.qubo.true_bound(min(node.bound for node in nodes))
            bound = component.spectrum.terms.as_bound(lowest)
            component.open_bound = max(component.open_bound, bound)
        resources.save(False)
        resources.report(lambda: f"{len(nodes)} open nodes")
        return bool(nodes)

    def _round(self, nodes: list[Node], threshold: int) -> list[Node]:
        resources, parameters = self._resources, self._parameters
        spins, cores = len(nodes[0].literals), resources.farm_cores(self.seconds)
        dives = len(nodes) * spins > parameters.most_open_spins
        nodes.sort(key=lambda node: -_urgency(node, dives))
        if not cores and resources.wants_gpu(self.seconds):
            with resources.falling_back_to_cpu():
                if gpu := self._gpu:
                    return self._on_gpu(gpu, nodes, threshold, dives)
        return self._on_cpus(nodes, dives, cores)

    @functools.cached_property
    def _gpu(self) -> BatchBrancher | None:
        return BatchBrancher.start(self._ising, self._resources)

    def _on_gpu(
        self, gpu: BatchBrancher, nodes: list[Node], threshold: int, dives: bool
    ) -> list[Node]:
        """One batch. The CPUs enumerate its leaves."""
        batch, left, most = nodes[: gpu.width], nodes[gpu.width :], self._parameters.most_leaf_spins
        if leaves := [node for node in batch if node.size <= most]:
            left += self._on_cpus(leaves, dives, cores=0)
        if inner := [node for node in batch if node.size > most]:
            left += gpu.settle(inner, threshold, tightens=not dives)
        return left

    def _on_cpus(self, nodes: list[Node], dives: bool, cores: int) -> list[Node]:
        """The most urgent come first. Without a farm's cores, the threads take them."""
        resources, parameters = self._resources, self._parameters
        spectrum = self._component.spectrum
        count = min(cores or resources.threads, len(nodes))
        seconds = parameters.farmed_round_seconds if cores else parameters.round_seconds
        seconds *= min(len(nodes) / (cores or resources.threads) / parameters.shard_nodes, 1)
        sent = count * parameters.shard_nodes
        shard = BranchShard(
            self._ising, spectrum, [], dives, min(seconds, resources.seconds_left()), ()
        )
        shards = [
            replace(shard, nodes=nodes[at:sent:count], seed=(resources.seed, self._rounds, at))
            for at in range(count)
        ]
        left = nodes[sent:]
        for shard, outcome in zip(shards, resources.run_shards(shards, cores > 0), strict=True):
            left += outcome[0] if outcome else shard.nodes
            if outcome and cores:
                spectrum.offer(outcome[1])
        return left
