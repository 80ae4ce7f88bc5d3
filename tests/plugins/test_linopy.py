"""What only linopy has. `test_layers.py` holds it to all that the layers share."""

import numpy as np
import pytest

import chap

linopy = pytest.importorskip("linopy", reason="needs the extra [linopy]")
pd = pytest.importorskip("pandas", reason="needs the extra [linopy]")

from chap.plugins.linopy import solve  # noqa: E402

OPTIONS = {"threads": 1, "device": "cpu", "time_limit": 30}
PLANTS = pd.Index(["coal", "gas", "oil"], name="plant")


def by_plant(*values):
    return pd.Series(values, PLANTS)


@pytest.mark.filterwarnings("ignore:Variable .power. has absent slots")
def test_masks_removals_and_scaling():
    model = linopy.Model()
    model.add_variables(coords=[PLANTS], name="dropped")
    on = model.add_variables(coords=[PLANTS], name="on", binary=True)
    mask = by_plant(False, True, True)
    power = model.add_variables(0, coords=[PLANTS], name="power", mask=mask, scaling=0.1)
    model.remove_variables("dropped")
    model.add_constraints(power <= 40 * on, mask=mask, scaling=5.0)
    model.add_constraints(power.sum() == 50)
    model.add_objective((power * by_plant(1, 2, 3)).sum() + 7 * on.sum(), scaling=0.01)
    objectives = []
    outcome = solve(model, **OPTIONS, on_incumbent=lambda found: objectives.append(found.objective))
    assert outcome == ("ok", "optimal")
    assert model.objective.value == pytest.approx(124) == objectives[-1]
    assert power.solution.values == pytest.approx([np.nan, 40, 10], nan_ok=True)
    assert on.solution.values.tolist() == [0, 1, 1]

    workers = []
    solve(
        model, **OPTIONS, warm_start=True, on_incumbent=lambda found: workers.append(found.worker)
    )
    assert workers[0] == "start"

    model.add_constraints(on.sum() <= 1)
    assert solve(model, **OPTIONS) == ("warning", "infeasible")
    assert "solution" not in power.data


def test_logic_and_products():
    model = linopy.Model()
    on = model.add_variables(name="on", binary=True)
    power = model.add_variables(0, 10, coords=[PLANTS], name="power")
    spare = model.add_variables(4, 6, name="spare", semi_continuous=True)
    model.add_sos_constraints(power, 2, "plant")
    model.add_indicator_constraints(on, 0, power.sum() <= 3)
    profit = (power * by_plant(8, 1, 6)).sum() - (power * power).sum() - 2 * on - spare
    model.add_objective(profit, sense="max")
    # Coal 4 and gas 0.5 give 16.25, less 2 for the switch. Coal and oil are no neighbours.
    assert solve(model, **OPTIONS, target=14.25 - 1e-6)[0] == "ok"
    assert model.objective.value == pytest.approx(14.25, abs=1e-5)
    assert power.solution.values == pytest.approx([4, 0.5, 0], abs=1e-2)
    assert (on.solution.item(), spare.solution.item()) == (1, 0)


def test_no_solution_is_not_ok():
    model = linopy.Model()
    x = model.add_variables(0, 9, coords=[PLANTS], integer=True)
    model.add_constraints((x * by_plant(3, 5, 7)).sum() == 29)
    model.add_objective(x.sum())
    outcome = solve(model, **OPTIONS, workers=["pdhg"], work_limit=1)
    assert outcome == ("warning", "terminated_by_limit")


def test_an_unbounded_model_without_rows():
    model = linopy.Model()
    model.add_objective(1 * model.add_variables(integer=True))
    assert solve(model, **OPTIONS) == ("warning", "unbounded")


def test_an_error_names_the_variable():
    model = linopy.Model()
    power = model.add_variables(0, coords=[PLANTS], name="power")
    model.add_objective((power * by_plant(1, 1e25, 1)).sum())
    with pytest.raises(chap.InputError, match=r"for power\[gas\]"):
        solve(model)
