"""CHAP as the solver of SciPy-style calls, PuLP, Pyomo and CVXPY."""

import importlib
import sys
import warnings

import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import Bounds, LinearConstraint

import chap
from tests import reference

OPTIONS = {"threads": 1, "device": "cpu", "time_limit": 30}


def sides(model):
    """Each finite side of each row: its coefficients, whether it is a cap, and its value."""
    for a, low, up in zip(model.matrix.toarray(), model.row_lower, model.row_upper, strict=True):
        yield from (
            (a, is_cap, b) for is_cap, b in ((False, low), (True, up)) if np.isfinite(b) and a.any()
        )


def with_milp(model, options):
    sign = -1 if model.maximize else 1
    result = chap.milp(
        sign * model.cost,
        integrality=model.integer,
        bounds=Bounds(model.lower, model.upper),
        constraints=LinearConstraint(model.matrix, model.row_lower, model.row_upper),
        options=options,
    )
    assert result.success == (result.status == 0)
    objective = None if result.x is None else sign * result.fun + model.offset
    return ("optimal", "feasible", "infeasible")[result.status], objective, result.x


def with_pulp(model, options):
    pulp = pytest.importorskip("pulp", reason="needs the extra [pulp]")
    from chap.plugins.pulp import ChapSolver

    problem = pulp.LpProblem("test", pulp.LpMaximize if model.maximize else pulp.LpMinimize)
    x = [
        problem.add_variable(name, low, up, "Integer" if whole else "Continuous")
        for name, low, up, whole in zip(
            model.names, model.lower, model.upper, model.integer, strict=True
        )
    ]
    problem += pulp.lpDot(model.cost.tolist(), x) + model.offset
    for a, is_cap, b in sides(model):
        problem += pulp.lpDot(a.tolist(), x) <= b if is_cap else pulp.lpDot(a.tolist(), x) >= b
    problem.solve(ChapSolver(**options))
    status = {1: "optimal", 2: "feasible", -1: "infeasible"}[problem.sol_status]
    return status, pulp.value(problem.objective), [variable.value() for variable in x]


def with_pyomo(model, options):
    pyo = pytest.importorskip("pyomo.environ", reason="needs the extra [pyomo]")
    import chap.plugins.pyomo  # noqa: F401

    problem = pyo.ConcreteModel()
    problem.x = pyo.Var(
        range(len(model.cost)),
        within=lambda _, j: pyo.Integers if model.integer[j] else pyo.Reals,
        bounds=lambda _, j: (model.lower[j], model.upper[j]),
    )
    x = np.array(list(problem.x.values()), object)
    sense = pyo.maximize if model.maximize else pyo.minimize
    problem.objective = pyo.Objective(expr=model.cost @ x + model.offset, sense=sense)
    problem.rows = pyo.ConstraintList()
    for a, is_cap, b in sides(model):
        problem.rows.add(a @ x + 3 <= b + 3 if is_cap else a @ x >= b)
    results = pyo.SolverFactory("chap").solve(
        problem, options=options, load_solutions=model.maximize
    )
    status = str(results.solver.termination_condition)
    if status == "infeasible":
        return status, None, None
    if not model.maximize:
        problem.solutions.load_from(results)
    objective = pyo.value(problem.objective)
    assert results.problem.lower_bound - 1e-6 <= objective <= results.problem.upper_bound + 1e-6
    return status, objective, [variable.value for variable in x]


def with_cvxpy(model, options):
    cvxpy = pytest.importorskip("cvxpy", reason="needs the extra [cvxpy]")
    from chap.plugins.cvxpy import ChapSolver

    def variable(is_whole, *bounds):
        if is_whole and bounds == (0, 1):
            return cvxpy.Variable(boolean=True)
        return cvxpy.Variable(integer=bool(is_whole), bounds=list(bounds))

    x = cvxpy.hstack(list(map(variable, model.integer, model.lower, model.upper)))
    objective = (cvxpy.Maximize if model.maximize else cvxpy.Minimize)(
        model.cost @ x + model.offset
    )
    is_equality = model.row_lower == model.row_upper
    rows = [a @ x <= b if is_cap else a @ x >= b for a, is_cap, b in sides(model)]
    rows += [
        a @ x == b
        for a, b in zip(
            model.matrix.toarray()[is_equality], model.row_upper[is_equality], strict=True
        )
    ]
    problem = cvxpy.Problem(objective, rows)
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver=ChapSolver(), **options)
    status = {"user_limit": "feasible"}.get(problem.status, problem.status)
    return status, None if status == "infeasible" else problem.solution.opt_val, x.value


layers = pytest.mark.parametrize("solve", [with_milp, with_pulp, with_pyomo, with_cvxpy])


def small_model(maximize):
    return chap.Model(
        [5, -4, 1.5, 2],
        [[6, 4, 1, 1], [1, 2, 1, -3], [1, 1, -1, 1]],
        row_lower=[3, -np.inf, 2.5],
        row_upper=[24.5, 6.5, 2.5],
        lower=[-2, 0, 0, 0],
        upper=[9, 9, 1.75, 1],
        integer=[True, True, False, True],
        offset=17,
        maximize=maximize,
    )


@layers
@pytest.mark.parametrize("maximize", [False, True])
def test_the_optimum_with_its_constant(solve, maximize):
    model = small_model(maximize)
    status, objective, x = solve(model, OPTIONS)
    program = reference.space_of(model).program
    expected = (-1 if maximize else 1) * reference.highs_optimum(program) + model.offset
    assert (status, objective) == ("optimal", pytest.approx(expected))
    assert chap.check(model, x, objective).valid


@layers
def test_an_infeasible_model(solve):
    model = chap.Model([1, 1], [[2, 4]], row_lower=7, row_upper=7, upper=9, integer=True)
    assert solve(model, OPTIONS)[:2] == ("infeasible", None)


@layers
def test_an_unproven_solution_is_not_called_optimal(solve):
    model = small_model(maximize=False)
    status, objective, x = solve(
        model, OPTIONS | {"workers": ["tabu"], "preset": "competition", "work_limit": 1e7}
    )
    assert status == "feasible"
    assert chap.check(model, x, objective).valid


@pytest.mark.parametrize(
    "arguments",
    [
        {"c": [1, 2]},
        {"c": [-1, -2], "bounds": (0, [3.5, 2.5]), "integrality": 1},
        {"c": [1, 1], "constraints": ([[1, 2]], 3, np.inf), "integrality": [0, 1]},
        {"c": [1, 1], "constraints": [([[1, 2]], 3, 9), ([[2, 1]], 3, 9), ([[1, -1]], 0.5, 9)]},
        {"c": [1, 3], "constraints": ([[1, 1]], 2, 9), "bounds": (4.5, 8), "integrality": [2, 3]},
        {"c": [1], "bounds": (2, 1)},
        {"c": [-1, 0], "constraints": ([[1, -1]], 0, 1)},
    ],
)
def test_milp_answers_as_scipy_does(arguments):
    expected, result = scipy.optimize.milp(**arguments), chap.milp(**arguments, options=OPTIONS)
    assert set(result) == set(expected)
    assert (result.status, result.fun) == (expected.status, pytest.approx(expected.fun))
    assert np.shape(result.x) == np.shape(expected.x)


def test_milp_stops_at_the_gap_asked_for(examples):
    status, objective, _ = with_milp(
        chap.read_model(examples / "set_cover.lp"), OPTIONS | {"mip_rel_gap": 0.9}
    )
    assert status == "optimal"
    assert objective > 0


def test_milp_warns_of_an_option_that_it_ignores():
    with pytest.warns(RuntimeWarning, match="node_limit"):
        chap.milp([1], options=OPTIONS | {"node_limit": 5})


def test_pyomo_refuses_what_is_not_linear():
    pyo = pytest.importorskip("pyomo.environ", reason="needs the extra [pyomo]")
    from chap.plugins.pyomo import ChapSolver

    problem = pyo.ConcreteModel()
    problem.x = pyo.Var([0, 1], bounds=(0, 1))
    problem.square = pyo.Constraint(expr=problem.x[0] ** 2 <= 1)
    with pytest.raises(chap.InputError, match="square is not linear"):
        ChapSolver().solve(problem)
    problem.square.deactivate()
    problem.choice = pyo.SOSConstraint(var=problem.x, sos=1)
    with pytest.raises(chap.InputError, match="SOSConstraint"):
        ChapSolver().solve(problem)


@pytest.mark.parametrize(
    ("extra", "package"),
    [
        ("scip", "pyscipopt"),
        ("gurobi", "gurobipy"),
        *((name, name) for name in ("pulp", "pyomo", "cvxpy", "dimod")),
    ],
)
def test_a_missing_package_says_what_to_install(extra, package, monkeypatch):
    for name in (package, *(name for name in sys.modules if name.startswith(f"{package}."))):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"chap.plugins.{extra}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'chap-mip\[{extra}\]'"):
        importlib.import_module(f"chap.plugins.{extra}")
