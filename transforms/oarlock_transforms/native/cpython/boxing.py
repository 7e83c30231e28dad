"""Turns words into Python objects, for results and for calls to the interpreter.

A recipe is four words: one of the `box_` functions, the position of the value's words, and two
operands. Each function returns a new reference, or 0 with an exception set.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, select
from oarlock_dialect.types import FLOAT64, INT64, UINT8
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    stack,
    when,
)
from oarlock_transforms.native.core.frame import IN_BYTES, Block, Frame
from oarlock_transforms.native.cpython.objects import (
    C_CONTIGUOUS,
    OWNS_DATA,
    WRITEABLE,
    Descriptor,
    NumpyArray,
    owned,
)
from oarlock_transforms.target import Target

RECIPE_WORDS = 4
MAX_RANK = 64


def none_if(unit: Unit, condition: Lanes) -> None:
    """A path that does not produce a value leaves a buffer without data."""
    with when(condition):
        leave(owned(unit.address_of("_Py_NoneStruct")))


def drop_if(unit: Unit, has_failed: Lanes, *held: Lanes) -> None:
    with when(has_failed):
        for thing in held:
            unit.call("Py_DecRef", thing)
        leave()


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def box(frame: Lanes, address: Lanes, words: Lanes) -> Lanes:
        recipe = Pointer.at(address)
        return unit.call_address(recipe[0], frame, words + recipe[1] * WORD, recipe[2], recipe[3])

    @unit.function
    def box_object(frame: Lanes, words: Lanes, found: Lanes, unused: Lanes) -> Lanes:
        return owned(found)

    @unit.function
    def box_register(frame: Lanes, words: Lanes, number: Lanes, unused: Lanes) -> Lanes:
        return owned(Pointer.at(Frame(frame).registers)[number])

    @unit.function
    def box_bool(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        return unit.call("PyBool_FromLong", Pointer.at(words, UINT8)[0].astype(INT64))

    @unit.function
    def box_int(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        return unit.call("PyLong_FromLongLong", Pointer.at(words)[0])

    @unit.function
    def box_wide(frame: Lanes, words: Lanes, distance: Lanes, is_signed: Lanes) -> Lanes:
        """An int of one unsigned word, or with a `distance` to another, of two."""
        low, high = Pointer.at(words)[0], select(distance.eq(0), 0, Pointer.at(words)[distance])
        with when(high.eq(0)):
            leave(unit.call("PyLong_FromUnsignedLongLong", low))
        both = stack(2)
        both[0], both[1] = low, high
        return unit.call("_PyLong_FromByteArray", both.address, 2 * WORD, 1, is_signed)

    @unit.function
    def box_float(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        return unit.call("PyFloat_FromDouble", Pointer.at(words, FLOAT64)[0])

    @unit.function
    def box_complex(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        return unit.call(
            "PyComplex_FromDoubles", Pointer.at(words, FLOAT64)[0], Pointer.at(words, FLOAT64)[1]
        )

    @unit.function
    def box_scalar(frame: Lanes, words: Lanes, dtype: Lanes, unused: Lanes) -> Lanes:
        return unit.call("PyArray_Scalar", words, dtype, 0)

    def new_array(
        dtype: Lanes, rank: Lanes | int, sizes: Lanes, strides: Lanes | int, data: Lanes, flags: Lanes | int
    ) -> NumpyArray:
        array_type = unit.address_of("PyArray_Type")
        made = unit.call(
            "PyArray_NewFromDescr", array_type, owned(dtype), rank, sizes, strides, data, flags, 0
        )
        return NumpyArray(made)

    @unit.function
    def loose_view(address: Lanes, dtype: Lanes, rank: Lanes) -> Lanes:
        """An array over the data, that does not keep it alive."""
        words, strides = Pointer.at(address), stack(MAX_RANK)
        item_size = select((words[3] & IN_BYTES).ne(0), 1, Descriptor(dtype).item_size)
        with for_(0, rank) as axis:
            strides[axis] = words[axis + rank + 4] * item_size
        owner, flags = NumpyArray(Block(words[0]).owner), Variable(select((words[3] & 1).ne(0), WRITEABLE, 0))
        with when(owner.address.ne(0)):
            flags.set(flags.get() & owner.flags)
        return new_array(
            dtype, rank, (words + 4).address, strides.address, words[1] + words[2] * item_size, flags.get()
        ).address

    @unit.function
    def box_copy(frame: Lanes, words: Lanes, dtype: Lanes, rank: Lanes) -> Lanes:
        none_if(unit, Pointer.at(words)[1].eq(0))
        view = loose_view(words, dtype, rank)
        return_if(view.eq(0))
        copy = unit.call("PyArray_NewCopy", view, 0)
        unit.call("Py_DecRef", view)
        return copy

    def hand_over(block: Block, array: NumpyArray) -> None:
        array.add_flag(OWNS_DATA)
        array.memory_handler, block.owner = (
            owned(unit.address_of("oarlock_memory_handler")),
            array.address,
        )

    def is_same_view(a: NumpyArray, b: NumpyArray) -> Lanes:
        same = Variable(
            (a.data.eq(b.data) & a.rank.eq(b.rank) & ((a.flags ^ b.flags) & WRITEABLE).eq(0)).astype(INT64)
        )
        first, second = Descriptor(a.descriptor), Descriptor(b.descriptor)
        with when(first.item_size.ne(second.item_size) | first.kind.ne(second.kind)):
            same.set(0)
        with for_(0, a.rank * same.get()) as axis:
            stride_differs = a.stride(axis).ne(b.stride(axis)) & (a.size(axis) > 1)
            with when(a.size(axis).ne(b.size(axis)) | stride_differs):
                same.set(0)
        return same.get().ne(0)

    def shared(address: Lanes, dtype: Lanes, rank: Lanes, may_be_owner: bool) -> Lanes:
        words = Pointer.at(address)
        none_if(unit, words[1].eq(0))
        block, array = Block(words[0]), NumpyArray(loose_view(address, dtype, rank))
        return_if(array.address.eq(0))
        with when(block.owner.eq(0)):
            if may_be_owner:
                plain = C_CONTIGUOUS | WRITEABLE
                with when(array.data.eq(block.data) & (array.flags & plain).eq(plain)):
                    hand_over(block, array)
                    leave(owned(array.address))
            count = stack(1)
            count[0] = block.capacity // Descriptor(dtype).item_size
            whole = new_array(dtype, 1, count.address, 0, block.data, WRITEABLE)
            drop_if(unit, whole.address.eq(0), array.address)
            hand_over(block, whole)
        if may_be_owner:
            with when(is_same_view(array, NumpyArray(block.owner))):
                unit.call("Py_DecRef", array.address)
                leave(owned(block.owner))
        unit.call("PyArray_SetBaseObject", array.address, owned(block.owner))
        return array.address

    @unit.function
    def box_array(frame: Lanes, address: Lanes, dtype: Lanes, rank: Lanes) -> Lanes:
        """The array itself, uncopied. Results that share a buffer share it in NumPy too."""
        return shared(address, dtype, rank, may_be_owner=True)

    @unit.function
    def box_view(frame: Lanes, address: Lanes, dtype: Lanes, rank: Lanes) -> Lanes:
        """A new object, even if it views all of an argument or of another result."""
        return shared(address, dtype, rank, may_be_owner=False)
