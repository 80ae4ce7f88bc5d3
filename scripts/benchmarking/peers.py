"""Runs one peer solver on one model, as a process of its own so that an overrun can be stopped.

Incumbents appear on standard output in the form that `INCUMBENT_LINE` gives for the solver.
The clock starts after reading, as CHAP's does.
"""

import gzip
import math
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

SCIP_AUXILIARIES = ("indslack_", "quadobjvar")  # its reader adds them
_OWN_LINE = re.compile(r"^incumbent (?P<time>\S+) (?P<objective>\S+)$", re.MULTILINE)
INCUMBENT_LINE = {
    "highs": _OWN_LINE,
    "scip": _OWN_LINE,
    "highs+chap": _OWN_LINE,
    "scip+chap": _OWN_LINE,
    # CP-SAT's log callback is broken in 9.15 and Local-MIP has none, so their logs are read.
    "cpsat": re.compile(r"^#\d+\s+(?P<time>[\d.]+)s best:(?P<objective>\S+)", re.MULTILINE),
    "localmip": re.compile(r"^c \[\s*(?P<time>\S+)\] obj\*: (?P<objective>\S+)", re.MULTILINE),
}


@dataclass(frozen=True)
class Job:
    model: Path
    solution: Path
    time_limit: float
    threads: int
    seed: int

    def save(self, objective: float, values: Iterable[tuple[str, float]]) -> None:
        lines = [f"=obj= {objective!r}", *(f"{name} {float(value)!r}" for name, value in values)]
        draft = self.solution.with_suffix(".draft")
        draft.write_text("\n".join(lines) + "\n")
        draft.replace(self.solution)


def announce(started: float, objective: float) -> None:
    print(f"incumbent {time.perf_counter() - started:.4f} {objective!r}", flush=True)


def run_highs(job: Job, with_chap: bool = False) -> None:
    import highspy

    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(job.model))
    names, best = highs.getLp().col_names_, math.inf
    sign = -1 if highs.getObjectiveSense()[1] == highspy.ObjSense.kMaximize else 1
    highs.setOptionValue("time_limit", job.time_limit)
    highs.setOptionValue("threads", job.threads)
    highs.setOptionValue("random_seed", job.seed)
    if with_chap:
        from chap.plugins.highs import attach

        attach(highs, threads=job.threads, seed=job.seed, device="cpu")
    started = time.perf_counter()

    def accepted(event: Any) -> None:
        nonlocal best
        found = event.data_out
        is_better = sign * found.objective_function_value < best
        if is_better and time.perf_counter() - started <= job.time_limit:
            best = sign * found.objective_function_value
            announce(started, found.objective_function_value)
            job.save(found.objective_function_value, zip(names, found.mip_solution, strict=True))

    # The callback for improving solutions passes over those that came from outside.
    highs.cbMipSolution.subscribe(accepted)
    highs.run()


def run_scip(job: Job, with_chap: bool = False) -> None:
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(job.model))
    model.setParam("limits/time", job.time_limit)
    model.setParam("randomization/randomseedshift", job.seed)
    if with_chap:
        from chap.plugins.scip import attach

        attach(model, threads=job.threads, seed=job.seed, device="cpu")
    started = time.perf_counter()
    model.attachEventHandlerCallback(
        lambda solver, _: announce(started, solver.getSolObjVal(solver.getBestSol())),
        [pyscipopt.SCIP_EVENTTYPE.BESTSOLFOUND],
    )
    model.optimize()
    if model.getNSols():
        best = model.getBestSol()
        stated = (v for v in model.getVars() if not v.name.startswith(SCIP_AUXILIARIES))
        job.save(model.getSolObjVal(best), ((v.name, best[v]) for v in stated))


def run_cpsat(job: Job) -> None:
    from ortools.linear_solver.python import model_builder

    model = model_builder.Model()
    model.import_from_mps_file(str(job.model))
    solver = model_builder.Solver("sat")
    solver.enable_output(True)
    solver.set_time_limit_in_seconds(job.time_limit)
    # Below 8 workers CP-SAT drops most of its heuristics, even on few cores.
    workers = max(8, job.threads)
    solver.set_solver_specific_parameters(f"num_workers:{workers} random_seed:{job.seed + 1}")
    if solver.solve(model).name in ("OPTIMAL", "FEASIBLE"):
        values = ((v.name, solver.value(v)) for v in model.get_variables())
        job.save(float(solver.objective_value), values)


def run_localmip(job: Job) -> None:
    import localmip_py

    own_solution = job.model.with_suffix(".sol")
    solver = localmip_py.LocalMIP()
    solver.set_model_file(str(job.model))
    solver.set_time_limit(job.time_limit)
    solver.set_random_seed(job.seed)
    solver.set_sol_path(str(own_solution))
    solver.set_log_obj(True)
    solver.run()
    if solver.is_feasible():
        rows = (line.split() for line in own_solution.read_text().splitlines()[1:])
        job.save(solver.get_obj_value(), ((name, float(value)) for name, value in rows))


PEERS: dict[str, Callable[[Job], None]] = {
    "highs": run_highs,
    "cpsat": run_cpsat,
    "scip": run_scip,
    "localmip": run_localmip,
    "highs+chap": partial(run_highs, with_chap=True),
    "scip+chap": partial(run_scip, with_chap=True),
}


def main(peer: str, model: str, solution: str, time_limit: str, threads: str, seed: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, Path(model).name.removesuffix(".gz"))  # Local-MIP cannot unzip
        content = Path(model).read_bytes()
        plain.write_bytes(gzip.decompress(content) if model.endswith(".gz") else content)
        PEERS[peer](Job(plain, Path(solution), float(time_limit), int(threads), int(seed)))


if __name__ == "__main__":
    main(*sys.argv[1:])
