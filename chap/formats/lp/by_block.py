"""The fast LP reader: array operations on blocks of words, for files as programs write them.

There every row has a label, spaces set all words apart, and all names obey CPLEX's grammar. It
never warns or refuses. Wherever `by_token` would, and at anything rare, it gives up and leaves the
file to that reader.
"""

import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from chap.formats.lp.dialects import Dialect, dialect_of
from chap.formats.lp.expressions import LONGEST_LINE
from chap.formats.lp.tokens import LISTS, NAME, RESERVED, SCIP_OMISSION, SECTIONS
from chap.formats.text import UNDECODABLE, Text
from chap.formats.words import NameIndex, NotPlainError, WordBlock, Words, packed, require
from chap.model.model import INFINITY, Model
from chap.model.names import PackedNames
from chap.runtime.arrays import Flags, Floats, Ints
from chap.runtime.errors import InputError

_COMMENT = re.compile(r"\n[ \t]*+\\.*")
_HEADER = re.compile(
    r"\n(?=[BbEeGgIiLlMmPpSsUu])(?i:"  # a cheap test first, since some writers indent nothing
    + "|".join(f"(?P<{name}>{words})" for name, words in SECTIONS.items()).replace(r"\s+", " ")
    + r")[ \t]*+$",
    re.MULTILINE,
)
_NAMES = re.compile(rf"(?:(?:(?![A-Za-z.]++\n)|(?!(?i:{RESERVED})\n)){NAME}\n)*+")

# The kinds of word. A number is `_SIGNED` if a sign is part of it, and a `_SIDE` if it ends a row.
_LABEL, _SIGN, _NUMBER, _SIGNED, _NAME, _COMPARISON, _SIDE = range(7)
_KIND_BY_FIRST_BYTE = np.full(256, _NAME, np.uint8)
_KIND_BY_FIRST_BYTE[list(b"0123456789.")] = _NUMBER
_KIND_BY_FIRST_BYTE[list(b"+-")] = _SIGNED
_KIND_BY_FIRST_BYTE[list(b"<>=")] = _COMPARISON
_MAY_FOLLOW = np.zeros((7, 7), bool)  # the grammar: the second kind after the first
_MAY_FOLLOW[_LABEL, [_SIGN, _NUMBER, _SIGNED, _NAME, _COMPARISON]] = True
_MAY_FOLLOW[_SIGN, [_NUMBER, _NAME]] = True
_MAY_FOLLOW[[_NUMBER, _SIGNED], _NAME] = True
_MAY_FOLLOW[_NAME, [_SIGN, _SIGNED, _COMPARISON]] = True
_MAY_FOLLOW[_COMPARISON, _SIDE] = _MAY_FOLLOW[_SIDE, _LABEL] = True


def read_by_block(text: Text) -> Model:
    dialect, columns = dialect_of(text.opening), _Columns()
    objective, rows = _Sums(columns, dialect, is_open=True), _Sums(columns, dialect, is_open=False)
    bounds: list[tuple[Ints, Floats, Floats]] = []
    lists = {section: array("i") for section in LISTS}
    order: list[str] = []
    for section, body in _pieces(text, order):
        if not len(block := WordBlock(body)):
            continue
        if section in ("minimize", "maximize", "rows"):
            (rows if section == "rows" else objective).read(block)
        elif section == "bounds":
            bounds.append(_bounds(block, columns))
        else:
            require(section in lists)
            lists[section].frombytes(columns.find(block.words(np.arange(len(block)))).tobytes())
    require(order[:2] in (["minimize", "rows"], ["maximize", "rows"]) and order[-1] == "end")
    require(len(set(order)) == len(order) and not {"minimize", "maximize"} <= set(order))

    count = len(columns)
    generals, binaries, semis = (_flags(np.asarray(lists[section]), count) for section in LISTS)
    lower, upper = _joined(bounds, count)
    if dialect and dialect.omits_infinite_lower:
        require(~np.isnan(lower) | np.isnan(upper))
    lower[binaries], upper[binaries] = np.fmax(lower[binaries], 0), np.fmin(upper[binaries], 1)
    offset = objective.constant()
    row_lower, row_upper = rows.sides()
    try:
        return Model(
            objective.matrix().toarray().sum(axis=0),
            rows.matrix(),
            row_lower=row_lower,
            row_upper=row_upper,
            lower=np.where(np.isnan(lower), 0.0, lower),
            upper=np.where(np.isnan(upper), np.inf, upper),
            integer=generals | binaries,
            semicontinuous=semis,
            offset=offset,
            maximize=order[0] == "maximize",
            names=columns.names(),
            row_names=rows.names(),
        )
    except InputError:
        raise NotPlainError from None


def _pieces(text: Text, order: list[str]) -> Iterator[tuple[str, str]]:
    """Runs of whole lines, each with its section, which is noted in `order` when it opens."""
    section, unfinished, length = "", ["\n"], 0
    for block in itertools.chain(text.blocks(), ["\n"]):
        before, line_break, after = block.rpartition("\n")
        if not line_break:
            unfinished.append(block)
            require((length := length + len(block)) < LONGEST_LINE // 2)
            continue
        whole, unfinished, length = "".join([*unfinished, before]), ["\n", after], 0
        if "\\" in whole:
            require(not SCIP_OMISSION.search(whole))
            require("\\" not in (whole := _COMMENT.sub("", whole)))
        start = 0
        for header in _HEADER.finditer(whole):
            yield section, whole[start : header.start()]
            order.append(section := str(header.lastgroup))
            start = header.end()
        yield section, whole[start:]


class _Columns:
    """Numbers the names in the order of their first mention."""

    def __init__(self) -> None:
        self._index: dict[bytes, int] = defaultdict(itertools.count().__next__)

    def __len__(self) -> int:
        return len(self._index)

    def find(self, words: Words) -> NDArray[np.int32]:
        return np.fromiter(map(self._index.__getitem__, words.tolist()), np.int32, len(words))

    def names(self) -> PackedNames:
        """Only here are they checked, once each."""
        lines = b"\n".join([*self._index, b""]).decode(errors=UNDECODABLE)
        require(_NAMES.fullmatch(lines) is not None)
        return PackedNames(lines[:-1])


class _Sums:
    """The labelled sums of one section. A term may begin in one block and end in the next."""

    def __init__(self, columns: _Columns, dialect: Dialect | None, is_open: bool) -> None:
        """If `is_open`, the first sum needs no label."""
        self._columns, self._is_open = columns, is_open
        self._omits_ones = dialect and dialect.omits_ones
        self._joins_signs = dialect and not dialect.omits_ones
        self._last_kinds, self._last_values = np.full(2, _SIDE, np.uint8), np.ones(2)
        self._labels: list[Words] = []
        self._comparisons: list[Words] = []
        self._sides, self._starts = array("d"), array("q")
        self._indices, self._data = array("i"), array("d")

    def read(self, block: WordBlock) -> None:
        kinds, values = self._classify(block)
        if self._is_open and not self._starts and kinds[2] != _LABEL:
            kinds[1] = _LABEL
            self._starts.append(0)
        kind, previous = kinds[2:], kinds[1:-1]
        require(_MAY_FOLLOW.take(len(_MAY_FOLLOW) * previous + kind))
        require(not self._joins_signs or _SIGN not in kind)
        names, labels = np.flatnonzero(kind == _NAME), np.flatnonzero(kind == _LABEL)
        require(np.isin(labels, block.first))
        # A name's coefficient is the word before it, and before a number may stand its sign.
        factors = values[names + 1] * np.where(previous[names] == _NUMBER, values[names], 1.0)
        require(abs(factors) < INFINITY)
        self._starts.frombytes((len(self._data) + np.searchsorted(names, labels)).tobytes())
        self._indices.frombytes(self._columns.find(block.words(names)).tobytes())
        self._data.frombytes(factors.tobytes())
        self._labels.append(block.words(labels))
        self._comparisons.append(block.words(np.flatnonzero(kind == _COMPARISON)))
        self._sides.frombytes(values[2:][kind == _SIDE].tobytes())
        self._last_kinds, self._last_values = kinds[-2:], values[-2:]

    def matrix(self) -> sp.csr_array:
        arrays = np.asarray(self._data), np.asarray(self._indices), np.asarray(self._starts)
        starts = np.append(arrays[2], len(self._data))
        matrix = sp.csr_array((*arrays[:2], starts), (len(self._starts), len(self._columns)))
        matrix.sum_duplicates()
        require(matrix.nnz == len(self._data))
        return matrix

    def constant(self) -> float:
        """Of the objective: the number that ends it, if any."""
        require(len(self._starts) <= 1 and not any(map(len, self._comparisons)))
        require(self._last_kinds[1] != _SIGN)
        if any(map(len, self._labels)):
            self.names()  # which checks the label
        if self._last_kinds[1] not in (_NUMBER, _SIGNED):
            return 0.0
        require(not self._omits_ones)
        return float(self._last_values.prod())

    def sides(self) -> tuple[Floats, Floats]:
        require(len(self._starts) > 0 and self._last_kinds[1] == _SIDE)
        return _interval(np.concatenate(self._comparisons), np.asarray(self._sides))

    def names(self) -> PackedNames:
        labels = packed(NameIndex(np.concatenate(self._labels)).names) + "\n"
        names = labels.replace(":\n", "\n")
        require(not any(mark in f"\n{names}" for mark in (":", "<", ">", "=", "\n\n")))
        return PackedNames(names[:-1])

    def _classify(self, block: WordBlock) -> tuple[NDArray[np.uint8], Floats]:
        """Each word's kind and value, after those of the two words before the block.

        A word that is neither a number nor a minus sign has the value 1.
        """
        first, last, length = block.outlines()
        kinds = np.concatenate([self._last_kinds, _KIND_BY_FIRST_BYTE.take(first)])
        values = np.concatenate([self._last_values, np.where(first == ord("-"), -1.0, 1.0)])
        kind, value = kinds[2:], values[2:]
        kind[(kind == _SIGNED) & (length == 1)] = _SIGN
        kind[is_label := last == ord(":")] = _LABEL
        value[is_label] = 1.0
        numbers = np.flatnonzero((kind == _NUMBER) | (kind == _SIGNED))
        value[numbers] = block.numbers(numbers)
        kind[numbers[kinds[numbers + 1] == _COMPARISON]] = _SIDE
        return kinds, values


def _interval(
    comparisons: Words, values: Floats, open_end: float = np.inf
) -> tuple[Floats, Floats]:
    is_most, is_least = comparisons == b"<=", comparisons == b">="
    require(is_most | is_least | (comparisons == b"="))
    return np.where(is_most, -open_end, values), np.where(is_least, open_end, values)


def _bounds(block: WordBlock, columns: _Columns) -> tuple[Ints, Floats, Floats]:
    """Of lines like `1 <= x <= 2`, `1 <= x`, `x <= 2` and `x free`. NaN where none is given."""
    has_left = _KIND_BY_FIRST_BYTE.take(block.outlines()[0][block.first]) != _NAME
    name, following = block.first + 2 * has_left, block.count - 2 * has_left - 1
    is_free, has_right = (following == 1) & ~has_left, following == 2
    require(is_free | has_right | (has_left & (following == 0)))
    require(np.isin(block.words(name[is_free] + 1), [b"free", b"Free"]))
    require(block.words(name[has_left] - 1) == b"<=")
    comparisons = block.words(name[has_right] + 1)
    require(comparisons[has_left[has_right]] == b"<=")
    lower, upper = np.where(is_free, -np.inf, np.nan), np.where(is_free, np.inf, np.nan)
    values = block.numbers(name[has_right] + 2)
    lower[has_right], upper[has_right] = _interval(comparisons, values, np.nan)
    lower[has_left] = block.numbers(name[has_left] - 2)
    return columns.find(block.words(name)).astype(np.int64), lower, upper


def _joined(bounds: list[tuple[Ints, Floats, Floats]], count: int) -> tuple[Floats, Floats]:
    lower, upper = np.full((2, count), np.nan)
    if bounds:
        column, lows, highs = map(np.concatenate, zip(*bounds, strict=True))
        require(np.bincount(column) <= 1)
        lower[column], upper[column] = lows, highs
    return lower, upper


def _flags(listed: Ints, count: int) -> Flags:
    mentions = np.bincount(listed, minlength=count)
    require(mentions <= 1)
    return mentions > 0
