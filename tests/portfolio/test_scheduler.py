import itertools
import math
import threading
import time

import pytest

import chap
from chap.model.options import Options
from chap.portfolio.clock import Clock
from chap.portfolio.rewards import Rewards
from chap.portfolio.scheduler import Scheduler, Task
from chap.portfolio.worker import IDLE, TO_CORES, TO_GPU
from chap.runtime.machine import usable_cores


def run(tasks, threads=1, work_limit=4000, with_gpu=False):
    options = Options(math.inf, threads, "cpu", 0, work_limit)
    scheduler = Scheduler(options, Clock(), Rewards(threads), lambda _: None, with_gpu)
    for task in tasks:
        scheduler.add(task)
    scheduler.start()
    assert scheduler.stopping.wait(30)
    scheduler.join(until=time.perf_counter() + 30)
    return scheduler.calls


def repeating(work, times=None):
    yield from itertools.islice(itertools.repeat(work), times)


def test_work_is_shared_in_proportion():
    calls = run(
        [
            Task("a", repeating(10), lambda: 3),
            Task("b", repeating(1), lambda: 1),
            Task("c", repeating(IDLE), lambda: 9),
        ]
    )
    assert calls["a"] == pytest.approx(300, abs=2)
    assert calls["b"] == pytest.approx(1000, abs=20)
    assert calls["c"] == 0


def test_waiting_earns_no_credit():
    def late():
        yield from repeating(IDLE, 200)
        yield from repeating(10)

    assert run([Task("a", repeating(10), lambda: 1), Task("late", late(), lambda: 1)])[
        "late"
    ] == pytest.approx(100, abs=2)


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_every_task_runs_and_is_released(threads):
    released = []

    def endless(number):
        try:
            yield from repeating(1)
        finally:
            released.append(number)

    tasks = [Task(str(number), endless(number), lambda: 1) for number in range(5)]
    assert len(run(tasks, threads, work_limit=40_000)) == 5
    assert sorted(released) == list(range(5))


def test_a_failing_task_is_reported_and_the_rest_go_on(caplog):
    def failing():
        yield 1
        raise RuntimeError("out of luck")

    assert (
        run([Task("bad", failing(), lambda: 1), Task("good", repeating(10), lambda: 1)])["good"]
        == 400
    )
    assert "bad failed" in caplog.text
    assert "out of luck" in caplog.text


def test_the_gpu_is_served_while_every_core_is_in_a_slice():
    served, outcomes = threading.Event(), []

    def long_slice():
        outcomes.append(served.wait(20))
        yield 1

    def on_gpu():
        served.set()
        yield 1

    tasks = [Task("cpu", long_slice(), lambda: 1), Task("gpu", on_gpu(), lambda: 1, on_gpu=True)]
    run(tasks, with_gpu=True)
    assert outcomes == [True]


def test_a_task_of_the_gpu_may_visit_a_core():
    threads = []

    def travelling():
        for turn in (TO_CORES, 5, TO_GPU, 1):
            threads.append(threading.current_thread().name)
            yield turn

    task = Task("gpu", travelling(), lambda: 1, on_gpu=True)
    run([task], with_gpu=True)
    assert threads == ["chap-1", "chap-0", "chap-0", "chap-1"]


def test_no_more_threads_start_than_there_are_cores(examples):
    before = set(threading.enumerate())
    with chap.Search(examples / "set_cover.lp", threads=1000, device="cpu"):
        started = {thread.name for thread in set(threading.enumerate()) - before}
    assert 0 < sum(name.removeprefix("chap-").isdigit() for name in started) <= usable_cores()
