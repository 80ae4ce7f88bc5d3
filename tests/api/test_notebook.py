import subprocess
import sys
from types import SimpleNamespace

import pytest

import chap
from tests.api.test_stops import knapsacks
from tests.conftest import ROOT

OPTIONS = {"threads": 1, "device": "cpu", "work_limit": 3e7}
MARKUP = "<b>$x$&"


@pytest.fixture
def cell(monkeypatch):
    """IPython's part in a notebook. Each output is the list of its versions."""
    outputs, shell = [], SimpleNamespace(kernel=object())

    def display(picture, raw, display_id):
        outputs.append(versions := [picture])
        return SimpleNamespace(update=lambda picture, raw: versions.append(picture))

    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr("chap.api.notebook.REFRESH_SECONDS", 0.0)
    return SimpleNamespace(outputs=outputs, shell=shell)


def test_progress_is_one_output_that_ends_at_the_result(cell):
    result = chap.solve(knapsacks(), **OPTIONS)
    ((first, *_, last),) = cell.outputs
    assert "<progress" in first["text/html"]
    assert "<progress" not in last["text/html"]
    assert f"objective {result.objective:.10g}" in last["text/plain"]


def test_there_is_none_on_request_or_in_a_terminal(cell):
    chap.solve(knapsacks(), **OPTIONS, progress=False)
    del cell.shell.kernel
    chap.solve(knapsacks(), **OPTIONS)
    assert not cell.outputs


def test_a_result_displays_its_facts_without_its_values():
    result = chap.solve(chap.Model([2.5, 4], lower=1, upper=2, integer=True), top=2, **OPTIONS)
    assert repr(result).startswith("Result(status='optimal', objective=6.5, bound=6.5,")
    assert "<th>objective</th><td>6.5</td>" in result._repr_html_()
    assert "<td>1</td><td>9</td>" in result._repr_html_()


def test_names_stay_text():
    names = {"names": [MARKUP], "row_names": [MARKUP]}
    infeasible = chap.Model([1], [[1]], row_upper=-1, **names)
    unbounded = chap.Model([-1], [[1]], **names)
    for found in chap.solve(infeasible, **OPTIONS), *map(chap.explain, (infeasible, unbounded)):
        assert "&lt;b&gt;$x$&amp;" in found._repr_html_()
        assert "<b>" not in found._repr_html_()


def test_a_warning_about_a_model_is_seen_unless_logging_is_set_up():
    script = (
        "import chap, logging\n"
        "chap.read_model('tests/formats/cases/negative_up.mps')\n"
        "logging.getLogger('chap').addHandler(logging.NullHandler())\n"
        "chap.read_model('tests/formats/cases/negative_up.mps')\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    (line,) = done.stderr.splitlines()
    assert line.startswith("tests/formats/cases/negative_up.mps: ")
