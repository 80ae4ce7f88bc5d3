"""The command under `ulimit -v`."""

import resource
import signal
import subprocess
import sys

import pytest

from scaling.processes import family, is_running
from tests.cli.running import COMMAND, eventually, run
from tests.conftest import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")


def cap(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes * 2**20,) * 2)


def assert_one_line(done):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "not enough memory" in done.stderr


@pytest.mark.parametrize("megabytes", [50, 100, 150, 250, 320])
def test_too_little_for_the_libraries(megabytes, examples):
    assert_one_line(run("solve", examples / "knapsack.lp", "--quiet", preexec_fn=cap(megabytes)))


def test_too_little_for_a_qubo(tmp_path):
    (tmp_path / "wide.qubo").write_text("p qubo 0 10000000 1 0\n0 0 -1\n")
    assert_one_line(run("qubo", tmp_path / "wide.qubo", "--quiet", preexec_fn=cap(650)))


def test_too_little_for_the_threads(examples):
    def with_huge_stacks():
        cap(4000)()
        resource.setrlimit(resource.RLIMIT_STACK, (8000 * 2**20, resource.RLIM_INFINITY))

    arguments = "solve", examples / "set_cover.lp", "--quiet", "--device", "cpu", "--workers", "fpr"
    assert_one_line(run(*arguments, preexec_fn=with_huge_stacks))


def with_command(body):
    """The command, with this in the place of its work."""
    script = f"import os, chap.cli.app\nchap.cli.app.app = lambda **_: {body}\nchap.cli.main()"
    options = {"capture_output": True, "text": True, "cwd": ROOT, "preexec_fn": cap(16_000)}
    return subprocess.run([sys.executable, "-c", script], **options)


def test_a_library_that_ends_the_process():
    assert_one_line(with_command("(os.write(2, b'no buffer'), os._exit(1))"))


def test_another_error_is_not_taken_for_a_lack_of_memory():
    done = with_command("1 / 0")
    assert (done.returncode, "ZeroDivisionError" in done.stderr) == (1, True)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_signals_reach_the_watched_child(number, status, examples, tmp_path):
    solution = tmp_path / "best.sol"
    arguments = "solve", examples / "set_cover.lp", "--time-limit", "600", "--solution", solution
    options = {"stdout": subprocess.DEVNULL, "cwd": ROOT, "preexec_fn": cap(16_000)}
    with subprocess.Popen([*COMMAND, *arguments, "--device", "cpu"], **options) as solver:
        eventually(solution.exists)
        members = family(solver.pid)
        solver.send_signal(number)
    assert solver.returncode == status
    eventually(lambda: not any(map(is_running, members)))
