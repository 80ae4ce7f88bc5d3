"""What follows a search: more solutions if they are wanted, or a near miss if there is none."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from chap.analysis.subsearches import Configure, Subsearches
from chap.heuristics.configuration import configure_at_once
from chap.model import Model
from chap.model.options import Options, Top
from chap.model.result import Ending, Result
from chap.model.violation import violation_at
from chap.portfolio.outcome import Outcome
from chap.portfolio.portfolio import Configuration, Portfolio

FIRST_PART = 0.5  # of the limits, for the search for the best of several solutions
# After a proof of infeasibility, the least violation is sought for as long again, within these:
VIOLATION_SECONDS = 0.02, 2.0


class Sequel:
    """One thread calls `finish`. Any may set `interrupted`, which cuts that short."""

    def __init__(
        self, top: Top, options: Options, names: list[str] | None, configuration: Configuration
    ) -> None:
        """The last three are those of the first search."""
        self.interrupted = threading.Event()
        self._top, self._options, self._names = top, options, names
        self._configuration = configuration

    def hand_over(self, outcome: Outcome, used_part: float) -> Ending | None:
        """Ends the first search in time for the others, but never without a solution."""
        is_due = self._top.count > 1 and outcome.best and used_part >= FIRST_PART
        return "time_limit" if is_due else None

    def finish(
        self, first: Portfolio, device: Literal["cpu", "gpu"], on_news: Callable[[], object]
    ) -> Result:
        """The first search has been stopped. `on_news` is called when its outcome may have some."""
        status = first.outcome.status()
        if not first.outcome.best:
            return self._with_violation(first, first.result(device))
        if self._top.count == 1 or status == "unbounded":
            return first.result(device)
        from chap.analysis.alternatives import Alternatives

        searches = self._searches_after(first, self._configure_all)
        alternatives = Alternatives(first, self._top, searches, on_news)
        first.outcome.reopen()
        ending = alternatives.search()
        first.outcome.close()
        return alternatives.added_to(replace(first.result(device), ended_by=ending))

    def _with_violation(self, first: Portfolio, result: Result) -> Result:
        model = first.outcome.model
        configure = self._configure_all if first.has_started_all else self._configure_loaded
        searches, found = self._searches_after(first, configure), result.least_violation
        if result.status == "infeasible" and not searches.ending():
            from chap.analysis.elastic import ElasticSearch

            elastic, (least, most) = ElasticSearch(model, searches), VIOLATION_SECONDS
            elastic.offer(found)
            elastic.run(min(max(searches.spent(), least), most))
            found = elastic.best
        found = found or violation_at(model, 0 * model.cost)
        return replace(result, least_violation=found, seconds=first.clock.elapsed())

    def _searches_after(self, first: Portfolio, configure: Configure) -> Subsearches:
        searches = Subsearches(self._options, first.clock, configure, self.interrupted)
        searches.work = first.scheduler.work
        return searches

    def _configure_all(self, model: Model, options: Options) -> Configuration:
        """A derived model may need the linear workers, even if only quadratic ones were chosen."""
        is_enough = any(not worker.handles_products for worker in self._configuration.workers)
        if self._configuration.recognised and self._names and is_enough:
            return self._configure_loaded(model, options)
        return configure_at_once(model, self._names if is_enough else None, options)

    def _configure_loaded(self, model: Model, options: Options) -> Configuration:
        """No kernel is loaded, or even compiled, that the first search did without."""
        workers = self._configuration.workers
        linear = [w for w in workers if model.products.size or not w.handles_products]
        return self._configuration._replace(workers=linear, load_whole=None, recognised=None)
