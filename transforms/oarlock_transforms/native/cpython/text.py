"""The functions on text that need CPython: its tables of Unicode, which need no GIL, and its strings."""

from __future__ import annotations

import functools
import operator

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, select
from oarlock_dialect.ops import text
from oarlock_dialect.ops.text import Case, Classes
from oarlock_dialect.types import FLOAT64, INT32, INT64, UINT64
from oarlock_transforms.native.core.builder import (
    Integer,
    Pointer,
    Unit,
    Variable,
    accumulate,
    for_,
    leave,
    return_if,
    when,
)
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.core.heap_objects import Vector
from oarlock_transforms.native.core.text import building, cutting, parsing, reading
from oarlock_transforms.native.core.text.views import (
    FAULT,
    NO_MEMORY,
    Functions,
    View,
    define_new,
    is_within,
    new_vector,
)
from oarlock_transforms.native.cpython.converting.values import Sized
from oarlock_transforms.native.cpython.objects import Object
from oarlock_transforms.native.cpython.pausing import acquire_gil
from oarlock_transforms.native.cpython.text_hashes import python_hash
from oarlock_transforms.target import Target

_TESTS = {
    Classes.ALPHA: "Alpha",
    Classes.DECIMAL: "DecimalDigit",
    Classes.DIGIT: "Digit",
    Classes.NUMERIC: "Numeric",
    Classes.SPACE: "Whitespace",
    Classes.LOWER: "Lowercase",
    Classes.UPPER: "Uppercase",
    Classes.TITLE: "Titlecase",
    Classes.PRINTABLE: "Printable",
    Classes.LINE_BREAK: "Linebreak",
}
_SPECIAL_CASING = {
    Case.LOWER: [(0x130, 0x130), (0x3A3, 0x3A3)],
    Case.UPPER: [
        *((x, x) for x in (0xDF, 0x149, 0x1F0, 0x390, 0x3B0, 0x587)),
        *((0x1E96, 0x1E9A), (0x1F50, 0x1FFC), (0xFB00, 0xFB17)),
    ],
}
"""The ranges with all the characters that become several, or whose case depends on their neighbours."""
_CASE_BIT = 0x20
_MOST_PLACES, _ADDS_POINT_ZERO = 99, 2


def define(unit: Unit, target: Target) -> None:
    define_new(unit)
    _define_answers(unit)

    @unit.function
    def is_in_classes(code: Lanes, classes: Lanes) -> None:
        for member, test in _TESTS.items():
            with when((classes & int(member)).ne(0)):
                return_if(unit.call(f"_PyUnicode_Is{test}", code.astype(INT32), returns=INT32).ne(0), 1)

    for kind, size in text.ROW_SIZES.items():
        reading.define(functions := Functions(unit, size))
        building.define(functions)
        cutting.define(functions)
        parsing.define(functions)
        functions.define(text.span, functools.partial(_span, text.first_classes(kind)))
        functions.define(text.recase, _recase)
        functions.define(text.of_float, _of_float)
        functions.define(text.python_hash, python_hash)


def _define_answers(unit: Unit) -> None:
    @unit.function
    def stage_answer(frame: Lanes, found: Lanes) -> None:
        """Stage a number, or a new vector with the characters of a `str` or of `bytes`. Returns 1 if that fails."""
        answer = Pointer.at(Frame(frame).outputs)
        is_int, is_float, is_str, is_bytes = (
            Object(found).type.eq(unit.address_of(f"Py{x}_Type"))
            for x in ("Long", "Float", "Unicode", "Bytes")
        )
        with when(is_int):
            answer[0] = unit.call("PyLong_AsLongLong", found)
        with when(is_float):
            answer[0] = unit.call("PyFloat_AsDouble", found, returns=FLOAT64).bitcast(INT64)
        return_if(~(is_str | is_bytes))
        length = Sized(found).length
        made = Vector(new_vector(unit, frame, length, length, select(is_str, 4, 1)))
        return_if(made.address.eq(0), 1)
        answer[0] = made.address
        with when(is_str):
            leave(unit.call("PyUnicode_AsUCS4", found, made.first, length, 0).eq(0).astype(INT64))
        unit.call("memcpy", made.first, unit.call("PyBytes_AsString", found), length)


def _of_float(functions: Functions, bits: Lanes, letter: Lanes, places: Lanes) -> Integer:
    unit, is_repr = functions.unit, letter.eq(ord("r"))
    is_known = select(is_repr, places.eq(0), is_within(letter.bitcast(UINT64), ord("e"), ord("g")))
    return_if(~is_known | (places.bitcast(UINT64) > _MOST_PLACES), FAULT)
    acquire_gil(unit, Frame(functions.frame))  # CPython's allocator needs it.
    options = (x.astype(INT32) for x in (letter, places, select(is_repr, _ADDS_POINT_ZERO, 0)))
    spelt = unit.call("PyOS_double_to_string", bits.bitcast(FLOAT64), *options, 0)
    return_if(spelt.eq(0), NO_MEMORY)
    length = unit.call("strlen", spelt)
    made = View(new_vector(unit, functions.frame, length, length, functions.size), 0, length, functions.size)
    with when(made.vector.address.ne(0)), for_(0, length) as at:
        made.rows[at] = Pointer.at(spelt, np.uint8)[at]
    unit.call("PyMem_Free", spelt, returns=None)
    return select(made.vector.address.eq(0), NO_MEMORY, made.vector.address)


def _span(
    first: list[int], functions: Functions, view: View, classes: Lanes, inside: Lanes, backwards: Lanes
) -> Integer:
    unit, step = functions.unit, select(backwards.ne(0), -1, 1)
    rows, table = view.rows + select(step < 0, view.length - 1, 0), unit.literal(np.array(first, np.uint16))
    with for_(0, view.length) as passed:
        code = rows[passed * step].astype(INT64)
        found = Variable(table[code & 0xFF].astype(INT64) & classes)
        with when(code > 0xFF):
            found.set(unit.call("oar_is_in_classes", code, classes))
        return_if(found.get().ne(0).ne(inside.ne(0)), passed)
    return view.length


def _recase(functions: Functions, view: View, case: Lanes) -> Integer:
    """One pass maps ASCII. Only if it meets other characters does a second look them up."""
    made = functions.new(view.length)
    target, source, zero = made.rows, view.rows, constant(0, view.rows.dtype)
    lowers, raises = case.ne(int(Case.UPPER)), case.eq(int(Case.UPPER)) | case.eq(int(Case.SWAPCASE))

    def is_small(code: Lanes) -> Lanes:
        return is_within(code, ord("a"), ord("z"))

    def convert(at: Lanes, seen: Lanes) -> list[Lanes]:
        flips = (lowers & is_within(code := source[at], ord("A"), ord("Z"))) | (raises & is_small(code))
        target[at] = code ^ select(flips, zero + _CASE_BIT, zero)
        return [seen | code]

    (seen,) = accumulate(0, view.length, 1, [zero], convert)
    capitals = select(case.eq(int(Case.TITLE)), view.length, (view.length > 0).astype(INT64))
    with when(case >= int(Case.TITLE)), for_(0, capitals) as at:
        follows_letter = (at > 0) & is_small(source[at - (at > 0).astype(INT64)] | _CASE_BIT)
        with when(is_small(target[at]) & ~follows_letter):
            target[at] = target[at] ^ _CASE_BIT
    if view.size > 1:
        with when(seen > 0x7F):
            for known in _SPECIAL_CASING:
                with when(case.eq(int(known))):
                    _look_up_cases(functions.unit, made, known)
            made.vector.length = 0
    return made.vector.address


def _look_up_cases(unit: Unit, made: View, case: Case) -> None:
    rows, mapping = made.rows, f"_PyUnicode_To{case.name.capitalize()}case"
    with for_(0, made.length) as at, when((code := rows[at]) > 0x7F):
        with when(functools.reduce(operator.or_, (is_within(code, *x) for x in _SPECIAL_CASING[case]))):
            made.vector.length = 0
            leave(made.vector.address)
        rows[at] = unit.call(mapping, code, returns=code.dtype)
    leave(made.vector.address)
