"""The steps of `explain`, and how they share its time."""

import contextlib
import logging
import threading

from chap.analysis.constraints import Constraints
from chap.analysis.elastic import ElasticSearch
from chap.analysis.filtering import DeletionFilter
from chap.analysis.growing import GrowingSubset
from chap.analysis.lp_runner import LpRunner
from chap.analysis.ray import find_ray
from chap.analysis.relaxed import RelaxedSubsets
from chap.analysis.subsearches import Subsearches
from chap.heuristics.configuration import configure_at_once
from chap.model import Model
from chap.model.explanation import Conflict, Explanation, Finding
from chap.model.feasibility import certify
from chap.model.options import Options
from chap.model.result import Ending
from chap.model.violation import violation_at
from chap.portfolio.clock import Clock
from chap.portfolio.outcome import Outcome
from chap.runtime.arrays import Floats

log = logging.getLogger("chap")

# The most that a step may take of the time that is left.
SEARCH_PART, LP_PART, GROWING_PART, FILTER_PART = 0.25, 0.5, 0.4, 0.3
SEED_PART = 0.2  # for a first least violation, around which a conflict is sought
SEED_SECONDS = 0.5  # which after a proof takes as long as all before it, or this


class Inquiry:
    """Each step leaves its findings here, so that Ctrl-C loses none."""

    def __init__(self, model: Model, options: Options) -> None:
        configure_at_once(model, None, options)  # kernels load before the clock starts
        self._model, self._clock = model, Clock()
        self._searches = Subsearches(
            options,
            self._clock,
            lambda derived, own: configure_at_once(derived, None, own),
            threading.Event(),
        )
        self._lps = LpRunner(self._clock)
        self._is_infeasible = self._is_unbounded = False
        self._x: Floats | None = None
        self._ray: dict[str, float] = {}
        self._elastic: ElasticSearch | None = None
        self._growing: GrowingSubset | None = None
        self._filter: DeletionFilter | None = None

    def run(self) -> Explanation:
        with contextlib.closing(self._lps), contextlib.suppress(KeyboardInterrupt):
            if elastic := self._search():
                self._find_conflict(elastic)
                self._improve(elastic)
            if self._x is not None and not self._searches.ending():
                slices = find_ray(self._model, self._x, self._lps)
                self._ray = self._lps.finish(slices, self._searches.options.time_limit) or {}
        return self._explanation()

    def _search(self) -> ElasticSearch | None:
        """If it finds no solution, the search for the least violation takes over its best point."""
        model = self._model

        def is_enough(outcome: Outcome, _: float) -> Ending | None:
            """With logic or products, the search knows rays that `find_ray` does not."""
            is_clear = model.is_linear or outcome.bound() is not None
            return "target" if outcome.best and is_clear else None

        portfolio = self._searches.run(model, self._part(SEARCH_PART), extra_stop=is_enough)
        result = portfolio.result("cpu")
        self._is_infeasible = result.status == "infeasible"
        self._x, self._is_unbounded = result.x, result.status == "unbounded"
        if result.x is None:
            self._report("the model is infeasible" if self._is_infeasible else "no solution so far")
            self._elastic = ElasticSearch(model, self._searches)
            self._elastic.offer(result.least_violation or violation_at(model, 0 * model.cost))
        return self._elastic

    def _find_conflict(self, elastic: ElasticSearch) -> None:
        if self._searches.ending():
            return
        constraints, until = Constraints(self._model), self._clock.elapsed() + self._part(LP_PART)
        slices = RelaxedSubsets(constraints, self._lps).judge(constraints.whole)
        core, _ = self._lps.finish(slices, until) or (None, None)
        if not (is_relaxed := core is not None):
            effort = self._part(SEED_PART)
            if self._is_infeasible:
                effort = min(effort, max(self._clock.elapsed(), SEED_SECONDS))
            self._run_elastic(elastic, effort)
            if self._x is not None:
                return
            near = elastic.best.x if elastic.best else constraints.near_zero
            self._growing = growing = GrowingSubset(constraints, near, self._searches)
            growing.run(self._part(GROWING_PART))
            self._take(growing.solution)
            core = growing.suspect if growing.is_proven else None
        if core is None and self._is_infeasible:
            core = constraints.whole
        if core is not None and self._x is None:
            self._is_infeasible, model = True, constraints.model_of(core)
            self._filter = DeletionFilter(model, is_relaxed, self._searches, self._lps)
            self._report(f"a first conflict: {model}")

    def _improve(self, elastic: ElasticSearch) -> None:
        """Whichever of the two ends first leaves its time to the other."""
        if self._x is not None:
            return
        if deletion := self._filter:
            deletion.run(self._part(1.0 if elastic.is_settled else FILTER_PART))
            self._report(f"conflict: {deletion.conflict()}")
        self._run_elastic(elastic, self._part(1.0))
        if deletion and self._x is None:
            deletion.run(self._part(1.0))

    def _run_elastic(self, elastic: ElasticSearch, effort: float) -> None:
        elastic.run(effort)
        self._is_infeasible |= elastic.proves_infeasible
        if elastic.best:
            self._take(elastic.best.x)

    def _take(self, x: Floats | None) -> None:
        """A point that passes the verifier overrules any proof."""
        if x is not None and self._x is None:
            self._x = certify(self._model, x)

    def _part(self, part: float) -> float:
        return part * self._searches.left()

    def _report(self, news: str) -> None:
        log.info("%8.2f s  %s", self._clock.elapsed(), news)

    def _conflict(self) -> Conflict | None:
        if self._filter:
            return self._filter.conflict()
        suspect = self._growing.suspect if self._growing else None
        if suspect is None and not self._is_infeasible:
            return None
        constraints = Constraints(self._model)
        subset = constraints.whole if suspect is None or self._is_infeasible else suspect
        return constraints.conflict(subset, proven=self._is_infeasible, minimal=False)

    def _explanation(self) -> Explanation:
        status: Finding
        if self._x is not None:
            x = self._x.copy()
            status = "unbounded" if self._is_unbounded or self._ray else "feasible"
            return Explanation(status, self._clock.elapsed(), x=x, ray=self._ray)
        conflict, violation = self._conflict(), self._elastic.best if self._elastic else None
        status = "infeasible" if self._is_infeasible else "unknown"
        return Explanation(status, self._clock.elapsed(), conflict, violation)
