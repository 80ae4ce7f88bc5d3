"""How a QUBO is split, and how far each part has got: all that a checkpoint holds."""

from dataclasses import dataclass, field

import numpy as np

from chap.arrays import Ints
from chap.kernels.cpu.pruning import Tasks
from chap.options import QuboMethod
from chap.qubo.leaders import Leaders
from chap.qubo.ledger import Ledger
from chap.qubo.reduction import combine, components, fix_dominated
from chap.qubo.terms import States, Terms


@dataclass(frozen=True, eq=False)
class Stage:
    """A pruned search between two rounds. It is replaced as a whole, so Ctrl-C cannot tear it."""

    copy: str  # the digest of the copy that it searches
    order: Ints  # of the spins
    size: int  # the spins being searched; one more than there are for the further states
    ground: Ints
    best: Ints  # the spins of the lowest state at this size
    tasks: Tasks
    seconds: float = 0.0


@dataclass(eq=False)
class Part:
    """Variables that share no term with any other part."""

    variables: Ints
    leaders: Leaders
    is_proven: bool = False
    ledger: Ledger | None = None  # of the exhaustive search, once it has begun
    stages: dict[str, Stage] = field(default_factory=dict)


class Plan:
    def __init__(self, terms: Terms, top: int, fixed: States, groups: list[Ints]) -> None:
        """`fixed` has the values of the variables that are in no group, and zeros."""
        self.fixed, self.top = fixed, top
        rest = Terms(terms.linear + terms.pairs @ fixed.astype(terms.linear.dtype), terms.pairs)
        self.parts = [Part(group, Leaders(rest.among(group), top)) for group in groups]
        for part in self.parts:
            part.leaders.offer(np.zeros((1, len(part.variables)), np.uint8))

    @classmethod
    def of(cls, terms: Terms, method: QuboMethod, top: int) -> "Plan":
        fixed, free, rest = np.zeros(terms.size, np.uint8), np.arange(terms.size), terms
        if method == "exhaustive":
            groups = [free] if terms.size else []
        else:
            if top == 1:
                fixed, free, rest = fix_dominated(terms)
            groups = components(rest)
        # Light variables go first, where the kernels keep them in their narrowest integers.
        weight = np.abs(rest.linear) + abs(rest.pairs).sum(axis=1)
        groups = [free[group[np.argsort(weight[group], kind="stable")]] for group in groups]
        return cls(terms, top, fixed, groups)

    def is_proven(self) -> bool:
        return all(part.is_proven for part in self.parts)

    def lowest_states(self) -> States:
        rankings = [(part.variables, *part.leaders.ranking) for part in self.parts]
        return combine(self.fixed, rankings, self.top)
