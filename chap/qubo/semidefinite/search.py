"""The tree of the semidefinite search, in rounds: on threads or a farm.

Between two rounds, all that is left to do is a list of open nodes, which can be split or saved.
"""

from dataclasses import dataclass, replace

from chap.qubo.component import Component, Frontier
from chap.qubo.resources import Resources
from chap.qubo.semidefinite.branching import Brancher, IntegerIsing, Node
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
        nodes = self._round(nodes)
        self._frontier = Frontier(nodes, self.seconds + resources.elapsed() - started)
        component.frontier, self._rounds = self._frontier, self._rounds + 1
        if nodes:
            lowest = self._ising.qubo.true_bound(min(node.bound for node in nodes))
            bound = component.spectrum.terms.as_bound(lowest)
            component.open_bound = max(component.open_bound, bound)
        resources.save(False)
        resources.report(lambda: f"{len(nodes)} open nodes")
        return bool(nodes)

    def _round(self, nodes: list[Node]) -> list[Node]:
        resources, parameters, spectrum = (
            self._resources,
            self._parameters,
            self._component.spectrum,
        )
        dives = len(nodes) * spectrum.terms.size > parameters.most_open_spins
        cores = resources.farm_cores(self.seconds)
        count = min(cores or resources.threads, len(nodes))
        seconds = parameters.farmed_round_seconds if cores else parameters.round_seconds
        seconds *= min(len(nodes) / (cores or resources.threads) / parameters.shard_nodes, 1)
        nodes.sort(key=lambda node: -_urgency(node, dives))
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
