"""Times the QUBO solver. `docs/benchmarks.md` has the figures and their commands."""

import argparse
import csv
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import chap
from chap.runtime.arrays import Ints

PAPER_SUFFIX_BITS = (12, 14, 16, 18)


def dense(size: int, seed: int, largest: int = 100, triangular: bool = False) -> Ints:
    q = np.random.default_rng(seed).integers(-largest, largest + 1, (size, size))
    return np.triu(q) if triangular else q


def timed(matrix: Any, **options: Any) -> tuple[chap.QuboResult, float]:
    """By the caller's clock, so that set-up and the recovery of the state count."""
    started = time.perf_counter()
    result = chap.solve_qubo(matrix, **options)
    return result, time.perf_counter() - started


def papers_loop(q: Ints, suffix_bits: int) -> tuple[int, float]:
    """Algorithm 2 of arXiv 2607.04857 in NumPy and 16 bits: the minimum, and the loop's seconds."""

    def states(bits: int) -> Ints:
        return np.arange(2**bits)[:, None] >> np.arange(bits) & 1

    a = len(q) - suffix_bits
    prefixes, suffixes = states(a), states(suffix_bits)
    own = ((prefixes @ q[:a, :a]) * prefixes).sum(axis=1).tolist()
    energy = ((suffixes @ q[a:, a:]) * suffixes).sum(axis=1).astype(np.int16)
    cross = list(np.ascontiguousarray(q[:a, a:] @ suffixes.T, np.int16))
    started, prefix, lowest = time.perf_counter(), 0, int(energy.min())
    for number in range(1, 2**a):
        bit = (number & -number).bit_length() - 1
        prefix ^= 1 << bit
        (np.add if prefix >> bit & 1 else np.subtract)(energy, cross[bit], out=energy)
        lowest = min(lowest, int(energy[energy.argmin()]) + own[prefix])
    return lowest, time.perf_counter() - started


def exhaustive(arguments: argparse.Namespace, **options: Any) -> None:
    for largest in (100, 10**5):
        result, seconds = timed(dense(arguments.size, 0, largest), method="exhaustive", **options)
        rate = 2**arguments.size / seconds
        print(f"entries up to {largest}: {result.status} in {seconds:.2f} s, {rate:.3g} states/s")


def paper(arguments: argparse.Namespace, **options: Any) -> None:
    q = dense(arguments.size, 0, triangular=True)
    result, seconds = timed(q, method="exhaustive", device="cpu", threads=1)
    lowest, theirs = min(
        (papers_loop(q, bits) for bits in PAPER_SUFFIX_BITS), key=lambda run: run[1]
    )
    assert lowest == result.objective
    rates = f"{2 ** len(q) / seconds:.3g} against {2 ** len(q) / theirs:.3g} states/s"
    print(f"{rates}, {theirs / seconds:.1f} times the paper's loop at its best suffix length")


def pruned(arguments: argparse.Namespace, **options: Any) -> None:
    runs = [timed(dense(arguments.size, seed), method="pruned", **options) for seed in range(5)]
    print(*(f"{result.status} in {seconds:.2f} s" for result, seconds in runs), sep="\n")
    print(f"median {statistics.median(seconds for _, seconds in runs):.2f} s")


def published(arguments: argparse.Namespace, **options: Any) -> None:
    for row in csv.DictReader((arguments.folder / "instances.csv").read_text().splitlines()):
        path, is_graph = arguments.folder / row["file"], row["format"].startswith("rudy")
        if any(path.match(pattern) for pattern in arguments.only):
            result, seconds = timed(
                chap.read_qubo(path, "maxcut" if is_graph else "biqmac"), **options
            )
            found = -result.objective if is_graph else result.objective
            verdict = "as published" if found == int(row["optimum"]) else f"NOT {row['optimum']}"
            print(
                f"{path.name:18}{row['n']:>4} {result.status:9}{seconds:7.2f} s {found:7} {verdict}"
            )


def annealed_by_dwave(matrix: sp.csr_array, seconds: float, seed: int) -> float:
    """One anneal that is sized to take the time, which does better than several short ones."""
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler  # type: ignore[import-not-found]

    model = dimod.BQM.from_qubo(dict(matrix.todok().items()))

    def anneal(sweeps: int) -> tuple[float, float]:
        started = time.process_time()
        samples = SimulatedAnnealingSampler().sample(model, num_sweeps=sweeps, seed=seed)
        return samples.first.energy, time.process_time() - started

    fixed, sweeps = anneal(1)[1], 1000
    while (trial := anneal(sweeps)[1] - fixed) < seconds / 20:
        sweeps *= 2
    return float(anneal(int(sweeps * seconds / trial))[0])


def records(arguments: argparse.Namespace, **options: Any) -> None:
    """Each instance to the time limit, against the best known value."""
    gaps, peer_gaps = [], []
    for row in csv.DictReader((arguments.folder / "instances.csv").read_text().splitlines()):
        path, sign = arguments.folder / row["file"], 1 if row.get("sense") == "min" else -1
        if not any(path.match(pattern) for pattern in arguments.only):
            continue
        matrix = (
            chap.read_qubo(path, "maxcut")
            if "edges" in row
            else sign * chap.read_qubo(path, "biqmac")
        )
        found: list[chap.Incumbent] = []
        record = sign * int(row["best_known"])
        target = record if arguments.until_record else None
        result, seconds = timed(matrix, on_incumbent=found.append, target=target, **options)
        gaps.append(100 * (result.objective - record) / abs(record))
        line = f"{path.name:21}{sign * result.objective:8} of{sign * record:8}{gaps[-1]:7.3f} %"
        line += f", at {found[-1].time:5.2f} of {seconds:5.2f} s, bound{sign * result.bound:9}"
        if arguments.dwave:
            with ProcessPoolExecutor(threads := options["threads"]) as pool:
                jobs = [matrix] * threads, [options["time_limit"]] * threads, range(threads)
                theirs = min(pool.map(annealed_by_dwave, *jobs))
            peer_gaps.append(100 * (theirs - record) / abs(record))
            line += f"; D-Wave{sign * theirs:8.0f}" + " IS BETTER" * (theirs < result.objective)
        print(line, flush=True)
    equalled = sum(gap <= 0 for gap in gaps)
    print(f"mean {statistics.mean(gaps):.4f} %, {equalled} records of {len(gaps)}")
    if peer_gaps:
        print(f"D-Wave's mean {statistics.mean(peer_gaps):.4f} %")


def huge(arguments: argparse.Namespace, **options: Any) -> None:
    """A random QUBO with three pair terms for each variable, and the like as a graph to cut."""
    random, size = np.random.default_rng(0), arguments.size
    ends = tuple(random.integers(size, size=(2, 3 * size), dtype=np.int32))
    edges = sp.csr_array((random.choice([-1, 1], 3 * size), ends), shape=(size, size))
    cut = edges + edges.T - sp.diags_array((edges + edges.T).sum(axis=1), dtype=np.int64)
    qubo = sp.csr_array((random.integers(-100, 101, 3 * size), ends), shape=(size, size))
    qubo += sp.diags_array(random.integers(-100, 101, size), dtype=np.int64)
    for name, matrix in (("QUBO", qubo), ("cut", cut)):
        result, seconds = timed(matrix, **options)
        print(f"{name}: {result.objective}, bound {result.bound}, in {seconds:.2f} s", flush=True)
    print(f"at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB in all")


def proofs(arguments: argparse.Namespace, **options: Any) -> None:
    for seed in range(5):
        result, seconds = timed(dense(arguments.size, seed), **options)
        print(f"{result.status} in {seconds:.2f} s: {result.objective}, bound {result.bound}")


def cluster(arguments: argparse.Namespace, **options: Any) -> None:
    """The times include the start and the end of Ray."""
    q, times = dense(arguments.size, 0), []
    for workers, address in ((1, "local"), (2, "local"), (2, None)):
        own = options | {"threads": workers, "cluster": address}
        result, seconds = timed(q, method="exhaustive", **own)
        times.append(seconds)
        label = f"{workers} {'Ray workers' if address else 'threads, without Ray'}"
        outcome = f"{result.status} {result.objective} in {seconds:.1f} s"
        print(f"{label}: {outcome} ({result.seconds:.1f} s of search), {times[0] / seconds:.2f} x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time-limit", type=float, default=60.0)
    parser.add_argument("--seed", type=int, default=0)
    commands = parser.add_subparsers(required=True)
    for run in (exhaustive, paper, pruned, proofs, published, records, huge, cluster):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        if run in (published, records):
            command.add_argument(
                "folder", type=Path, help="Biq Mac files or graphs, with instances.csv"
            )
            command.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN")
        else:
            command.add_argument("size", type=int)
        if run is records:
            command.add_argument("--dwave", action="store_true", help="also run dwave-samplers")
            command.add_argument("--until-record", action="store_true", help="and no longer")
    arguments = parser.parse_args()
    chap.warmup(arguments.device)
    options = {
        name: getattr(arguments, name) for name in ("device", "threads", "time_limit", "seed")
    }
    chap.solve_qubo(dense(20, 0), **options)  # wakes the device
    chap.solve_qubo(dense(30, 0), method="semidefinite", device="cpu")  # loads the other kernels
    arguments.run(arguments, **options)


if __name__ == "__main__":
    main()
