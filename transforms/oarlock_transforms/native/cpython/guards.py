"""The steps that check a call's arguments and globals, and unpack them into words.

A plan lists steps, each as its function's address and then its operands. A step returns the address of
the next one, or 0 if the call does not fit the plan. Objects live in numbered registers: first the
arguments, then whatever the steps fetch.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, greater, instruction, lesser, select
from oarlock_dialect.types import INT32, INT64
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
    word,
)
from oarlock_transforms.native.core.frame import PERMANENT, Block, Frame
from oarlock_transforms.native.cpython.objects import ALIGNED, PY_EQ, Descriptor, NumpyArray, Object
from oarlock_transforms.target import Target


def define_step(unit: Unit, body: Callable[..., None]) -> None:
    """Define a step from `body(frame, *operands)`."""
    count = len(inspect.signature(body).parameters) - 1

    def step(frame: Lanes, at: Lanes) -> Lanes:
        body(Frame(frame), *(Pointer.at(at)[1 + k] for k in range(count)))
        return at + (1 + count) * WORD

    step.__name__ = f"step_{body.__name__}"
    unit.function(step)


def _register(frame: Frame, number: Lanes) -> Lanes:
    return Pointer.at(frame.registers)[number]


def turn_down_if(unit: Unit, condition: Lanes) -> None:
    """Whatever went wrong, the slow path will meet it again and report it. Only Ctrl-C would not come again."""
    with when(condition):
        ordinary = Pointer.at(unit.address_of("PyExc_Exception"))[0]
        with when(unit.call("PyErr_ExceptionMatches", ordinary, returns=INT32).ne(0)):
            unit.call("PyErr_Clear")
        leave()


def define(unit: Unit, target: Target) -> None:
    step = functools.partial(define_step, unit)
    fail_if = functools.partial(turn_down_if, unit)

    def require_true(test: Lanes, argument: Lanes) -> None:
        verdict = unit.call("PyObject_CallOneArg", test, argument)
        unit.call("Py_DecRef", verdict)
        fail_if(verdict.ne(unit.address_of("_Py_TrueStruct")))

    def fetched(frame: Frame, target: Lanes, found: Lanes) -> None:
        fail_if(found.eq(0))
        Pointer.at(frame.registers)[target] = found

    @step
    def item(frame: Frame, target: Lanes, source: Lanes, key: Lanes) -> None:
        fetched(frame, target, unit.call("PyObject_GetItem", _register(frame, source), key))

    @step
    def attribute(frame: Frame, target: Lanes, source: Lanes, name: Lanes) -> None:
        fetched(frame, target, unit.call("PyObject_GetAttr", _register(frame, source), name))

    @step
    def result_of(frame: Frame, target: Lanes, source: Lanes, function: Lanes) -> None:
        fetched(frame, target, unit.call("PyObject_CallOneArg", function, _register(frame, source)))

    @step
    def combined(frame: Frame, target: Lanes, source: Lanes, operand: Lanes, function: Lanes) -> None:
        given = stack(2)
        given[0], given[1] = _register(frame, source), _register(frame, operand)
        fetched(frame, target, unit.call("PyObject_Vectorcall", function, given.address, 2, 0))

    @step
    def packed(frame: Frame, target: Lanes, source: Lanes, kind: Lanes, dtype: Lanes) -> None:
        """The native form of the runtime's `Packer`."""
        fetched(frame, target, unit.call("oar_pack", _register(frame, source), kind, dtype))
        frame.packed_items += NumpyArray(_register(frame, target)).size(word(0))

    @step
    def call(frame: Frame, target: Lanes, recipe: Lanes, function: Lanes) -> None:
        """Give a tuple of registers to `function`. Its error is the call's, and `None` turns the call down."""
        given = unit.call("oar_box", frame.address, recipe, 0)
        return_if(given.eq(0))
        Pointer.at(frame.registers)[target] = made = unit.call("PyObject_CallOneArg", function, given)
        unit.call("Py_DecRef", given)
        return_if(made.eq(0) | made.eq(unit.address_of("_Py_NoneStruct")))

    @step
    def context_passes(frame: Frame, variable: Lanes, passed: Lanes, test: Lanes) -> None:
        """A context variable holds the object whose address is at `passed`, or something for which `test` gives True."""
        found = stack(1)
        fail_if(unit.call("PyContextVar_Get", variable, 0, found.address, returns=INT32).ne(0))
        unit.call("Py_DecRef", found[0])  # The context still holds it.
        with when(found[0].ne(Pointer.at(passed)[0])):
            require_true(test, found[0])

    @step
    def entry_is(frame: Frame, namespace: Lanes, name: Lanes, expected: Lanes) -> None:
        """The commonest guard, in one step. With 0 for `expected`, the name must be absent."""
        fail_if(unit.call("PyDict_GetItemWithError", namespace, name).ne(expected))

    @step
    def code_is(frame: Frame, source: Lanes, expected: Lanes) -> None:
        """Unlike `function.__code__`, this raises no audit event, which costs more than all other guards."""
        fail_if(unit.call("PyFunction_GetCode", _register(frame, source)).ne(expected))

    @step
    def globals_are(frame: Frame, source: Lanes, expected: Lanes) -> None:
        fail_if(unit.call("PyFunction_GetGlobals", _register(frame, source)).ne(expected))

    @step
    def lacks(frame: Frame, source: Lanes, key: Lanes) -> None:
        fail_if(unit.call("PySequence_Contains", _register(frame, source), key, returns=INT32).ne(0))

    @step
    def identical(frame: Frame, source: Lanes, expected: Lanes) -> None:
        return_if(_register(frame, source).ne(expected))

    @step
    def alike(frame: Frame, source: Lanes, expected: Lanes, test: Lanes) -> None:
        """The object is `expected`, or `test` gives True for it."""
        with when((found := _register(frame, source)).ne(expected)):
            kind = Object(expected).type
            is_float, is_int, is_text = (
                kind.eq(unit.address_of(f"Py{name}_Type")) for name in ("Float", "Long", "Unicode")
            )
            return_if((is_float | is_int | is_text) & Object(found).type.ne(kind))
            with when(is_float):
                return_if(Object(found).payload.ne(Object(expected).payload))
            with when(is_int | is_text):
                fail_if(unit.call("PyObject_RichCompareBool", found, expected, PY_EQ, returns=INT32).ne(1))
            with when(~(is_float | is_int | is_text)):
                require_true(test, found)

    @step
    def has_keys(frame: Frame, source: Lanes, expected: Lanes, test: Lanes) -> None:
        """The keys of a plain dict are the very objects in the tuple `expected`, or `test` gives True for it."""
        mapping, place = _register(frame, source), stack(2)
        is_plain = Object(mapping).type.eq(unit.address_of("PyDict_Type"))
        matched, count = Variable(-1), unit.call("PyTuple_Size", expected)
        with when(is_plain), when(unit.call("PyDict_Size", mapping).eq(count)):
            place[0] = 0
            matched.set(0)
            with for_(0, count) as position:
                unit.call("PyDict_Next", mapping, place.address, (place + 1).address, 0, returns=INT32)
                is_same = place[1].eq(unit.call("PyTuple_GetItem", expected, position))
                matched.set(matched.get() + is_same.astype(INT64))
        with when(matched.get().ne(count)):
            require_true(test, mapping)

    @step
    def same(frame: Frame, first: Lanes, second: Lanes, expected: Lanes) -> None:
        return_if(_register(frame, first).eq(_register(frame, second)).astype(INT64).ne(expected))

    @step
    def has_type(frame: Frame, source: Lanes, expected: Lanes) -> None:
        return_if(Object(_register(frame, source)).type.ne(expected))

    @step
    def has_length(frame: Frame, source: Lanes, expected: Lanes) -> None:
        fail_if(unit.call("PyObject_Size", _register(frame, source)).ne(expected))

    @step
    def take_bool(frame: Frame, source: Lanes, position: Lanes) -> None:
        Pointer.at(frame.inputs)[position] = _register(frame, source).eq(unit.address_of("_Py_TrueStruct"))

    @step
    def take_int(frame: Frame, source: Lanes, position: Lanes) -> None:
        overflow = stack(1, INT32)
        number = unit.call("PyLong_AsLongLongAndOverflow", _register(frame, source), overflow.address)
        return_if(overflow[0].ne(0))
        Pointer.at(frame.inputs)[position] = number

    @step
    def take_unsigned(frame: Frame, source: Lanes, position: Lanes) -> None:
        number = unit.call("PyLong_AsUnsignedLongLong", _register(frame, source))
        with when(number.eq(-1)):
            fail_if(unit.call("PyErr_Occurred").ne(0))
        Pointer.at(frame.inputs)[position] = number

    @step
    def take_payload(frame: Frame, source: Lanes, position: Lanes) -> None:
        Pointer.at(frame.inputs)[position] = Object(_register(frame, source)).payload

    @step
    def take_complex(frame: Frame, source: Lanes, position: Lanes) -> None:
        for part in (0, 1):
            Pointer.at(frame.inputs)[position + part] = Object(_register(frame, source) + part * WORD).payload

    @step
    def take_array(
        frame: Frame,
        source: Lanes,
        position: Lanes,
        dtype: Lanes,
        flag_mask: Lanes,
        flags: Lanes,
        rank: Lanes,
        sizes: Lanes,
    ) -> None:
        """`sizes` is the address of the expected sizes, in which -1 is open.

        If `flags` ask for an array that is not aligned, its strides are given in bytes.
        """
        array = NumpyArray(_register(frame, source))
        return_if(array.type.ne(unit.address_of("PyArray_Type")))
        given, wanted = Descriptor(array.descriptor), Descriptor(dtype)
        differs = given.kind.ne(wanted.kind) | given.item_size.ne(wanted.item_size) | given.is_swapped
        return_if(differs | array.rank.ne(rank) | ((array.flags ^ flags) & flag_mask & ~ALIGNED).ne(0))
        wants_aligned, is_aligned = (flags & ALIGNED).ne(0), Variable(array.flags & ALIGNED)
        words = Pointer.at(frame.inputs) + position
        shift = select(wants_aligned, instruction("math.cttz", wanted.item_size), 0)
        block = Block(words.address)
        block.count, block.owner, words[2] = PERMANENT, array.address, array.data
        with for_(0, rank) as axis:
            expected = Pointer.at(sizes)[axis]
            return_if((expected >= 0) & expected.ne(array.size(axis)))
            # NumPy calls a complex array aligned when its parts are, but our strides count whole elements.
            with when((array.stride(axis) & wanted.item_size - 1).ne(0) & (array.size(axis) > 1)):
                is_aligned.set(0)
            words[axis + 3], words[axis + rank + 3] = array.size(axis), array.stride(axis) >> shift
        return_if(((is_aligned.get() ^ flags) & flag_mask & ALIGNED).ne(0))

    @step
    def word_is(frame: Frame, position: Lanes, expected: Lanes) -> None:
        return_if(Pointer.at(frame.inputs)[position].ne(expected))

    @step
    def words_match(frame: Frame, first: Lanes, second: Lanes) -> None:
        return_if(Pointer.at(frame.inputs)[first].ne(Pointer.at(frame.inputs)[second]))

    def bounds(array: NumpyArray) -> tuple[Lanes, Lanes]:
        low, high = Variable(array.data), Variable(array.data + Descriptor(array.descriptor).item_size)
        with for_(0, array.rank) as axis:
            reach = (array.size(axis) - 1) * array.stride(axis)
            low.set(low.get() + lesser(reach, 0))
            high.set(high.get() + greater(reach, 0))
        with for_(0, array.rank) as axis, when(array.size(axis).eq(0)):
            high.set(word(0))
        return low.get(), high.get()

    @step
    def note_overlap(frame: Frame, first: Lanes, second: Lanes) -> None:
        """Compares bounds only, as `numpy.may_share_memory` does."""
        (low, high), (other_low, other_high) = (
            bounds(NumpyArray(_register(frame, x))) for x in (first, second)
        )
        frame.overlapping |= ((low < other_high) & (other_low < high)).astype(INT64)

    @step
    def note_self_overlap(frame: Frame, source: Lanes) -> None:
        """The native form of the runtime's `overlaps_itself`, for an array that has elements."""
        array = NumpyArray(_register(frame, source))

        def distance(axis: Lanes) -> Lanes:
            return greater(array.stride(axis), -array.stride(axis))

        with for_(0, array.rank) as axis, when(array.size(axis) > 1):
            reach = Variable(word(0))
            with for_(0, array.rank) as other, when(other.ne(axis) & (distance(other) <= distance(axis))):
                reach.set(reach.get() + distance(other) * (array.size(other) - 1))
            frame.overlapping |= (distance(axis) <= reach.get()).astype(INT64)

    @step
    def overlap_is(frame: Frame, expected: Lanes) -> None:
        return_if(frame.overlapping.ne(expected))
