"""Each formulation holds every solution at its cost, and an exact one holds no others."""

import itertools

import numpy as np
import pytest

import chap
from chap.presolve.program import cost_factor
from chap.presolve.quadratic_space import QuadraticSpace
from chap.presolve.reformulation.covers import around, draw_cover
from chap.presolve.reformulation.linearisation import Linearisation
from chap.presolve.reformulation.logic import reformulate
from chap.presolve.reformulation.recognition import recognise_products
from chap.presolve.space import SearchSpace
from tests import nonlinear


def assert_holds(space, model, x, objective):
    point = space.guess(x)
    assert space.is_feasible(point)
    value = space.objective(point) + space.program.offset
    assert value == pytest.approx(cost_factor(model) * (objective - model.offset))
    assert chap.check(model, space.lift(point)[: len(x)]).valid


@pytest.mark.parametrize("kind", nonlinear.LOGIC)
@pytest.mark.parametrize("seed", range(4))
def test_solutions_pass_through_the_stack(kind, seed):
    random = np.random.default_rng(seed)
    model = nonlinear.random_model(random, [kind, "objective", "rows"])
    points, is_solution, objective = nonlinear.solutions(model)
    quadratic = reformulate(model, 100.0)
    linearisation = Linearisation(quadratic)
    linearisation.add_tangents(random.normal(size=len(quadratic.program.cost)))
    linear = linearisation.formulation()
    for at in random.permutation(np.flatnonzero(is_solution))[:10]:
        cover = draw_cover(quadratic.products, len(quadratic.program.cost), random)
        assert (cover[quadratic.products.first] | cover[quadratic.products.second]).all()
        near = around(quadratic, quadratic.extend(points[at]), cover, random.choice([0, 0.1]))
        assert not near.allows_proofs
        spaces = (SearchSpace(each.program, each) for each in (linear, near))
        for space in (QuadraticSpace(quadratic), *spaces):
            assert_holds(space, model, points[at], objective[at])


def test_a_big_m_comes_from_rows_or_a_cutoff_or_else_is_a_guess():
    def switched(cost, most):
        return chap.Model(
            [cost, 0, 0],
            [[1, 0, 0], [2, 1, 0]],
            row_upper=[3, most],
            upper=[np.inf, np.inf, 1],
            integer=[False, False, True],
            indicators={0: (2, 1)},
        )

    cases = (switched(0, 20), np.inf), (switched(2, np.inf), 16.0), (switched(0, np.inf), 16.0)
    formulations = [reformulate(model, 100.0, cutoff) for model, cutoff in cases]
    assert [(f.largest_m, f.allows_proofs) for f in formulations] == [
        (7, True),
        (5, True),
        (97, False),
    ]


@pytest.mark.parametrize(("cost", "binaries"), [(1, 0), (-1, 2)])
def test_a_maximum_needs_binaries_only_if_it_is_pushed_up(cost, binaries):
    largest = chap.GeneralConstraint("max", 2, [0, 1])
    model = chap.Model([0, 0, cost], upper=9, general_constraints=[largest])
    assert reformulate(model, 100.0).program.integer.sum() == binaries


GADGETS = (  # the rows over (a, b, y), and their upper sides
    ([[-1, 0, 1], [0, -1, 1], [1, 1, -1]], [0, 0, 1]),
    ([[-1, -1, 2]], [0]),
    ([[1, 1, -1]], [1]),
    ([[-1, -1, 1], [1, 1, 1]], [0, 2]),
    ([[1, -1, -1], [-1, 1, -1]], [0, 0]),
)


def linearised(random, factors=4):
    """A y for each pair, and one row over all factors."""
    pairs = list(itertools.combinations(range(factors), 2))
    rows, sides = [np.arange(factors + len(pairs)) < factors], [factors - 1]
    for y, pair in enumerate(pairs, factors):
        gadget, upper = GADGETS[random.integers(len(GADGETS))]
        rows += list(np.array(gadget) @ np.eye(len(rows[0]))[[*pair, y]])
        sides += upper
    cost = random.choice([-5, -2, 1, 4], len(rows[0]))
    return chap.Model(
        cost, rows, row_upper=sides, upper=1, integer=True, maximize=random.random() < 0.5
    )


@pytest.mark.parametrize("seed", range(6))
def test_products_that_were_linearised_by_hand_are_recognised(seed):
    model = linearised(np.random.default_rng(seed))
    space, sign = QuadraticSpace(recognise_products(model)), cost_factor(model)
    assert (space.size, space.program.matrix.shape[0]) == (4, 1)
    points, is_solution, objective = nonlinear.solutions(model)
    for factors in np.unique(points[is_solution, :4], axis=0):
        least = (sign * objective)[is_solution & (points[:, :4] == factors).all(axis=1)].min()
        assert space.objective(factors) + space.program.offset == least
        verdict = chap.check(model, space.lift(factors))
        assert (verdict.valid, sign * verdict.objective) == (True, least)
    result = chap.solve(model, threads=1, work_limit=1e7, workers=["quad-anneal"])
    assert result.objective == nonlinear.optimum(model)
