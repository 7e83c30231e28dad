"""An object is modelled exactly, or refused."""

import abc
import collections
import copy
import dataclasses
import enum
import functools
import types
import typing
import weakref

import numpy as np
import pytest

import oarlock
from programs import MIXED, agrees, module_from, outcome, refusal, same_as_cpython

BYTES = np.array([100, 200], np.uint8)


class Gain(enum.IntEnum):
    HIGH = 3


class Mode(enum.IntFlag):
    READ, WRITE = 1, 2


@agrees((BYTES, 2), (np.float32(2), 5), (np.uint8(200), 1))
def test_an_int_enum_is_an_int64_to_numpy(x, n):
    return x * Gain.HIGH, Gain.HIGH + x, np.maximum(x, Gain.HIGH), Gain.HIGH * n, x > Gain.HIGH


@agrees(BYTES)
def test_an_int_enum_or_an_index_as_an_option(x):
    return np.zeros(Gain.HIGH), x.clip(0, Gain.HIGH), x.repeat(Gain.HIGH), np.ones(Countable())


@agrees(2, 0)
def test_flags_stay_flags(n):
    return Mode.READ | n, Mode.READ + n


@same_as_cpython
def test_methods_of_enums_and_named_tuples_run_on_every_call(jit):
    log = []

    class Level(enum.Enum):
        LOW, HIGH = 1, 2

        def __lt__(self, other):
            log.append("lt")
            return self.value > other.value

        def __bool__(self):
            log.append("bool")
            return self is Level.HIGH

    class Money(collections.namedtuple("Money", "cents")):
        def __eq__(self, other):
            log.append("eq")
            return self.cents // 100 == other.cents // 100

    compiled = jit(lambda: (max(Level.LOW, Level.HIGH), not Level.LOW, (Money(1),) == (Money(2),)))
    return compiled(), compiled(), log


class Scaler:
    scale = 1.0

    def __new__(cls, scale):
        made = super().__new__(cls)
        made.origin = "new"
        return made if scale else None

    def __init__(self, scale):
        self.scale = scale

    def __call__(self, x):
        return x * self.scale


@same_as_cpython
def test_a_custom_new(jit):
    def use(given, scale):
        made = Scaler(scale)
        return given.scale, given(2.0), made and vars(made)

    compiled = jit(use)
    return compiled(Scaler(3.0), 2.0), compiled(Scaler(4.0), 0.0)


class Positive:
    def __set_name__(self, owner, name):
        self.name = name

    def __get__(self, instance, owner):
        return f"{self.name} of {owner.__name__}" if instance is None else instance.__dict__[self.name] * 2

    def __set__(self, instance, value):
        instance.__dict__[self.name] = abs(value)

    def __delete__(self, instance):
        instance.__dict__[self.name] = 0


class Absent:
    def __get__(self, instance, owner):
        raise AttributeError("never there")


class Account:
    balance, hidden = Positive(), Absent()

    def __init__(self, balance):
        self.balance = balance

    @property
    def level(self):
        return self.__dict__.get("level", 0)

    @level.setter
    def level(self, value):
        self.__dict__["level"] = value + 1


@agrees((Account(-2), -5), (Account(3), 1))
def test_descriptors(account, change):
    before = account.balance
    account.balance, account.level = change, 1
    seen = before, account.balance, account.level, Account.balance, hasattr(account, "hidden")
    del account.balance
    return seen, getattr(Account, "hidden", None)


class Countable:
    __iter__ = None

    def __getitem__(self, index):
        return [1][index]

    def __len__(self):
        return np.int64(1)

    def __index__(self):
        return 7

    def __rdivmod__(self, other):
        return "reflected"

    def __pow__(self, exponent, modulus=None):
        return modulus


@agrees(())
def test_the_results_and_fallbacks_of_special_methods():
    try:
        items = list(Countable())
    except TypeError:
        items = None
    return (
        items,
        len(Countable()),
        float(Countable()),
        int(Countable()),
        divmod(1, Countable()),
        pow(Countable(), 2, 5),
    )


class Section:
    def __enter__(self):
        return 1

    def __exit__(self, *raised):
        print("left")


class Other(Section):
    def __enter__(self):
        return 2


@agrees(1.0, -1.0)
def test_a_context_manager_chosen_at_run_time(x):
    with Section() if x > 0 else Other() as entered:
        return entered


@same_as_cpython
def test_hasattr_knows_members_that_compiled_code_lacks(jit):
    names = (
        "cpu",
        "strides",
        "data",
        "maxlen",
        "__array_interface__",
        "slots",
        "extra",
        "is_integer",
        "numpy",
    )
    members = jit(lambda x: [hasattr(x, name) for name in names])
    values = (
        oarlock.ones([2]),
        MIXED,
        np.float32(1),
        1.5,
        collections.deque(),
        collections.Counter(),
        [1],
        "a",
    )
    return [members(value) for value in values], outcome(jit(lambda queue: queue.data), collections.deque())


@same_as_cpython
def test_types_and_equality_of_callables(jit):
    def helper():
        pass

    def compare(f, g, opaque):
        return f == g, f is g, isinstance(functools.partial(f), functools.partial), callable(opaque)

    compiled = jit(compare)
    return compiled(helper, helper, np.vectorize(abs)), compiled(helper, compare, np.poly1d([1]))


def test_a_modules_getattr(tmp_path):
    lazy = module_from(tmp_path, "SCALE = 2\ndef __getattr__(name):\n    return SCALE * len(name)\n")
    compiled = oarlock.jit.to_static(lambda: (lazy.four, hasattr(lazy, "other")))
    assert compiled() == (8, True)
    lazy.SCALE = 3
    assert compiled() == (12, True)


@same_as_cpython
def test_an_objects_own_call_gives_the_defaults(jit):
    class Model:
        def forward(self, x, k=2.0):
            return x * k

        def __call__(self, x, k=3.0):
            return self.forward(x, k)

    class Layer(oarlock.nn.Layer):
        forward, __call__ = Model.forward, Model.__call__

    return jit(Model())(1.0), jit(Layer())(1.0), jit(Layer())(1.0, k=5.0)


@pytest.mark.parametrize(
    "join", [oarlock.concat, oarlock.stack, np.concatenate, lambda x: np.vstack(tuple(x))]
)
def test_tensors_joined_from_a_run_time_list(join):
    def gather(x, n):
        return join([x + i for i in range(n)])

    compiled = oarlock.jit.to_static(gather)
    for x in (oarlock.ones([2]), np.ones(2)):
        assert type(compiled(x, 3)) is type(gather(x, 3))


class Column:
    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return self.data


@agrees(Column(MIXED))
def test_an_instance_with_only_array(column):
    return np.mean(column), np.diff(column), np.add(column, 1), MIXED * column


def subclass(base, **members):
    return type("Sub", (base,), members)


class Checked(type):
    def __instancecheck__(cls, instance):
        return True


@typing.runtime_checkable
class Sized(typing.Protocol):
    def size(self): ...


class Shown(enum.Enum):
    A = 1

    @classmethod
    def _missing_(cls, value):
        return cls.A


class Borg:
    def __init__(self, state):
        self.__dict__ = state


def aliased():
    thing = types.SimpleNamespace(n=1)
    return thing, vars(thing)


def bump(thing, fields):
    thing.n += 1
    return fields["n"]


def nothing(*arguments, **keywords):
    return None


Pair, TARGET = collections.namedtuple("Pair", "mean std"), Column(MIXED)
UNMODELLED = {
    "defer to the `mean`": [
        (lambda x: np.mean(x), subclass(Column, mean=nothing)(MIXED)),
        (np.mean, Pair(1, 2)),
    ],
    "defer to the `shape`": [(lambda x: np.shape(x), types.SimpleNamespace(shape=(2,)))],
    "`__array_ufunc__`": [(lambda x: MIXED + x, subclass(Column, __array_ufunc__=nothing)(MIXED))],
    "`__array_function__`": [
        (lambda x: np.stack([x, x]), subclass(Column, __array_function__=nothing)(MIXED))
    ],
    "`__array_wrap__`": [(lambda x: np.sin(x), subclass(Column, __array_wrap__=nothing)(MIXED))],
    "`__array_interface__`": [(lambda x: np.asarray(x), subclass(Column, __array_interface__={})(MIXED))],
    "derives from `int`": [(lambda n: BYTES * n, subclass(int)(3))],
    "derives from `str`": [(lambda text: text.upper(), subclass(str, upper=nothing)("a"))],
    "derives from `tuple`": [(lambda items: items[0], subclass(tuple)([1]))],
    "defines `__getitem__`": [(lambda pair: pair[0], subclass(Pair, __getitem__=nothing)(1, 2))],
    "defines `__getattribute__`": [
        (lambda x: x.n, subclass(object, __getattribute__=nothing, __call__=nothing)())
    ],
    "defines `__instancecheck__`": [(lambda kind: isinstance(1, kind), Checked("Any", (), {}))],
    "satisfy a protocol": [(lambda x: isinstance(x, Sized), types.SimpleNamespace(size=nothing))],
    "method of yours": [(lambda x: Shown(5), 0)],
    "`__dict__` of this Borg": [(lambda state: Borg(state), {})],
    "has another name": [(bump, *aliased())],
    "own `__getstate__`": [(copy.copy, subclass(object, __getstate__=nothing)())],
    "own `__reduce__`": [(lambda x: copy.deepcopy([x]), subclass(object, __reduce__=nothing)())],
    "own `__deepcopy__`": [(lambda x: copy.deepcopy(x), subclass(Pair, __deepcopy__=nothing)(1, 2))],
    "compiled code cannot use": [
        (lambda p: len(p), np.poly1d([1, 2])),
        (lambda proxy: proxy.data, weakref.proxy(TARGET)),
        (lambda x: x.n, subclass(object, n=subclass(property)(nothing))()),
    ],
    "type of this iterator": [
        (lambda x: isinstance(map(abs, x), map), MIXED),
        (lambda x: type(iter(x)), MIXED),
    ],
    "cannot be read": [(lambda x: getattr(x, "cpu", None), oarlock.ones([1])), (lambda k: k.mro, Column)],
}


@pytest.mark.parametrize("cause, case", [(cause, case) for cause in UNMODELLED for case in UNMODELLED[cause]])
def test_what_is_not_modelled_is_refused(cause, case):
    function, *arguments = case
    assert cause in refusal(lambda *given: function(*given), *arguments)


@same_as_cpython
def test_a_dict_may_be_an_instances_while_nothing_changes_it(jit):
    compiled = jit(lambda thing, fields: vars(thing) is fields)
    return compiled(*aliased()), compiled(types.SimpleNamespace(n=1), {"n": 1})


def test_a_dict_that_becomes_an_instances_is_noticed():
    compiled = oarlock.jit.to_static(bump)
    assert compiled(types.SimpleNamespace(n=1), {"n": 1}) == 1
    with pytest.raises(oarlock.CompileError, match="has another name"):
        compiled(*aliased())


@same_as_cpython
def test_an_unmodelled_object_is_passed_along(jit):
    things = [subclass(str)("a"), subclass(int)(1), np.poly1d([1])]
    return [jit(lambda x: [x])(thing)[0] is thing for thing in things]


@same_as_cpython
def test_a_named_tuple_that_can_take_attributes_is_returned_as_itself(jit):
    pair = subclass(Pair)(1, 2)
    return jit(lambda x: [x])(pair)[0] is pair


@agrees(np.array(2), np.int64(2))
def test_an_array_of_rank_0_is_no_key(key):
    return {0: "zero", 2.0: "two"}[key]


@same_as_cpython
def test_a_class_that_is_registered_later(jit):
    base, thing = abc.ABCMeta("Base", (), {}), Column(None)
    compiled = jit(lambda x: isinstance(x, base))
    before = compiled(thing)
    base.register(Column)
    return before, compiled(thing)


@dataclasses.dataclass(frozen=True)
class Fixed:
    n: int


class Loose(Fixed):
    pass


@agrees(Loose(1), Fixed(1))
def test_only_the_fields_of_a_frozen_base_are_frozen(record):
    record.note = 1
    del record.n
