"""Runs the shards of a QUBO as Ray tasks: on the cluster's GPUs, or else on its CPUs."""

import logging
import os
import pickle
import time
from contextlib import closing
from typing import Any

import ray

from chap.cluster import require_version
from chap.cluster.connection import Cluster, reason_of
from chap.model.options import Options
from chap.qubo.resources import Resources, Shard
from chap.qubo.warmup import load_qubo_kernels
from chap.runtime.version import VERSION

log = logging.getLogger("chap")

WAIT_SECONDS, NODE_POLL_SECONDS = 0.05, 1.0
# One broken Ray worker fails fast and often, so a fallback also takes a time without success.
MOST_FAILURES, FAILING_SECONDS = 3, 5.0


class RayFarm:
    """A `Farm` on the cluster's GPUs. Only the thread that runs the search may use it.

    If the GPUs are lost or keep failing, it falls back to the CPUs. If those fail too, its width
    becomes 0, and the caller runs the shards.
    """

    def __init__(self, address: str, options: Options) -> None:
        self._cluster = Cluster(address, options)
        self._nodes = self._cluster.nodes()
        # By default, Ray would end a worker after each task that has used a GPU.
        self._task = ray.remote(max_calls=0, max_retries=0)(_run)
        self.on_gpu = any(node.gpus for node in self._nodes)
        self._has_given_up = False
        self._running: dict[Any, Shard] = {}
        self._failures: list[float] = []  # when, since the last success
        self._reasons: set[str] = set()
        self._polled_at = time.perf_counter()

    def close(self) -> None:
        self.cancel()
        self._cluster.leave()

    def width(self) -> int:
        places = sum(node.gpus if self.on_gpu else node.cpus for node in self._nodes)
        return 0 if self._has_given_up else places

    def cores(self) -> int:
        return 0 if self._has_given_up else sum(node.cpus for node in self._nodes)

    def running(self) -> int:
        return len(self._running)

    def start(self, shard: Shard, on_cpu: bool = False) -> None:
        # As bytes: arrays that Ray sends are read-only, and Numba would compile again for those.
        on_gpu = self.on_gpu and not on_cpu
        task = self._task.options(num_cpus=int(not on_gpu), num_gpus=int(on_gpu))
        self._running[task.remote(VERSION, pickle.dumps(shard), on_gpu)] = shard

    def finished(self) -> list[tuple[Any, Any]]:
        pending, ready = list(self._running), []
        if pending and ray.wait(pending, timeout=WAIT_SECONDS)[0]:
            ready = ray.wait(pending, num_returns=len(pending), timeout=0)[0]
        outcomes = [(self._running.pop(task), self._outcome(task)) for task in ready]
        if (now := time.perf_counter()) > self._polled_at + NODE_POLL_SECONDS:
            self._nodes, self._polled_at = self._cluster.nodes(), now
        failures = self._failures
        keeps_failing = len(failures) > MOST_FAILURES and now > failures[0] + FAILING_SECONDS
        if keeps_failing or not self.width():
            outcomes += [(shard, None) for shard in self.cancel()]
            self._fall_back()
        return outcomes

    def _outcome(self, task: Any) -> Any:
        try:
            outcome = pickle.loads(ray.get(task))
        except ray.exceptions.RayError as error:
            if (reason := reason_of(error)) not in self._reasons:
                self._reasons.add(reason)
                log.warning("a shard was lost, and runs again: %s", reason)
            self._failures.append(time.perf_counter())
            return None
        self._failures.clear()
        return outcome

    def _fall_back(self) -> None:
        lost, instead = ("GPUs", "to its CPUs") if self.on_gpu else ("CPUs", "to this process")
        log.warning("the cluster's %s are lost or keep failing; the search moves %s", lost, instead)
        self.on_gpu, self._has_given_up, self._failures = False, not self.on_gpu, []

    def cancel(self) -> list[Shard]:
        running, self._running = self._running, {}
        for task in running:
            ray.cancel(task)
        return list(running.values())


def _run(version: str, shard: bytes, on_gpu: bool) -> bytes:
    require_version(version)
    load_qubo_kernels()
    if on_gpu:
        _use_the_assigned_gpu()
    with closing(Resources(1, "gpu" if on_gpu else "cpu")) as resources:
        resources.wants_gpu(cpu_seconds=0)
        return pickle.dumps(pickle.loads(shard).run(resources))


def _use_the_assigned_gpu() -> None:
    """Ray names each task's GPU in this variable, but CUDA reads it only once in a process."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "").isdigit():
        number = int(os.environ.pop("CUDA_VISIBLE_DEVICES"))
        import cupy

        cupy.cuda.Device(number).use()
