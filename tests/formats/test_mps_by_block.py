"""The fast MPS reader either gives up, or reads what the careful one reads without a warning."""

from pathlib import Path

import numpy as np
import pytest

from chap.formats import text
from chap.formats.mps.by_block import read_by_block
from chap.formats.mps.by_line import read_by_line
from chap.formats.words import NameIndex, NotPlainError

NAMES = ["x{}", "Größe_{}", "seven__{}", "a_name_of_many_more_than_sixteen_bytes[{}]", "${}", "{}"]
VALUES = ["1", "-2.5", "0", "+.5", "1e-9", "3.0000000000000004", "-7E+2"]
BOUNDS = [[], ["UP 4"], ["LO -3", "UP -1"], ["FX 2"], ["BV"], ["BV 1"], ["FR"], ["MI", "UI 1e30"]]
ODD_WORDS = [
    *("", "\n", "\n*", "\n* SENSE", "\n*Sense:Max\n", "\nROWS\n", "\nRHS\n", "\nENDATA\n", "\nSOS"),
    *("N", "e", "SC", "UP", "LO", "PL", "MAX", "'MARKER'", "'marker'", "'INTORG'", "$", "*"),
    *("-1", "inf", "-1e30", "nan", "1_0", "1d2", "٣", "1\x00", "a\x1cb", "a\xa0b", "x" * 300),
]


def plain_lines(random):
    def pick(items):
        return items[random.integers(len(items))]

    def pairs(name, rows):
        entries = [f"{row} {pick(VALUES)}" for row in rows if random.random() < 0.6]
        step = pick([1, 2])
        return [f" {name} {' '.join(entries[at:][:step])}" for at in range(0, len(entries), step)]

    rows, columns = ([pick(NAMES).format(i) for i in range(pick([1, 3, 9]))] for _ in range(2))
    declared = [" N cost", *(f" {pick('LGE')}\t{row}" for row in rows)]
    yield from pick([["NAME a b"], ["* a comment", "NAME", ""], []])
    yield from pick([["OBJSENSE MAX"], ["OBJSENSE", "  MAXIMIZE"], ["OBJSENSE", " MIN"], []])
    yield from ("ROWS", *random.permutation(declared), "COLUMNS")
    for column in columns:
        yield from pick([[], [], [" M 'MARKER' 'INTORG'"], ["* too", " M 'MARKER' 'INTEND'"]])
        yield from (f"   {column}  cost  {pick(VALUES)} ", *pairs(column, rows))
    yield from ("RHS", *pairs("rhs", ["cost", *rows]))
    yield from pick([[], ["RANGES", *pairs("range", rows)]])
    yield "BOUNDS"
    for column in columns:
        yield from (f" {bound[:2]} set {column}{bound[2:]}" for bound in pick(BOUNDS))
    yield "ENDATA"


def changed(lines, random):
    """A line is repeated, moved or lost, or one of its words is replaced."""
    line = lines.pop(at := random.integers(len(lines)))
    words = line.split(" ")
    supply = ODD_WORDS if random.random() < 0.5 else " ".join(lines).split()
    words[random.integers(len(words))] = supply[random.integers(len(supply))]
    here, elsewhere = [([" ".join(words)], []), ([line], [" ".join(words)]), ([line], [line]),
                       ([], [line]), ([], [])][random.choice([0, 0, 0, 1, 2, 3, 4])]  # fmt: skip
    lines[at:at] = here
    at = random.choice([at, random.integers(len(lines) + 1)])
    return [*lines[:at], *elsewhere, *lines[at:]]


def contents(read, path):
    with text.open_text(path) as opened:
        model = read(opened)
    vectors = ("cost", "row_lower", "row_upper", "lower", "upper", "integer", "semicontinuous")
    matrix = (model.matrix.indptr, model.matrix.indices, model.matrix.data)
    arrays = [values.tolist() for values in (*(getattr(model, name) for name in vectors), *matrix)]
    return *arrays, model.offset, model.maximize, model.names, model.row_names


def is_plain(path, caplog):
    try:
        fast = contents(read_by_block, path)
    except NotPlainError:
        return False
    assert fast == contents(read_by_line, path)
    assert not caplog.records
    return True


@pytest.mark.parametrize("block", [7, 100, 2**18])
def test_plain_files_are_read_wherever_the_blocks_end(block, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", block)
    for seed in range(50):
        lines = plain_lines(np.random.default_rng(seed))
        (path := tmp_path / "a.mps").write_text("\n".join(lines) + "\n" * (seed % 2))
        assert is_plain(path, caplog)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_changed_files_are_given_up_or_read_alike(tmp_path, caplog, monkeypatch):
    path, plain = tmp_path / "a.mps", 0
    for seed in range(2000):
        random = np.random.default_rng(seed)
        monkeypatch.setattr(text, "_BLOCK", [100, 2**18][seed % 2])
        path.write_text("\n".join(changed(list(plain_lines(random)), random)))
        plain += is_plain(path, caplog)
    assert 200 < plain < 1800


def test_our_cases_are_given_up_or_read_alike(caplog):
    cases = sorted((Path(__file__).parent / "cases").glob("*.mps"))
    assert sum(is_plain(path, caplog) for path in cases if path.stat().st_size) > 10


def test_an_index_finds_its_names_and_no_others():
    names = np.array([f"row_{i}" for i in range(50_000)], "S24")
    index, wanted = NameIndex(names), np.random.default_rng(0).permutation(len(names))
    assert index.find(names[wanted].astype("S16")).tolist() == wanted.tolist()
    with pytest.raises(NotPlainError):
        index.find(np.array(["row_1", "row_50000"], "S16"))
    with pytest.raises(NotPlainError):
        NameIndex(np.append(names, names[123:124]))
