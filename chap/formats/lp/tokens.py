"""Cuts the text of an LP file into tokens."""

import itertools
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from chap.formats.builder import unsupported
from chap.formats.lp.dialects import Dialect
from chap.formats.text import FormatError, quote

SECTIONS = {
    "minimize": r"min(imi[sz]e|imum)?",
    "maximize": r"max(imi[sz]e|imum)?",
    "rows": r"subject\s+to:?|such\s+that|s\.t\.|st\.?"
    r"|lazy\s+constraints(\s+[123](?=\s*$))?|user\s+cuts",
    "bounds": r"bounds?",
    "functions": r"general\s+constraints?|gencons",
    "pwlobj": r"pwlobj",
    "pwl": r"pwl",
    "scenario": r"scenario",
    "generals": r"gen(erals?)?|int(egers?)?",
    "binaries": r"bin(ary|aries)?",
    "semis": r"semi(s|-continuous)?",
    "sos": r"sos",
    "end": r"end",
}
LISTS = ("generals", "binaries", "semis")
# The words that some reader takes for a keyword, or for the start of one, in any case.
RESERVED = "|".join([*SECTIONS.values(), "subject|such|lazy|user|free|inf|infinity|nan"])
# A keyword opens a line. Followed by a colon or a comparison, it is a row's or a column's name.
_KEYWORD = re.compile(
    r"\s*+(?:" + "|".join(f"(?P<{name}>{words})" for name, words in SECTIONS.items()) + ")"
    r"(?=\s|$)(?!\s*[:<>=]|\s+free\s*$)",
    re.IGNORECASE,
)
_BRACKETS = r"\[(?:[^\s\[\]]++|\[(?:[^\s\[\]]++|\[[^\s\]]*+\])*+\])*+\]"
NAME = rf"[^\s\d.,+\-*^<>=:\[\]](?:[^\s+\-*^<>=:\[\]]++|{_BRACKETS})*+"
_NUMBER = r"(?>(?:\d+[.{}]?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
_DECIMAL = _NUMBER.format("")
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER.format(',')})|(?P<arrow><?->)|(?P<sign>[+-])"
    rf"|(?P<comparison>[<>]=?|=[<>=]?)|(?P<label>{NAME})\s*+:|(?P<name>{NAME})|(?P<other>\S)"
)
_TERM = rf"\s*+([+-])\s*+({_DECIMAL}|)\s*+(?!(?i:inf|nan))({NAME})(?!\s*+:)"
_SQUARE = r"\^\s*+2(?![\w.])"
_PRODUCT = rf"\s*+([+-])\s*+({_DECIMAL}|)\s*+({NAME})\s*+(?:\*\s*+({NAME})|{_SQUARE})"
_LABEL = re.compile(r"([^\s:<>=]++)\s*+:")
_MAY_BE_GLUED = re.compile(r"\s[\d.]++[^\s\d.]|[+-](?<=\S.)")  # a far cheaper search
_GLUED = re.compile(rf"(?<!\S)(?:{_DECIMAL}|{NAME}[+-]{_DECIMAL}?)({NAME})(?!\S)")

# For the files of a known writer, in which only spaces end a name.
_NO_NAME = rf"(?:[+-]?{_NUMBER.format(',')}|[+\-\[\]*^]|[<>]=?|=[<>=]?|<?->)(?!\S)"
_SPACED_LABEL = re.compile(r"(\S.*?):(?!\S)")
_SPACED_COMMENT = re.compile(r"^\s*\\.*|\s\\(?![^\s*]).*|(?<=\d)\s+\\[^<>=+\-]*$")
SCIP_OMISSION = re.compile(r"\\\s+\[(\w+)\] <")
_WORD = re.compile(r"\S*")


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class Scanner:
    """`token` is the next one to be taken, as CPLEX's grammar cuts it."""

    def __init__(self, lines: Iterable[str], dialect: Dialect | None, columns: Container[str]):
        self.dialect = dialect
        self.glued: Counter[tuple[str, str]] = Counter()  # words like 2x and y-x, each with its x
        self.line = 0
        self._columns = columns
        self._code, self._start, self._position = "", 0, 0
        self._section, self._margin = "", 0
        name = rf"(?!{_NO_NAME})({dialect.word})(?!\S)" if dialect else ""
        self._name = re.compile(name)
        term = rf"\s*+([+-])\s*+({_DECIMAL}(?=\s)|(?<=\s))\s*+{name}" if dialect else _TERM
        if dialect and not dialect.omits_ones:
            term = rf"\s*+([+-])({_DECIMAL})\s++{name}"
        self._term_pattern, self._terms = re.compile(term), re.compile(rf"(?:{term}){{1,1000}}")
        spaced = (
            rf"\s*+([+-])\s*+({_DECIMAL}(?=\s)|(?<=\s))\s*+{name}\s++(?:\*\s++{name}|{_SQUARE})"
        )
        self._product_pattern = spaced if dialect else _PRODUCT  # compiled only if there is one
        self._tokens = self._scan(lines)
        self.token = Token("start", "", 0)

    def take(self) -> Token:
        taken, self.token = self.token, next(self._tokens, self.token)
        return taken

    def word(self) -> str:
        """From the token to the next space."""
        match = _WORD.match(self._code, self._start)
        return match[0] if match and self.token.kind not in ("section", "eof") else ""

    def at_spaced_name(self) -> bool:
        """Whether the token opens a word that the file's writer may have meant as a name."""
        if not self.dialect or self.token.kind in ("section", "eof"):
            return False
        is_apart = not self._code[self._start - 1 : self._start].strip()
        return is_apart and self._name.match(self._code, self._start) is not None

    def take_word(self) -> str:
        word = self.word()
        self._position = self._start + len(word)
        self.take()
        return word

    def take_match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Pass over what the pattern matches from the token on, within its line."""
        if self.token.kind in ("section", "eof"):
            return None
        if match := pattern.match(self._code, self._start):
            self._position = match.end()
            self.take()
        return match

    def take_label(self) -> str | None:
        """The name of the row that begins here, if it has one."""
        if self.token.kind in ("section", "eof"):
            return None
        spaced = self.dialect and _SPACED_LABEL.match(self._code, self._start)
        if not (label := spaced or _LABEL.match(self._code, self._start)):
            return None
        self._position = label.end()
        self.take()
        return label[1].strip()

    def plain_terms(self) -> list[tuple[str, str, str]]:
        """The sign, number and name of the terms that come next on this line.

        If there are any, `take` then passes them all, which is far faster than token by token.
        """
        if self.token.kind != "sign" or not (run := self._terms.match(self._code, self._start)):
            return []
        self._position = run.end()
        return self._term_pattern.findall(self._code, self._start, run.end())

    def plain_products(self) -> list[tuple[str, str, str, str]]:
        """Likewise, with a second name, which is empty in a square."""
        products = re.compile(rf"(?:{self._product_pattern}){{1,1000}}")
        if self.token.kind != "sign" or not (run := products.match(self._code, self._start)):
            return []
        self._position = run.end()
        return re.compile(self._product_pattern).findall(self._code, self._start, run.end())

    def _scan(self, lines: Iterable[str]) -> Iterator[Token]:
        previous = ""
        codes = itertools.chain(self._codes(lines), [(0, "")])
        for (self.line, code), (_, following) in itertools.pairwise(codes):
            self._code, self._position = code, 0
            keyword = _KEYWORD.match(code)
            if keyword and self._opens_section(keyword, previous, is_last=not following):
                self._section, self._position = str(keyword.lastgroup), keyword.end()
                yield Token("section", self._section, self.line)
            if not self.dialect and _MAY_BE_GLUED.search(f" {code}"):
                self.glued.update((word[0], word[1]) for word in _GLUED.finditer(code))
            while match := _TOKEN.search(code, self._position):
                self._start, self._position = match.span()
                yield Token(kind := str(match.lastgroup), match[kind], self.line)
            previous = code
        yield Token("eof", "", self.line)

    def _codes(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        """The numbered lines that hold more than a comment, without it."""
        for number, code in enumerate(lines, 1):
            if "\\" in code:
                if self.dialect and (omitted := SCIP_OMISSION.match(code)):
                    self.line = number
                    raise unsupported(f"{omitted[1]} constraints, which SCIP writes as comments,")
                code = _SPACED_COMMENT.sub("", code) if self.dialect else code.partition("\\")[0]
            if code.strip():
                yield number, code

    def _opens_section(self, keyword: re.Match[str], previous: str, is_last: bool) -> bool:
        """Tells a section from a variable that is named like one, such as `bin` or `end`."""
        kind, word, rest = keyword.lastgroup, keyword[0].strip(), self._code[keyword.end() :]
        if not self._section:
            self._margin = _indent(self._code)
            return True
        if kind == "end" and is_last:
            return True
        is_variable, in_list = word in self._columns, self._section in LISTS
        is_indented = _indent(self._code) > self._margin
        if is_indented and self.dialect:
            if in_list and not is_variable and word.lower() in ("generals", "binaries"):
                raise _ambiguous(word)
            return False
        if kind in ("minimize", "maximize") or (is_indented and is_variable):
            return False
        if kind not in ("rows", "bounds") and rest.lstrip().startswith(("+", "-")):
            return False
        if not (in_list and is_variable) or (self.dialect and self.dialect.indents_lists):
            return True
        if kind in ("end", self._section) or (self.dialect and word != "Binaries"):
            return False
        if _indent(previous) > self._margin:
            return True
        raise _ambiguous(word)


def names_in(word: str) -> list[str]:
    """Those that CPLEX's grammar finds there."""
    return [token["name"] for token in _TOKEN.finditer(word) if token["name"]]


def _indent(code: str) -> int:
    return len(code) - len(code.lstrip())


def _ambiguous(word: str) -> FormatError:
    return FormatError(f"{quote(word)} could be a section or a variable; rename the variable")
