"""From Gurobi's model to CHAP's. Constraints of other kinds are left to Gurobi."""

from typing import Any

import gurobipy
import numpy as np
import scipy.sparse as sp
from gurobipy import GRB

import chap
from chap.plugins._translation import OBJECTIVE, as_products, by_weight, host_model

_INFINITY = 1e20


def translate(model: gurobipy.Model) -> chap.Model | None:
    """None if CHAP cannot help."""
    if not model.IsMIP or model.IsMultiObj or not model.NumVars:
        return None
    variables, rows, others = model.getVars(), model.getConstrs(), _NonlinearParts(model)
    kinds, lower = (np.array(model.getAttr(name, variables)) for name in ("VType", "LB"))
    upper = np.array(model.getAttr("UB", variables))
    sense = np.array([*model.getAttr("Sense", rows), *others.senses], str)
    rhs = np.array([*model.getAttr("RHS", rows), *others.sides], float)
    kinds[others.switches] = GRB.BINARY  # as Gurobi takes them, however they were declared
    is_binary = kinds == GRB.BINARY
    row, column, value = np.array(others.entries, float).reshape(-1, 3).T
    places = row.astype(int) - len(rows), column.astype(int)
    added = sp.csr_array((value, places), (len(others.sides), len(variables)))
    return host_model(
        lambda: (
            model.getAttr("VarName", variables),
            [*model.getAttr("ConstrName", rows), *others.names],
        ),
        cost=model.getAttr("Obj", variables),
        matrix=sp.vstack([model.getA(), added], format="csr") if rows else added,
        row_lower=np.where(sense == GRB.LESS_EQUAL, -np.inf, rhs),
        row_upper=np.where(sense == GRB.GREATER_EQUAL, np.inf, rhs),
        lower=np.where(is_binary, lower.clip(min=0), lower),
        upper=np.where(is_binary, upper.clip(max=1), upper),
        integer=np.isin(kinds, (GRB.BINARY, GRB.INTEGER, GRB.SEMIINT)),
        semicontinuous=np.isin(kinds, (GRB.SEMICONT, GRB.SEMIINT)),
        offset=model.ObjCon,
        maximize=model.ModelSense == GRB.MAXIMIZE,
        quadratic_rows=as_products(others.products),
        indicators=others.indicators,
        sos1=others.sets[GRB.SOS_TYPE1],
        sos2=others.sets[GRB.SOS_TYPE2],
        general_constraints=others.general,
    )


class _NonlinearParts:
    """Quadratic constraints and indicators become rows after the linear ones."""

    def __init__(self, model: gurobipy.Model) -> None:
        self._model = model
        self.entries: list[tuple[int, int, float]] = []
        self.senses: list[str] = []
        self.sides: list[float] = []
        self.names: list[str] = []
        self.products: list[tuple[int, int, int, float]] = []
        self.indicators: dict[int, tuple[int, int]] = {}
        self.sets: dict[int, list[list[int]]] = {GRB.SOS_TYPE1: [], GRB.SOS_TYPE2: []}
        self.general: list[chap.GeneralConstraint] = []
        self.switches: list[int] = []
        if model.IsQP:
            self._add_products(OBJECTIVE, model.getObjective())
        for row in model.getQConstrs():
            terms = model.getQCRow(row)
            index = self._add_row(row.QCName, terms.getLinExpr(), row.QCSense, row.QCRHS)
            self._add_products(index, terms)
        for kind, members, weights in map(model.getSOS, model.getSOSs()):
            self.sets[kind].append(by_weight((member.index for member in members), weights))
        for constraint in model.getGenConstrs():
            self._add_general(constraint)

    def _add_row(self, name: str, terms: Any, sense: str, side: float) -> int:
        row = self._model.NumConstrs + len(self.sides)
        self.entries += [
            (row, terms.getVar(k).index, terms.getCoeff(k)) for k in range(terms.size())
        ]
        self.senses.append(sense)
        self.sides.append(side - terms.getConstant())
        self.names.append(name)
        return int(row)

    def _add_products(self, row: int, terms: Any) -> None:
        self.products += [
            (row, terms.getVar1(k).index, terms.getVar2(k).index, terms.getCoeff(k))
            for k in range(terms.size())
        ]

    def _add_general(self, constraint: Any) -> None:
        model, more = self._model, dict[str, Any]()
        function: Any
        match kind := constraint.GenConstrType:
            case GRB.GENCONSTR_INDICATOR:
                binary, value, *row = model.getGenConstrIndicator(constraint)
                index = self._add_row(constraint.GenConstrName, *row)
                self.indicators[index] = binary.index, int(value)
                self.switches.append(binary.index)
                return
            case GRB.GENCONSTR_MIN | GRB.GENCONSTR_MAX:
                function = "min" if kind == GRB.GENCONSTR_MIN else "max"
                get = model.getGenConstrMin if function == "min" else model.getGenConstrMax
                result, operands, constant = get(constraint)
                more["constant"] = constant if abs(constant) < _INFINITY else None
            case GRB.GENCONSTR_ABS:
                function, (result, *operands) = "abs", model.getGenConstrAbs(constraint)
            case GRB.GENCONSTR_AND | GRB.GENCONSTR_OR:
                function = "and" if kind == GRB.GENCONSTR_AND else "or"
                get = model.getGenConstrAnd if function == "and" else model.getGenConstrOr
                result, operands = get(constraint)
                self.switches += [variable.index for variable in (result, *operands)]
            case GRB.GENCONSTR_PWL:
                operand, result, x, y = model.getGenConstrPWL(constraint)
                function, operands = "piecewise", [operand]
                more["points"] = list(zip(x, y, strict=True))
            case _:
                return
        columns = [operand.index for operand in operands]
        self.general.append(chap.GeneralConstraint(function, result.index, columns, **more))
