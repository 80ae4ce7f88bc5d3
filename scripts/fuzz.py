"""Solves small random models with awkward numbers, and checks each answer exactly."""

import argparse
import functools
import itertools
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import chap
from chap.lp.highs.process import HighsLauncher
from chap.runtime.machine import usable_cores
from fuzzing.models import KINDS
from fuzzing.presolving import presolve_trial, presolved_proof_trial
from fuzzing.trial import Verdict, proof_trial, random_model, trial

STATUSES = ("optimal", "infeasible", "unbounded", "feasible", "unknown")
COLUMNS = (*STATUSES, "missed", "wrong")


@functools.cache
def _highs(is_sliced: bool) -> HighsLauncher:
    """One for each process, since starting it takes far longer than a proof."""
    highs = HighsLauncher(repeatable=not is_sliced)
    highs.start()
    highs.is_starting(after=None)
    return highs


def _run(kind: str, seed: int, proofs: bool, presolve: bool, outside: bool) -> Verdict:
    if proofs or outside:
        return (presolved_proof_trial if presolve else proof_trial)(kind, seed, _highs(outside))
    return (presolve_trial if presolve else trial)(kind, seed)


def _seeds(kind: str, first: int, planted: bool) -> Iterator[int]:
    seeds = itertools.count(first)
    return (seed for seed in seeds if not planted or random_model(kind, seed)[1] is not None)


def _print_row(kind: str, tally: Counter[str]) -> None:
    print(f"{kind:20}" + "".join(f"{tally[column]:12d}" for column in COLUMNS), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="of models of each kind")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--proofs", action="store_true", help="run only the workers that prove")
    parser.add_argument("--outside", action="store_true", help="likewise HiGHS's tree")
    parser.add_argument("--presolve", action="store_true", help="run it alone, or before --proofs")
    parser.add_argument("--planted", action="store_true", help="only models with a known solution")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    arguments = parser.parse_args()
    if not arguments.presolve:
        chap.warmup("cpu")
    cases = [
        (seed, kind)
        for kind in arguments.kinds
        for seed in itertools.islice(
            _seeds(kind, arguments.first_seed, arguments.planted), arguments.count
        )
    ]
    modes = {mode: getattr(arguments, mode) for mode in ("proofs", "presolve", "outside")}
    run = functools.partial(_run, **modes)
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in (*arguments.kinds, "all")}
    print(" " * 20 + "".join(f"{column:>12}" for column in COLUMNS), flush=True)
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        verdicts = [pool.submit(run, kind, seed) for seed, kind in cases]
        for (seed, kind), future in zip(cases, verdicts, strict=True):
            status, faults, misses = future.result()
            for tally in (counts[kind], counts["all"]):
                tally.update({status: 1, "missed": misses, "wrong": bool(faults)})
            if faults:
                print(f"{kind} {seed}, {status}: {'; '.join(faults)}", flush=True)
            if sum(counts[kind][status] for status in STATUSES) == arguments.count:
                _print_row(kind, counts[kind])
    _print_row("all", counts["all"])
    sys.exit(counts["all"]["wrong"] > 0)


if __name__ == "__main__":
    main()
