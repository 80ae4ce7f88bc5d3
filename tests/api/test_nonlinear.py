"""Searches of models with logic and products."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

import chap
from tests import nonlinear

QUADRATIC = ("objective", "rows")


def solve(model, work_limit=4e7, **options):
    return chap.solve(model, threads=1, device="cpu", work_limit=work_limit, **options)


def agrees(model, result):
    """With enumeration. Returns whether there is a proof as well."""
    optimum, sign = nonlinear.optimum(model), -1 if model.maximize else 1
    if optimum == "infeasible":
        assert result.status in ("infeasible", "unknown")
    elif optimum == "unbounded":
        assert (result.status in ("unbounded", "feasible"), result.bound) == (True, None)
    else:
        assert result.status in ("optimal", "feasible")
        assert result.objective == pytest.approx(optimum, abs=1e-4)
        assert result.bound is None or sign * result.bound <= sign * optimum + 1e-5
    return result.status not in ("feasible", "unknown")


@pytest.mark.parametrize("continuous", [0.0, 0.7])
@pytest.mark.parametrize("kind", nonlinear.LOGIC)
def test_bounded_logic_is_proven(kind, continuous):
    for seed in range(6):
        random = np.random.default_rng(seed)
        kinds = [kind, *random.choice(nonlinear.LOGIC, seed % 2)]
        model = nonlinear.random_model(random, kinds, continuous=continuous)
        assert agrees(model, solve(model)), seed


@pytest.mark.parametrize("kind", nonlinear.LOGIC)
def test_logic_without_bounds(kind):
    for seed in range(4):
        random = np.random.default_rng(seed)
        model = nonlinear.random_model(random, [kind], continuous=0.7, unbounded=0.5)
        agrees(model, solve(model))


@pytest.mark.parametrize(
    "kinds", [*itertools.product(QUADRATIC, ("rows", "indicators", "sos2", "max"))]
)
@pytest.mark.parametrize("workers", [None, ["quad-anneal"], ["quad-tabu"]])
def test_integer_products(kinds, workers):
    for seed in range(3):
        model = nonlinear.random_model(np.random.default_rng(seed), dict.fromkeys(kinds))
        agrees(model, solve(model, work_limit=1e7, workers=workers))


def test_a_guessed_big_m_proves_nothing():
    """With the switch off, x may rise to a million times y, far beyond the first guess."""
    model = chap.Model(
        [-1, 0, 0, 5],
        [[1, 0, 0, 0], [1, -1e3, 0, 0], [0, 1, -1e3, 0], [0, 0, 1, 0]],
        row_upper=[1, 0, 0, 1],
        upper=[np.inf, np.inf, np.inf, 1],
        integer=[False, False, False, True],
        indicators={0: (3, 0), 1: (3, 1), 2: (3, 1), 3: (3, 1)},
    )
    result = solve(model, work_limit=3e8)
    assert result.objective == pytest.approx(5 - 1e6)
    assert result.bound is None or result.bound <= result.objective


def test_an_incumbent_bounds_a_schedule_and_so_allows_a_proof():
    """Three tasks on one machine, with indicators, a maximum, and no upper bounds."""
    lengths, rows, indicators = [3, 5, 2], [], {}
    for pair, (a, b) in enumerate(itertools.combinations(range(3), 2)):
        for value, (before, after) in enumerate([(a, b), (b, a)]):
            indicators[len(rows)] = 4 + pair, value
            rows.append((np.eye(7)[after] - np.eye(7)[before], lengths[after]))
    model = chap.Model(
        np.eye(7)[3],
        [terms for terms, _ in rows],
        row_lower=[side for _, side in rows],
        lower=[*lengths, 0, 0, 0, 0],
        upper=[np.inf] * 4 + [1] * 3,
        integer=[False] * 4 + [True] * 3,
        indicators=indicators,
        general_constraints=[chap.GeneralConstraint("max", 3, [0, 1, 2])],
    )
    result = solve(model)
    assert (result.status, result.objective) == ("optimal", pytest.approx(10))


def portfolio(random, assets, most):
    factors = random.normal(size=(assets, 3))
    risk = factors @ factors.T + np.diag(random.uniform(0.1, 1, assets))
    ones, zeros, unit = np.ones(assets), np.zeros(assets), np.eye(assets)
    return chap.Model(
        np.append(-random.uniform(0, 1, assets), zeros),
        np.block([[ones, zeros], [zeros, ones], [unit, -unit]]),
        row_lower=[1, *[-np.inf] * (assets + 1)],
        row_upper=[1, most, *zeros],
        upper=1,
        integer=np.repeat([False, True], assets),
        quadratic_cost=np.pad(risk, (0, assets)),
    )


@pytest.mark.parametrize("workers", [None, ["quad-explore"]])
@pytest.mark.parametrize("seed", range(2))
def test_a_portfolio_of_few_assets(seed, workers):
    model = portfolio(np.random.default_rng(seed), 7, 3)
    risk, values = model.quadratic_cost.toarray(), []
    for chosen in map(list, itertools.combinations(range(7), 3)):
        cost, part = model.cost[chosen], risk[np.ix_(chosen, chosen)]
        solved = minimize(
            lambda x, cost=cost, part=part: cost @ x + x @ part @ x,
            np.full(3, 1 / 3),
            bounds=[(0, 1)] * 3,
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
            tol=1e-12,
        )
        values.append(solved.fun)
    result = solve(model, work_limit=1e7 if workers else 2e9, workers=workers)
    assert result.objective == pytest.approx(min(values), abs=2e-6)
    assert result.status == ("feasible" if workers else "optimal")


def test_a_nonconvex_row_is_solved_locally_and_not_called_optimal():
    """The largest rectangle with x + 2 y <= 4, by its area as a variable."""
    model = chap.Model(
        [0, 0, 1],
        [[1, 2, 0], [0, 0, 1]],
        row_upper=[4, 0],
        quadratic_rows={1: [[0, -1, 0], [0, 0, 0], [0, 0, 0]]},
        maximize=True,
    )
    result = solve(model)
    assert (result.status, result.objective) == ("feasible", pytest.approx(2, abs=1e-5))
    assert result.bound >= 2


def test_a_relaxation_with_a_ray_does_not_make_the_model_unbounded():
    model = chap.Model([-2000.0], lower=-np.inf, quadratic_cost=[[1.0]])
    result = solve(model)
    assert result.status in ("optimal", "feasible")
    assert result.objective == pytest.approx(-1e6)


def test_an_objective_that_is_written_as_a_row_is_searched_as_one():
    terms = np.random.default_rng(0).integers(-9, 10, (12, 12))
    plain = chap.Model(np.zeros(12), upper=1, integer=True, quadratic_cost=terms)
    model = chap.Model(
        2 * np.eye(13)[12],
        [-np.eye(13)[12]],
        row_upper=5,
        lower=[0] * 12 + [-np.inf],
        upper=[1] * 12 + [np.inf],
        integer=[True] * 12 + [False],
        quadratic_rows={0: np.pad(terms, (0, 1))},
    )
    optimum = 2 * (nonlinear.optimum(plain) - 5)
    assert solve(model, work_limit=1e7, workers=["quad-anneal"]).objective == optimum
    assert (solve(model).status, solve(model).bound) == ("optimal", optimum)


@pytest.mark.parametrize("kinds", [["sos2", "indicators"], ["objective", "max"]])
def test_a_start_is_completed_and_the_elite_is_verified(kinds):
    model = nonlinear.random_model(np.random.default_rng(0), kinds)
    start = {"x0": 1}
    with chap.Search(model, threads=1, device="cpu", work_limit=4e7, start=start) as search:
        search.offer_lp(np.zeros(len(model.cost)))
        search.wait()
    agrees(model, search.stop())
    assert search.elite()
    assert all(chap.check(model, x).valid for x in search.elite())


def test_a_work_limit_makes_a_quadratic_search_repeat():
    model = portfolio(np.random.default_rng(0), 40, 5)
    first, second = (solve(model, work_limit=2e7) for _ in range(2))
    assert first.x.tolist() == second.x.tolist()


def test_a_quadratic_worker_alone_is_refused_for_a_linear_model():
    with pytest.raises(chap.InputError, match="for quadratic models only"):
        solve(chap.Model([1.0]), workers=["quad-anneal"])


def test_a_nonconvex_model_keeps_its_guessed_rows():
    """Once its linearisation is solved, the search must not go on without the indicator."""
    model = chap.Model(
        [0, 0, 0, 1],
        [[1, 1, 0, 0], [1, 0, -1, 0]],
        row_upper=[3, 0],
        upper=[5, 5, np.inf, 1],
        lower=[0, 0, -np.inf, 0],
        integer=[False, False, False, True],
        quadratic_cost=-np.eye(4, k=1) * [0, 1, 0, 0] + np.diag([0, 0, 0.1, 0]),
        indicators={1: (3, 0)},
    )
    assert solve(model).objective == pytest.approx(-9 / 4.4, abs=1e-5)


@pytest.mark.parametrize("is_feasible", [True, False])
def test_too_many_products_leave_the_rows_to_the_linear_workers(is_feasible):
    terms = np.random.default_rng(0).integers(1, 9, (90, 90))
    side = 40 + (not is_feasible)
    model = chap.Model(
        np.zeros(90),
        [[2] * 90],
        row_lower=side,
        row_upper=side,
        upper=1,
        integer=True,
        quadratic_cost=terms,
    )
    result = solve(model, workers=["tabu", "tree"])
    assert (result.status, result.bound) == ("feasible" if is_feasible else "infeasible", None)
