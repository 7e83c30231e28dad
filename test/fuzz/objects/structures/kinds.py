"""The kinds of generated values, such as `dict[str,list[Node]]`, and patterns of them.

Beside Python's own names:

    array: a vector of floats      opt[T]: a T or None             either[T,U]: one or the other
    seq[T]: a tuple of any length  pair[T,U]: a named tuple        record[T,U]: a dict with the keys 'a' and 'b'
    counter[K]: a Counter          groups[K,T]: a defaultdict of lists      ordered[K,T]: an OrderedDict
    Node, Item: instances with identity                            Key: a frozen dataclass
    wide: an int from 0 to 2**64

In a pattern, a single capital is a variable, which stands for any kind that passes its test in `VARIABLES`.
"""

import functools
import re
from typing import NamedTuple

ARITIES = {
    **dict.fromkeys(("list", "seq", "deque", "set", "frozenset", "opt", "counter"), 1),
    **dict.fromkeys(("tuple", "pair", "record", "either", "dict", "groups", "ordered"), 2),
}
CLASSES = ("Node", "Item")
_NAME = re.compile(r"[A-Za-z]+")


class Kind(NamedTuple):
    name: str
    parts: tuple = ()

    def __str__(self):
        return f"{self.name}[{','.join(map(str, self.parts))}]" if self.parts else self.name

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()

    def is_made_of(self, *names):
        return all(x.name in names for x in self.walk())

    def given(self, bound):
        return bound.get(self.name) or Kind(self.name, tuple(part.given(bound) for part in self.parts))


def read(text, start=0):
    """The kind that is written at `start`, and where it ends."""
    name = _NAME.match(text, start)
    parts, end = [], name.end()
    for _ in range(ARITIES.get(name[0], 0)):
        part, end = read(text, end + 1)
        parts.append(part)
    return Kind(name[0], tuple(parts)), end + bool(parts)


@functools.cache
def kind(text):
    return read(text)[0]


def _is_key(x):
    return x.is_made_of("int", "str", "bytes", "tuple", "pair", "seq", "frozenset", "Key")


def _has_fixed_order(x):
    """A set of instances is in the order of their addresses."""
    return all(_is_key(part.parts[0]) for part in x.walk() if part.name in ("set", "frozenset"))


VARIABLES = {
    "T": lambda x: True,
    "U": lambda x: True,
    "K": _is_key,
    "H": lambda x: _is_key(x) or x.name in CLASSES,
    "N": lambda x: x.name in ("int", "float"),
    "O": lambda x: x.is_made_of("int", "float", "str", "bytes", "tuple", "pair", "seq", "list", "Key"),
    "E": lambda x: all(part.name != "array" for part in x.walk()),
    "V": lambda x: all(part.name not in ("array", *CLASSES) for part in x.walk()),
    "P": _has_fixed_order,
    "S": lambda x: x.name in ("str", "bytes"),
    "C": lambda x: x.name in CLASSES,
    "M": lambda x: x.name in ("list", "deque", "dict", "set", "record", *CLASSES),
    "R": lambda x: x.name not in ("opt", "either"),
}
"""Any two; a key by value; any key; a number; ordered; with `==`; a value with no identity; printable; text; an
instance; mutable; and never None."""


def match(pattern, concrete, bound):
    """`bound`, with the variables that make `pattern` into `concrete`, or None."""
    if pattern.name in bound:
        return bound if bound[pattern.name] == concrete else None
    if pattern.name in VARIABLES:
        return {**bound, pattern.name: concrete} if VARIABLES[pattern.name](concrete) else None
    if pattern.name != concrete.name:
        return None
    for pair in zip(pattern.parts, concrete.parts, strict=True):
        if (bound := match(*pair, bound)) is None:
            break
    return bound
