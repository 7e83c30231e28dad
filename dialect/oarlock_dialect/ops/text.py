"""Ops on text. A view is three operands: a vector of code points or of bytes, a start and a length.

`size` is that of a row: 4 or 1. The rows of a view never change, though its vector may grow.
"""

from __future__ import annotations

import enum
from typing import Any

from oarlock_dialect.ops.heap import HeapOp
from oarlock_dialect.schema import Effect, Errors, Op, register, require
from oarlock_dialect.types import HANDLE, PY_BOOL, PY_FLOAT, PY_INT

ROW_SIZES: dict[type, int] = {str: 4, bytes: 1}
VIEW = (HANDLE, PY_INT, PY_INT)
_PLACE = (HANDLE, PY_INT)
NOT_PLAIN, SHARED_HASHES = -(2**62), 2**61


class Classes(enum.IntFlag):
    """Of characters. Those of bytes have only ASCII in them."""

    ALPHA, DECIMAL, DIGIT, NUMERIC, SPACE, LOWER, UPPER, TITLE, PRINTABLE, LINE_BREAK, ASCII = (
        1 << bit for bit in range(11)
    )


def first_classes(kind: type) -> list[int]:
    """The classes of each of the first 256 characters, which no release of Unicode changes."""

    def classes_of(character: Any) -> int:
        found = Classes.LINE_BREAK * (character.splitlines() != [character])
        tests = {x: f"is{x.name}".lower() for x in Classes if x is not Classes.TITLE}
        return found + sum(x for x, test in tests.items() if getattr(character, test, bool)())

    return [classes_of(chr(code) if kind is str else bytes([code])) for code in range(256)]


class Case(enum.IntEnum):
    """Each is named for its method."""

    LOWER, UPPER, CASEFOLD, SWAPCASE, TITLE, CAPITALIZE = range(6)


class TextOp(HeapOp):
    """It takes `views`, and then numbers: ints, but for `real`. A vector that it gives is a new one unless it says otherwise."""

    attributes = {"size": int}

    def __init__(self, name: str, views: str, numbers: str, gives: Any, description: str) -> None:
        self.name, self.views, self.description = f"text_{name}", len(views.split()), description
        parts = [x for view in views.split() for x in (view, f"{view}_start", f"{view}_length")]
        self.operands = (*parts, *numbers.split())
        self._takes, self._gives = (
            VIEW * self.views + tuple(PY_FLOAT if x == "real" else PY_INT for x in numbers.split()),
            gives,
        )
        self.results = ("vector", "start") if gives == _PLACE else self.results
        self.effect = Effect.ALLOCATES if gives in (HANDLE, _PLACE) else Effect.READS

    def infer(self, *operands: Any, **attributes: Any) -> Any:
        require(attributes["size"] in ROW_SIZES.values(), "a character has 1 or 4 bytes")
        return super().infer(*operands)


def _op(name: str, views: str, numbers: str, gives: Any, description: str) -> TextOp:
    return register(TextOp(name, views, numbers, gives, description))


equal = _op("equal", "a b", "", PY_BOOL, "Whether two views have the same characters.")
order = _op("order", "a b", "", PY_INT, "Below 0 if `a` sorts first, above 0 if `b` does, and else 0.")
hash_ = _op(
    "hash",
    "text",
    "",
    PY_INT,
    "A number that equal views share: for one character, its code. One below 2**61 belongs to one text only.",
)
hash_.effect = Effect.PURE  # So that a key which is looked up twice is hashed once.
python_hash = _op("python_hash", "text", "", PY_INT, "What `hash` gives for it in the process that runs it.")
sort_key = _op(
    "sort_key",
    "text",
    "",
    PY_INT,
    "Unequal keys have the order of their views. An even one belongs to one text only.",
)
find = _op("find", "text sought", "", PY_INT, "The first position of `sought`, or -1.")
rfind = _op("rfind", "text sought", "", PY_INT, "The last position of `sought`, or -1.")
count = _op("count", "text sought", "", PY_INT, "How often `sought` occurs without overlapping.")
span = _op(
    "span",
    "text",
    "classes inside backwards",
    PY_INT,
    "How many characters at one end are all in some of the `classes`, or unless `inside` is set, in none.",
)
to_int = _op(
    "to_int",
    "text",
    "base",
    PY_INT,
    "`int(text, base)` for ASCII digits worth less than 2**62, or else -2**62.",
)
to_float = _op("to_float", "text", "", PY_FLOAT, "`float(text)` for a short ASCII numeral, or else NaN.")
add = _op(
    "add",
    "a b",
    "",
    _PLACE,
    "Where `a + b` lies: in the vector of one of them, if that has room beside it.",
)
repeat = _op("repeat", "text", "times", HANDLE, "`text * times`.")
stride = _op("stride", "text", "step", HANDLE, "`text[::step]`, or nothing for a step of 0.")
replace = _op(
    "replace", "text old new", "most", HANDLE, "`text.replace(old, new, most)`, or a copy if `old` is empty."
)
translate = _op(
    "translate", "text table", "", HANDLE, "`text`, with `table[code]` for each code that `table` has."
)
sort = _op(
    "sort", "text", "", HANDLE, "The characters in order. It may be empty if one has a code above 255."
)
word_ends = _op("word_ends", "text", "", HANDLE, "Ints: where each piece of `text.split()` begins, and ends.")
places = _op("places", "text", "code", HANDLE, "Ints: the positions of the character with that code.")
recase = _op(
    "recase",
    "text",
    "case",
    HANDLE,
    "`text` in a `Case`. It is empty if that takes more than mapping each character to one other.",
)
recode = _op(
    "recode",
    "text",
    "limit",
    HANDLE,
    "The same codes in rows of the other size. It is empty unless they are all below `limit`, and 256.",
)
of_int = _op("of_int", "", "number base", HANDLE, "The sign and digits of `number`, in a base from 2 to 16.")
of_float = _op(
    "of_float",
    "",
    "real letter places",
    HANDLE,
    "`real` in the format `e`, `f` or `g`, or as `repr` gives it for `r`.",
)


class Position(Op):
    """The position that Python's `index` names among `length` characters, or else an `IndexError` with `message`."""

    name = "text_position"
    operands = ("index", "length")
    attributes = {"message": str}
    first_format = 5

    def infer(self, *operands: Any, message: str) -> Any:
        require(operands == (PY_INT, PY_INT), "the operands must be ints")
        return PY_INT

    def raises(self, *operands: Any, **attributes: Any) -> Errors:
        return (IndexError,)


position = register(Position())

_ANSWERS = {"str": HANDLE, "bytes": HANDLE, "int": PY_INT, "float": PY_FLOAT, "error": PY_INT}


class Interpret(Op):
    """What the interpreter makes of `action`, a JSON template that `values` fill.

    It `gives` an `int`, a `float`, or the vector of a `str` or of `bytes`. For `error` it gives only what `probe`
    would, among the errors that the runtime lists for text, and keeps the exception under `slot`.
    """

    name = "interpret"
    operands = ("*value",)
    attributes = {"action": str, "gives": str, "slot": int}
    effect = Effect.WRITES
    first_format = 5

    def infer(self, *operands: Any, action: str, gives: str, slot: int) -> Any:
        require(gives in _ANSWERS, "the interpreter cannot give that")
        return _ANSWERS[gives]


interpret = register(Interpret())
