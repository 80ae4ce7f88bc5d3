"""Files past the limits are refused under a cap on memory and on processor time."""

import bz2
import gzip
import lzma
import os
import resource

import numpy as np
import pytest

from tests.cli.running import run


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def refusal(*arguments):
    done = run(*arguments, preexec_fn=capped, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    return done.stderr


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_file_that_expands_without_end(module, tmp_path):
    """To 20 GB."""
    (tmp_path / "bomb").write_bytes(module.compress(b"* nothing\n" * 400_000) * 5_000)
    assert "expands to more than" in refusal("solve", tmp_path / "bomb")


def test_an_endless_line(examples, tmp_path):
    (tmp_path / "endless.lp").symlink_to("/dev/zero")
    assert "line 1: the line is longer than 256 MiB" in refusal("solve", tmp_path / "endless.lp")
    for command in (["solve"], ["qubo"], ["check", examples / "knapsack.lp"]):
        assert "line 1: the line is longer than 1 MiB" in refusal(*command, "/dev/zero")


@pytest.mark.parametrize(
    "header",
    [
        "p qubo 0 1000000000 0 0",
        "p qubo 0 10 1000000000000 0",
        "%%MatrixMarket matrix array real general\n1000000 1000000",
    ],
)
def test_a_qubo_header_that_claims_too_much(header, tmp_path):
    (tmp_path / "q").write_text(header)
    assert ", line " in refusal("qubo", tmp_path / "q")


def test_an_array_header_that_claims_too_much(tmp_path):
    with (tmp_path / "q.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "q.npy: " in refusal("qubo", tmp_path / "q.npy")
