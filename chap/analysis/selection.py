"""The good and different solutions that are known so far."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from chap.analysis.distance import distance
from chap.model import Model
from chap.model.options import Top
from chap.model.result import Solution

SPARES = 48  # solutions that are kept as starts, besides as many as are wanted
_ROUNDING = 1e-9  # relative, of the objective


@dataclass(eq=False)
class Member:
    solution: Solution
    searches: int = 0  # for a better one in its place
    is_settled: bool = False  # no better solution keeps away from the others


class Selection:
    """The `members` are good enough and far enough apart. The first is the best solution.

    The `spares` are any solutions, no two with the same integers. Both lists have the best first.
    """

    def __init__(self, model: Model, top: Top, best: Solution) -> None:
        self.members = [Member(best)]
        self.spares: list[Solution] = []
        self.is_complete = False  # no further solution is good enough and far enough away
        self._model, self._top = model, top

    def value(self, objective: float) -> float:
        """Lower is better."""
        return -objective if self._model.maximize else objective

    def is_good(self, objective: float) -> bool:
        best, loss = self.members[0].solution.objective, self._top.max_loss
        if loss is None or loss == math.inf:
            return True
        return self.value(objective - best) <= (loss + _ROUNDING) * abs(best) + _ROUNDING

    def shortfall(self, solution: Solution, others: Iterable[Solution]) -> int:
        """By how many variables, in all, it is too near to them."""
        distances = (distance(self._model, solution.x, other.x) for other in others)
        return sum(max(self._top.min_distance - apart, 0) for apart in distances)

    def others_than(self, member: Member | None) -> list[Solution]:
        return [other.solution for other in self.members if other is not member]

    def add_spares(self, solutions: Iterable[Solution]) -> None:
        distinct: dict[bytes, Solution] = {}
        for solution in sorted([*self.spares, *solutions], key=self._key):
            distinct.setdefault(solution.x[self._model.integer].tobytes(), solution)
        self.spares = list(distinct.values())[: SPARES + self._top.count]

    def place(self, solution: Solution, member: Member | None = None) -> Member | None:
        """As a new member, or in place of a worse one. None if it does not qualify."""
        is_better = member is None or self._key(solution) < self._key(member.solution)
        if not is_better or not self.is_good(solution.objective):
            return None
        if self.shortfall(solution, self.others_than(member)):
            return None
        if member:
            member.solution = solution
            self._reopen()
        else:
            self.members.append(member := Member(solution))
        self.members.sort(key=lambda other: self._key(other.solution))
        return member

    def lead_with(self, best: Solution) -> None:
        """Members that are too near to this solution, or too much worse, become spares."""
        before, model = self.members, self._model
        twins = (member for member in before if not distance(model, member.solution.x, best.x))
        self.members = [first := next(twins, Member(best))]
        first.solution = best
        for member in before:
            is_kept = len(self.members) < self._top.count and self.is_good(
                member.solution.objective
            )
            if is_kept and not self.shortfall(member.solution, [best]):
                self.members.append(member)
        if set(self.members) != set(before):
            self._reopen()
            self.add_spares(member.solution for member in before)

    def filled_up(self) -> tuple[Solution, ...]:
        """The members, and spares in the places that the search has not reached."""
        best, *others = self.others_than(None)
        for spare in self.spares:
            has_room = 1 + len(others) < self._top.count and self.is_good(spare.objective)
            if has_room and not self.shortfall(spare, [best, *others]):
                others.append(spare)
        return best, *sorted(others, key=self._key)

    def _reopen(self) -> None:
        """A solution has left, and so made room that the proofs about the others did not count."""
        self.is_complete = False
        for member in self.members[1:]:
            member.is_settled = False

    def _key(self, solution: Solution) -> float:
        return self.value(solution.objective)
