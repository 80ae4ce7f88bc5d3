import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import chap
from chap.heuristics.tree import worker
from chap.heuristics.tree.branch_and_cut import BranchAndCutParameters
from chap.heuristics.tree.pace import Pace, Reading
from chap.heuristics.tree.remainder import Remainder, RestartParameters
from chap.kernels.cpu.lp.simplex import BASIC
from chap.kernels.cpu.tree.nodes import NodeParameters
from chap.kernels.cpu.tree.state import TreeParameters
from chap.portfolio.pool import Pool
from chap.portfolio.rewards import Rewards
from chap.portfolio.worker import IDLE
from fuzzing.trial import ShortSlices
from tests import reference
from tests.lp.test_cuts import lot_sizing

USUAL = BranchAndCutParameters()
VARIANTS = {
    "usual": USUAL,
    "with cuts": replace(USUAL, first_pass_nonzeros=0, second_pass=1),
    "short of memory": replace(USUAL, tree=TreeParameters(NodeParameters(most_nodes=4))),
    "with restarts": replace(USUAL, restarts=RestartParameters(least_fixed=0, least_work=0)),
}


def outcome_of(model, parameters=USUAL):
    context = reference.context_of(model)
    if not parameters.restarts.least_work:
        context = ShortSlices(**vars(context))
    reference.finish(worker.run(context, parameters))
    return context.pool.outcome


def joined(models):
    """With the columns shuffled, so that the blocks must be found."""
    parts = {
        name: np.concatenate([getattr(model, name) for model in models])
        for name in ("cost", "lower", "upper", "integer", "row_lower", "row_upper")
    }
    order = np.random.default_rng(0).permutation(len(parts["cost"]))
    parts = {name: part if "row" in name else part[order] for name, part in parts.items()}
    matrix = sp.block_diag([model.matrix for model in models], "csr")[:, order]
    return chap.Model(matrix=matrix, **parts)


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_agrees_with_highs(variant):
    statuses = set()
    for seed in range(20):
        model = reference.random_model(
            np.random.default_rng(seed), 14 + seed, 12, 6, 4, seed % 3 > 0
        )
        outcome = outcome_of(model, VARIANTS[variant])
        optimum = reference.highs_optimum(reference.space_of(model).program)
        assert outcome.status() == ("infeasible" if optimum is None else "optimal"), seed
        assert optimum is None or outcome.value == pytest.approx(optimum, abs=1e-4), seed
        statuses.add(outcome.status())
    assert len(statuses) == 2


@pytest.mark.parametrize("variant", VARIANTS)
def test_independent_blocks_add_up(variant):
    random = np.random.default_rng(0)
    models = [joined([reference.random_model(random)]) for _ in range(60)]
    total = sum(reference.highs_optimum(reference.space_of(model).program) for model in models)
    outcome = outcome_of(joined(models), VARIANTS[variant])
    assert (outcome.status(), outcome.value) == ("optimal", pytest.approx(total, abs=1e-3))


def knapsack(seed, items=25):
    weights = np.random.default_rng(seed).integers(1, 100, (3, items))
    room = weights.sum(axis=1) // 2
    return chap.Model(
        -weights[0] - weights[1, ::-1], weights, row_upper=room, upper=1, integer=True
    )


@pytest.mark.parametrize("lifts", [True, False])
def test_restarts_shrink_the_model_and_keep_the_proof(monkeypatch, lifts):
    within, widths = Remainder.within, []

    def watched(*arguments):
        remainder = yield from within(*arguments)
        widths.append(len(remainder.program.cost) if remainder.program else 0)
        return remainder if lifts else replace(remainder, lift=lambda _: np.ones(25))

    monkeypatch.setattr(Remainder, "within", watched)
    for model in map(knapsack, range(5)):
        outcome = outcome_of(model, VARIANTS["with restarts"])
        optimum = reference.highs_optimum(reference.space_of(model).program)
        assert (outcome.status(), outcome.value) == ("optimal", pytest.approx(optimum))
    assert len(widths) >= 5
    assert max(widths) < 25


def test_the_original_space_rests_while_a_presolved_one_has_a_tree():
    original = ShortSlices(**vars(reference.context_of(knapsack(0))))
    pool = Pool(original.space, original.pool.outcome, Rewards(1), on_exhaustion=lambda: None)
    behind, ahead = (worker.run(c, USUAL) for c in (original, replace(original, pool=pool)))
    assert IDLE not in (next(behind), next(ahead))
    assert next(behind) == IDLE
    ahead.close()
    assert next(behind) != IDLE


@pytest.mark.parametrize(
    ("gap", "effort", "goes_ahead"), [(0.01, 1.0, True), (0.2, 1.0, False), (0.01, 4.5, False)]
)
def test_a_small_gap_earns_part_of_a_stall_though_the_bound_stands_still(gap, effort, goes_ahead):
    context, pace = reference.context_of(chap.Model([1.0], [[1]], row_lower=100)), Pace()
    context.offer(np.array([100.0]))
    context.pool.rewards.charge("others", 10.0, False)
    for spent in effort / 2, effort:
        pace.claim_time(context, Reading(spent, 100 * (1 - gap), 0.0), nonzeros=1)
    assert context.pool.is_near_proof == goes_ahead


def test_one_infeasible_block_decides():
    odd = chap.Model([1, 1], [[2, 4]], row_lower=7, row_upper=7, upper=9, integer=True)
    model = joined([reference.random_model(np.random.default_rng(0)), odd])
    assert outcome_of(model).status() == "infeasible"


@pytest.mark.parametrize("big_m", [1e3, 1e6, 1e8])
def test_a_big_m_does_not_keep_lot_sizing_open(big_m):
    demand = np.random.default_rng(0).integers(20, 130, 15)
    costs = [0]  # Wagner and Whitin's recursion
    for end in range(1, 16):
        holding = (demand[start:end] @ np.arange(end - start) for start in range(end))
        costs.append(min(before + 200 + kept for before, kept in zip(costs, holding, strict=True)))
    outcome = outcome_of(lot_sizing(demand, 200, big_m))
    assert (outcome.status(), outcome.value) == ("optimal", pytest.approx(costs[-1]))


def test_a_tree_that_is_cut_short_claims_no_optimum():
    model = lot_sizing(np.random.default_rng(0).integers(20, 130, 30), 200, 1e6)
    shallow = replace(USUAL, tree=TreeParameters(NodeParameters(deepest=2)))
    outcome = outcome_of(model, shallow)
    assert outcome.status() != "optimal"
    assert outcome.bound() < outcome_of(model).value


def test_a_small_model_is_closed_before_any_other_worker_starts():
    result = chap.solve(lot_sizing([30, 80, 20, 90], 200, 1e3), device="cpu")
    assert result.status == "optimal"
    assert {name for name, stats in result.workers.items() if stats.calls} == {"setup", "tree"}


def test_the_pace_follows_the_bound_or_the_closed_part():
    by_bound, by_part, stalled = Pace(), Pace(), Pace()
    for effort in 1.0, 2.0, 4.0:
        remaining = (
            by_bound.remaining_effort(Reading(effort, effort, 0.0), 10.0),
            by_part.remaining_effort(Reading(effort, 0.0, effort / 8), math.inf),
            stalled.remaining_effort(Reading(effort, min(effort, 2.0), 0.0), 10.0),
        )
    assert remaining == (6, 4, math.inf)


def test_free_variables_leave_the_proofs_whole():
    """Their prices must cancel to the last bits, which takes refined duals."""
    random = np.random.default_rng(0)
    matrix, data = random.normal(size=(300, 60)), random.normal(size=300)
    tube = chap.Model(
        np.zeros(60), matrix, row_lower=data - 0.1, row_upper=data + 0.1, lower=-np.inf
    )
    assert outcome_of(tube).status() == "infeasible"


def test_a_tiny_slope_counts_over_a_long_way():
    model = chap.Model([-1, 1], [[1, -(1 + 5e-13)]], row_upper=1, upper=[np.inf, 1e9])
    assert outcome_of(model).bound() < -1.0004


def test_the_root_with_its_cuts_reaches_the_pool_beside_other_blocks():
    random = np.random.default_rng(0)
    hard = lot_sizing(random.integers(20, 130, 12), 200, 1e3)
    context = reference.context_of(joined([hard, joined([reference.random_model(random)])]))
    reference.finish(worker.run(context, VARIANTS["with cuts"]))
    (program, vertex), space = context.pool.lp_with_cuts, context.space
    assert space.is_feasible(vertex.x)
    assert (program.matrix @ vertex.x <= program.row_upper + 1e-6).all()
    assert (np.concatenate(vertex.basis) == BASIC).sum() == program.matrix.shape[0]
    weak, strong = (reference.highs_optimum(lp, relaxed=True) for lp in (space.program, program))
    assert weak + 300 < strong <= context.pool.incumbent_objective() + 1e-4
