"""What both directions need to know of a cell's Python value."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oarlock_dialect.lanes import Lanes, lesser, seldom, select
from oarlock_dialect.types import INT32, INT64, UINT64
from oarlock_transforms.native.core.builder import WORD, Pointer, Unit, Variable, when, while_
from oarlock_transforms.native.core.frame import Field
from oarlock_transforms.native.cpython.converting.tables import Cell, Release
from oarlock_transforms.native.cpython.objects import Dict, Int, List, Object, Type

TEXT_PREFIX = 4
"""The bytes before each text in a pool, which hold its twin's number."""
BYTES_OFFSET = 4 * WORD
_LARGEST_SHARED_INT, _DIGIT_BASE = 1024, 1 << 30
_SIGN_BITS, _TAG_OF_TWO_DIGITS = 3, 16


class Sized(Object):
    """A tuple, a list, a str or bytes."""

    length = Field(2)


def items_of_tuple(unit: Unit, address: Lanes) -> Pointer:
    """They follow the fixed part of `tuple`, which has grown between releases."""
    return Pointer.at(address + Type(unit.address_of("PyTuple_Type")).basic_size)


def items_of_list(address: Lanes) -> Pointer:
    return Pointer.at(List(address).items)


def small_int(address: Lanes, is_tagged: Lanes) -> tuple[Lanes, Lanes]:
    """Whether an int has at most one digit, and then its value."""
    number = Int(address)
    size, tagged = number.size, is_tagged.ne(0)
    is_small = select(tagged, size.bitcast(UINT64) < _TAG_OF_TWO_DIGITS, (size + 1).bitcast(UINT64) < 3)
    return is_small, select(tagged, 1 - (size & _SIGN_BITS), size) * number.first_digit.load().astype(INT64)


def can_hold(number: Lanes, is_float: Lanes, is_tagged: Lanes, value: Lanes) -> Lanes:
    """Whether a float or an int can be given those bits in place: only its holder and a twin refer to it, and an int
    keeps its one digit and its sign, and does not become one of those that CPython has only one object for."""
    is_free = Variable(Object(number).references.eq(2).astype(INT64))
    with when(~is_float):
        is_small, held = small_int(number, is_tagged)
        is_digit = (lesser(held, value) > _LARGEST_SHARED_INT) & (value < _DIGIT_BASE)
        is_free.set(is_free.get() & (is_small & is_digit).astype(INT64))
    return is_free.get().ne(0)


def holds(number: Lanes, is_float: Lanes, is_tagged: Lanes, value: Lanes) -> Lanes:
    """Whether a float has those bits, or an int of one digit that value."""
    is_same = Variable(Object(number).payload.eq(value).astype(INT64))
    with when(~is_float):
        is_small, held = small_int(number, is_tagged)
        is_same.set((is_small & held.eq(value)).astype(INT64))
    return is_same.get().ne(0)


def overwrite(number: Lanes, is_float: Lanes, value: Lanes) -> None:
    """For one that `can_hold` the value."""
    with when(is_float):
        Object(number).payload = value
    with when(~is_float):
        Int(number).first_digit.store(value.astype(INT32))


def is_unwatched(entries: Dict, release: Release) -> Lanes:
    """Whether a dict may be changed without CPython's help. It counts as changed from now on."""
    entries.tag += release.version_step
    return (entries.tag & release.watcher_bits).eq(0)


def has_type(cell: Cell, found: Lanes) -> Lanes:
    kind = Object(found).type
    fits = Variable(kind.eq(cell.type).astype(INT64))
    with when(seldom(fits.get().eq(0))):
        link = Variable(cell.others)
        with while_(lambda: link.get().ne(0)):
            fits.set(fits.get() | Pointer.at(link.get())[0].eq(kind).astype(INT64))
            link.set(Pointer.at(link.get())[1])
    return fits.get().ne(0)


@contextlib.contextmanager
def uncollected(unit: Unit) -> Iterator[None]:
    """Keeps Python's collector, and so all finalisers, from running. The body must not return."""
    was_enabled = unit.call("PyGC_Disable", returns=INT32)
    yield
    with when(was_enabled.ne(0)):
        unit.call("PyGC_Enable", returns=INT32)
