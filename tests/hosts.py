"""A `chap.Model` in the terms of other solvers."""

import numpy as np


def _sums(model, x, total):
    def quadratic(matrix):
        terms = zip(matrix.data.tolist(), matrix.row, matrix.col, strict=True)
        return total(value * x[i] * x[j] for value, i, j in terms)

    def linear(values):
        return total(value * x[j] for j, value in enumerate(values.tolist()) if value)

    rows = [linear(values) for values in model.matrix.toarray()]
    for row, matrix in model.quadratic_rows.items():
        rows[row] = rows[row] + quadratic(matrix)
    objective = linear(model.cost) + model.offset
    return objective + quadratic(
        model.quadratic_cost
    ) if model.quadratic_cost.nnz else objective, rows


def _inequalities(model, rows):
    for row, terms in enumerate(rows):
        if np.isfinite(model.row_lower[row]):
            yield terms >= float(model.row_lower[row]), model.indicators.get(row)
        if np.isfinite(model.row_upper[row]):
            yield terms <= float(model.row_upper[row]), model.indicators.get(row)


def _kinds(model):
    is_binary = model.integer & (model.lower == 0) & (model.upper == 1)
    return np.where(is_binary, "B", np.where(model.integer, "I", "C")).tolist()


def in_gurobi(model):
    import gurobipy

    host = gurobipy.Model()
    host.Params.OutputFlag = 0
    columns = zip(model.lower, model.upper, _kinds(model), model.names, strict=True)
    x = [host.addVar(low, high, vtype=kind, name=name) for low, high, kind, name in columns]
    objective, rows = _sums(model, x, gurobipy.quicksum)
    host.setObjective(objective, -1 if model.maximize else 1)
    for inequality, switch in _inequalities(model, rows):
        if switch:
            host.addGenConstrIndicator(x[switch[0]], switch[1], inequality)
        else:
            host.addConstr(inequality)
    for kind, sets in (1, model.sos1), (2, model.sos2):
        for members in sets:  # rotated, so that only the weights give the order
            host.addSOS(
                kind, [x[j] for j in np.roll(members, 1)], np.roll(range(len(members)), 1).tolist()
            )
    for c in model.general_constraints:
        y, operands = x[c.result], [x[j] for j in c.operands]
        if c.function == "piecewise":
            host.addGenConstrPWL(operands[0], y, *zip(*c.points, strict=True))
        elif c.function == "abs":
            host.addGenConstrAbs(y, operands[0])
        else:
            constant = [] if c.constant is None else [c.constant]
            getattr(host, f"addGenConstr{c.function.title()}")(y, operands, *constant)
    host.update()
    return host


def in_scip(model):
    """It takes no products in the objective, and of general constraints only `and` and `or`."""
    import pyscipopt

    host = pyscipopt.Model()
    host.hideOutput()
    columns = zip(model.names, _kinds(model), model.lower, model.upper, strict=True)
    x = [host.addVar(*column) for column in columns]
    objective, rows = _sums(model, x, pyscipopt.quicksum)
    host.setObjective(objective, "maximize" if model.maximize else "minimize")
    for inequality, switch in _inequalities(model, rows):
        if switch:
            host.addConsIndicator(inequality, x[switch[0]], activeone=bool(switch[1]))
        else:
            host.addCons(inequality)
    for add, sets in (host.addConsSOS1, model.sos1), (host.addConsSOS2, model.sos2):
        for members in sets:
            add([x[j] for j in members], list(range(len(members))))
    for c in model.general_constraints:
        getattr(host, f"addCons{c.function.title()}")([x[j] for j in c.operands], x[c.result])
    return host
