import subprocess
import sys
import zipfile

import pytest

from tests.conftest import ROOT


def test_the_wheel_works_outside_the_checkout(tmp_path):
    pytest.importorskip("hatchling", reason="needs the extra [dev]")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        packed = set(wheel.namelist())
    sources = (path for path in (ROOT / "chap").rglob("*.*") if path.suffix != ".pyc")
    assert {path.relative_to(ROOT).as_posix() for path in sources} <= packed

    # The script has no __main__ guard, which child processes must not need.
    (tmp_path / "script.py").write_text(
        "import chap\n"
        "model = chap.Model([2, 3], [[3, 5]], row_lower=14, integer=True)\n"
        "print(chap.__file__, chap.solve(model, device='cpu').status)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{tmp_path / 'chap' / '__init__.py'} optimal\n", "")
