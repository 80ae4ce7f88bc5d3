"""Reads LP files in CPLEX's grammar, or as the program that wrote them means them."""

from contextlib import suppress

from chap.formats.lp import constant
from chap.formats.lp.by_block import read_by_block
from chap.formats.lp.by_token import read_by_token
from chap.formats.text import Text, open_text
from chap.formats.words import NotPlainError
from chap.model import Model


def read_lp(text: Text) -> Model:
    model = _read(text)
    has_column = constant.COMMENT in text.opening.split("\n", 2)[:2]
    return constant.without_constant_column(model) if has_column else model


def _read(text: Text) -> Model:
    if text.path.is_file():  # a pipe could not be read a second time
        with suppress(NotPlainError), open_text(text.path) as copy:
            return read_by_block(copy)
    return read_by_token(text)
