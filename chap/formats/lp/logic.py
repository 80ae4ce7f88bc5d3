"""Reads the items of an LP file's sections `SOS` and `General Constraints`."""

import re

from chap.formats.builder import ModelBuilder, function_named
from chap.formats.lp.tokens import Scanner
from chap.formats.text import FormatError, coefficient, is_number, number, quote

_SET = re.compile(r"(?:\S.*?:\s*+)??(S\d)\s*+::", re.IGNORECASE)
_MEMBER = re.compile(r"(\S+?)\s*+:\s*+([+-]?[\d.][^\s:]*+)(?!\S)")
_LONE_LABEL = re.compile(r"\S++(?<=:)\s*$|\S++\s++:\s*$")
_FUNCTION = re.compile(r"(?:\S.*?:\s*+)??([^\s=]*[^\s=:])\s*+=\s*+(\w++)\s*+[(:]")
_COLON = re.compile(":")
_POINT = re.compile(r"\(\s*+([^\s,]++)\s*+,\s*+([^\s)]++)\s*+\)")


def read_set_item(scanner: Scanner, builder: ModelBuilder) -> None:
    """The head of a set, `name: S1::`, or a member with its weight, `x:1`."""
    if head := scanner.take_match(_SET):
        builder.add_set(head[1])
    elif member := scanner.take_match(_MEMBER):
        builder.add_member(builder.column(member[1]), number(member[2]))
    elif not scanner.take_match(_LONE_LABEL):
        raise FormatError(f"expected S1::, S2:: or variable:weight, found {quote(scanner.word())}")


def read_general_constraint(scanner: Scanner, builder: ModelBuilder) -> None:
    """`name: y = MAX ( a , b , 3 )`, or `name: y = PWL ( x ) : (0, 0) (1, 2)`."""
    scanner.take_match(_LONE_LABEL)
    if not (head := scanner.take_match(_FUNCTION)):
        raise FormatError("expected a general constraint, such as y = MAX ( a , b )")
    function, result = function_named(head[2]), builder.column(head[1])
    operands, numbers = [], []
    while (word := scanner.take_word()) != ")":
        if not word:
            raise FormatError(f"{head[2]} lacks its closing bracket, which must stand apart")
        if word in builder.columns:
            operands.append(builder.columns[word])
        elif is_number(word := word.removesuffix(",")):
            numbers.append(number(word))
        elif word:
            operands.append(builder.column(word))
    if function == "piecewise":
        if numbers or not scanner.take_match(_COLON):
            raise FormatError("expected PWL ( x ) : and its points")
        while point := scanner.take_match(_POINT):
            numbers += coefficient(point[1]), coefficient(point[2])
    builder.add_general(function, result, operands, numbers)
