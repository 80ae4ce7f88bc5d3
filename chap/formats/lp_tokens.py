"""Cuts the text of an LP file into tokens."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_SECTIONS = {
    "minimize": r"min(imi[sz]e|imum)?",
    "maximize": r"max(imi[sz]e|imum)?",
    "rows": r"subject\s+to:?|such\s+that|s\.t\.|st\.?|lazy\s+constraints|user\s+cuts",
    "bounds": r"bounds?",
    "other": r"general\s+constraints|pwlobj",
    "generals": r"gen(erals?)?|int(egers?)?",
    "binaries": r"bin(ary|aries)?",
    "semis": r"semi(s|-continuous)?",
    "sos": r"sos",
    "end": r"end",
}
# A keyword opens a line. Followed by a colon or a comparison, it is a row's or a column's name.
_SECTION = re.compile(
    r"\s*+(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _SECTIONS.items()) + ")"
    r"(?=\s|$)(?!\s*[:<>=]|\s+free\b)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\s*+(\d[^\s:]*+)\s*+:")  # a row's name may begin with a digit
_NAME = r"[^\s\d.,+\-*^<>=:\[\]](?:[^\s+\-*^<>=:\[\]]++|\[[^\s\]]*+\])*+"
_NUMBER = r"(?>(?:\d+[.{}]?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER.format(',')})|(?P<arrow><?->)|(?P<sign>[+-])"
    rf"|(?P<comparison>[<>]=?|=[<>=]?)|(?P<label>{_NAME})\s*+:|(?P<name>{_NAME})|(?P<other>\S)"
)
_TERM = re.compile(rf"\s*+([+-])\s*+({_NUMBER.format('')}|)\s*+(?!(?i:inf|nan))({_NAME})(?!\s*+:)")
_TERMS = re.compile(rf"(?:{_TERM.pattern}){{1,1000}}")


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class Scanner:
    """`token` is the next one to be taken."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._code, self._start, self._position = "", 0, 0
        self._tokens = self._scan(lines)
        self.token = next(self._tokens)

    def take(self) -> Token:
        taken, self.token = self.token, next(self._tokens, self.token)
        return taken

    def plain_terms(self) -> list[tuple[str, str, str]]:
        """The sign, number and name of the terms that come next on this line.

        If there are any, `take` then passes them all, which is far faster than token by token.
        """
        if self.token.kind != "sign" or not (run := _TERMS.match(self._code, self._start)):
            return []
        self._position = run.end()
        return _TERM.findall(self._code, self._start, run.end())

    def _scan(self, lines: Iterable[str]) -> Iterator[Token]:
        number = 0
        for number, line in enumerate(lines, 1):
            code = self._code = line.partition("\\")[0]
            self._position = 0
            if section := _SECTION.match(code):
                self._position = section.end()
                yield Token("section", str(section.lastgroup), number)
            if label := _LABEL.match(code, self._position):
                self._position = label.end()
                yield Token("label", label[1], number)
            while match := _TOKEN.search(code, self._position):
                self._start, self._position = match.span()
                yield Token(kind := str(match.lastgroup), match[kind], number)
        yield Token("eof", "", number)
