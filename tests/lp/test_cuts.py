import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.heuristics.components import Components, Partition
from chap.kernels.cpu.tree.search import search
from chap.kernels.cpu.tree.state import CUTTING, new_tree
from chap.lp.cuts import CutParameters, RootCuts, rows_of, select
from fuzzing.exact import ExactModel
from fuzzing.presolving import as_model
from fuzzing.trial import random_model
from tests import reference

WORKS = "path_work", "tableau_work", "cover_work", "probing_work"


def only(work):
    probed = 200 * (work == "probing_work")
    works = {name: 400 * (name == work) for name in (*WORKS, "flow_work")}
    return CutParameters(most_probed=probed, **works)


def rounds(program, random, parameters=CutParameters()):
    """The tree at each solved root, with its cuts. The program must be one block."""
    tree, blocks = (
        new_tree(3000, len(program.cost), 30_000, random),
        Components(Partition(program)).blocks,
    )
    tree.orders.is_thorough, cuts = True, None
    while len(blocks.is_open) == 1 and (cuts is None or tree.progress.wants_cuts):
        search(tree, blocks, 10**9)
        if tree.progress.stage != CUTTING or not tree.progress.is_solved:
            return
        cuts = cuts or RootCuts(tree, random, parameters)
        yield tree, cuts
        cuts.next_round()


def cuts_at_vertices(program, random, parameters, count):
    """All that are found in the rounds for random costs, chosen or not."""
    for _ in range(count):
        other = replace(program, cost=random.normal(size=len(program.cost)))
        for tree, cuts in rounds(other, random, parameters):
            matrix, sides, _ = cuts.separate(rows_of(tree.problem)[0], tree.lp.certificate.x)
            yield from zip(matrix.toarray(), sides, strict=True)


def knapsacks(random):
    """Five binaries and one continuous variable, with whole numbers, so that ties are common."""
    matrix = random.integers(-3, 12, (3, 6)) * random.choice([1, 1, -1], (3, 1))
    matrix[1:, -1] = 0
    middle = matrix.sum(axis=1) // 2
    model = chap.Model(
        np.zeros(6), matrix, row_lower=middle - random.choice([4, np.inf], 3), row_upper=middle,
        upper=1, integer=[1, 1, 1, 1, 1, 0],
    )  # fmt: skip
    return reference.space_of(model).program


def awkward(random):
    """Three integers and one continuous variable, with decimals that float64 must round."""
    sizes = 10.0 ** random.integers(-1, 4, (3, 4))
    matrix = sizes * random.integers(-9, 10, (3, 4)) / random.choice([1, 3, 10], (3, 4))
    matrix[0, 1:3] = 0  # a variable bound
    lower = random.integers(-3, 2, 4) * [1, 1, 1, 0.1]
    upper = lower + random.integers(1, 4, 4)
    activity = matrix @ random.uniform(lower, upper)
    model = chap.Model(
        np.zeros(4), matrix, row_lower=activity - random.choice([0.7, 30, np.inf], 3),
        row_upper=activity.round(1) + 0.1, lower=lower, upper=upper, integer=[1, 1, 1, 0],
    )  # fmt: skip
    return reference.space_of(model).program


def exact_vertices(program):
    """For each integer point, the ends of the continuous variable's interval."""
    *boxes, last = zip(program.lower, program.upper, strict=True)
    for z in itertools.product(*(range(int(low), int(high) + 1) for low, high in boxes)):
        (least, most), holds = map(Fraction, last), True
        sides = np.r_[program.row_upper, -program.row_lower]
        dense = program.matrix.toarray()
        for row, side in zip(np.vstack([dense, -dense]), sides, strict=True):
            if side < np.inf:
                room = Fraction(side) - dot(row[:-1], z)
                holds &= row[-1] != 0 or room >= 0
                most = min(most, room / Fraction(row[-1])) if row[-1] > 0 else most
                least = max(least, room / Fraction(row[-1])) if row[-1] < 0 else least
        yield from [(*z, least), (*z, most)] if holds and least <= most else []


def dot(row, point):
    return sum(Fraction(a) * value for a, value in zip(row, point, strict=True))


@pytest.mark.parametrize("work", WORKS)
def test_no_cut_loses_a_solution_in_rational_arithmetic(work):
    checked = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        program = (awkward if seed % 2 else knapsacks)(random)
        vertices = list(exact_vertices(program))
        for row, side in cuts_at_vertices(program, random, only(work), count=3):
            assert all(dot(row, vertex) <= Fraction(side) for vertex in vertices), seed
            checked += bool(vertices)
    assert checked > 30


@pytest.mark.parametrize(
    ("kind", "work", "seeds"), [("fixed_charge", "flow_work", 80), ("packing", "probing_work", 150)]
)
def test_no_solution_passes_a_path_or_a_lifted_clique(kind, work, seeds):
    checked = 0
    for seed in range(seeds):
        program = reference.space_of(random_model(kind, seed)[0]).program
        random = np.random.default_rng(seed)
        cuts = {(*row, side) for row, side in cuts_at_vertices(program, random, only(work), 2)}
        for *row, side in cuts:
            least = ExactModel(as_model(replace(program, cost=-np.array(row)))).enumerated()
            assert least is None or -least <= Fraction(side), seed
            checked += least is not None
    assert checked > 15


def test_a_clique_is_lifted_to_the_literals_that_the_vertex_leaves_out():
    pairs = [np.eye(6)[i] + np.eye(6)[j] for i, j in itertools.combinations(range(6), 2)]
    model = chap.Model([-1, -1, -1, 1, 1, 1], pairs, row_upper=1, upper=1, integer=True)
    program, random = reference.space_of(model).program, np.random.default_rng(0)
    tree, cuts = next(rounds(program, random, only("probing_work")))
    matrix, sides, _ = cuts.separate(rows_of(tree.problem)[0], tree.lp.certificate.x)
    assert (matrix.toarray().tolist(), sides.tolist()) == ([[1] * 6], [1])


def root_bounds(model, parameters=CutParameters()):
    program, random = reference.space_of(model).program, np.random.default_rng(0)
    return [float(tree.progress.proven) for tree, _ in rounds(program, random, parameters)]


@pytest.mark.parametrize(
    ("work", "rows", "sides", "optimum"),
    [
        ("probing_work", [[1, 1, 0], [0, 1, 1], [1, 0, 1]], 1, 1),  # a clique
        ("tableau_work", [[1, 1, 0], [0, 1, 1], [1, 0, 1]], 1, 1),
        ("cover_work", [[5, 6, 7, 8]], 17, 2),
    ],
)
def test_each_kind_closes_its_textbook_case(work, rows, sides, optimum):
    model = chap.Model(-np.ones(len(rows[0])), rows, row_upper=sides, upper=1, integer=True)
    first, *_, last = root_bounds(model, only(work))
    assert first < -optimum - 0.4
    assert last == pytest.approx(-optimum)


def lot_sizing(demand, setup, big_m):
    """For each period a set-up, what is made, and what is kept."""
    periods = len(demand)
    one, none = np.eye(periods), np.zeros((periods, periods))
    balance = np.hstack([none, one, np.eye(periods, k=-1) - one])
    return chap.Model(
        np.r_[np.full(periods, setup), np.zeros(periods), np.ones(periods)],
        np.vstack([balance, np.hstack([-big_m * one, one, none])]),
        row_lower=np.r_[demand, np.full(periods, -np.inf)],
        row_upper=np.r_[demand, np.zeros(periods)],
        upper=np.r_[np.ones(periods), np.full(2 * periods, np.inf)],
        integer=np.arange(3 * periods) < periods,
    )


@pytest.mark.parametrize("big_m", [1e3, 1e6])
def test_rounds_of_cuts_close_the_gap_of_lot_sizing(big_m):
    model = lot_sizing(np.random.default_rng(0).integers(20, 130, 8), 200, big_m)
    bounds, optimum = root_bounds(model), reference.highs_optimum(reference.space_of(model).program)
    assert bounds[0] < optimum / 3
    assert 0.98 * optimum < max(bounds) <= optimum + 1e-5


@pytest.mark.parametrize("big_m", [1e4, 1e7])
def test_path_inequalities_alone_describe_lot_sizing(big_m):
    model = lot_sizing(np.random.default_rng(0).integers(20, 130, 30), 500, big_m)
    optimum = reference.highs_optimum(reference.space_of(model).program)
    assert max(root_bounds(model, only("flow_work"))) == pytest.approx(optimum, rel=5e-3)


def test_selection_drops_parallel_and_satisfied_cuts():
    matrix = sp.csr_array([[1.0, 1, 0], [40, 41, 0], [0, 0, 1], [1, 0, -1]])
    chosen, sides = select(matrix, np.array([1.5, 41, 0.5, 5]), np.ones(3), 99, CutParameters())
    assert (chosen.toarray() / sides[:, None]).tolist() == [[40 / 41, 1, 0], [0, 0, 2]]


@pytest.mark.parametrize("seed", range(5))
def test_the_chosen_cuts_are_those_of_a_plain_greedy_choice(seed):
    random, room, expected = np.random.default_rng(seed), 25, []
    rows = random.random((40, 6)) * (random.random((40, 6)) < 0.6)
    rows = rows[rows.any(axis=1)]
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    parameters = CutParameters(most_cuts=6 + seed)
    chosen, _ = select(sp.csr_array(rows), np.zeros(len(rows)), np.arange(1.0, 7), room, parameters)
    for cut in sorted(unit, key=lambda cut: -cut @ np.arange(1, 7)):
        is_new = all(cut @ other <= parameters.most_parallelism for other in expected)
        if is_new and np.count_nonzero(cut) <= room and len(expected) < parameters.most_cuts:
            expected.append(cut)
            room -= np.count_nonzero(cut)
    chosen = chosen.toarray()
    assert chosen / np.linalg.norm(chosen, axis=1, keepdims=True) == pytest.approx(
        np.array(expected)
    )
