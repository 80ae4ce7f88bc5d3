"""SCIP, HiGHS and Gurobi behind one interface, with CHAP attached."""

import numpy as np
import pytest


class Scip:
    def __init__(self, model):
        self.package = pytest.importorskip("pyscipopt", reason="needs the extra [scip]")
        self.host = host = self.package.Model()
        host.hideOutput()
        self.x = [
            host.addVar(lb=low, ub=up, obj=cost, vtype="I" if whole else "C")
            for low, up, cost, whole in zip(
                model.lower, model.upper, model.cost, model.integer, strict=True
            )
        ]
        for row, low, up in zip(model.matrix, model.row_lower, model.row_upper, strict=True):
            terms = self.package.quicksum(
                a * self.x[j] for j, a in zip(row.indices, row.data, strict=True)
            )
            host.addCons(self.package.ExprCons(terms, lhs=max(low, -1e20), rhs=min(up, 1e20)))
        host.addObjoffset(model.offset)
        host.setMaximize() if model.maximize else host.setMinimize()

    def attach(self, **options):
        from chap.plugins.scip import attach

        attach(self.host, **options)

    def cripple(self):
        self.host.setHeuristics(self.package.SCIP_PARAMSETTING.OFF)
        self.host.setPresolve(self.package.SCIP_PARAMSETTING.OFF)
        self.host.setSeparating(self.package.SCIP_PARAMSETTING.OFF)
        self.host.setParam("limits/nodes", 1)

    def give_start(self, x):
        solution = self.host.createSol()
        for variable, value in zip(self.x, x, strict=True):
            solution[variable] = value
        self.host.addSol(solution)

    def watch(self, seen):
        events = [self.package.SCIP_EVENTTYPE.NODEFOCUSED]
        self.host.attachEventHandlerCallback(lambda *_: seen.append(1), events)

    def forbid_small(self, j):
        self.host.addCons(self.x[j] * self.x[j] >= 9 * self.x[j])

    def add_to_objective(self, amount):
        self.host.freeTransform()
        self.host.addObjoffset(amount)

    def solve(self):
        self.host.optimize()
        return self.host.getObjVal() if self.host.getNSols() else None

    def values(self):
        return [self.host.getVal(variable) for variable in self.x]

    def report(self):
        return self.host.getStatus(), self.host.getDualbound()


class Highs:
    def __init__(self, model):
        import highspy

        self.package, self.host, matrix = highspy, highspy.Highs(), model.matrix
        self.host.silent()
        self.host.passModel(
            *matrix.shape[::-1], matrix.nnz, 2, -1 if model.maximize else 1, model.offset,
            model.cost, model.lower, model.upper, model.row_lower, model.row_upper,
            matrix.indptr, matrix.indices, matrix.data, model.integer.astype(np.int32),
        )  # fmt: skip

    def attach(self, **options):
        from chap.plugins.highs import attach

        attach(self.host, **options)

    def cripple(self):
        self.host.setOptionValue("mip_max_nodes", 0)
        self.host.setOptionValue("presolve", "off")
        self.host.setOptionValue("mip_heuristic_run_feasibility_jump", False)

    def give_start(self, x):
        solution = self.package.HighsSolution()
        solution.col_value = list(x)
        self.host.setSolution(solution)

    def watch(self, seen):
        self.host.cbMipImprovingSolution.subscribe(seen.append)

    def forbid_small(self, j):
        self.host.changeColBounds(j, 9, 20)
        self.host.changeColIntegrality(j, self.package.HighsVarType.kSemiInteger)

    def add_to_objective(self, amount):
        self.host.changeObjectiveOffset(self.host.getObjectiveOffset()[1] + amount)

    def solve(self):
        self.host.run()
        info = self.host.getInfo()
        return info.objective_function_value if info.primal_solution_status == 2 else None

    def values(self):
        return self.host.getSolution().col_value

    def report(self):
        return self.host.getModelStatus(), self.host.getInfo().mip_dual_bound


class Gurobi:
    def __init__(self, model):
        package = pytest.importorskip("gurobipy", reason="needs the extra [gurobi]")
        self.host = host = package.Model(env=package.Env(params={"OutputFlag": 0, "Threads": 1}))
        kinds = np.where(model.integer, "I", "C")
        self.x = host.addMVar(
            len(kinds), lb=model.lower, ub=model.upper, obj=model.cost, vtype=kinds
        )
        for sense, side in ((">", model.row_lower), ("<", model.row_upper)):
            host.addMConstr(model.matrix[np.isfinite(side)], self.x, sense, side[np.isfinite(side)])
        host.ObjCon, host.ModelSense = model.offset, -1 if model.maximize else 1
        self.callback = None

    def attach(self, **options):
        from chap.plugins.gurobi import attach

        attach(self.host, **options)

    def cripple(self):
        for name in ("Heuristics", "Presolve", "Cuts"):
            self.host.setParam(name, 0)
        self.host.Params.NodeLimit = 1

    def give_start(self, x):
        self.x.Start = x

    def watch(self, seen):
        self.callback = lambda model, where: seen.append(where)

    def forbid_small(self, j):
        self.x[j].LB, self.x[j].VType = 9, "N"

    def add_to_objective(self, amount):
        self.host.ObjCon += amount
        self.host.reset()

    def solve(self):
        self.host.optimize(self.callback) if self.callback else self.host.optimize()
        return self.host.ObjVal if self.host.SolCount else None

    def values(self):
        return self.x.X

    def report(self):
        return self.host.Status, self.host.ObjBound
