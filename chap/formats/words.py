"""Splits text into words, and looks them up, thousands at a time and without Python objects."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chap.formats.text import UNDECODABLE
from chap.model.names import PackedNames
from chap.runtime.arrays import Floats, Ints

Words = NDArray[np.bytes_]  # padded with zeros to a multiple of 8 bytes

_LONGEST_WORD = 256
_MOST_PROBES = 256  # far more than chance gives; it keeps the worst case linear
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_EMPTY = -1
_EXOTIC_SPACE = re.compile(r"[^\S \t\n]")
_FIRST_BYTES = 255 * np.tri(_LONGEST_WORD + 1, _LONGEST_WORD, -1, np.uint8)  # a mask for each count


class NotPlainError(Exception):
    """The file needs a closer look, line by line."""


def require(condition: ArrayLike) -> None:
    if not np.all(condition):
        raise NotPlainError


class WordBlock:
    """Text as numbered words. Each line that has any is its `first` word and their `count`."""

    def __init__(self, text: str) -> None:
        require(text.isascii() or not _EXOTIC_SPACE.search(text))
        self._data = f"\n{text}\n{' ' * _LONGEST_WORD}".encode(errors=UNDECODABLE)
        codes = np.frombuffer(self._data, np.uint8)
        controls = np.flatnonzero(codes < ord(" "))
        is_break = codes[controls] == ord("\n")
        require(is_break | (codes[controls] == ord("\t")))
        edges = np.flatnonzero(np.diff(codes > ord(" "))) + 1
        self._starts, self._ends = edges.reshape(-1, 2).T.copy()
        first = np.searchsorted(self._starts, controls[is_break])
        count = np.diff(first)
        self.first, self.count = first[:-1][count > 0], count[count > 0]

    def __len__(self) -> int:
        return len(self._starts)

    def outlines(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Ints]:
        """The first byte, the last byte and the length of every word."""
        codes = np.frombuffer(self._data, np.uint8)
        return codes[self._starts], codes[self._ends - 1], self._ends - self._starts

    def words(self, places: Ints) -> Words:
        starts = self._starts[places]
        lengths = self._ends[places] - starts
        width = -(-lengths.max(initial=1) // 8) * 8
        require(width <= _LONGEST_WORD)
        windows: Words = np.ndarray(len(self._data) - width, f"S{width}", self._data, strides=1)
        words, masks = windows[starts], _FIRST_BYTES[: width + 1, :width].copy()
        words.view(np.uint8)[:] &= masks.take(lengths, axis=0).ravel()
        return words

    def numbers(self, places: Ints) -> Floats:
        words = self.words(places)
        try:
            values = np.fromiter(map(float, words.tolist()), np.float64, len(words))
        except ValueError:
            raise NotPlainError from None
        require(b"_" not in words.tobytes() and not np.isnan(values).any())
        return values


class NameIndex:
    """A hash table with linear probing. It looks up whole arrays, so the cache misses overlap."""

    def __init__(self, names: Words) -> None:
        self.names = names
        self._bits = (3 * len(names)).bit_length()
        self._slots = np.full(2**self._bits + _MOST_PROBES, _EMPTY, np.int32)
        waiting, slot = np.arange(len(names)), self._first_slot(names)
        for _ in range(_MOST_PROBES):
            is_free = self._slots[slot] == _EMPTY
            self._slots[slot[is_free]] = waiting[is_free]
            lost = np.flatnonzero(self._slots[slot] != waiting)
            if not len(lost):
                return
            waiting, slot = waiting[lost], slot[lost]
            require(names[self._slots[slot]] != names[waiting])
            slot += 1
        raise NotPlainError

    def find(self, words: Words) -> Ints:
        found, waiting = np.empty(len(words), np.int64), np.arange(len(words))
        slot = self._first_slot(words)
        while len(waiting):
            found[waiting] = candidates = self._slots.take(slot)
            require(candidates != _EMPTY)
            wrong = np.flatnonzero(self.names.take(candidates) != words)
            waiting, words, slot = waiting[wrong], words[wrong], slot[wrong] + 1
        return found

    def _first_slot(self, words: Words) -> Ints:
        """Multiplicative hashing, eight bytes at a time."""
        hashes = np.zeros(len(words), np.uint64)
        # From the end, so that the padding does not count.
        for part in words.view(np.uint64).reshape(-1, words.itemsize // 8).T[::-1]:
            hashes ^= part
            hashes *= _GOLDEN_RATIO
            hashes ^= hashes >> 32
        return (hashes * _GOLDEN_RATIO >> 64 - self._bits).view(np.int64)


def packed(names: Words) -> PackedNames:
    lines = np.full((len(names), names.itemsize + 1), ord("\n"), np.uint8)
    lines[:, :-1] = names.view(np.uint8).reshape(-1, names.itemsize)
    return PackedNames(lines[lines > 0][:-1].tobytes().decode(errors=UNDECODABLE))
