"""What a cluster has to offer, and what is asked of its nodes."""

import logging
from typing import NamedTuple

import chap
from chap.errors import InputError
from chap.options import Device

log = logging.getLogger("chap")


class Node(NamedTuple):
    id: str
    cpus: int
    gpus: int


def living_nodes(device: Device) -> list[Node]:
    """Without their GPUs, if those are not to be used."""
    import ray

    offers = ((node["NodeID"], node["Resources"].get) for node in ray.nodes() if node["Alive"])
    return [
        Node(id, int(has("CPU", 0)), int(has("GPU", 0)) * (device != "cpu")) for id, has in offers
    ]


def first_look(device: Device) -> list[Node]:
    nodes = living_nodes(device)
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    if device == "gpu" and not gpus:
        raise InputError("the GPU was asked for, but the cluster has none")
    log.info("cluster: %d nodes, %d CPUs, %d GPUs to use", len(nodes), cpus, gpus)
    return nodes


def require_version(version: str) -> None:
    if version != chap.__version__:
        raise RuntimeError(f"this node has CHAP {chap.__version__}, not {version}")


def reason_of(error: Exception) -> str:
    """Ray's messages run to many lines."""
    cause = getattr(error, "cause", None) or error
    lines = str(cause).strip().splitlines() or [type(cause).__name__]
    return lines[-1 if "Traceback" in str(cause) else 0].partition(". ")[0]
