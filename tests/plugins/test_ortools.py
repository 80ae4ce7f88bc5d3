"""What only OR-Tools has. `test_layers.py` holds it to all that the layers share."""

import subprocess
import sys

import pytest

builder = pytest.importorskip(
    "ortools.linear_solver.python.model_builder", reason="needs the extra [ortools]"
)
pd = pytest.importorskip("pandas", reason="needs the extra [ortools]")

from chap.plugins.ortools import ChapSolver  # noqa: E402

OPTIONS = {"threads": 1, "device": "cpu"}


def loads():
    model = builder.Model()
    x = model.new_int_var_series("x", pd.Index(["crate", "drum"]), 0, 10)
    room = model.add(6 * x["crate"] + 4 * x["drum"] <= 25)
    model.add(x["crate"] + 2 * x["drum"] <= 6)
    model.maximize(5 * x["crate"] + 4 * x["drum"] + 1)
    return model, x, room


def test_the_answers_of_a_solver():
    (model, x, room), solver = loads(), ChapSolver(**OPTIONS)
    assert solver.objective_value is pd.NA
    assert solver.solve(model) == builder.SolveStatus.OPTIMAL
    assert (solver.objective_value, solver.best_objective_bound) == (21, 21)
    assert solver.values(x).to_dict() == {"crate": 4, "drum": 0}
    assert (solver.value(2 * x["crate"] - 3), solver.value(7), solver.activity(room)) == (5, 7, 24)
    model.add(x["drum"] >= 4)
    assert solver.solve(model) == builder.SolveStatus.INFEASIBLE
    assert solver.value(x["drum"]) is solver.objective_value is pd.NA


def test_an_enforced_constraint():
    (model, x, _), solver = loads(), ChapSolver(**OPTIONS)
    paid = model.new_bool_var("paid")
    model.add_enforced(x["crate"] <= 2, paid, False)
    model.maximize(5 * x["crate"] + 4 * x["drum"] - 3 * paid)
    assert solver.solve(model) == builder.SolveStatus.OPTIMAL
    assert (solver.objective_value, solver.value(paid)) == (18, 0)


def test_the_parts_that_only_a_proto_brings(tmp_path):
    proto = loads()[0].export_to_proto()
    proto.variable.add(lower_bound=0, upper_bound=20, objective_coefficient=-0.5)
    largest = proto.general_constraint.add().max_constraint
    largest.var_index.append(1)
    largest.constant, largest.resultant_var_index = 2, 2
    proto.general_constraint.add().sos_constraint.var_index.extend([0, 1])
    square = proto.general_constraint.add().quadratic_constraint
    square.MergeFrom(
        type(square)(qvar1_index=[0], qvar2_index=[0], qcoefficient=[1], upper_bound=5)
    )
    objective = proto.quadratic_objective
    objective.MergeFrom(type(objective)(qvar1_index=[1], qvar2_index=[1], coefficient=[1]))
    (path := tmp_path / "model.pb").write_bytes(proto.SerializeToString())
    model, solver = builder.Model(), ChapSolver(**OPTIONS, target=20.5)
    assert model.import_from_proto_file(str(path))
    solver.solve(model)
    assert [solver.value(x) for x in model.get_variables()] == pytest.approx([0, 3, 3])
    assert solver.objective_value == pytest.approx(12 + 9 - 1.5 + 1)


def test_parameters_hints_and_the_log(capsys):
    (model, x, _), solver, lines = loads(), ChapSolver(device="cpu"), []
    for variable in x:
        model.add_hint(variable, 1)
    solver.set_time_limit_in_seconds(30)
    solver.set_solver_specific_parameters("num_workers:1,cuts:false\nlimits/primal = 10\nrins")
    solver.enable_output(True)
    solver.log_callback = lines.append
    with pytest.warns(RuntimeWarning, match="options: rins, cuts$"):
        solver.solve(model)
    assert solver.objective_value >= 10
    assert any(line.endswith("start") for line in lines)
    assert capsys.readouterr().out.splitlines() == lines


def test_stop_search():
    model, x, _ = loads()
    solver = ChapSolver(**OPTIONS, workers=["tabu"], preset="competition", time_limit=float("inf"))
    solver.log_callback = lambda line: line.endswith("tabu") and solver.stop_search()
    assert solver.solve(model) == builder.SolveStatus.FEASIBLE
    assert solver.status_string == "feasible, ended by interrupt"
    assert (
        solver.best_objective_bound
        >= solver.objective_value
        == solver.value(5 * x["crate"] + 4 * x["drum"] + 1)
    )


@pytest.mark.parametrize("first", ["highspy", "ortools.linear_solver.python.model_builder"])
def test_the_two_copies_of_highs_share_a_process(first):
    script = (
        f"import {first}, highspy\n"
        "from ortools.linear_solver.python import model_builder as builder\n"
        "model, highs = builder.Model(), highspy.Highs()\n"
        "model.maximize(model.new_int_var(0, 2.5, 'x'))\n"
        "assert builder.Solver('highs').solve(model).name == 'OPTIMAL'\n"
        "highs.maximize(highs.addIntegral(0, 2.5))\n"
        "assert highs.getObjectiveValue() == 2\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
