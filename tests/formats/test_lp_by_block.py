"""The fast LP reader either gives up, or reads what the careful one reads without a warning."""

import random as standard_random
from pathlib import Path

import numpy as np
import pytest

import chap
from chap.formats import text
from chap.formats.lp.by_block import read_by_block
from chap.formats.lp.by_token import read_by_token
from chap.formats.words import NotPlainError
from tests.formats import libraries
from tests.formats.test_mps_by_block import contents
from tests.formats.test_round_trip import random_source

NAMES = ["x{}", "Größe_{}", "a_name_of_many_more_than_sixteen_bytes[{},-1]", "e{}", "flow({})"]
NUMBERS = ["1", "2.5", "0", ".5", "1e-9", "3.0000000000000004", "7E+2"]
BOUNDS = ["", "", "{} <= 4", "-3 <= {} <= +inf", "{} = 1", "{} free", "-infinity <= {}", "{} >= -2"]
OPENINGS = ["", "\\ a comment", "\\ LP format - for model browsing", "\\ File written by HiGHS"]
ODD_WORDS = [
    *(
        "",
        "\n",
        "\\",
        "\n\\ [xor] <a>",
        "\nBounds\n",
        "\nEnd\n",
        "\nMaximize\n",
        "\nst\n",
        "\nSOS\n",
    ),
    *("bin", "End", "free", "inf", "-inf", "nan", "inflow", "1e30", "1_0", "1d2", "1,5", "٣", "2x"),
    *(
        "+",
        "-",
        "-x0",
        "x0-x1",
        "<",
        "=<",
        "=",
        "->",
        "[",
        "]",
        "*",
        ":",
        "a:b:",
        "-a:",
        "c:",
        "a<b:",
    ),
    *("a\x1cb", "a\xa0b", "x" * 300, "subject", "s.t.", "5", "-5"),
]


def plain_text(random):
    def pick(items):
        return items[random.integers(len(items))]

    def terms():
        chosen = random.permutation(columns)[: random.integers(len(columns) + 1)]
        forms = ["{}{} {}"] if "HiGHS" in opening else ["{}{} {}", "{} {} {}", "{0} {2}"]
        words = " ".join(pick(forms).format(pick("+-"), pick(NUMBERS), x) for x in chosen)
        words = words.removeprefix(pick(["+ ", "?"]))
        return "".join(word + pick([" ", " ", " ", "\n ", "\t"]) for word in words.split())

    opening, columns = pick(OPENINGS), [pick(NAMES).format(j) for j in range(pick([1, 3, 9]))]
    constant = "" if "LP format" in opening else pick(["", "-2.5", "+3"])
    lines = [opening, pick(["Minimize", "MAX "]), pick(["obj: ", " "]) + f"{terms()} {constant}"]
    lines += [pick(["Subject To", "s.t."])]
    for row in range(pick([1, 4])):
        side = f"{pick(['<=', '>=', '='])} {pick(['', '-', '+'])}{pick(NUMBERS)}"
        lines += [f" {pick(NAMES).format(row)}: {terms()} {side}", *pick([[], [""], [" \\ so"]])]
    lines += ["Bounds", *(" " + pick(BOUNDS).format(name) for name in columns)]
    for title in random.permutation(["Generals", "bin", "Semi-Continuous"])[: pick([0, 1, 3])]:
        lines += [title, " " + " ".join(name for name in columns if random.random() < 0.4)]
    return "\n".join([*lines, "End"])


def changed(content, random):
    """A word is replaced or added, or a line is repeated or lost."""
    if random.random() < 0.2:
        lines = content.split("\n")
        at = random.integers(len(lines))
        return "\n".join([*lines[:at], *[lines[at]] * random.choice([0, 2]), *lines[at + 1 :]])
    words = content.replace("\n", " \n ").split(" ")
    supply, at = ODD_WORDS if random.random() < 0.6 else words, random.integers(len(words))
    words[at : at + random.integers(2)] = [supply[random.integers(len(supply))]]
    return " ".join(words).replace(" \n ", "\n")


def is_plain(path, caplog):
    try:
        fast = contents(read_by_block, path)
    except NotPlainError:
        return False
    assert fast == contents(read_by_token, path)
    assert not caplog.records
    return True


@pytest.mark.parametrize("block", [70, 2**18])
def test_plain_files_are_read_wherever_the_blocks_end(block, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", block)
    for seed in range(60):
        (path := tmp_path / "a.lp").write_text(plain_text(np.random.default_rng(seed)))
        assert is_plain(path, caplog)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_changed_files_are_given_up_or_read_alike(tmp_path, caplog, monkeypatch):
    path, plain = tmp_path / "a.lp", 0
    for seed in range(1000):
        random = np.random.default_rng(seed)
        monkeypatch.setattr(text, "_BLOCK", [70, 2**18][seed % 2])
        path.write_text(changed(plain_text(random), random))
        plain += is_plain(path, caplog)
    assert 100 < plain < 900


def test_our_cases_are_given_up_or_read_alike(caplog):
    cases = sorted(Path(__file__).parent.glob("*/*.lp"))
    assert sum(is_plain(path, caplog) for path in cases if path.stat().st_size) > 1


def by_chap(source, path):
    libraries.highs(source, path)
    chap.write_model(path, chap.read_model(path))


@pytest.mark.parametrize("library", [*libraries.LIBRARIES, by_chap])
def test_what_libraries_write_is_plain(library, tmp_path, caplog):
    for seed in range(5):
        source = random_source(standard_random.Random(seed), [f"v{j}" for j in range(20)], False)
        for variable in source.variables:  # of which OR-Tools' files would draw a warning
            variable.lower = max(variable.lower, -9)
        for row in source.rows:
            row.lazy = 0
        library(source, path := tmp_path / "a.lp")
        assert is_plain(path, caplog), path.read_text()
