"""How productions with kinds are written down. Each begins with the pattern of what it gives, or with `do`.

    list[T]: [$T(_e=U) for _e in $list[U]]

    <<a | b>>       One of these. A real `|` is written without spaces.
    $list[T]        Any expression of that kind.
    @list[T]        A variable, or an attribute or an item of one. It is the same throughout the production.
    @@list[T]       The same, and it can be assigned to.
    $T(_e=U)        An expression that may use `_e` as a U.
    $do(_e=U)       Statements that may.
    $new(_e=U)      `_e`, which later statements may use as a U.
    _e              A name that no other production has.

A statement may go on over indented lines, clauses, and lines that begin with `& `. `leaf` before the pattern marks
a production that ends the descent. Ints stay small and floats are multiples of a quarter, so every bit can be compared.
"""

import functools
import re
from typing import NamedTuple

from objects.notation import productions
from objects.structures.kinds import VARIABLES, Kind, kind, read

_MARK = re.compile(r"(?:\$|@@?)(?=[A-Za-z])")
_BINDINGS = re.compile(r"\((\w+=[^()]*)?\)")


class Hole(NamedTuple):
    mark: str
    pattern: Kind
    bindings: tuple


@functools.lru_cache(maxsize=4096)
def pieces(text):
    """Text and holes, in turn."""
    found, end = [], 0
    while mark := _MARK.search(text, end):
        found.append(text[end : mark.start()])
        pattern, end = read(text, mark.end())
        bindings = ()
        if mark[0] == "$" and (given := _BINDINGS.match(text, end)):
            bindings = tuple((name, kind(x)) for name, x in re.findall(r"(\w+)=([\w\[\],]+)", given[0]))
            end = given.end()
        found.append(Hole(mark[0], pattern, bindings))
    return (*found, text[end:])


def holes(text):
    return pieces(text)[1::2]


class Rule(NamedTuple):
    gives: Kind
    text: str
    is_leaf: bool
    needs: frozenset
    """The kinds that it names. A program has only some."""


def rules(text):
    found = []
    for production in productions(text):
        head, _, body = production.partition(": ")
        gives = kind(head.removeprefix("leaf "))
        named = {
            x.name for pattern in (gives, *(hole.pattern for hole in holes(body))) for x in pattern.walk()
        }
        needs = frozenset(named - {"do", "new", *VARIABLES})
        found.append(Rule(gives, body, head.startswith("leaf "), needs))
    return found
