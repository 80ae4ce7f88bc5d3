"""Reads MPS files, free or fixed. HiGHS's reader is not used: it misreads several in silence."""

import logging
import re
from contextlib import suppress

from chap.formats.mps.by_block import read_by_block
from chap.formats.mps.by_line import read_by_line
from chap.formats.text import Text, open_text
from chap.formats.words import NotPlainError
from chap.model import Model

log = logging.getLogger("chap")

_SCIP_COUNT = re.compile(r"\* SCIP STATISTICS\n(?:\*.*\n)*?\*\s+Constraints\s+: (\d{1,18})\n")


def read_mps(text: Text) -> Model:
    model = _read(text)
    rows = model.matrix.shape[0] + model.logic.size  # SCIP counts an indicator and its row
    if (count := _SCIP_COUNT.match(text.opening)) and rows < int(count[1]):
        omission = "SCIP leaves out free rows, and kinds that MPS lacks, such as xor"
        log.warning("%s: %d of %s constraints are there; %s", text.path, rows, count[1], omission)
    return model


def _read(text: Text) -> Model:
    if text.path.is_file():  # a pipe could not be read a second time
        with suppress(NotPlainError), open_text(text.path) as copy:
            return read_by_block(copy)
    return read_by_line(text)
