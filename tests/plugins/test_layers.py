"""CHAP as the solver of SciPy-style calls, PuLP, Pyomo, CVXPY, linopy and OR-Tools."""

import importlib
import sys
import threading
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

import chap
from chap.plugins._log import Log
from chap.plugins._translation import new_model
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


def with_linopy(model, options):
    linopy = pytest.importorskip("linopy", reason="needs the extra [linopy]")
    import xarray

    from chap.plugins.linopy import solve

    problem, x = linopy.Model(), {}
    for is_whole in (False, True):
        columns = np.flatnonzero(model.integer == is_whole)
        bounds = (xarray.DataArray(b[columns], {"j": columns}) for b in (model.lower, model.upper))
        if len(columns):
            x[problem.add_variables(*bounds, integer=is_whole).name] = columns

    def dot(a):
        return sum(
            (problem[name] * xarray.DataArray(a[j], {"j": j})).sum() for name, j in x.items()
        )

    one = problem.add_variables(1, 1)  # linopy's objective has no constant
    problem.add_objective(
        dot(model.cost) + model.offset * one, sense="max" if model.maximize else "min"
    )
    for a, is_cap, b in sides(model):
        problem.add_constraints(dot(a) <= b if is_cap else dot(a) >= b)
    status, condition = solve(problem, **options)
    if status != "ok":
        return condition, None, None
    values = np.empty(len(model.cost))
    for name, columns in x.items():
        values[columns] = problem[name].solution
    return (
        {"terminated_by_limit": "feasible"}.get(condition, condition),
        problem.objective.value,
        values,
    )


def with_ortools(model, options):
    builder = pytest.importorskip(
        "ortools.linear_solver.python.model_builder", reason="needs the extra [ortools]"
    )
    from chap.plugins.ortools import ChapSolver

    problem, dot = builder.Model(), builder.LinearExpr.weighted_sum
    columns = zip(model.lower, model.upper, model.integer.tolist(), model.names, strict=True)
    x = [problem.new_var(*column) for column in columns]
    (problem.maximize if model.maximize else problem.minimize)(dot(x, model.cost) + model.offset)
    for a, is_cap, b in sides(model):
        problem.add(dot(x, a) <= b if is_cap else dot(x, a) >= b)
    solver = ChapSolver(**options)
    if (status := solver.solve(problem).name.lower()) == "infeasible":
        return status, None, None
    return status, solver.objective_value, [solver.value(variable) for variable in x]


layers = pytest.mark.parametrize(
    "solve", [with_milp, with_pulp, with_pyomo, with_cvxpy, with_linopy, with_ortools]
)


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


def bounded(lower, upper):
    """Minimise a + b with a + b >= 2, b whole. It is no Model, since its bounds may cross."""
    model = chap.Model([1, 1], [[1, 1]], row_lower=2, upper=4, integer=[False, True])
    bounds = {"lower": np.array([lower, 0]), "upper": np.array([upper, 4])}
    return SimpleNamespace(**vars(model) | bounds, names=model.names)


@pytest.mark.parametrize("solve", [with_milp, with_pulp, with_pyomo, with_linopy, with_ortools])
def test_crossed_bounds(solve):
    """CVXPY refuses them itself."""
    assert solve(bounded(0.1 + 0.2, 0.3), OPTIONS)[:2] == ("optimal", pytest.approx(2.3))
    assert solve(bounded(0.31, 0.3), OPTIONS)[:2] == ("infeasible", None)


def market_split():
    """The LP bound is 1000, solutions lie a little above it, and no proof is within reach."""
    weights = np.random.default_rng(0).integers(0, 100, (6, 50))
    sides = weights.sum(axis=1) // 2
    return chap.Model(
        np.repeat([0, 1], [50, 12]),
        np.hstack([weights, np.eye(6), -np.eye(6)]),
        row_lower=sides,
        row_upper=sides,
        upper=np.repeat([1, 1e4], [50, 12]),
        integer=np.repeat([True, False], [50, 12]),
        offset=1000,
    )


@pytest.mark.parametrize(
    ("solve", "gap", "allowed"),
    [
        (with_milp, {"mip_abs_gap": 200}, 200),
        (with_pulp, {"gapRel": 0.2}, 250),
        (with_pulp, {"gapAbs": 200}, 200),
        (with_pulp, {"options": ["ratio 0.2"]}, 250),
        (with_pulp, {"options": [("MIPGap", 0.2)]}, 250),
        (with_pyomo, {"mipgap": "0.2"}, 250),
        (with_pyomo, {"limits/absgap": 200}, 200),
        (with_cvxpy, {"mip_rel_gap": 0.2}, 250),
        (with_cvxpy, {"scipy_options": {"mip_rel_gap": 0.2}}, 250),
        (with_pulp, {"gap": 0.2}, 250),
        (with_linopy, {"MIPGapAbs": 200}, 200),
        (with_ortools, {"relative_gap_limit": 0.2}, 250),
    ],
)
def test_a_gap_stops_the_search_and_counts_as_optimal(solve, gap, allowed):
    """Nothing else would end this search."""
    model = market_split()
    status, objective, x = solve(model, OPTIONS | {"time_limit": np.inf} | gap)
    assert status == "optimal"
    assert 1000 < objective <= 1000 + allowed
    assert chap.check(model, x, objective).valid


@pytest.mark.parametrize(
    ("solve", "stop", "most"),
    [
        (with_milp, {"objective_target": 200}, 1200),  # which has no constant
        (with_pulp, {"options": ["BestObjStop 1200"]}, 1200),
        (with_pulp, {"stall": 0.05}, np.inf),
        (with_pyomo, {"limits/primal": "1200"}, 1200),
        (with_pyomo, {"MAXSTALLTIME": "0.05", "objective_target": -np.inf}, np.inf),
        (with_cvxpy, {"highs_options": {"objective_target": 1200}}, 1200),
        (with_linopy, {"target": 1200, "maxstalltime": 0}, 1200),
        (with_ortools, {"stall_time": 0.05}, np.inf),
    ],
)
def test_a_target_or_a_stall_stops_the_search_without_a_proof(solve, stop, most):
    """Nothing else would end this search."""
    model = market_split()
    status, objective, x = solve(model, OPTIONS | {"time_limit": np.inf} | stop)
    assert status == "feasible"
    assert objective <= most
    assert chap.check(model, x, objective).valid


@pytest.mark.parametrize(("solve", "switch"), [(with_pulp, "msg"), (with_linopy, "log_to_console")])
def test_the_log_has_the_solutions_the_bound_and_the_status(solve, switch, capsys):
    _, objective, _ = solve(market_split(), OPTIONS | {switch: True, "gapAbs": 200})
    title, header, *rows, ending, found, bound, gap, status = capsys.readouterr().out.splitlines()
    assert title.startswith(f"CHAP {chap.__version__}: minimising, 12 rows")
    assert header.split() == ["Time", "Objective", "Bound", "Gap", "Found", "by"]
    assert float(rows[-1].split()[2]) == pytest.approx(objective, abs=0.01)
    assert ending.startswith("Ended by the absolute gap after")
    assert [float(line.split()[1]) for line in (found, bound, gap)] == pytest.approx(
        [objective, 1000, 100 * (1 - 1000 / objective)], abs=0.01
    )
    assert status.split() == ["Status", "optimal"]


def test_the_log_shows_a_better_bound_at_most_once_a_second():
    lines = []
    log = Log([lines.append])
    for seconds, bound in (0.1, None), (0.2, 5.0), (0.9, 6.0), (1.3, 8.0), (9.0, 8.0):
        log.bound(seconds, 10.0, bound)
    assert [" ".join(line.split()) for line in lines] == [
        "0.20 s 10 5 50.00 %",
        "1.30 s 10 8 20.00 %",
    ]


@pytest.mark.parametrize("solve", [with_milp, with_pulp, with_pyomo, with_linopy, with_ortools])
def test_an_option_that_means_nothing_is_ignored_with_a_warning(solve):
    with pytest.warns(RuntimeWarning, match="ignores these options: maxNodes, cuts$") as caught:
        assert solve(bounded(0, 1), OPTIONS | {"maxNodes": 5, "cuts": False})[0] == "optimal"
    assert [warning.filename for warning in caught] == [__file__]


@layers
def test_a_bad_value_is_refused_under_the_users_name_for_it(solve):
    with pytest.raises(chap.InputError, match="MIPGap must be a number from 0, not 'small'"):
        solve(bounded(0, 1), OPTIONS | {"MIPGap": "small"})


@layers
def test_on_incumbent_runs_in_the_calling_thread_and_can_stop(solve):
    threads = []

    def stop(_):
        threads.append(threading.current_thread())
        raise chap.StopSearch

    assert solve(market_split(), OPTIONS | {"on_incumbent": stop})[0] == "feasible"
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize(
    ("solve", "plugin", "error"),
    [
        (with_pulp, "pulp", "constraint 1"),
        (with_pyomo, "pyomo", r"rows\[1\]"),
        (with_cvxpy, "cvxpy", "row 0"),
        (with_linopy, "linopy", "con0"),
        (with_ortools, "ortools", "constraint 0"),
    ],
)
def test_a_mistake_in_the_translation_is_not_handed_back(solve, plugin, error, monkeypatch):
    pytest.importorskip(plugin, reason=f"needs the extra [{plugin}]")

    def without_sides(*names, **data):
        return new_model(*names, **data | {"row_lower": -np.inf, "row_upper": np.inf})

    module = {"linopy": "_translation", "ortools": "_ortools_model"}.get(plugin, plugin)
    monkeypatch.setattr(f"chap.plugins.{module}.new_model", without_sides)
    with pytest.raises(Exception, match=f"CHAP's solution violates {error}"):
        solve(bounded(0, 1), OPTIONS)


@pytest.mark.parametrize(
    ("extra", "package"),
    [
        ("scip", "pyscipopt"),
        ("gurobi", "gurobipy"),
        *((name, name) for name in ("pulp", "pyomo", "cvxpy", "dimod", "linopy", "ortools")),
    ],
)
def test_a_missing_package_says_what_to_install(extra, package, monkeypatch):
    for name in (package, *(name for name in sys.modules if name.startswith(f"{package}."))):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"chap.plugins.{extra}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'chap-mip\[{extra}\]'"):
        importlib.import_module(f"chap.plugins.{extra}")
