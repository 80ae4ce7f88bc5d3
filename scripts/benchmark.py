"""Runs CHAP and its peers over a folder of instances and prints their scores.

Every run is stored as it ends, and a stored run is never repeated: an interrupted benchmark
resumes, and the peers are measured once on a machine. `docs/benchmarks.md` has the method.
"""

import argparse
import fnmatch
import json
import sys
from pathlib import Path

from benchmarking.report import (
    Runs,
    best_known,
    print_contributions,
    print_report,
    read_column,
    read_optima,
)
from benchmarking.runs import (
    CHAP_VARIANTS,
    SOLVERS,
    Setup,
    instance_name,
    make_run,
    overrides_of,
    stored_run,
)
from chap.heuristics.registry import all_parameters

ROOT = Path(__file__).resolve().parent.parent
MODEL_FILES = ("*.mps", "*.mps.gz", "*.lp", "*.lp.gz")


def assignment(text: str) -> str:
    try:
        all_parameters(overrides_of([text]))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text}: {error}") from error
    return text


class ListParameters(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        for section, parameters in all_parameters({}).items():
            for path, value in parameters.items():
                print(f"{section}.{path}={json.dumps(value)}")
        parser.exit()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=["chap"])
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="instances")
    parser.add_argument("--listed", type=Path, metavar="CSV", help="only the instances of a list")
    parser.add_argument("--time-limit", type=float, default=10.0)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", help="passed on to CHAP")
    parser.add_argument(
        "--set",
        nargs="+",
        action="append",
        type=assignment,
        default=[],
        metavar="PATH=VALUE",
        help="also run CHAP with these parameters; may be repeated",
    )
    parser.add_argument("--parameters", action=ListParameters, nargs=0, help="list them and exit")
    parser.add_argument("--tags", nargs="+", default=[None], help="keep CHAP's versions apart")
    parser.add_argument("--store", type=Path, default=ROOT / "benchmark_runs")
    parser.add_argument("--first", type=float, metavar="S", help="score only so many seconds")
    parser.add_argument("--until-optimum", action="store_true", help="stop CHAP at a listed one")
    parser.add_argument("--contributions", action="store_true", help="of CHAP's workers")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="the gap over time")
    lists = sorted((ROOT / "miplib_instances").glob("*.csv"))
    parser.add_argument("--references", type=Path, nargs="+", default=lists, metavar="CSV")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    names = read_column([arguments.listed], "reference") if arguments.listed else None
    instances = sorted(
        path
        for pattern in MODEL_FILES
        for path in arguments.folder.glob(pattern)
        if any(fnmatch.fnmatch(instance_name(path), wanted) for wanted in arguments.only)
        and (names is None or instance_name(path) in names)
    )
    if not instances:
        sys.exit(f"no instance matches in {arguments.folder}")
    setups = []
    for solver in arguments.solvers:
        common = (solver, arguments.time_limit, arguments.threads, arguments.seed)
        if solver in CHAP_VARIANTS:
            setups += [
                Setup(*common, arguments.workers, tag, tuple(assignments))
                for tag in arguments.tags
                for assignments in [(), *arguments.set]
            ]
        else:
            setups.append(Setup(*common))

    optima = read_optima(arguments.references) if arguments.until_optimum else {}
    runs: Runs = {}
    for instance in instances:
        for setup in setups:
            if (run := stored_run(setup, instance, arguments.store)) is None:
                print(f"{setup.label} on {instance_name(instance)}", file=sys.stderr)
                run = make_run(
                    setup, instance, arguments.store, optima.get(instance_name(instance))
                )
            runs.setdefault(instance_name(instance), {})[setup.label] = run
    seconds = arguments.first or arguments.time_limit
    listed = read_column(arguments.references, "reference") | (names or {})
    references = {name: best_known(by_solver, listed.get(name)) for name, by_solver in runs.items()}
    print_report(runs, references, read_column(arguments.references, "published"), seconds)
    if arguments.contributions:
        print_contributions(runs, references)
    if arguments.plot:
        from benchmarking.plot import draw

        draw(runs, references, seconds, arguments.plot, arguments.folder.resolve().name)


if __name__ == "__main__":
    main()
