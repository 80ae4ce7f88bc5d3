"""What is particular to Pyomo."""

import numpy as np
import pytest

pyo = pytest.importorskip("pyomo.environ", reason="needs the extra [pyomo]")

import pyomo.kernel as pmo  # noqa: E402

import chap  # noqa: E402
import chap.plugins.pyomo  # noqa: E402


def solve(model, **keywords):
    solver = pyo.SolverFactory("chap", options={"threads": 1, "device": "cpu"})
    return solver.solve(model, **keywords)


def loads(index=("a", "b")):
    """The optimum is 16, at 2 and 5."""
    model = pyo.ConcreteModel()
    model.x = pyo.Var(index, within=pyo.Integers, bounds=(0, 10))
    first, second = model.x.values()
    model.profit = pyo.Objective(expr=3 * first + 2 * second, sense=pyo.maximize)
    model.few = pyo.Constraint(expr=first <= 2)
    model.room = pyo.Constraint(expr=first + second <= 7)
    return model


class Depot:
    def __repr__(self):
        return "depot"


@pytest.mark.parametrize("load", [False, True])
def test_variables_are_told_apart_by_identity(load):
    model = loads([Depot(), Depot()])
    assert len({variable.name for variable in model.x.values()}) == 1
    results = solve(model, load_solutions=load)
    if not load:
        assert [variable.value for variable in model.x.values()] == [None, None]
        model.solutions.load_from(results)
        model.x.set_values(dict.fromkeys(model.x, 0))
        model.solutions.load_from(results)
    assert [variable.value for variable in model.x.values()] == [2, 5]
    assert not any(variable.stale for variable in model.x.values())


@pytest.mark.parametrize("load", [False, True])
def test_a_kernel_model(load):
    model = pmo.block()
    model.x = pmo.variable_list(pmo.variable(pmo.IntegerSet, lb=0, ub=10) for _ in range(2))
    model.size = pmo.parameter(7)
    model.inner = pmo.block()
    model.inner.total = pmo.expression(sum(model.x))
    model.inner.room = pmo.constraint(model.inner.total <= model.size)
    model.few = pmo.linear_constraint([model.x[0]], [1], ub=2)
    model.rows = pmo.matrix_constraint(np.array([[0, 1]]), ub=6, x=list(model.x))
    model.profit = pmo.objective(3 * model.x[0] + 2 * model.x[1], sense=pmo.maximize)
    results = solve(model, load_solutions=load)
    if not load:
        model.load_solution(results.solution(0))
    assert (pyo.check_optimal_termination(results), model.profit()) == (True, 16)
    model.choice = pmo.sos1(model.x)
    assert solve(model).problem.lower_bound == 12


def test_an_abstract_model_is_refused():
    model = pyo.AbstractModel()
    model.a = pyo.Var(within=pyo.Binary)
    model.gain = pyo.Objective(rule=lambda m: -m.a)
    with pytest.raises(chap.InputError, match="create_instance"):
        solve(model)
    assert solve(model.create_instance()).problem.upper_bound == -1


def test_what_is_not_supported_is_refused():
    model = loads()
    model.square = pyo.Constraint(expr=model.x["a"] ** 3 <= 1)
    with pytest.raises(chap.InputError, match="square is not linear"):
        solve(model)
    model.square.deactivate()
    model.choice = pyo.SOSConstraint(var=model.x, sos=3)
    with pytest.raises(chap.InputError, match="level 3, such as choice"):
        solve(model)


@pytest.mark.parametrize(("lower", "status"), [(0.1 + 0.2, "optimal"), (0.4, "infeasible")])
def test_a_range_that_crosses(lower, status):
    model = loads()
    model.least = pyo.Param(mutable=True, initialize=lower)
    model.share = pyo.Constraint(expr=(model.least, 0.3 * model.x["a"], 0.3))
    assert solve(model).solver.termination_condition == status


def test_a_variable_whose_coefficient_is_zero_gets_a_value():
    model = loads()
    model.price, model.extra = pyo.Param(mutable=True, initialize=0), pyo.Var(bounds=(1, 1))
    model.budget = pyo.Constraint(expr=model.price * model.extra + model.x["a"] <= 9)
    solve(model)
    assert pyo.value(model.budget.body) == 2


@pytest.mark.filterwarnings("error")
def test_the_usual_keywords_work(tmp_path, capsys):
    model, solver = loads(), pyo.SolverFactory("chap", solver_io=None)
    solver.options["TimeLimit"] = "30"
    solver.set_options("threads=1")
    results = solver.solve(
        model, tee=True, keepfiles=False, report_timing=False, suffixes=[], warmstart=True,
        logfile=str(tmp_path / "run.log"), options_string="device=cpu mipgap=0",
    )  # fmt: skip
    assert (pyo.check_optimal_termination(results), model.profit()) == (True, 16)
    assert capsys.readouterr().out == (tmp_path / "run.log").read_text() != ""


def test_those_that_mean_nothing_are_ignored_with_a_warning():
    model = loads()
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    with pytest.warns(RuntimeWarning, match="suffix dual, keepfiles, symbolic_solver_labels$"):
        solve(model, keepfiles=True, symbolic_solver_labels=True)
    assert model.profit() == 16


def test_a_refusal_uses_the_users_names():
    model = loads()
    model.weight = pyo.Constraint(expr=1e25 * model.x["b"] <= 1)
    with pytest.raises(chap.InputError, match=r"for x\[b\] in weight"):
        solve(model)
