"""The fast MPS reader: array operations on blocks of lines, for files as programs write them.

It never warns or refuses. Wherever `by_line` would, and at anything rare, it gives up and leaves
the file to that reader.
"""

import itertools
import re
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
import scipy.sparse as sp

from chap.formats.mps import keywords
from chap.formats.text import LONGEST_LINE, Text
from chap.formats.words import NameIndex, NotPlainError, WordBlock, Words, packed, require
from chap.model.model import INFINITY, Model
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.errors import InputError

_COMMENT = re.compile(r"\n(\*.*)")
_HEADER = re.compile(r"\n([^ \t\n].*)")


def read_by_block(text: Text) -> Model:
    sections = _Sections(text)
    require(not any(sections.take("NAME")))
    maximize = _is_maximum(sections.take("OBJSENSE"))
    kinds, rows = _rows(sections.take("ROWS"))
    require(np.count_nonzero(is_objective := kinds == b"N") == 1)
    table, columns, integer = _columns(sections.take("COLUMNS"), rows)
    rhs = _row_values(sections.take("RHS"), rows)
    width = _row_values(sections.take("RANGES"), rows)
    require(np.isnan(width[is_objective]))
    lower, upper = _bounds(sections.take("BOUNDS"), columns, integer)
    require(sections.current == "ENDATA" and not any(sections.take("ENDATA")))

    row_lower, row_upper = keywords.row_sides(kinds != b"L", kinds != b"G", rhs, width)
    cost, table = table[is_objective].toarray()[0], table[~is_objective]
    try:
        return Model(
            cost,
            table,
            row_lower=row_lower[~is_objective],
            row_upper=row_upper[~is_objective],
            lower=lower,
            upper=upper,
            integer=integer,
            offset=0.0 - row_lower[is_objective][0],
            maximize=maximize,
            names=packed(columns.names),
            row_names=packed(rows.names[~is_objective]),
        )
    except InputError:
        raise NotPlainError from None


class _Sections:
    """Hands out the sections of a file, provided that they come in the order asked for."""

    def __init__(self, text: Text) -> None:
        self._pieces = _pieces(text)
        self.current: str | None = "NAME"
        self._body = ""

    def take(self, section: str) -> Iterator[WordBlock]:
        while self.current == section:
            if len((lines := WordBlock(self._body)).first):
                yield lines
            self.current, self._body = next(self._pieces, (None, ""))


def _pieces(text: Text) -> Iterator[tuple[str, str]]:
    """Runs of whole lines of data, each with its section."""
    section, unfinished = "NAME", ""
    for block in itertools.chain(text.blocks(), ["\n"]):
        whole, _, unfinished = f"\n{unfinished}{block}".rpartition("\n")
        require(len(unfinished) < LONGEST_LINE // 2)
        if "*" in whole:
            require(keywords.MAXIMUM_COMMENT not in "".join(_COMMENT.findall(whole)).upper())
            whole = _COMMENT.sub("", whole)
        body, *others = _HEADER.split(whole)
        yield section, body
        for header, body in zip(others[::2], others[1::2], strict=True):
            require(section != "ENDATA")
            section, *rest = header.upper().split() or [""]
            require(not rest or section in ("NAME", "OBJSENSE"))
            yield section, " ".join(rest) + body if section == "OBJSENSE" else body


def _is_maximum(section: Iterable[WordBlock]) -> bool:
    sense = None
    for lines in section:
        require(sense is None and lines.count.sum() == 1)
        sense = lines.words(lines.first)[0].decode("latin-1")
        require(sense in keywords.IS_MAXIMUM)
    return keywords.IS_MAXIMUM[sense or "MIN"]


def _rows(section: Iterable[WordBlock]) -> tuple[Words, NameIndex]:
    kinds, names = [], []
    for lines in section:
        require(lines.count == 2)
        kinds.append(lines.words(lines.first))
        require(np.isin(kinds[-1], [b"N", b"L", b"G", b"E"]))
        names.append(lines.words(lines.first + 1))
    require(bool(names))
    return np.concatenate(kinds), NameIndex(np.concatenate(names))


def _columns(
    section: Iterable[WordBlock], rows: NameIndex
) -> tuple[sp.csr_array, NameIndex, Flags]:
    """The table holds the objective too."""
    entry_row, entry_column, entry_value = array("i"), array("i"), array("d")
    names, integer = [], bytearray()
    last_name, in_integer_block = np.zeros(1, "S8"), False
    for lines in section:
        require((lines.count == 3) | (lines.count == 5))
        is_marker = lines.words(lines.first + 1) == b"'MARKER'"
        markers = lines.words(lines.first[is_marker] + 2)
        require((markers == b"'INTORG'") | (markers == b"'INTEND'"))
        states = np.append(in_integer_block, markers == b"'INTORG'")
        in_integer_block, is_integer = states[-1], states[np.cumsum(is_marker)[~is_marker]]

        first, count = lines.first[~is_marker], lines.count[~is_marker]
        name = np.append(last_name, lines.words(first))
        is_new = name[1:] != name[:-1]
        column = len(integer) - 1 + np.cumsum(is_new)
        names.append(name[1:][is_new])
        last_name = name[-1:]
        integer.extend(bytes(len(names[-1])))
        np.frombuffer(integer, bool)[column[is_integer]] = True

        row, value = _pairs(lines, first, count, rows)
        require(abs(value) < INFINITY)
        entry_row.frombytes(row.astype(np.int32).tobytes())
        entry_column.frombytes(column.astype(np.int32).repeat(count // 2).tobytes())
        entry_value.frombytes(value.tobytes())
    require(bool(integer))
    places = np.asarray(entry_row), np.asarray(entry_column)
    table = sp.csr_array((np.asarray(entry_value), places), (len(rows.names), len(integer)))
    require(table.nnz == len(entry_value))  # or an entry was given twice
    return table, NameIndex(np.concatenate(names)), np.frombuffer(integer, bool)


def _pairs(lines: WordBlock, first: Ints, count: Ints, rows: NameIndex) -> tuple[Ints, Floats]:
    """The rows and values of lines that hold a name, and then one or two of each."""
    places = first.repeat(count // 2) + 1
    places[1:] += 2 * (places[1:] == places[:-1])
    return rows.find(lines.words(places)), lines.numbers(places + 1)


def _of_one_set(
    section: Iterable[WordBlock], position: int, counts: list[int]
) -> Iterator[WordBlock]:
    """Lines with so many words, of which the one at `position` is always the same."""
    set_name = None
    for lines in section:
        require(np.isin(lines.count, counts))
        names = lines.words(lines.first + position)
        require(names == (set_name := set_name or names[0]))
        yield lines


def _row_values(section: Iterable[WordBlock], rows: NameIndex) -> Floats:
    """NaN where none is given."""
    values, given = np.full(len(rows.names), np.nan), 0
    for lines in _of_one_set(section, 0, [3, 5]):
        row, value = _pairs(lines, lines.first, lines.count, rows)
        values[row] = value
        given += len(row)
    require(np.count_nonzero(~np.isnan(values)) == given)
    return values


def _bounds(
    section: Iterable[WordBlock], columns: NameIndex, integer: Flags
) -> tuple[Floats, Floats]:
    """Some types of bound also mark their column in `integer`."""
    lower, upper = np.full((2, len(integer)), np.nan)
    for lines in _of_one_set(section, 1, [3, 4]):
        kinds, column = lines.words(lines.first), columns.find(lines.words(lines.first + 2))
        has_value, value = lines.count == 4, np.full(len(column), np.nan)
        value[has_value] = lines.numbers(lines.first[has_value] + 3)
        for word in set(kinds.tolist()):
            kind, chosen = word.decode("latin-1"), kinds == word
            require(kind in keywords.BOUNDS and kind not in keywords.SEMICONTINUOUS_BOUNDS)
            require(kind in keywords.NEED_NO_VALUE or has_value[chosen])
            for bound, bounds in zip(keywords.BOUNDS[kind], (lower, upper), strict=True):
                if bound is not None:
                    _set(
                        bounds, column[chosen], value[chosen] if bound is keywords.VALUE else bound
                    )
            integer[column[chosen]] |= kind in keywords.INTEGER_BOUNDS
    keywords.make_unbounded_integers_binary(integer, lower, upper)
    return np.where(np.isnan(lower), 0.0, lower), np.where(np.isnan(upper), np.inf, upper)


def _set(bounds: Floats, column: Ints, value: Floats | float) -> None:
    """No bound may be given two values."""
    require(np.isnan(bounds[column]) | (bounds[column] == value))
    bounds[column] = value
    require(bounds[column] == value)
