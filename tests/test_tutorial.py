"""The blocks of docs/tutorial.md make one script."""

import re

import numpy as np
import pytest

import chap
from tests.conftest import ROOT


def test_the_tutorial_gives_a_plan_that_can_be_carried_out(tmp_path, monkeypatch, capsys):
    pytest.importorskip("pulp", reason="needs the extra [pulp]")
    pytest.importorskip("matplotlib", reason="needs the extra [plot]").use("agg")
    page, script = (ROOT / "docs" / "tutorial.md").read_text(), {}
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), script)

    assert re.search(r"^Bound +\d", capsys.readouterr().out, re.MULTILINE)
    pictures = re.findall(r"!\[.*\]\((.*)\)", page)
    assert sorted(pictures) == sorted(path.name for path in tmp_path.glob("*.svg"))
    assert all((ROOT / "docs" / name).exists() for name in pictures)
    assert chap.check(script["model"], script["result"].x).valid

    # Across the seams of the plans, the demand is met and the battery neither overflows nor fails.
    supplied, hours = (
        np.array(script["supplied"]),
        [(now, t) for now in range(0, 48, 6) for t in range(1, 7)],
    )
    demand, wind = np.array([np.array(script["forecast"](now))[:, t] for now, t in hours]).T
    charge = supplied.sum(axis=1) - demand
    level = 30 + np.cumsum(script["EFFICIENCY"] * charge - supplied[:, -2])
    assert (charge >= -1e-3).all()
    assert (supplied[:, -1] <= wind + 1e-3).all()
    assert -1e-2 <= level.min() <= level.max() <= script["STORE"] + 1e-2
