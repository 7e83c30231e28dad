"""The places at which text is split, found for a block of characters at a time. No branch depends on a word's length."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, constant, instruction
from oarlock_dialect.ops import text
from oarlock_dialect.types import INT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Variable,
    first_lanes,
    for_,
    when,
    while_,
)
from oarlock_transforms.native.core.text.views import Functions, View, is_within, lane_bits

_BLOCK = 64
_SPACES = {1: [(9, 13), (32, 32)], 4: [(9, 13), (28, 32)]}
"""By the size of a character, the ranges of those in ASCII."""
_OTHER_SPACES = [
    (0x2000, 0x200A),
    (0x2028, 0x2029),
    *((x, x) for x in (0x85, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000)),
]

Marks = Callable[[Lanes, Lanes], Lanes]
"""From a block, and a bit for each of its characters that the text has: a bit for each place to be listed."""


def define(functions: Functions) -> None:
    functions.define(text.word_ends, _word_ends)
    functions.define(text.places, _places)


def _are_in(block: Lanes, ranges: list[tuple[int, int]]) -> Lanes:
    return lane_bits(functools.reduce(operator.or_, (is_within(block, *x) for x in ranges)))


def _word_ends(functions: Functions, view: View) -> Integer:
    is_in_word = Variable(0)  # The last block ends past the text, so this is 0 again for the second pass.

    def changes(block: Lanes, present: Lanes) -> Lanes:
        spaces = Variable(_are_in(block, _SPACES[view.size]))
        if view.size > 1:
            with when((block > 0x7F).any()):
                spaces.set(spaces.get() | _are_in(block, _OTHER_SPACES))
        before = (letters := present & ~spaces.get()) << 1 | is_in_word.get()
        is_in_word.set((letters < 0).astype(INT64))
        return letters ^ before

    return _listed(functions, view, changes)


def _places(functions: Functions, view: View, code: Lanes) -> Integer:
    return _listed(
        functions, view, lambda block, present: lane_bits(block.eq(code.astype(block.dtype))) & present
    )


def _listed(functions: Functions, view: View, marks: Marks) -> Lanes:
    def scan(use: Callable[[Lanes, Lanes], None]) -> None:
        rows, whole = view.rows, view.length & -_BLOCK
        with for_(0, whole, _BLOCK) as at:
            use(at, marks((rows + at).load(_BLOCK), constant(-1)))
        last = (rows + whole).load(_BLOCK, first_lanes(left := view.length - whole, _BLOCK))
        use(whole, marks(last, (constant(1) << left) - 1))

    def put(at: Lanes, bits: Lanes) -> None:
        rest.set(bits)
        with while_(lambda: rest.get().ne(0)):
            listed[count.get()] = at + instruction("math.cttz", rest.get())
            count.set(count.get() + 1)
            rest.set(rest.get() & rest.get() - 1)

    count, rest = Variable(0), Variable(0)
    scan(lambda at, bits: count.set(count.get() + instruction("math.ctpop", bits)))
    listed = (made := functions.new(count.get(), size=WORD)).rows
    count.set(0)
    scan(put)
    return made.vector.address
