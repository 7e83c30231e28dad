"""The tables that the conversion follows. `oarlock.runtime.plans.shape_records` declares the same words."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.frame import Field, Record
from oarlock_transforms.native.cpython.storage import Key

OTHER, FLOAT, INT, TUPLE, REFERENCE, OPTIONAL = range(6)
"""The kinds of cell. Loops take all but the first without an indirect call. The last is a reference or `None`."""
NONE = -1
"""For an offset or a position."""


class Release(Record):
    """What depends on the release of Python."""

    has_tagged_ints, ascii_offset = Field(0), Field(1)
    watcher_bits, version_step = Field(2), Field(3)
    """As a `Location` has them."""
    no_arguments = Field(4)
    """An empty tuple."""


class Cell(Record):
    """How one Python value lies in a record or in a row."""

    take, give = Field(0), Field(1)
    """One of the `take_` functions of `taking`, and one of the `give_` functions of `giving`."""
    kind, offset = Field(2), Field(3)
    type = Field(4)
    """The type that a value must have. With `others`, or if it is 0, `take` decides."""
    others = Field(5)
    """A chain of further types, each link of which is a type and the next link. The last link has no type."""
    first, end = Field(6), Field(7)
    """The cells of a tuple's items or of a choice's options."""
    shape = Field(8)
    size = Field(9)
    """The bytes of a value that is copied or compared as it is. For `OPTIONAL`, the tag of the reference."""
    operand = Field(10)
    """The dtype of a scalar, the register of a constant, or the offset of a text's start or of a handle."""
    second_operand = Field(11)
    """The function that tests a constant, or the offset of a text's length."""


CELL_WORDS = 12


class Member(Key):
    """A field of a record, and the attribute or the entry that it stands for."""

    cell, rank_offset = Field(4), Field(5)
    probe, mask, is_in_line, offset = map(Field, range(6, 10))
    """It is in a slot or among the instance's values if the word at the offset `probe` has a bit of `mask`. It then lies
    at `offset` from the instance if it `is_in_line`, and otherwise from the address in that word."""
    is_slot = Field(10)
    index = Field(11)
    """Its place among the keys that the class's instances share. Until it has a `mask`, how many of those it is not."""
    seen = Field(12)
    """The word of a twin that keeps its Python value, or 0 if the program never writes it."""
    is_plain = Field(13)
    """Whether `object.__setattr__` would run no descriptor for it."""
    conflict = Field(14)
    """The message for a change of it that cannot be merged."""

    @property
    def is_number(self) -> Lanes:
        """Whether it is always there, and always a float or always an int."""
        kind = Cell(self.cell).kind
        return (kind.eq(FLOAT) | kind.eq(INT)) & self.rank_offset.eq(NONE)


MEMBER_WORDS = 15


class Shape(Record):
    """All the objects that may be at one place in the program, and that have one class."""

    number, type, code = map(Field, range(3))
    twin_words = Field(3)
    fill, blank, renew = map(Field, range(4, 7))
    """Its `fill_`, `blank_` and `renew_` functions, which `taking` and `giving` explain."""
    is_leaf = Field(7)
    """Whether it refers to nothing that needs filling in turn."""
    is_written, is_followed = Field(8), Field(9)
    """Whether the program may change such an object, and whether it may change it or what it leads to."""
    is_shareable = Field(10)
    """Whether one object may be converted under this shape and under another."""
    variant = Field(11)
    """The same shape for another class. In a loaded program, where classes go by name, the last one has no type."""
    made = Field(12)
    """The same shape for the objects that the call makes, all of whose parts are written."""
    conflict = Field(13)
    """The message for a change that cannot be merged."""
    size, item = Field(14), Field(15)
    """The bytes of a row, and its cell. An array has its rank and its dtype here."""
    first, end = Field(16), Field(17)
    """The members of a record, the sizes of an array, or the `EmptyVector`s of a collection."""
    count_offset = Field(18)
    dict_offset = Field(19)
    """Where an instance has its dict, or 0. A namespace is its own dict, at offset `NONE`."""
    values_mask, shared_keys = Field(20), Field(21)
    """The `mask` of a member that is among the keys that the class's instances share, and those keys, if any."""
    is_record = Field(22)
    """Whether `fill_records` and `renew_records` serve it, which take many twins at once."""
    make = Field(23)
    """What to call for a new object, if anything."""
    rewrite = Field(24)
    """The Python function that changes an object, where native code does not. A mapping has none."""
    inner_offset, inner_code = Field(25), Field(26)
    """The record that has a collection's lists, if that is not its own."""
    keys_offset, keys, entries_offset, entries, hashes_offset, hashes = map(Field, range(27, 33))
    """A collection's lists, as offsets and shapes: its items or keys, its values, and the marks of deleted entries."""
    extra, extra_name = Field(33), Field(34)
    """The cell of the one attribute that a collection may have."""
    is_tested_in_python = Field(35)
    """Whether Python may run while one is filled."""
    address_offset = Field(36)
    """Where a record gets the address of its instance, for its hash, or `NONE`."""
    is_read_in_place = Field(37)
    """Whether it is a dict of which no copy is needed: the program does not write it, and filling it runs no Python."""
    is_whole = Field(38)
    """Whether an instance fits only if the members are all its attributes, with those that it must have first."""


SHAPE_WORDS = 39


class EmptyVector(Record):
    """One that a collection needs in a field that has no Python value."""

    is_inner, offset, code = map(Field, range(3))


EMPTY_VECTOR_WORDS = 3
