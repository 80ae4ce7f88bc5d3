"""From SCIP's model to CHAP's. Constraints of other kinds are left to SCIP."""

import contextlib
from collections import Counter
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyscipopt
import scipy.sparse as sp

import chap
from chap.plugins._search_process import Point
from chap.plugins._translation import as_products, host_model


class Translation:
    """SCIP gives an indicator's row a slack, which must be 0 if the indicator is on.

    CHAP keeps that slack at 0, and switches the row itself, whose variables may have bounds.
    """

    def __init__(self, host: pyscipopt.Model) -> None:
        self._host, self.variables = host, host.getVars()
        self._column = {variable.ptr(): j for j, variable in enumerate(self.variables)}
        self._rows: list[Any] = []
        self._members: list[list[int]] = []
        self._values: list[list[float]] = []
        self._products: list[tuple[int, int, int, float]] = []
        self._indicators: dict[int, tuple[int, int]] = {}
        self._slacks: list[tuple[int, int, float]] = []  # the row, the column and its coefficient
        self._sets: dict[str, list[list[int]]] = {"SOS1": [], "SOS2": []}
        self._general: list[chap.GeneralConstraint] = []
        indicators = []
        for constraint in host.getConss(transformed=False):
            if constraint.isChecked():
                with contextlib.suppress(KeyError):  # a negated variable: it is left to SCIP
                    if constraint.isLinearType():
                        self._add_row(
                            constraint, host.getConsVars(constraint), host.getConsVals(constraint)
                        )
                    elif constraint.getConshdlrName() == "indicator":
                        indicators.append(constraint)
                    else:
                        self._add_nonlinear(constraint)
        self._add_indicators(indicators)
        self.model = self._model()

    def with_slacks(self, x: Point) -> Point:
        if not self._slacks or not (model := self.model):
            return x
        activity, x = model.matrix @ x, x.copy()
        lack = np.clip(activity, model.row_lower, model.row_upper) - activity
        for row, column, coefficient in self._slacks:
            binary, value = self._indicators[row]
            x[column] = 0.0 if x[binary] == value else lack[row] / coefficient
        return x

    def without_slacks(self, x: Point) -> Point:
        x[[column for _, column, _ in self._slacks]] = 0.0
        return x

    def _columns(self, variables: list[Any]) -> list[int]:
        return list(map(self._column.__getitem__, map(pyscipopt.Variable.ptr, variables)))

    def _add_row(self, constraint: Any, variables: list[Any], values: list[float]) -> None:
        self._members.append(self._columns(variables))
        self._values.append(values)
        self._rows.append(constraint)

    def _add_nonlinear(self, constraint: Any) -> None:
        host = self._host
        match kind := constraint.getConshdlrName():
            case "SOS1" | "SOS2":
                self._sets[kind].append(self._columns(host.getConsVars(constraint)))
            case "and" | "or":
                *operands, result = self._columns(host.getConsVars(constraint))
                self._general.append(chap.GeneralConstraint(kind, result, operands))
            case "nonlinear" if host.checkQuadraticNonlinear(constraint):
                pairs, squares, linear = host.getTermsQuadratic(constraint)
                pairs += [(variable, variable, value) for variable, value, _ in squares]
                linear += [(variable, value) for variable, _, value in squares]
                row, column = len(self._rows), self._column
                products = [(row, column[u.ptr()], column[v.ptr()], a) for u, v, a in pairs]
                self._add_row(constraint, [v for v, _ in linear], [a for _, a in linear])
                self._products += products

    def _add_indicators(self, indicators: list[Any]) -> None:
        if not indicators:
            return
        uses = Counter(chain.from_iterable(self._members))
        row_of = {j: row for row, members in enumerate(self._members) for j in members}
        for constraint in indicators:
            slack = self._host.getSlackVarIndicator(constraint)
            with contextlib.suppress(KeyError):
                column, switch = self._column[slack.ptr()], self._switch(constraint)
                if uses[column] == 1 and not slack.getObj():
                    row = row_of[column]
                    self._indicators[row] = switch
                    coefficient = self._values[row][self._members[row].index(column)]
                    self._slacks.append((row, column, coefficient))

    def _switch(self, indicator: Any) -> tuple[int, int]:
        """PySCIPOpt shows what a variable is the negation of only by its name."""
        binary = self._host.getConsVars(indicator)[0]
        if binary.getStatus() == "NEGATED":
            return self._named[binary.name.removesuffix("_neg")], 0
        return self._column[binary.ptr()], 1

    @cached_property
    def _named(self) -> dict[str, int]:
        counts = Counter(variable.name for variable in self.variables)
        return {v.name: j for j, v in enumerate(self.variables) if counts[v.name] == 1}

    def _model(self) -> chap.Model | None:
        host, variables, rows = self._host, self.variables, self._rows
        values = np.fromiter(chain.from_iterable(self._values), float)
        indices = np.fromiter(chain.from_iterable(self._members), np.int64)
        starts = np.cumsum([0, *map(len, self._members)])
        return host_model(
            lambda: ([variable.name for variable in variables], [row.name for row in rows]),
            cost=[variable.getObj() for variable in variables],
            matrix=sp.csr_array((values, indices, starts), shape=(len(rows), len(variables))),
            row_lower=[host.getLhs(row) for row in rows],
            row_upper=[host.getRhs(row) for row in rows],
            lower=[variable.getLbOriginal() for variable in variables],
            upper=self.without_slacks(np.array([v.getUbOriginal() for v in variables], float)),
            integer=[variable.vtype() in ("BINARY", "INTEGER") for variable in variables],
            offset=host.getObjoffset(),
            maximize=host.getObjectiveSense() == "maximize",
            quadratic_rows=as_products(self._products),
            indicators=self._indicators,
            sos1=self._sets["SOS1"],
            sos2=self._sets["SOS2"],
            general_constraints=self._general,
        )
