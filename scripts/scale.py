"""Runs `chap solve` on generated models of growing size, and prints what each run took."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from scaling.generators import FAMILIES, write_mps
from scaling.processes import cpu_seconds, family, memory

SAMPLING_SECONDS = 0.25


def generate(path: Path, name: str, nonzeros: int) -> None:
    draft = path.with_suffix(".draft.mps")
    write_mps(draft, FAMILIES[name](nonzeros, np.random.default_rng(0)))
    draft.replace(path)


def measure(path: Path, options: list[str]) -> dict[str, float]:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "chap", "solve", str(path), "--json", *options]
        started, peak, cores = time.perf_counter(), 0, 0.0
        with subprocess.Popen(command, stdout=output, stderr=log) as solver:
            while solver.poll() is None:
                members = family(solver.pid)
                peak = max(peak, sum(map(memory, members)))
                cores = sum(map(cpu_seconds, members)) / (time.perf_counter() - started)
                time.sleep(SAMPLING_SECONDS)
        for file in (output, log):
            file.seek(0)
        text = log.read()
        if solver.returncode not in (0, 3):
            sys.exit(text)
        result = json.load(output)
    sys.stderr.writelines(re.findall(r"^warning: .*\n", text, re.MULTILINE))
    workers, incumbents = result["workers"], result["incumbents"]
    return {
        "reading, s": float(re.findall(r" in ([\d.]+) s: ", text)[0]),
        "set-up, s": workers["setup"]["time"],
        "first solution, s": incumbents[0]["time"] if incumbents else np.nan,
        "search, s": result["seconds"],
        "peak, GB": peak / 1e9,
        "cores": cores,
        "objective": result["objective"] if incumbents else np.nan,
        **{f"{name} calls": workers.get(name, {}).get("calls", 0) for name in ("pdhg", "climbers")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to CHAP.")
    parser.add_argument("folder", type=Path, help="for the models, which are kept")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--millions", nargs="+", type=float, default=[1, 10], help="of nonzeros")
    arguments, options = parser.parse_known_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([sys.executable, "-m", "chap", "warmup"], check=True, capture_output=True)
    for name in arguments.families:
        for millions in arguments.millions:
            path = arguments.folder / f"{name}_{millions:g}M.mps"
            if not path.exists():
                with ProcessPoolExecutor(1) as apart:  # so that its memory is free again
                    apart.submit(generate, path, name, round(1e6 * millions)).result()
            figures = (f"{label} {value:.6g}" for label, value in measure(path, options).items())
            print(path.stem, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
