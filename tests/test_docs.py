import re

import pytest

from tests.conftest import ROOT

EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if page.name != "tutorial.md"  # whose blocks make one script, with a test of its own
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_hold(code, monkeypatch):
    for package in (
        "dimod",
        "pyscipopt",
        "gurobipy",
        "pulp",
        "pyomo",
        "cvxpy",
        "linopy",
        "ortools",
    ):
        if f"import {package}" in code or f"from {package}" in code:
            pytest.importorskip(package, reason="needs the extra [dev]")
    monkeypatch.chdir(ROOT)
    assert "assert " in code
    exec(code, {})
