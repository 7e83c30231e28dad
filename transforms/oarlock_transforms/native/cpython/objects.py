"""The layout of the CPython and NumPy 2 objects that the entry reads.

NumPy promises to keep its own. Those of types, ints, lists and dicts are the same from Python 3.11 to 3.14, and
`test/runtime/test_shortcuts.py` fails where they are not. What does differ is in the tables that the runtime writes,
never in the code, because the disk cache and exported files take machine code from one release to another.
"""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import Pointer, Unit, when, word
from oarlock_transforms.native.core.frame import Field, Record

C_CONTIGUOUS, OWNS_DATA, ALIGNED, WRITEABLE = 0x1, 0x4, 0x100, 0x400
PY_EQ = 2
_DICT_SUBCLASS = 1 << 29


class Object(Record):
    type = Field(1)
    payload = Field(2)
    """The value of a `float` or of a NumPy scalar."""

    @property
    def references(self) -> Lanes:
        """The low half of the count, which is negative for an immortal object."""
        return self.words.to(INT32).load()

    @references.setter
    def references(self, count: Lanes) -> None:
        self.words.to(INT32).store(count)


def owned(address: Lanes) -> Lanes:
    """`Py_INCREF`."""
    count = (thing := Object(address)).references
    with when(count > 0):
        thing.references = count + 1
    return address


def drop(unit: Unit, address: Lanes) -> None:
    """`Py_DECREF`."""
    count = (thing := Object(address)).references
    with when(count > 1):
        thing.references = count - 1
    with when(count.eq(1)):
        unit.call("Py_DecRef", address)


class Type(Object):
    set_attribute, flags, namespace, descriptor_get, descriptor_set, mro = map(
        Field, (19, 21, 33, 34, 35, 43)
    )
    basic_size, dict_offset, allocate, new = map(Field, (4, 36, 38, 39))

    @property
    def is_dict(self) -> Lanes:
        return (self.flags & _DICT_SUBCLASS).ne(0)

    @property
    def version(self) -> Lanes:
        """It is 0 after a change to the class or to a base, until the next lookup gives it one that is new."""
        return (self.words + 48).to(np.dtype(np.uint32)).load().astype(INT64)


class Int(Object):
    size = Field(2)
    """Its sign and how many digits it has, in a form that depends on the release."""

    @property
    def first_digit(self) -> Pointer:
        return (self.words + 3).to(INT32)


class List(Object):
    length, items, allocated = Field(2), Field(3), Field(4)


class Dict(Object):
    length = Field(2)
    tag = Field(3)
    """Its version up to Python 3.13, and from 3.12 a bit for each of its watchers."""
    keys, values = Field(4), Field(5)
    """An instance's dict shares its keys with others, and has its values apart. Otherwise `values` is 0."""


class DictKeys(Record):
    count = Field(3)

    @property
    def are_strings(self) -> Lanes:
        return Pointer.at(self.address, np.uint8)[10].ne(0)

    @property
    def _entries(self) -> Pointer:
        """They follow the hash table."""
        table_bytes = word(1) << Pointer.at(self.address, np.uint8)[9].astype(INT64)
        return Pointer.at(self.address + table_bytes) + 4

    def entry(self, position: Lanes) -> Pointer:
        """If the keys are strings: one of them, and its value."""
        return self._entries + 2 * position

    @property
    def entry_words(self) -> Lanes:
        """Other keys than strings have their hashes before them."""
        return 3 - self.are_strings.astype(INT64)

    def any_entry(self, position: Lanes | int) -> Pointer:
        """A key of any type, or 0 if it has been removed, and its value."""
        return self._entries + ((position + 1) * self.entry_words - 2)


class SlotDescriptor(Object):
    """That of a name in `__slots__`."""

    definition = Field(5)

    def value_in(self, instance: Lanes) -> Lanes:
        """A borrowed reference, or 0."""
        return Pointer.at(instance + Pointer.at(self.definition)[2])[0]


class Builtin(Object):
    definition, holder = Field(2), Field(3)

    @property
    def function(self) -> Lanes:
        return Pointer.at(self.definition)[1]


class NumpyArray(Object):
    data, sizes, strides, descriptor, memory_handler = Field(2), Field(4), Field(5), Field(7), Field(11)

    @property
    def rank(self) -> Lanes:
        return (self.words + 3).to(INT32).load().astype(INT64)

    @property
    def flags(self) -> Lanes:
        return (self.words + 8).to(INT32).load().astype(INT64)

    def add_flag(self, flag: int) -> None:
        (self.words + 8).to(INT32).store(self.flags | flag)

    def size(self, axis: Lanes) -> Lanes:
        return Pointer.at(self.sizes)[axis]

    def stride(self, axis: Lanes) -> Lanes:
        return Pointer.at(self.strides)[axis]


class Descriptor(Record):
    item_size = Field(5)

    @property
    def kind(self) -> Lanes:
        return Pointer.at(self.address, np.uint8)[24].astype(INT64)

    @property
    def is_swapped(self) -> Lanes:
        return Pointer.at(self.address, np.uint8)[26].eq(ord(">"))
