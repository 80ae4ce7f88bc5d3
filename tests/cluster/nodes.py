"""Run as a program, a real Ray cluster on loopback: a head with one CPU, and nodes on demand."""

import sys

from ray.cluster_utils import Cluster

from chap.cluster.connection import discreet_ray

if __name__ == "__main__":
    size = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20}
    with discreet_ray(on_loopback=True):
        cluster = Cluster(initialize_head=True, head_node_args=size | {"include_dashboard": False})
        try:
            for command in sys.stdin:
                if command == "kill\n":
                    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
                elif not cluster.worker_nodes:
                    cluster.add_node(**size | {"num_gpus": int(command == "add a GPU\n")})
                print("done", cluster.address, flush=True)
        finally:
            cluster.shutdown()
