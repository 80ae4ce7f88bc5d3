"""SCIP, HiGHS and Gurobi, each with CHAP attached."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

import chap
from chap.plugins._search_process import SearchProcess
from tests import reference
from tests.plugins.drivers import Gurobi, Highs, Scip

OPTIONS = {"threads": 1, "device": "cpu"}


@pytest.fixture(params=[Scip, Highs, Gurobi])
def host_of(request):
    return request.param


@pytest.fixture(autouse=True)
def no_process_outlives_the_solve():
    chap.warmup("cpu")
    yield
    await_no_child()


def await_no_child():
    for _ in range(3000):
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return
        time.sleep(0.01)
    pytest.fail("a child process is left")


@pytest.fixture(autouse=True)
def chap_does_not_fail(caplog, request):
    yield
    assert bool(caplog.get_records("call")) == ("failure" in request.node.name)


def knapsack(maximize):
    """Hard enough that the root node does not solve it."""
    random, sign = np.random.default_rng(1), 1 if maximize else -1
    weights = random.integers(20, 100, (5, 24))
    return chap.Model(
        sign * (weights.sum(axis=0) + random.integers(50, size=24)),
        weights,
        row_upper=weights.sum(axis=1) // 2,
        upper=1,
        integer=True,
        offset=1000,
        maximize=maximize,
    )


def optimum(model):
    program = reference.space_of(model).program
    return (-1 if model.maximize else 1) * reference.highs_optimum(program) + model.offset


@pytest.mark.parametrize("maximize", [False, True])
def test_the_host_takes_a_solution_that_it_would_not_have_found(host_of, maximize):
    model = knapsack(maximize)
    alone, accompanied, seen = host_of(model), host_of(model), []
    for host in (alone, accompanied):
        host.cripple()
    accompanied.attach(**OPTIONS, workers=["tabu"])
    accompanied.watch(seen)
    assert alone.solve() != pytest.approx(optimum(model))
    assert accompanied.solve() == pytest.approx(optimum(model))
    assert seen


@pytest.fixture
def found_late(monkeypatch):
    """The host gets nothing while it solves, and CHAP uses up its work before the host ends."""
    last = SearchProcess.last

    def patiently(search, objective):
        while search._call("keeps_lead", np.inf):
            pass
        return last(search, objective)

    monkeypatch.setattr(SearchProcess, "poll", lambda _: None)
    monkeypatch.setattr(SearchProcess, "last", patiently)
    return OPTIONS | {"lead": 0, "workers": ["tabu"], "work_limit": 3e7}


@pytest.mark.parametrize(("host_of", "maximize"), [(Scip, True), (Highs, False), (Gurobi, False)])
def test_the_host_ends_with_a_solution_that_came_too_late_for_it(host_of, maximize, found_late):
    model = knapsack(maximize)
    alone, accompanied = host_of(model), host_of(model)
    for host in (alone, accompanied):
        host.cripple()
        if host_of is Highs:
            host.host.setOptionValue("mip_max_nodes", 1)  # which gives it a bound
            host.host.setOptionValue("mip_heuristic_effort", 0.0)
            for name in ("rins", "rens", "root_reduced_cost"):
                host.host.setOptionValue(f"mip_heuristic_run_{name}", False)
    accompanied.attach(**found_late)
    assert alone.solve() != pytest.approx(optimum(model))
    objective = accompanied.solve()
    (status, bound), x = accompanied.report(), accompanied.values()
    assert objective == pytest.approx(optimum(model))
    assert chap.check(model, x, objective).valid
    assert (status, bound) == (alone.report()[0], pytest.approx(alone.report()[1], rel=1e-2))
    assert sys.gettrace() is None


def test_highs_reports_its_own_solve_until_the_model_changes(found_late):
    host = Highs(knapsack(maximize=True))
    highs, statuses = host.host, host.package.HighsModelStatus
    highs.setOptionValue("mip_rel_gap", 10.0)
    host.attach(**found_late)
    objective, info = host.solve(), highs.getInfo()
    assert objective == pytest.approx(optimum(knapsack(maximize=True)))
    assert highs.getModelStatus() == statuses.kOptimal
    assert highs.getInfoValue("mip_gap")[1] == pytest.approx(info.mip_dual_bound / objective - 1)
    assert (highs.getOptionValue("presolve")[1], highs.getOptionValue("time_limit")[1]) == (
        "choose",
        np.inf,
    )
    highs.changeColCost(0, 1e4)
    assert highs.getModelStatus() == statuses.kNotset


def test_highs_keeps_its_own_solution_if_it_rejects_the_last(monkeypatch):
    alone, accompanied = hosts = [Highs(knapsack(maximize=True)) for _ in range(2)]
    for host in hosts:
        host.host.setOptionValue("mip_rel_gap", 10.0)
    monkeypatch.setattr(SearchProcess, "poll", lambda _: None)
    monkeypatch.setattr(SearchProcess, "last", lambda *_: np.ones(24))
    accompanied.attach(**OPTIONS, lead=0)
    assert (accompanied.solve(), accompanied.report()) == (alone.solve(), alone.report())


@pytest.mark.parametrize("host_of", [Scip, Highs])
def test_the_host_gets_each_solution_of_the_lead(host_of, monkeypatch):
    model, seen = knapsack(maximize=True), []
    points = [1.0 * (np.arange(24) < count) for count in (1, 2, 3)]
    monkeypatch.setattr(SearchProcess, "lead", lambda _: iter(points))
    host = host_of(model)
    host.cripple()
    host.attach(**OPTIONS, workers=["pdhg"])
    if host_of is Scip:
        host.host.attachEventHandlerCallback(
            lambda scip, _: seen.append(scip.getSolObjVal(scip.getBestSol())),
            [host.package.SCIP_EVENTTYPE.BESTSOLFOUND],
        )
    else:
        host.host.cbMipImprovingSolution.subscribe(
            lambda event: seen.append(event.data_out.objective_function_value)
        )
    host.solve()
    assert seen[:3] == pytest.approx([1000 + model.cost @ x for x in points])


def test_highs_can_be_interrupted_in_the_lead():
    host = Highs(knapsack(maximize=True))
    host.host.cbMipInterrupt.subscribe(lambda event: event.interrupt())
    host.attach(**OPTIONS, workers=["tabu"], lead=np.inf)
    assert host.solve() >= 1000
    assert host.report()[0] == host.package.HighsModelStatus.kInterrupt


@pytest.mark.parametrize("is_rejected", [False, True])
def test_gurobi_stopped_before_its_first_node(is_rejected, found_late, tmp_path):
    model = knapsack(maximize=True)
    host = Gurobi(model)
    from gurobipy import GRB

    def callback(gurobi, where):
        if where == GRB.Callback.PRESOLVE:
            gurobi.terminate()
        is_judged = where == GRB.Callback.MIPSOL and is_rejected
        if is_judged and gurobi.cbGetSolution(host.x).sum() > 1.5:
            gurobi.cbLazy(host.x.sum().item() <= 1)

    start = 1.0 * (np.arange(24) < 1)
    host.give_start(start)
    host.host.Params.LazyConstraints, host.host.Params.Heuristics, host.callback = 1, 0, callback
    host.attach(**found_late)
    expected = 1000 + model.cost[0] if is_rejected else optimum(model)
    assert host.solve() == pytest.approx(expected)
    host.host.write(str(tmp_path / "plan.sol"))  # which updates the model
    assert (host.host.Status, host.host.ObjVal) == (GRB.INTERRUPTED, pytest.approx(expected))
    assert (host.x.Start == start).all()


def test_scip_under_a_debugger():
    def tracer(*_):
        return None

    host = Scip(knapsack(maximize=True))
    host.cripple()
    host.attach(**OPTIONS, workers=["tabu"], work_limit=3e7)
    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        objective, after = host.solve(), sys.gettrace()
    finally:
        sys.settrace(before)
    assert (objective, after) == (pytest.approx(optimum(knapsack(maximize=True))), tracer)


@pytest.fixture
def delivered(monkeypatch):
    """The points that CHAP's process was sent, by method. A refusal would be logged."""
    ask, points = SearchProcess._call, {"offer": [], "offer_lp": []}

    def recording(search, method, *arguments):
        points.get(method, []).extend(arguments)
        return ask(search, method, *arguments)

    monkeypatch.setattr(SearchProcess, "_call", recording)
    return points


def test_the_hosts_solutions_and_lp_points_reach_chap(host_of, delivered):
    model = knapsack(maximize=True)
    host = host_of(model)
    host.attach(**OPTIONS, workers=["pdhg"], lead=0)
    assert host.solve() == pytest.approx(optimum(model))
    assert delivered["offer"]
    assert all(chap.check(model, x).valid for x in delivered["offer"])
    if host_of is not Highs:  # which shows none
        relaxed = chap.Model(model.cost, model.matrix, row_upper=model.row_upper, upper=1)
        assert all(chap.check(relaxed, x).valid for x in delivered["offer_lp"])
        assert any(not chap.check(model, x).valid for x in delivered["offer_lp"])


def test_the_users_start_is_kept(host_of):
    model = knapsack(maximize=False)
    start = chap.solve(model, **OPTIONS, workers=["tabu"], work_limit=3e7)
    host = host_of(model)
    host.cripple()
    host.attach(**OPTIONS, workers=["fpr"], work_limit=1e5)
    host.give_start(start.x)
    assert host.solve() <= start.objective + 1e-6


def test_an_infeasible_model(host_of):
    host = host_of(chap.Model([1, 1], [[2, 4]], row_lower=7, row_upper=7, upper=9, integer=True))
    host.attach(**OPTIONS)
    assert host.solve() is None


def test_the_host_has_the_last_word_on_what_chap_cannot_see(host_of):
    """x0 must be 0 or at least 9. Without that, x0 = 4 is best."""
    host = host_of(chap.Model([1, 5], [[1, 1]], row_lower=4, upper=20, integer=True))
    host.forbid_small(0)
    host.attach(**OPTIONS)
    assert host.solve() == pytest.approx(9)


def test_a_bad_option_is_refused_at_once(host_of):
    host = host_of(knapsack(maximize=False))
    with pytest.raises(chap.InputError, match="threads must be"):
        host.attach(threads=0)
    with pytest.raises(TypeError, match="thread"):
        host.attach(thread=2)


def test_scips_knapsack_constraints_are_seen():
    host = Scip(chap.Model([5, 4, 3], upper=1, integer=True, maximize=True))
    for variable in host.x:
        host.host.chgVarType(variable, "B")
    host.host.addConsKnapsack(host.x, [4, 3, 2], 5)
    from chap.plugins._scip_model import Translation

    seen = Translation(host.host).model
    assert (seen.matrix.toarray().tolist(), seen.row_upper.tolist()) == ([[4, 3, 2]], [5])


def test_a_second_solve_gets_a_search_of_its_own(host_of, monkeypatch):
    begin, offsets = SearchProcess.begin, []

    def recording(search, model, *arguments):
        offsets.append(model.offset)
        return begin(search, model, *arguments)

    monkeypatch.setattr(SearchProcess, "begin", recording)
    model = knapsack(maximize=True)
    host = host_of(model)
    host.attach(**OPTIONS, lead=0.1)
    host.solve()
    host.add_to_objective(7)
    assert host.solve() == pytest.approx(optimum(model) + 7)
    assert offsets == [1000, 1007]


@pytest.mark.parametrize("place", ["MIP", "MIPNODE"])
def test_gurobi_gets_the_users_solution_as_well_as_chaps(place, monkeypatch):
    host = Gurobi(knapsack(maximize=True))
    from gurobipy import GRB

    variables, seen, sent = host.x.tolist(), [], []
    users, chaps = np.arange(24) < 2, np.arange(24) < 4

    def callback(model, where):
        if where == getattr(GRB.Callback, place) and not sent:
            sent.append(model.cbSetSolution(variables, users.astype(float).tolist()))
        if where == GRB.Callback.MIPSOL:
            seen.append(round(sum(model.cbGetSolution(variables))))

    news = [chaps.astype(float)]  # in the very callback in which the user sets one
    monkeypatch.setattr(SearchProcess, "poll", lambda _: news.pop() if sent and news else None)
    host.cripple()
    host.attach(**OPTIONS, lead=0)
    host.callback = callback
    host.solve()
    assert seen[:2] == [2, 4]


def test_highs_gets_the_solution_of_the_users_callback(monkeypatch):
    host, seen, sent = Highs(knapsack(maximize=True)), [], []

    def give(event):
        if not sent:
            sent.append(event.data_in.setSolution((np.arange(24) < 2).astype(float)))

    monkeypatch.setattr(
        SearchProcess, "poll", lambda _: 1.0 * (np.arange(24) < 4) if sent else None
    )
    host.cripple()
    host.host.setOptionValue("mip_max_nodes", 1)
    host.host.cbMipUserSolution.subscribe(
        lambda event: seen.append(event.data_out.mip_primal_bound)
    )
    host.host.cbMipUserSolution.subscribe(give)
    host.attach(**OPTIONS, lead=0)
    host.solve()
    assert seen[1] == pytest.approx(1000 + knapsack(maximize=True).cost[:2].sum())


@pytest.mark.parametrize("kind", ["kSemiContinuous", "kSemiInteger"])
def test_highs_with_semicontinuous_variables(kind):
    alone, accompanied, crippled = hosts = [Highs(knapsack(maximize=True)) for _ in range(3)]
    for host in hosts:
        for j in range(5):
            host.host.changeColIntegrality(j, getattr(host.package.HighsVarType, kind))
            host.host.changeColBounds(j, 0.5, 1)
    accompanied.attach(**OPTIONS, lead=0)
    assert accompanied.solve() == pytest.approx(alone.solve(), rel=1e-4)
    crippled.cripple()
    crippled.attach(**OPTIONS, lead=60, work_limit=1e7)
    assert crippled.solve() > 1000


def test_nothing_outlives_scips_presolve():
    model = knapsack(maximize=True)
    host = Scip(model)
    host.attach(**OPTIONS, workers=["tabu"], lead=0.1)
    host.host.presolve()
    assert host.host.getStatus() == "unknown"
    await_no_child()
    assert host.solve() == pytest.approx(optimum(model))


def test_a_failure_of_chaps_process_is_a_warning(host_of, monkeypatch):
    popen, processes = subprocess.Popen, []

    def recording(*arguments, **options):
        processes.append(popen(*arguments, **options))
        return processes[-1]

    model = knapsack(maximize=True)
    host = host_of(model)
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", recording)
        host.attach(**OPTIONS)
    processes[-1].kill()
    with pytest.warns(RuntimeWarning, match="CHAP failed, .* its process ended"):
        assert host.solve() == pytest.approx(optimum(model))


def test_a_failure_to_translate_names_the_variable():
    host = Gurobi(chap.Model([1, 1], [[1, 1]], row_lower=1, integer=True))
    host.x[1].VarName, host.x[1].Obj = "overtime", 1e25
    host.attach(**OPTIONS)
    with pytest.warns(RuntimeWarning, match="1e20 or more, for overtime"):
        assert host.solve() == pytest.approx(1)


def test_a_failure_inside_the_search_is_passed_on(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import logging, chap\n"
        "chap.Search.offer = lambda *_: logging.getLogger('chap').warning('%s failed', 'tabu')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    search = SearchProcess(0, OPTIONS)
    with pytest.warns(RuntimeWarning, match="CHAP: tabu failed"):
        search.begin(knapsack(maximize=True), 60, np.full(24, np.nan))
    search.end()
