import os
import signal
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import chap
from chap.lp.highs.process import HighsLauncher
from chap.lp.relaxation import Relaxation, RelaxationParameters
from chap.portfolio.clock import Clock
from chap.portfolio.ending import end_at_vertex
from chap.portfolio.outcome import Outcome
from chap.presolve.formulation import Formulation
from chap.presolve.program import LinearProgram
from chap.runtime.child import Child
from tests import reference

BY_HIGHS = RelaxationParameters(largest_cold=0, largest_warm=0)


@pytest.fixture
def highs(launcher):
    with closing(launcher.launch()) as process:
        yield process


@pytest.mark.parametrize("method", ["dual", "primal", "interior"])
def test_changes_reach_the_lp(highs, method):
    random = np.random.default_rng(1)
    program = LinearProgram.of(reference.random_model(random))
    lp = Relaxation(highs, program, BY_HIGHS)
    for _ in range(4):
        point = reference.finish(lp.solve(method, extras=("certificate", "basis")))
        rows = LinearConstraint(program.matrix, lp.row_lower, lp.row_upper)
        expected = milp(lp.cost, bounds=Bounds(lp.lower, lp.upper), constraints=rows)
        assert point.is_optimal_vertex
        assert lp.cost @ point.x == pytest.approx(expected.fun)
        assert point.reduced_costs == pytest.approx(lp.cost - program.matrix.T @ point.duals)
        lp.cost, lp.basis = random.normal(size=len(lp.cost)), point.basis
        lp.upper, lp.row_lower = (
            program.upper + random.random(),
            program.row_lower - random.random(),
        )


def test_an_unfinished_solve_leaves_a_point(highs, examples):
    lp = Relaxation(highs, LinearProgram.of(chap.read_model(examples / "set_cover.lp")), BY_HIGHS)
    point = reference.finish(lp.solve(iterations=40, extras=("certificate",)))
    assert (point.status, len(point.x), len(point.duals)) == ("unfinished", 200, 400)


def chained():
    """x0 = x1 = x2, and five more binaries in a knapsack with them."""
    rows = [[1, -1, 0, 0, 0, 0, 0, 0], [0, 1, -1, 0, 0, 0, 0, 0], [3, 4, 5, 6, 7, 8, 9, 11]]
    rows.append([5, 1, 1, 9, 4, 7, 3, 2])
    sides = {"row_lower": [0, 0, -np.inf, -np.inf], "row_upper": [0, 0, 29, 17]}
    cost = [3, 4, 6, 7, 6, 9, 8, 10]
    return chap.Model(cost, rows, **sides, upper=1, integer=True, offset=7, maximize=True)


def test_closing_the_launcher_ends_even_a_paused_process():
    launcher = HighsLauncher(repeatable=False)
    with closing(launcher.launch()) as process:
        reference.finish(process.call("load", LinearProgram.of(chained()).for_highs(relaxed=True)))
        os.kill(process.pid, signal.SIGSTOP)
        launcher.close()
        with pytest.raises(ProcessLookupError):
            os.kill(process.pid, 0)


def test_the_server_starts_once_and_only_when_it_is_needed(monkeypatch):
    children = Mock(wraps=Child)
    monkeypatch.setattr("chap.lp.highs.process.Child", children)
    model = chap.Model([-1, -2], [[1, 1]], row_upper=1.5, upper=1, integer=[True, False])
    outcome = Outcome(model, Clock())
    outcome.submit(np.array([1.0, 0.25]), "test")
    with closing(HighsLauncher(repeatable=False)) as launcher:
        end_at_vertex(outcome, Formulation.of_linear_parts(model), launcher, np.inf)
        assert (outcome.best.x.tolist(), children.call_count) == ([1.0, 0.5], 0)
        launcher.start()
        launcher.start()
    launcher.start()
    assert children.call_count == 1
