import math

import numpy as np
import pytest

import chap
from chap.heuristics.lns.cutting import CuttingParameters, CuttingSolver
from chap.heuristics.lns.subsolvers import Request, program_of
from tests import reference


def solved(model, cutoff=math.inf, known=None, wants_one=False):
    """Whether it closed the model, the points that it offered, and the program."""
    context, offers = reference.context_of(model), []
    program = program_of(context.space.boxed)
    request = Request(program, cutoff, known, wants_one, work=1e9)
    solver = CuttingSolver(context, CuttingParameters())
    is_closed = reference.finish(solver.solve(request, offers.append))
    assert all(map(context.space.is_feasible, offers))
    return is_closed, offers, program


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("seed", range(12))
def test_it_closes_a_subproblem_at_its_optimum(seed, blocks):
    model = reference.side_by_side(reference.random_model(np.random.default_rng(seed)), blocks)
    is_closed, first, program = solved(model, wants_one=True)
    assert (is_closed, len(first)) == (True, 1)
    is_closed, better, _ = solved(model, cutoff=program.cost @ first[0] - 1e-4, known=first[0])
    best = min(program.cost @ x for x in first + better)
    assert is_closed
    assert best == pytest.approx(reference.highs_optimum(program), abs=1e-3)


def test_twins_become_one_row():
    rows = {"row_lower": [1, 2, -np.inf], "row_upper": [1, 5, 4]}
    model = chap.Model([1, 1], [[1, 2], [3, 1], [1, 1]], **rows, upper=9, integer=True)
    program = program_of(reference.space_of(model).boxed)
    assert program.matrix.toarray().tolist() == [[1, 2], [3, 1], [1, 1]]
    assert [program.row_lower.tolist(), program.row_upper.tolist()] == list(rows.values())
