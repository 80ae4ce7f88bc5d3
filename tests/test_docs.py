import re

import pytest

from tests.conftest import ROOT

EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for code in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_examples_hold(code, monkeypatch):
    if "dimod" in code:
        pytest.importorskip("dimod", reason="needs the extra [dimod]")
    monkeypatch.chdir(ROOT)
    assert "assert " in code
    exec(code, {})
