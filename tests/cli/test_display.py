import contextlib
import os
import pty
import re
import subprocess

import pytest

from tests.cli.running import COMMAND, run


def test_a_terminal_gets_the_live_view(examples):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "solve", examples / "facility_location.mps", "--workers", "lp,tree"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=environment
    ) as solver:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
        assert solver.stdout.read().startswith(b"optimal")
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert re.search(r"best ([\d.]+) +bound \1 +gap 0.00 %", text)
    assert re.search(r"s of 60.*found by.*tree.*improvements.*tree", text, re.DOTALL)
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back


def test_a_pipe_gets_plain_lines(examples):
    log = run("solve", examples / "facility_location.mps", "--workers", "lp,tree").stderr
    assert "\x1b" not in log
    assert re.search(
        r"^ +[\d.]+ s +[\d.]+  tree\nworker +seconds +calls +improvements\ntree ", log, re.MULTILINE
    )


def test_the_plot_names_the_workers(examples, tmp_path):
    pytest.importorskip("matplotlib", reason="needs the extra [plot]")
    options = ["--workers", "fpr", "--work-limit", "1e7", "--plot", tmp_path / "plot.svg"]
    assert run("solve", examples / "set_cover.lp", *options).returncode == 0
    assert re.search(r"fpr \(\d+\)", (tmp_path / "plot.svg").read_text())


def test_a_plot_without_a_solution(tmp_path):
    pytest.importorskip("matplotlib", reason="needs the extra [plot]")
    (tmp_path / "model.lp").write_text("Minimize\n x\nSubject To\n x <= -1\nEnd\n")
    assert run("solve", tmp_path / "model.lp", "--plot", tmp_path / "plot.svg").returncode == 3
    assert "model.lp: infeasible" in (tmp_path / "plot.svg").read_text()
