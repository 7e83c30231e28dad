"""Making text of other text, and of ints."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, greater, instruction, lesser, select
from oarlock_dialect.ops import text
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Pointer,
    Variable,
    accumulate,
    first_lanes,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
)
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.core.heap import MOST_ROWS
from oarlock_transforms.native.core.text.views import FAULT, NO_MEMORY, Functions, View, lane_bits

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_LONGEST_INT = 65
_SHORT, _COUNTED_CODES = 32, 256
_LONG, _FREE = 64, 2**32 - 1
"""No character has the code of a free row."""


def define(functions: Functions) -> None:
    for op, body in {
        text.add: _add,
        text.repeat: _repeat,
        text.stride: _stride,
        text.replace: _replace,
        text.translate: _translate,
        text.sort: _sort,
        text.recode: _recode,
        text.of_int: _of_int,
    }.items():
        functions.define(op, body)  # type: ignore[arg-type]


def _add(functions: Functions, a: View, b: View) -> Integer:
    """Text that has outgrown its vector moves to one twice its length, and leaves behind what lay before it."""

    def placed(view: View) -> Lanes:
        Pointer.at(Frame(functions.frame).outputs)[0] = view.start
        return view.vector.address

    held, total = a.vector, a.length + b.length
    with when(a.length.eq(0)):
        leave(placed(b))
    with when(held.address.eq(b.vector.address) & (a.start + a.length).eq(b.start)):
        leave(placed(a))
    is_last = (a.start + a.length).eq(held.length)
    with when(is_last & ((a.rows + total).address <= held.end)):
        functions.copy(a.rows + a.length, b.rows, b.length)
        held.length += b.length
        leave(placed(a))
    if functions.size > 1:
        with when(b.length > greater(a.length * 8, _LONG)):
            _prepend(functions, a, b, placed)
    made = functions.new(total, select(is_last, total + a.length, total))
    functions.copy(made.rows, a.rows, a.length)
    functions.copy(made.rows + a.length, b.rows, b.length)
    return placed(made)


def _prepend(functions: Functions, a: View, b: View, placed: Callable[[View], Lanes]) -> None:
    """Long text that gets a little in front moves to a vector that begins with free rows, for the next time."""
    with when((b.start >= a.length) & (b.start > 0)), when(b.rows[-1].eq(_FREE)):
        functions.copy((longer := b.after(-a.length)).rows, a.rows, a.length)
        leave(placed(longer))
    made = functions.new((free := b.length >> 2) + a.length + b.length).after(free)
    functions.unit.call("memset", made.vector.first, 0xFF, free * functions.size)
    functions.copy(made.rows, a.rows, a.length)
    functions.copy(made.rows + a.length, b.rows, b.length)
    leave(placed(made))


def _repeat(functions: Functions, view: View, times: Lanes) -> Integer:
    return_if((view.length > 0) & (times > constant(MOST_ROWS) // greater(view.length, 1)), NO_MEMORY)
    made = functions.new(view.length * greater(times, 0))
    done = Variable(lesser(view.length, made.length))
    functions.copy(made.rows, view.rows, done.get())
    with while_(lambda: done.get() < made.length):
        functions.copy(
            made.rows + done.get(), made.rows, count := lesser(done.get(), made.length - done.get())
        )
        done.set(done.get() + count)
    return made.vector.address


def _stride(functions: Functions, view: View, step: Lanes) -> Integer:
    steps = ((view.length - 1).bitcast(UINT64) // greater(abs(step).bitcast(UINT64), 1)).bitcast(INT64)
    made = functions.new(select(view.length.eq(0) | step.eq(0), 0, steps + 1))
    target, source = made.rows, view.rows + select(step < 0, view.length - 1, 0)
    with when(step.eq(-1)), for_(0, made.length) as at:  # A known step can be vectorised.
        target[at] = source[-at]
    with when(step.ne(-1)), for_(0, made.length) as at:
        target[at] = source[at * step]
    return made.vector.address


def _replace(functions: Functions, view: View, old: View, new: View, most: Lanes) -> Integer:
    with when(old.length.eq(1) & new.length.eq(1) & (most < 0)):
        made = functions.new(view.length)
        target, source, before, after = made.rows, view.rows, old.rows[0], new.rows[0]
        with for_(0, view.length) as at:
            target[at] = select(source[at].eq(before), after, source[at])
        leave(made.vector.address)
    found = select(old.length.eq(0), 0, functions.call(text.count, view, old))
    count = select(most < 0, found, lesser(most, found))
    return_if(count > constant(MOST_ROWS) // greater(new.length, 1), NO_MEMORY)
    made = functions.new(view.length + count * (new.length - old.length))

    def replace_next(_: Lanes, read: Lanes, written: Lanes) -> list[Lanes]:
        kept = functions.call(text.find, view.after(read), old)
        functions.copy(made.rows + written, view.rows + read, kept)
        functions.copy(made.rows + (written + kept), new.rows, new.length)
        return [read + kept + old.length, written + kept + new.length]

    read, written = accumulate(0, count, 1, [constant(0), constant(0)], replace_next)
    functions.copy(made.rows + written, view.rows + read, view.length - read)
    return made.vector.address


def _translate(functions: Functions, view: View, table: View) -> Integer:
    made = functions.new(view.length)
    target, source, codes = made.rows, view.rows, table.rows
    with for_(0, view.length) as at:
        target[at] = (code := source[at])
        with when(code.astype(INT64) < table.length):
            target[at] = codes[code.astype(INT64)]
    return made.vector.address


def _sort(functions: Functions, view: View) -> Integer:
    """In a short text, each character's place is counted without a branch. In a long one, each code is."""
    made = functions.new(view.length)
    target, source = made.rows, view.rows
    with when(view.length <= _SHORT):
        block, present = (
            source.load(_SHORT, first_lanes(view.length, _SHORT)),
            (constant(1) << view.length) - 1,
        )
        with for_(0, view.length) as at:
            earlier = lane_bits(block.eq(code := source[at])) & (constant(1) << at) - 1
            target[instruction("math.ctpop", lane_bits(block < code) & present | earlier)] = code
        leave(made.vector.address)
    counts, written = stack(_COUNTED_CODES), Variable(0)
    functions.unit.call("memset", counts.address, 0, _COUNTED_CODES * WORD)
    with for_(0, view.length) as at:
        with when((code := source[at].astype(INT64)) >= _COUNTED_CODES):
            made.vector.length = 0
            leave(made.vector.address)
        counts[code] += 1
    with for_(0, _COUNTED_CODES) as code, for_(0, counts[code]):
        target[written.get()] = code
        written.set(written.get() + 1)
    return made.vector.address


def _recode(functions: Functions, view: View, limit: Lanes) -> Integer:
    made = functions.new(view.length, size=sum(text.ROW_SIZES.values()) - view.size)
    target, source = made.rows, view.rows

    def convert(at: Lanes, highest: Lanes) -> list[Lanes]:
        target[at] = (code := source[at])
        return [greater(highest, code)]

    (highest,) = accumulate(0, view.length, 1, [constant(0, source.dtype)], convert)
    made.vector.length = select(highest.astype(INT64) < lesser(limit, 256), view.length, 0)
    return made.vector.address


def _of_int(functions: Functions, number: Lanes, base: Lanes) -> Integer:
    return_if((base < 2) | (base > len(_DIGITS)), FAULT)
    rows, digits = stack(_LONGEST_INT, np.dtype(f"u{functions.size}")), functions.unit.literal(_DIGITS)
    first, rest = Variable(_LONGEST_INT), Variable(abs(number))

    def put(code: Integer) -> None:
        first.set(first.get() - 1)
        rows[first.get()] = code

    def spell(radix: Lanes) -> None:
        with while_(lambda: rest.get().ne(0)):
            left = rest.get().bitcast(UINT64)
            put(digits[(left % radix).bitcast(INT64)])
            rest.set((left // radix).bitcast(INT64))

    for usual in (10, 2):  # Dividing by a constant is several times faster.
        with when(base.eq(usual)):
            spell(constant(usual, UINT64))
    spell(base.bitcast(UINT64))
    with when(number <= 0):
        put(select(number < 0, ord("-"), ord("0")))
    made = functions.new(_LONGEST_INT - first.get())
    functions.copy(made.rows, rows + first.get(), made.length)
    return made.vector.address
