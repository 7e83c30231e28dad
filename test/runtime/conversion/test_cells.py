"""Every kind of cell, through a hand-made program that moves rows from one list to another."""

import collections
import gc
import itertools
import sys

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mlir import ir
from mlir.dialects import func

from oarlock.jit.backend import build_program, to_bytecode
from oarlock.jit.compiled import host
from oarlock.jit.mismatches import mismatch
from oarlock.runtime.dispatch import link_program
from oarlock.runtime.plans import shape_records
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.signatures import Input, Layout, Signature, Source, same_constant
from oarlock.runtime.templates import constant_template
from oarlock.saving.grammar import CONSTANT_KINDS, Grammar
from oarlock.saving.shapes import check_shapes
from oarlock_dialect.builder import build
from oarlock_dialect.ops import arrays, heap
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.types import ELEMENT_NAMES, HANDLE, PY_INT, to_mlir
from oarlock_transforms.functions import body_of, new_function, retype
from oarlock_transforms.native.core import heap_objects
from oarlock_transforms.native.core.frame import Field
from oarlock_transforms.native.cpython.converting import tables

ROW = {"handles": 16, "size": 8 * 80}
Pair = collections.namedtuple("Pair", "left right")
NO_FIT = object()


def signature_of(shapes, bytecode=b""):
    inputs = [Input(Source.argument(name), "heap", np.dtype("int64"), heap_shape=0) for name in "ab"]
    objects, result = [Source.root(Pair)], ["from_heap", 0, 0]
    return Signature(("a", "b"), [], inputs, [], objects, result, bytecode, "main", shapes=shapes)


@pytest.fixture(scope="module")
def moving():
    """For any shapes: `a[:] = b`, and then it returns `b[:]`."""
    with mlir_session(), ir.Location.unknown():
        function = new_function(module := ir.Module.create(), "main", [to_mlir(HANDLE)] * 2)
        with ir.InsertionPoint(body_of(function)):
            (a, b), zero = body_of(function).arguments, build(arrays.constant, value=np.array(0), type=PY_INT)
            made, count = build(heap.vector_new, **ROW), build(heap.vector_length, b, **ROW)
            for target, source in ((made, b), (a, made)):
                build(heap.vector_remove, target, zero, build(heap.vector_length, target, **ROW), **ROW)
                build(heap.vector_insert, target, zero, count, **ROW)
                build(heap.vector_copy, target, zero, source, zero, count, **ROW)
            func.ReturnOp([made])
        retype(function)
        bytecode = to_bytecode(module)
    program = link_program(*build_program(signature_of([], bytecode), Layout()), host)

    def for_shapes(shapes):
        form, places = CallForm(2, ()), {"a": 0, "b": 1}
        plan = Plan(signature_of(shapes), form, places, frozenset(), host.core, Layout(), program)
        plan.fall_back_to(lambda a, b: NO_FIT)
        return plan.entry

    return for_shapes


def array_of(dtype):
    views = [lambda x: x, lambda x: x[::-2], lambda x: np.broadcast_to(x, x.shape)]
    return st.builds(
        lambda n, view: view(np.arange(n).astype(dtype)), st.integers(0, 5), st.sampled_from(views)
    )


def constant_kind(value):
    return lambda room: ["constant", constant_template(value)], st.builds(lambda: eval(repr(value)))


def scalar_kind(name):
    values = st.integers(0, 100).map(np.dtype(name).type)
    return lambda room: ["scalar", name, room.number(2)], values


def text_kind(name, values):
    return lambda room: ["text", name, room.handle(), room.number(), room.number()], values


LEAVES = {
    "bool": (lambda room: ["number", "bool", room.number()], st.booleans()),
    "int": (lambda room: ["number", "int64", room.number()], st.integers(-(2**63), 2**63 - 1)),
    "float": (lambda room: ["number", "float64", room.number()], st.floats()),
    "complex": (lambda room: ["number", "complex128", room.number(2)], st.complex_numbers()),
    "str": text_kind("str", st.text(st.characters(), max_size=20) | st.text("abc", max_size=300)),
    "bytes": text_kind("bytes", st.binary(max_size=300)),
    "array": (lambda room: ["array", "complex64", [None], room.handle()], array_of("complex64")),
    "None": constant_kind(None),
    "range": constant_kind(range(2, 9)),
    "constant scalar": constant_kind(np.float32(-0.0)),
    **{name: scalar_kind(name) for name in ("bool", "uint8", "float16", "int64", "complex128")[1:]},
}
"""Each is a function that lays out a cell, and a strategy for its values."""


class Room:
    """Hands out the offsets of one row."""

    def __init__(self, shapes):
        self.shapes, self._handles, self._numbers = shapes, 0, ROW["handles"]

    def handle(self):
        self._handles += 1
        return 8 * (self._handles - 1)

    def number(self, words=1):
        self._numbers += words
        return 8 * (self._numbers - words)

    def rows(self, lay_out):
        self.shapes.append(shape := {"kind": "list", **ROW, "written": True})
        number = len(self.shapes) - 1
        shape["item"] = lay_out(Room(self.shapes))
        return number

    def collection(self, name, **cells):
        fields = [[field, cell, None] for field, cell in cells.items()]
        layout = {"handles": 2, "size": 24, "count": None, "written": True}
        self.shapes.append({"kind": "collection", "name": name, "fields": fields, **layout})
        return len(self.shapes) - 1


def tuple_kind(parts, is_named):
    named = ["named", ["object", 0], {"name": "Pair", "fields": ["left", "right"]}] if is_named else None
    values = st.tuples(*(values for _, values in parts)).map(Pair._make if is_named else tuple)
    return lambda room: ["tuple", named, *(lay_out(room) for lay_out, _ in parts)], values


def list_kind(item):
    return lambda room: ["reference", room.rows(item[0]), room.handle()], st.lists(item[1], max_size=8)


def sequence_kind(item, name):
    def lay_out(room):
        extra = {"extra": ["constant", None]} if name == "deque" else {}
        return [
            "reference",
            room.collection(name, data=["reference", room.rows(item[0]), 0], **extra),
            room.handle(),
        ]

    return lay_out, st.lists(item[1], max_size=4).map(collections.deque if name == "deque" else tuple)


def mapping_kind(item, kind):
    def lay_out(room):
        keys, values = room.rows(LEAVES["str"][0]), room.rows(item[0])
        shape = room.collection("dict", data=["reference", keys, 0], extra=["reference", values, 8])
        outer = shape if kind is dict else room.collection(kind.__name__, data=["reference", shape, 0])
        return ["reference", outer, room.handle()]

    return lay_out, st.dictionaries(LEAVES["str"][1], item[1], max_size=4).map(kind)


def choice_kind(options):
    values = st.one_of(values for _, values in options)
    return lambda room: ["choice", room.number(), *(lay_out(room) for lay_out, _ in options)], values


def nested(inner):
    return st.one_of(
        st.builds(tuple_kind, st.lists(inner, max_size=3), st.just(False)),
        st.builds(tuple_kind, st.lists(inner, min_size=2, max_size=2), st.just(True)),
        st.builds(list_kind, inner),
        st.builds(lambda item: choice_kind([LEAVES["None"], list_kind(item)]), inner),
        st.builds(sequence_kind, inner, st.sampled_from(["tuple", "deque"])),
        st.builds(mapping_kind, inner, st.sampled_from([dict, collections.OrderedDict])),
    )


CHOICES = st.lists(st.sampled_from([*LEAVES]), min_size=2, max_size=3, unique=True)
KINDS = st.recursive(
    st.sampled_from([*LEAVES.values()]) | CHOICES.map(lambda names: choice_kind([LEAVES[x] for x in names])),
    nested,
    max_leaves=5,
)


def shapes_for(lay_out):
    Room(shapes := []).rows(lay_out)
    return shapes


def is_copy(got, want):
    """Whether it is the same object, or an immutable value that no program could tell from it."""
    if isinstance(want, tuple):
        return type(got) is type(want) and len(got) == len(want) and all(map(is_copy, got, want))
    return got is want or (not isinstance(want, str | bytes) and same_constant(got, want))


def counted_parts(value):
    if isinstance(value, list | tuple | dict | collections.deque):
        inner = [*value, *value.values()] if isinstance(value, dict) else value
        return [value] * (value != ()) + [part for item in inner for part in counted_parts(item)]
    return (
        [value] if isinstance(value, np.ndarray) or (type(value) in (str, bytes) and len(value) > 20) else []
    )


@pytest.fixture
def uncollected():
    """Hypothesis leaves garbage that refers to the values which it draws."""
    gc.disable()
    yield
    gc.enable()


@settings(max_examples=150, phases=[Phase.generate])
@given(st.data())
def test_rows_keep_their_values_and_their_objects(moving, uncollected, data):
    lay_out, values = data.draw(KINDS)
    check_shapes(shapes := shapes_for(lay_out), Grammar(CONSTANT_KINDS))
    a, b = (data.draw(st.lists(values, max_size=9)) for _ in "ab")
    before, entry = [*a], moving(shapes)
    parts = counted_parts([*a, *b])
    counts = [*map(sys.getrefcount, parts)]
    made = entry(a, b)
    for moved in (a, made):
        assert len(moved) == len(b) and all(map(is_copy, moved, b))
    a[:] = before
    del made, moved
    assert [*map(sys.getrefcount, parts)] == counts


@pytest.mark.parametrize(
    ("kind", "wrong", "words"),
    [
        (LEAVES["int"], 2**63, r"`b\[7\]` does not fit the 64 bits"),
        (LEAVES["int"], True, r"`b\[7\]` must be `int`, but it is a bool"),
        (LEAVES["float"], np.float64(1), "must be `float`, but it is a float64"),
        (LEAVES["str"], b"a", "must be `str`, but it is a bytes"),
        (LEAVES["range"], range(3), "must be `range`"),
        (LEAVES["constant scalar"], np.float32(0), "must be `scalar`"),
        (LEAVES["array"], np.zeros(2, ">c8"), "but it is a >c8 array"),
        (LEAVES["array"], np.zeros(17, "uint8")[1:].view("complex64"), "must be aligned"),
        (LEAVES["array"], np.zeros((1, 1), "complex64"), r"of shape \(1, 1\)"),
        (
            tuple_kind([LEAVES["int"]] * 2, False),
            (1,),
            r"must be `tuple\[int, int\]`, but it is a tuple of 1 items",
        ),
        (tuple_kind([LEAVES["int"]] * 2, False), Pair(1, 2), "but it is a Pair"),
        (list_kind(LEAVES["float"]), [1.0, None], r"`b\[7\]\[1\]` must be `float`, but it is None"),
        (mapping_kind(LEAVES["int"], dict), {"k": 1.5}, r"`b\[7\]\['k'\]` must be `int`"),
        (mapping_kind(LEAVES["int"], dict), {3: 1}, r"`b\[7\] \(a key\)` must be `str`"),
        (
            (list_kind((lambda room: ["never"], st.none()))[0], st.builds(list)),
            [1],
            r"`b\[7\]` must be empty",
        ),
    ],
)
@settings(max_examples=1, phases=[Phase.generate])
@given(st.data())
def test_a_misfit_changes_nothing_and_is_named(moving, uncollected, kind, wrong, words, data):
    shapes = shapes_for(kind[0])
    a, b = [data.draw(kind[1])], [*(data.draw(kind[1]) for _ in range(7)), wrong]
    parts = [a, b, *counted_parts([*a, *b])]
    counts, (first,) = [*map(sys.getrefcount, parts)], a
    assert moving(shapes)(a, b) is NO_FIT
    assert len(a) == 1 and a[0] is first
    del first
    assert [*map(sys.getrefcount, parts)] == counts
    with pytest.raises((TypeError, ValueError, OverflowError), match=words):
        raise mismatch(signature_of(shapes), {"a": a, "b": b})


def test_one_list_cannot_have_two_shapes_even_through_a_shared_tuple(moving):
    pairs = tuple_kind([list_kind(LEAVES["int"])], False)
    entry = moving(shapes_for(tuple_kind([pairs, pairs], False)[0]))
    shared = ([1],)
    assert entry([], [(shared, shared)]) is NO_FIT
    assert entry([], [(([1],), ([1],))]) == [(([1],), ([1],))]


@pytest.mark.parametrize("kind", [float, int])
def test_a_number_that_others_hold_keeps_its_value(moving, kind):
    values = [sign * (2**bits + n) for bits in (0, 8, 10, 11, 30, 31) for n in (-1, 0, 1) for sign in (1, -1)]
    olds, news = zip(*itertools.product(values, repeat=2), strict=True)
    a, b = ([kind(str(n)) for n in numbers] for numbers in (olds, news))
    kept = a[::5]
    moving(shapes_for(LEAVES[kind.__name__][0]))(a, b)
    assert a == b and kept == [*olds[::5]] and [*map(hash, a)] == [*map(hash, b)]


@pytest.mark.parametrize("name", ["Release", "Cell", "Member", "Shape", "EmptyVector"])
def test_the_runtime_and_native_code_agree_on_the_tables(name):
    members = {key: x for base in getattr(tables, name).__mro__ for key, x in vars(base).items()}
    native = {key: x.index for key, x in members.items() if isinstance(x, Field)}
    assert native == {
        key: position for position, (key, _) in enumerate(getattr(shape_records, name)._fields_)
    }


def test_the_runtime_and_native_code_agree_on_layout_codes():
    assert [dtype.name for dtype in ELEMENT_NAMES] == shape_records.ELEMENTS
    for kind in ("RECORD", "VECTOR", "ARRAY"):
        codes = [x.layout_code(getattr(x, kind), 3, 40) for x in (shape_records, heap_objects)]
        assert codes[0] == codes[1]
