"""A program serves only calls that no program could tell from the one that it was compiled for."""

import collections
import dataclasses
import decimal
import enum

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oarlock
from oarlock import nn
from oarlock.runtime.signatures import same_constant
from programs import MIXED, agrees, outcome, same_as_cpython

TWOS = (2, 2.0, np.int64(2), np.float32(2), 2 + 0j)
LOOKING_ALIKE = {
    "keys": [{key: 0} for key in (*TWOS, 1, True, 0.0, -0.0, (1, 0.0), (True, -0.0))],
    "members": [{key} for key in (2, 2.0, 1, True, 0.0, -0.0)],
    "frozen members": [frozenset([key]) for key in (2, 2.0, 0.0, -0.0)]
    + [frozenset([0, 8]), frozenset([8, 0])],
    "key order": [{"a": 0, "b": 0}, {"b": 0, "a": 0}],
}


@pytest.mark.parametrize("kind", LOOKING_ALIKE)
def test_equal_keys_and_members(kind):
    listed = oarlock.jit.to_static(lambda items: sorted(items) if type(items) is set else list(items))
    for items in LOOKING_ALIKE[kind] * 2:
        assert repr(listed(items)) == repr(list(items))


@same_as_cpython
def test_equal_constants(jit):
    shown = jit(lambda x: repr(x))
    times = np.datetime64("2020-01-01"), np.datetime64("2020-01-01T00"), np.longdouble(1) + np.finfo("g").eps
    ranges = range(0), range(1, 1), range(0, 3, 2), range(0, 4, 2)
    keys = [{decimal.Decimal(text): 0} for text in ("1.0", "1.00")]
    return [shown(x) for x in (*times, np.longdouble(1), *ranges, *keys, "a", np.str_("a"))]


ATOMS = st.sampled_from(
    [0, 1, False, True, 0.0, -0.0, 1.0, np.float64(1), np.int8(1), 0j, -0j, "1", b"1", None]
)


@given(
    *[st.recursive(ATOMS, lambda inner: st.tuples(inner) | st.frozensets(inner, max_size=2), max_leaves=2)]
    * 2
)
def test_constants_are_the_same_if_they_print_alike(a, b):
    assert same_constant(a, b) == (repr(a) == repr(b))


@agrees(1.0, -1.0)
def test_equal_keys_from_two_branches(x):
    return (
        repr({1: x} if x > 0 else {1.0: x}),
        repr(range(0) if x > 0 else range(1, 1)),
        repr({1} & {1.0, 2.0}),
    )


def joined(**parts):
    return np.concatenate(list(parts.values()))


@same_as_cpython
def test_the_order_of_keywords(jit):
    join = jit(joined)
    return join(a=np.zeros(1), b=np.ones(1)), join(b=np.ones(1), a=np.zeros(1))


@pytest.mark.parametrize("is_spliced", [False, True])
def test_a_loaded_program_turns_down_what_only_looks_alike(tmp_path, is_spliced):
    def scaled(table, **parts):
        return [joined(**parts) * key for key in table]

    compiled, a, b = oarlock.jit.to_static(scaled), np.zeros(1, np.uint8), np.ones(1, np.uint8)
    compiled({2: None}, a=a, b=b)
    oarlock.jit.save(compiled, tmp_path / "scaled")
    loaded = oarlock.jit.load(tmp_path / "scaled")
    called = oarlock.jit.to_static(lambda table, **parts: loaded(table, **parts)) if is_spliced else loaded
    assert called({2: None}, a=a, b=b)[0].tolist() == [0, 2]
    assert outcome(called, {2: None}, b=b, a=a) is TypeError
    assert outcome(called, {2.0: None}, a=a, b=b) is ValueError


def after_each(compiled, *changes):
    results = [outcome(compiled)]
    for change in changes:
        change()
        results.append(outcome(compiled))
    return results


def setting(owner, name, value):
    return lambda: setattr(owner, name, value)


@same_as_cpython
def test_attributes_of_an_enum(jit):
    class Gear(enum.Enum):
        LOW = 1

    return after_each(
        jit(lambda: (getattr(Gear, "ratio", 0), getattr(Gear.LOW, "note", 0), bool(Gear.LOW))),
        *(setting(Gear, "ratio", value) for value in (1, 2)),
        *(setting(Gear.LOW, "note", value) for value in (1, 2)),
        setting(Gear, "__bool__", lambda self: False),
    )


@same_as_cpython
def test_attributes_of_records(jit):
    @dataclasses.dataclass
    class Point:
        x: int = 0

    Pair = collections.namedtuple("Pair", "a b", defaults=[1])
    return after_each(
        jit(lambda: (Point() == Point(), Point().x, Pair(0).b, Pair(0) + Pair(0), Point.__name__)),
        setting(Point, "__eq__", lambda self, other: False),
        setting(Point, "__init__", lambda self: setattr(self, "x", 5)),
        setting(Point, "__name__", "Dot"),
        setting(Pair.__new__, "__defaults__", (2,)),
        setting(Pair, "b", property(lambda self: 9)),
        setting(Pair, "__add__", lambda self, other: 0),
    )


@same_as_cpython
def test_slots_bases_and_cells(jit):
    class Old:
        __slots__, kind = (), "old"

    class New:
        __slots__, kind = (), "new"

    class Thing(Old):
        __slots__ = ("n",)

    def late():
        try:
            return unset
        except NameError:
            return None

    thing, read = Thing(), jit(lambda: (getattr(thing, "n", None), thing.kind, late()))
    results = after_each(read, setting(thing, "n", 1), setting(Thing, "__bases__", (New,)))
    unset = 1
    return results, read()


def test_attributes_of_our_own_layers(monkeypatch):
    compiled = oarlock.jit.to_static(nn.ReLU())
    assert compiled(MIXED).min() == 0
    monkeypatch.setattr(nn.ReLU, "forward", lambda self, y, shift=1: y + shift)
    assert compiled(MIXED).min() == MIXED.min() + 1


@same_as_cpython
def test_defaults_of_methods_and_helpers(jit):
    class Model:
        def step(self, k=1):
            return k

    def helper(k):
        return k

    method, caller = jit(Model().step), jit(lambda: helper())
    return after_each(method, setting(Model.step, "__defaults__", (2,))), after_each(
        caller, setting(helper, "__defaults__", (3,))
    )


@same_as_cpython
def test_a_guard_runs_no_code_of_the_users(jit):
    log = []

    class Lazy:
        def __getattr__(self, name):
            log.append(name)
            return 1

    thing = Lazy()
    thing.n = 1
    return after_each(jit(lambda: thing.n), lambda: delattr(thing, "n")), log
