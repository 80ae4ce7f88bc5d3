import gc
import json
from dataclasses import replace

import numpy as np
import pytest

import chap
import chap.heuristics.registry
from chap.heuristics.lns import worker as lns
from chap.portfolio.worker import IDLE
from chap.runtime.device import find_gpu
from tests.cli.running import eventually
from tests.cluster.nodes import shared_nodes
from tests.cluster.sessions import Session
from tests.cluster.stalling import StallingShard
from tests.qubo.test_checkpoint import dense, unsearched
from tests.qubo.tuning import tune

ray = pytest.importorskip("ray", reason="needs the extra [ray]")
RayFarm = pytest.importorskip("chap.cluster.farm").RayFarm

pytestmark = pytest.mark.usefixtures("driver")


def two_nodes(gpus=0):
    """The address of a cluster with just these, whatever an earlier test did to it."""
    chap.warmup("cpu")  # so that the nodes do not all compile
    return shared_nodes().two(gpus)


@pytest.fixture
def cover(examples):
    return chap.read_model(examples / "set_cover.lp")


@pytest.fixture
def outcomes(monkeypatch):
    """Of all shards so far. One that was lost is None."""
    seen, finished = [], RayFarm.finished

    def spy(farm):
        latest = finished(farm)
        seen.extend(outcome for _, outcome in latest)
        return latest

    monkeypatch.setattr(RayFarm, "finished", spy)
    return seen


def same_as_alone(q, method, top, **options):
    alone = chap.solve_qubo(q, method="pruned", top=top, device="cpu")
    together = chap.solve_qubo(q, method=method, top=top, **options)
    return (together.status, together.objectives.tolist()) == ("optimal", alone.objectives.tolist())


@pytest.mark.parametrize(("method", "size"), [("exhaustive", 34), ("pruned", 40)])
def test_the_same_optimum_as_alone(method, size, outcomes, monkeypatch):
    """Without a good start, so that the nodes must find the states."""
    monkeypatch.setattr("chap.qubo.solver._local_search", lambda *_, **__: None)
    tune(monkeypatch, {"pruned.tabu_steps_per_pair": 0, "pruned.farm_from_seconds": 0})
    assert same_as_alone(dense(size) / 7, method, top=4, cluster=two_nodes())
    assert len(outcomes) > 4


def test_the_semidefinite_search_and_annealing_on_a_cluster(outcomes, monkeypatch):
    tune(monkeypatch, {"farm_from_seconds": 0, "annealing.most_trials": 1e7})
    assert same_as_alone(dense(44) / 7, "semidefinite", top=4, cluster=two_nodes())
    assert {type(outcome).__name__ for outcome in outcomes} == {"Outcome", "tuple"}


def test_also_when_a_node_is_killed_midway(tmp_path, monkeypatch, caplog):
    started, flags = [], {4: tmp_path / "a", 5: tmp_path / "b"}
    begin, finished = RayFarm.start, RayFarm.finished

    def kill_when_both_nodes_are_in_a_shard(farm, shard):
        started.append(shard.units)
        flag = flags.get(len(started))
        begin(farm, StallingShard(**vars(shard), flag=flag) if flag else shard)
        if len(started) == max(flags):
            eventually(lambda: all(flag.exists() for flag in flags.values()))
            shared_nodes().head_alone()

    def go_on_once_a_shard_is_lost(farm):
        """A worker outlives its node for a moment, and could still deliver."""
        latest = finished(farm)
        if any(outcome is None for _, outcome in latest):
            for flag in flags.values():
                flag.unlink(missing_ok=True)
        return latest

    monkeypatch.setattr(RayFarm, "start", kill_when_both_nodes_are_in_a_shard)
    monkeypatch.setattr(RayFarm, "finished", go_on_once_a_shard_is_lost)
    assert same_as_alone(dense(34), "exhaustive", top=3, cluster=two_nodes())
    assert "a shard was lost, and runs again" in caplog.text
    assert sum(map(len, started)) > len({unit for units in started for unit in units}) == 32


def test_a_killed_driver_resumes(tmp_path):
    q, path, address = dense(34), tmp_path / "progress", two_nodes()
    np.save(tmp_path / "q.npy", q)
    options = ["--method", "exhaustive", "--checkpoint", path, "--cluster", address]
    script = f"from tests.cluster import stalling; stalling.run_the_command(16, '{tmp_path}/flag')"
    with Session("-c", script, "qubo", tmp_path / "q.npy", *options):
        eventually(lambda: 0 < len(unsearched(path)) < 32)
    assert not json.loads(path.read_text())["run"]["parts"][0]["proven"]
    assert same_as_alone(q, "exhaustive", top=1, cluster=address, checkpoint=path)


def test_shards_in_flight_are_not_counted_as_done():
    address = two_nodes()
    result = chap.solve_qubo(dense(50), method="exhaustive", cluster=address, time_limit=0.5)
    assert result.status == "feasible"


def test_a_cluster_without_a_gpu_says_so(cover):
    address = two_nodes()
    with pytest.raises(chap.InputError, match="the cluster has none"):
        chap.solve(cover, cluster=address, device="gpu")


def in_this_process(monkeypatch, name, other):
    """The other node keeps the real worker of that name."""
    workers = [
        replace(other, name=name) if w.name == name else w for w in chap.heuristics.registry.WORKERS
    ]
    monkeypatch.setattr(chap.heuristics.registry, "WORKERS", workers)
    return {"workers": [name], "preset": "competition", "threads": 1}


@pytest.fixture
def references_at_the_end(monkeypatch):
    """Those that exist when Ray shuts down. To free one at that moment ends the process."""
    counts, shutdown = [], ray.shutdown

    def spy():
        objects = gc.get_referents(*gc.get_objects())
        counts.append(sum(type(each) is ray.ObjectRef for each in objects))
        del objects
        shutdown()

    monkeypatch.setattr(ray, "shutdown", spy)
    return lambda: eventually(lambda: counts)[0]


def finders(search):
    return [found.worker for found in search.stop().incumbents]


def test_the_driver_improves_an_incumbent_from_the_other_node(
    cover, monkeypatch, references_at_the_end
):
    address, found = two_nodes(), []
    options = in_this_process(monkeypatch, "fpr", lns.WORKER)  # which finds nothing by itself
    with chap.Search(cover, cluster=address, on_incumbent=found.append, **options) as search:
        eventually(lambda: any(incumbent.worker == "fpr" for incumbent in found))
    assert finders(search)[0] == "fpr@1"
    assert chap.check(cover, search.stop().x).valid
    assert references_at_the_end() == 0


def test_the_other_node_improves_the_drivers_and_may_be_lost(
    cover, monkeypatch, caplog, capfd, references_at_the_end
):
    address = two_nodes()
    idle = replace(lns.WORKER, run=lambda *_: (IDLE for _ in iter(int, 1)))
    options = in_this_process(monkeypatch, "qubo", idle)
    with chap.Search(cover, cluster=address, start=np.ones(200), **options) as search:
        eventually(lambda: search.best and search.best.worker == "qubo@1")
        shared_nodes().head_alone()
        eventually(lambda: "search 1 of the cluster is lost" in caplog.text)
        assert not search.wait(0.1)
    assert (finders(search)[0], capfd.readouterr().out) == ("start", "")
    assert chap.check(cover, search.stop().x).valid
    assert references_at_the_end() == 0


@pytest.fixture
def no_gpu():
    if find_gpu()[0]:
        pytest.skip("needs a machine without a GPU")


@pytest.mark.usefixtures("no_gpu")
def test_a_gpu_that_does_not_work_is_given_up(monkeypatch, caplog):
    monkeypatch.setattr("chap.cluster.farm.FAILING_SECONDS", 0)
    assert same_as_alone(dense(33), "exhaustive", top=1, cluster=two_nodes(gpus=1))
    assert "the search moves to its CPUs" in caplog.text
