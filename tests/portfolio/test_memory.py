import numpy as np
import pytest

import chap
from chap.lp.highs.process import HighsLauncher
from chap.model.options import Options
from chap.portfolio.clock import Clock
from chap.portfolio.memory import MemoryBudget, TooLargeError
from chap.portfolio.share import Share
from chap.portfolio.tasks import TaskFactory, TaskParameters
from chap.portfolio.worker import WORK_PER_SECOND, Worker, WorkerParameters
from chap.presolve.footprint import Footprint
from scaling.generators import FAMILIES
from tests import reference


def test_claims_wait_for_room_and_the_oldest_comes_first():
    memory = MemoryBudget(10)
    assert [memory.grant(name, 6) for name in "abc"] == [True, False, False]
    assert memory.grant("small", 4)
    assert (memory.is_in_the_way("a"), memory.is_in_the_way("small")) == (True, False)
    memory.release("a")
    assert [memory.grant(name, 6) for name in "cb"] == [False, True]
    memory.release("small")
    assert [memory.grant("urgent", 5, is_urgent=True), memory.grant("small", 4)] == [False, False]
    with pytest.raises(TooLargeError):
        memory.grant("huge", 11)


@pytest.mark.parametrize("name", FAMILIES)
def test_workers_take_turns_where_memory_is_short(name, monkeypatch, caplog):
    monkeypatch.setattr("chap.portfolio.memory.LEAST_PER_THREAD", 0)
    model = FAMILIES[name](20_000, np.random.default_rng(0))
    result = chap.solve(model, threads=1, device="cpu", work_limit=3e8)
    assert chap.check(model, result.x).valid
    assert caplog.text == ""


@pytest.mark.parametrize("threads", [2, 16])
def test_a_worker_keeps_its_memory_for_as_long_on_any_number_of_threads(threads):
    pool = reference.pool_of(reference.random_model(np.random.default_rng(0)))
    options = Options(time_limit=1, threads=threads, device="cpu")
    factory = TaskFactory(options, HighsLauncher(True), Clock())
    factory.memory = MemoryBudget(pool.space.size)

    def fruitless(context, parameters):
        yield from context.claim(Footprint(column=1))
        while True:
            yield 1

    task = factory.task(Worker("fruitless", fruitless, WorkerParameters(Share(1))), pool)
    next(task.slices)
    trial = TaskParameters().opening_trial_sweeps * pool.space.sweep / WORK_PER_SECOND
    for is_over in (False, True):
        assert not factory.memory.grant("rival", 1)
        pool.rewards.charge("others", 0.6 * trial * threads)
        next(task.slices)
        assert factory.memory.holds(task.account) != is_over


def test_the_kernels_use_the_spaces_own_matrix():
    space = reference.space_of(reference.random_model(np.random.default_rng(0)))
    assert np.shares_memory(space.mip.rows.value, space.matrix.data)
    assert np.shares_memory(space.mip.rows.other, space.matrix.indices)
