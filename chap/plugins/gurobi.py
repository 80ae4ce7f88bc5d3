"""CHAP as a primal heuristic of Gurobi."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from chap.plugins._extras import needs_extra
from chap.plugins._search_process import Point, SearchProcess

with needs_extra("gurobi"):
    import gurobipy
    from gurobipy import GRB

    from chap.plugins._gurobi_handover import Handover
    from chap.plugins._gurobi_model import translate

__all__ = ["attach"]

Callback = Callable[[gurobipy.Model, int], None]

_OWN_WHERES = (GRB.Callback.MIP, GRB.Callback.MIPSOL, GRB.Callback.MIPNODE)


def attach(model: gurobipy.Model, *, lead: float | None = None, **options: Any) -> None:
    """Run CHAP during each `model.optimize()` of a MIP. The options are those of `chap.Search`.

    CHAP sees what a `chap.Model` can hold. Gurobi checks each solution against the whole model,
    and passes it to the user's callback, which may reject it with a lazy constraint.
    """
    search, plain_optimize = SearchProcess(lead, options), model.optimize
    handover = Handover(model, plain_optimize)

    def optimize(callback: Callback | None = None, wheres: Iterable[int] | None = None) -> None:
        model.update()
        handover.remove_starts()
        wanted = None if wheres is None else list(wheres)
        try:
            translated = None
            with search.guarded():
                if (translated := translate(model)) is not None:
                    search.begin(translated, model.Params.TimeLimit, None)
            if translated is None:
                plain_optimize(callback, wanted)
                return
            exchange = _Exchange(search, model, callback, wanted)
            plain_optimize(
                exchange, [*(wanted or ()), *_OWN_WHERES] if wanted or not callback else None
            )
            with search.guarded():
                held = model.ObjVal if model.SolCount else None
                if handover.is_possible() and (x := search.last(held)) is not None:
                    is_judge = wanted is None or GRB.Callback.MIPSOL in wanted
                    handover.give(x, exchange.has_tree, callback if is_judge else None)
        finally:
            search.end()

    object.__setattr__(model, "optimize", optimize)  # `setattr` would seek a Gurobi attribute


class _Exchange:
    """The callback that Gurobi gets: it calls the user's, then trades solutions with CHAP."""

    def __init__(
        self,
        search: SearchProcess,
        model: gurobipy.Model,
        callback: Callback | None,
        wheres: list[int] | None,
    ) -> None:
        self._search = search
        self._callback, self._wheres = callback, wheres
        self._variables = model.getVars()
        self._has_led = False
        self.has_tree = False  # Gurobi is past its root LP
        self._candidate: tuple[float, list[float]] | None = None  # until Gurobi has accepted it

    def __call__(self, model: gurobipy.Model, where: int) -> None:
        if self._callback and (self._wheres is None or where in self._wheres):
            self._callback(model, where)
        with self._search.guarded():
            self._exchange(model, where)

    def _exchange(self, model: gurobipy.Model, where: int) -> None:
        codes = GRB.Callback
        self.has_tree |= where == codes.MIPNODE
        if where == codes.MIPSOL:
            self._candidate = model.cbGet(codes.MIPSOL_OBJ), model.cbGetSolution(self._variables)
        elif where in _OWN_WHERES:
            self._send_to_chap(model, where)
            if (x := self._poll()) is not None:
                if self._callback:
                    model.cbUseSolution()  # the user's, which ours would overwrite
                model.cbSetSolution(self._variables, x.tolist())
                model.cbUseSolution()

    def _send_to_chap(self, model: gurobipy.Model, where: int) -> None:
        codes, search = GRB.Callback, self._search
        best = model.cbGet(codes.MIP_OBJBST if where == codes.MIP else codes.MIPNODE_OBJBST)
        if self._candidate:
            if np.isclose(self._candidate[0], best):
                search.offer(*self._candidate)
            self._candidate = None
        is_solved = where == codes.MIPNODE and model.cbGet(codes.MIPNODE_STATUS) == GRB.OPTIMAL
        if is_solved and search.is_lp_due():
            search.offer_lp(model.cbGetNodeRel(self._variables))

    def _poll(self) -> Point | None:
        if self._has_led:
            return self._search.poll()
        self._has_led, best = True, None  # within a callback, so that the lead is on Gurobi's clock
        for x in self._search.lead():  # it looks at none until the callback returns
            best = x
        return best
