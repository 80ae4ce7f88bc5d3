"""Logic and quadratic terms through each door."""

import numpy as np
import pytest

import chap
from tests import hosts, nonlinear

OPTIONS = {"threads": 1, "device": "cpu", "work_limit": 2e8}


def needs(module, extra):
    return pytest.importorskip(module, reason=f"needs the extra [{extra}]")


@pytest.mark.parametrize("kind", [*nonlinear.LOGIC, "objective", "rows"])
def test_gurobi_passes_each_part_on(kind):
    needs("gurobipy", "gurobi")
    from chap.plugins._gurobi_model import translate

    for seed in range(3):
        model = nonlinear.random_model(np.random.default_rng(seed), [kind])
        expected, translated = map(nonlinear.solutions, (model, translate(hosts.in_gurobi(model))))
        assert all(map(np.array_equal, expected, translated))


@pytest.mark.parametrize("kind", ["indicators", "sos1", "sos2", "and", "or", "rows"])
def test_scip_passes_each_part_on_and_accepts_the_solution(kind):
    needs("pyscipopt", "scip")
    from chap.plugins._scip_model import Translation

    for seed in range(4):
        model = nonlinear.random_model(np.random.default_rng(seed), [kind])
        translation = Translation(host := hosts.in_scip(model))
        result = chap.solve(translation.model, **OPTIONS | {"work_limit": 1e7})
        assert (result.status if result.x is None else result.objective) == nonlinear.optimum(model)
        if result.x is not None:
            solution = host.createSol()
            for pair in zip(translation.variables, translation.with_slacks(result.x), strict=True):
                host.setSolVal(solution, *pair)
            assert host.checkSol(solution, original=True)


def test_scip_gets_its_solution_from_chap():
    scip = needs("pyscipopt", "scip")
    from chap.plugins.scip import attach

    model = nonlinear.random_model(np.random.default_rng(1), ["indicators", "sos2"])
    host = hosts.in_scip(model)
    host.setHeuristics(scip.SCIP_PARAMSETTING.OFF)
    host.setParam("limits/solutions", 1)
    attach(host, threads=1, device="cpu")
    host.optimize()
    assert host.getObjVal() == nonlinear.optimum(model)


def test_pulp_sets():
    pulp = needs("pulp", "pulp")
    from chap.plugins.pulp import ChapSolver

    problem = pulp.LpProblem("sets", pulp.LpMaximize)
    a, b, c, unused = (problem.add_variable(name, 0, 1) for name in "abcd")
    problem += 3 * a + b + 4 * c
    problem.sos2["neighbours"] = {a: 1, c: 3, b: 2}
    problem.sos1["one"] = {a: 1, unused: 2}
    problem.solve(ChapSolver(**OPTIONS))
    assert (problem.sol_status, problem.objective.value()) == (pulp.LpSolutionOptimal, 5)


def test_pyomo_piecewise_and_products():
    pyo = needs("pyomo.environ", "pyomo")
    import chap.plugins.pyomo  # noqa: F401

    model = pyo.ConcreteModel()
    model.x, model.y, model.on = pyo.Var(bounds=(0, 3)), pyo.Var(), pyo.Var(within=pyo.Binary)
    model.f = pyo.Piecewise(
        model.y,
        model.x,
        pw_pts=[0, 1, 2, 3],
        f_rule=[3, 4, 0, 5],
        pw_constr_type="EQ",
        pw_repn="SOS2",
    )
    model.reach = pyo.Constraint(expr=model.x * (1 - model.on) <= 1)
    model.cost = pyo.Objective(expr=model.y + (model.x - 1) ** 2 + 2 * model.on)
    results = pyo.SolverFactory("chap").solve(model, options=OPTIONS)
    assert pyo.check_optimal_termination(results)
    assert (model.cost(), model.x()) == pytest.approx((3, 2), abs=1e-5)


def test_cvxpy_mixed_integer_least_squares():
    cvxpy = needs("cvxpy", "cvxpy")
    from chap.plugins.cvxpy import ChapSolver

    x, on = cvxpy.Variable(3), cvxpy.Variable(3, boolean=True)
    error = cvxpy.sum_squares(x - [1.0, -3.0, 2.0]) + cvxpy.quad_form(x, np.eye(3))
    problem = cvxpy.Problem(cvxpy.Minimize(error), [cvxpy.abs(x) <= 5 * on, cvxpy.sum(on) <= 2])
    problem.solve(solver=ChapSolver(), **OPTIONS)
    assert (problem.status, problem.value) == ("optimal", pytest.approx(7.5, abs=1e-5))
    assert x.value == pytest.approx([0, -1.5, 1], abs=1e-4)


def test_dimod_constrained_models():
    dimod = needs("dimod", "dimod")
    from chap.plugins.dimod import ChapSampler

    spin, on, count = dimod.Spin("s"), dimod.Binary("b"), dimod.Integer("n", upper_bound=4)
    cqm = dimod.ConstrainedQuadraticModel()
    cqm.set_objective(spin * count - 3 * on + 1)
    cqm.add_constraint(on * count + 2 <= 4)
    best = ChapSampler().sample_cqm(cqm, **OPTIONS).first
    expected = dimod.ExactCQMSolver().sample_cqm(cqm).filter(lambda row: row.is_feasible).first
    assert (best.sample, best.energy, best.is_feasible) == (expected.sample, expected.energy, True)
    cqm.add_constraint(count + on >= 6)
    assert ChapSampler().sample_cqm(cqm, **OPTIONS).info["status"] == "infeasible"
    cqm.add_constraint(count <= 1, label="wish", weight=2.0)
    with pytest.raises(chap.InputError, match="soft constraints such as 'wish'"):
        ChapSampler().sample_cqm(cqm)
