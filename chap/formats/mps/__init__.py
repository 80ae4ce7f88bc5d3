"""Reads MPS files, free or fixed. HiGHS's reader is not used: it misreads several in silence."""

from contextlib import suppress

from chap.formats.mps.by_block import read_by_block
from chap.formats.mps.by_line import read_by_line
from chap.formats.mps.words import NotPlainError
from chap.formats.text import Text, open_text
from chap.model import Model


def read_mps(text: Text) -> Model:
    if text.path.is_file():  # a pipe could not be read a second time
        with suppress(NotPlainError), open_text(text.path) as copy:
            return read_by_block(copy)
    return read_by_line(text)
