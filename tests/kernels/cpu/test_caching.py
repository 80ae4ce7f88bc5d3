import ast
import shutil
import subprocess
import sys

import pytest

from chap.kernels.cpu.jit.caching import fingerprint
from tests.conftest import ROOT

KERNELS = sorted(
    path
    for path in (ROOT / "chap/kernels/cpu").rglob("*.py")
    if path.stem != "__init__" and path.parent.name != "jit"  # that is in every file's name
)


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imported_kernels(path):
    """By Python's own parser, in whatever form the import is written."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            base = [node.module] if isinstance(node, ast.ImportFrom) else []
            names = {*base, *(".".join([*base, alias.name]) for alias in node.names)}
            yield from (other for other in KERNELS if module_of(other) in names)


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "chap", tmp_path / "chap", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_a_change_in_any_folder_reaches_each_module_that_imports_it(copy):
    before = {path: fingerprint(module_of(path)) for path in KERNELS}
    imported = {path: set(imported_kernels(path)) for path in KERNELS}
    importers = {path: [p for p in KERNELS if path in imported[p]] for path in KERNELS}
    most_imported = sorted(KERNELS, key=lambda path: len(importers[path]))
    for path in {path.parent: path for path in most_imported}.values():  # one of each folder
        fingerprint.cache_clear()
        (copy / path.relative_to(ROOT)).write_text(path.read_text() + "# changed\n")
        changed = {p for p in KERNELS if fingerprint(module_of(p), copy) != before[p]}
        assert {path, *importers[path]} <= changed
        assert all(set(importers[other]) <= changed for other in changed)
        shutil.copy(path, copy / path.relative_to(ROOT))


def test_a_kernel_is_compiled_again_when_its_helper_in_another_folder_changes(copy, monkeypatch):
    monkeypatch.setenv("CHAP_CACHE_DIR", str(copy / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    folder = copy / "chap/kernels/cpu"
    (folder / "tabu/probe.py").write_text(
        "from chap.kernels.cpu.idiom import kernel\n"
        "from chap.kernels.cpu.lp.helper import number\n"
        "@kernel\n"
        "def probe(): return number()\n"
    )
    script = (
        "import sys\n"
        "from chap.kernels.cpu.tabu.probe import probe\n"
        "print(probe(), 'numba' in sys.modules)"
    )
    answers = []
    for number in (1, 1, 2):
        helper = (
            f"from chap.kernels.cpu.idiom import inline\n@inline\ndef number(): return {number}"
        )
        (folder / "lp/helper.py").write_text(helper)
        answers.append(subprocess.check_output([sys.executable, "-c", script], cwd=copy).split())
    assert answers == [[b"1", b"True"], [b"1", b"False"], [b"2", b"True"]]
