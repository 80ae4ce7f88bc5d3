"""Searches for good solutions that differ from the best one, and from each other.

Each comes from a search of the model with rows that keep it away from the others: the sequential
method of Danna, Fenelon, Gu and Wunderling ("Generating multiple solutions for mixed integer
programming problems", IPCO 2007). Once there are enough, one at a time is searched for again.

Where such searches end in a proof, the rows are hard and all workers run. Otherwise they would be
too short to find anything good from afar. Nearness then only costs a penalty, so that the best
solution is a feasible start, and neighbourhood search walks away from it by the cheapest changes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from chap.analysis.distance import DistantModel
from chap.analysis.selection import SPARES, Member, Selection
from chap.analysis.subsearches import Subsearches
from chap.model.options import Top
from chap.model.result import Ending, Result, Solution, WorkerStats
from chap.portfolio.outcome import Outcome
from chap.portfolio.portfolio import Configuration, Portfolio
from chap.portfolio.share import Share
from chap.runtime.arrays import Floats

FILLING_PART = 0.75  # of what is left of the limits, for one search for each solution
LEAST_EFFORT = 0.25  # seconds for one search
EFFORT_GROWTH = 2.0  # after a search that has found nothing, or over a round of the members
LOSSES = 0.01, 0.03  # the first penalty for the whole distance is `max_loss`, within these
PENALTY_RISE, PENALTY_FALL = 1.6, 1.2  # after a search that has ended too near, or not
STARTS = 3
RECENT = 20  # improvements of the first search, whose commonest finder joins the walkers
WALKER_SHARES = {"lns": Share(16, threads_per_copy=1), "polish": Share(1), "submip": Share(1)}
FINDER_SHARE = Share(4)


class Alternatives:
    """It goes on where the `first` search has ended, whose outcome gets any better solution.

    `on_news` is called in the calling thread whenever that may have happened.
    """

    def __init__(
        self, first: Portfolio, top: Top, searches: Subsearches, on_news: Callable[[], object]
    ) -> None:
        self._top, self._searches, self._on_news = top, searches, on_news
        self._outcome, self._model = first.outcome, first.outcome.model
        self._selection = Selection(self._model, top, self._incumbent())
        self._selection.add_spares(self._elite_of(first))
        self._is_closed = self._selection.members[0].is_settled = self._outcome.is_settled()
        self._tries_proof = self._is_closed
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._calls: Counter[str] = Counter()
        self._penalty = self._first_penalty()
        self._stop = first.scheduler.ended_by if first.has_met_stop else None
        effort = FILLING_PART * searches.left()
        if self._stop or effort == math.inf:
            effort = min(effort, searches.spent())
        self._effort = max(effort / (top.count - 1), LEAST_EFFORT)

    def search(self) -> Ending:
        """Until a limit, until all is proven, or after a stop until there are enough."""
        selection = self._selection
        while not (ending := self._searches.ending()):
            member = None
            if len(selection.members) == self._top.count or selection.is_complete:
                unsettled = [member for member in selection.members if not member.is_settled]
                if self._stop or not unsettled:
                    return self._stop or ("proof" if self._outcome.is_settled() else "exhaustion")
                member = min(reversed(unsettled), key=lambda member: member.searches)
            if not self._search_for(member):
                return "exhaustion"
        return ending

    def added_to(self, result: Result) -> Result:
        """The first search's result, with the solutions and the workers' further effort."""
        self._selection.lead_with(self._incumbent())
        top = tuple(replace(found, x=found.x.copy()) for found in self._selection.filled_up())
        workers = dict.fromkeys(self._seconds, WorkerStats(0.0, 0, 0)) | result.workers
        for name, own in workers.items():
            time, calls = own.time + self._seconds[name], own.calls + self._calls[name]
            workers[name] = replace(own, time=time, calls=calls)
        return replace(result, top=top, workers=workers)

    def _search_for(self, member: Member | None) -> bool:
        """For a better one in its place, or for a new one. False if the workers have given up."""
        selection, is_hard = self._selection, self._is_closed if member else self._tries_proof
        others = selection.others_than(member)
        portfolio = self._search_away_from(others, is_hard, is_new=member is None)
        outcome, elite = portfolio.outcome, self._elite_of(portfolio)
        if outcome.best and elite:
            self._outcome.take_final(elite[0].x, outcome.best.worker)
            self._on_news()
        selection.add_spares(elite)
        placed = next(filter(None, (selection.place(found, member) for found in elite)), None)
        is_too_near = bool(elite and selection.shortfall(elite[0], others))
        is_settled = (outcome.is_settled() and not is_too_near) or self._is_hopeless(outcome)
        if holder := member or placed:
            holder.is_settled = is_settled
        else:
            selection.is_complete = is_settled
        selection.lead_with(self._incumbent())

        if not is_hard:
            self._penalty *= PENALTY_RISE if is_too_near else 1 / PENALTY_FALL
        if member:
            member.searches += 1
            self._effort *= EFFORT_GROWTH ** (is_hard / len(selection.members))
        else:
            self._tries_proof = self._is_closed and (is_settled if is_hard else not placed)
            self._effort *= EFFORT_GROWTH ** (is_hard and not placed)
        has_given_up = portfolio.scheduler.ended_by == "exhaustion"
        return bool(placed) or is_settled or not has_given_up

    def _search_away_from(self, others: list[Solution], is_hard: bool, is_new: bool) -> Portfolio:
        selection, count = self._selection, len(self._model.cost)
        is_whole = not (self._model.cost % 1).any()  # which a whole penalty leaves it
        penalty = math.ceil(self._penalty) if is_whole else self._penalty
        distant = DistantModel(
            self._model, [o.x for o in others], self._top.min_distance, None if is_hard else penalty
        )

        def penalised(solution: Solution) -> tuple[bool, float]:
            shortfall = selection.shortfall(solution, others)
            value = selection.value(solution.objective) + penalty * shortfall
            return is_hard and shortfall > 0, value

        def is_enough(outcome: Outcome, _: float) -> Ending | None:
            """A place is filled as soon as it can be, if there is a standard to meet."""
            best, is_hasty = outcome.best, is_new and not is_hard and self._top.max_loss is not None
            if is_hasty and best and selection.is_good(best.objective):
                found = Solution(best.objective, best.x[:count])
                return None if selection.shortfall(found, others) else "target"
            return "proof" if self._is_hopeless(outcome) else None

        known = sorted([*selection.others_than(None), *selection.spares], key=penalised)
        portfolio = self._searches.run(
            distant.model,
            self._effort,
            [distant.extend(start.x) for start in known[: 1 if is_hard else STARTS]],
            extra_stop=is_enough,
            watch=self._pass_on_improvement,
            adjust=None if is_hard else partial(_for_walking, finder=self._finder()),
        )
        for name, (seconds, calls) in portfolio.scheduler.statistics().items():
            self._seconds[name] += seconds
            self._calls[name] += calls
        return portfolio

    def _pass_on_improvement(self, outcome: Outcome) -> None:
        """Under a work limit this waits for the search's end, so that runs repeat."""
        found, value = outcome.best, self._selection.value
        is_timed = self._searches.options.work_limit is None
        if is_timed and found and value(found.objective) < value(self._incumbent().objective):
            self._outcome.submit(found.x, found.worker)
        self._on_news()

    def _is_hopeless(self, outcome: Outcome) -> bool:
        bound = outcome.bound()
        return bound is not None and not self._selection.is_good(bound)

    def _first_penalty(self) -> float:
        least, most = LOSSES
        loss = most if self._top.max_loss is None else min(max(self._top.max_loss, least), most)
        size = abs(self._incumbent().objective) or np.abs(self._model.cost).max() or 1.0
        return float(loss * size / self._top.min_distance)

    def _finder(self) -> str:
        recent = Counter(found.worker for found in self._outcome.history[-RECENT:])
        return recent.most_common(1)[0][0]

    def _incumbent(self) -> Solution:
        assert self._outcome.best is not None
        return Solution(self._outcome.best.objective, self._outcome.best.x)

    def _elite_of(self, portfolio: Portfolio) -> list[Solution]:
        """Verified on the user's model, without the columns that a search has added."""
        points: list[Floats] = portfolio.elite(SPARES)
        verified = filter(None, map(self._outcome.verifier.verify, points))
        return [Solution(solution.objective, solution.x) for solution in verified]


def _for_walking(configuration: Configuration, finder: str) -> Configuration:
    """Only the workers that improve a given solution, and need no time to get going."""
    shares = WALKER_SHARES
    if finder in ("tabu", "anneal", "gpu-anneal", "climbers", "cdcl", "qubo"):
        shares = shares | {finder: FINDER_SHARE}
    if not any(worker.name == "lns" for worker in configuration.workers):
        return configuration  # the user has chosen others
    workers = [
        replace(worker, parameters=replace(worker.parameters, share=shares[worker.name]))
        if worker.name in shares
        else worker
        for worker in configuration.workers
        if worker.name in shares or worker.handles_products
    ]
    return configuration._replace(workers=workers)
