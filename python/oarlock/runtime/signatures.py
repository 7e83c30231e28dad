"""What a compiled program assumes about the objects around it, and which of them it takes as inputs."""

from __future__ import annotations

import operator
import struct
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oarlock.runtime import containers, generators, heap_shapes
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.storage import ENTRIES, Entries
from oarlock.tensor.core import storage_of


@dataclass(frozen=True)
class Source:
    """How to reach an object, afresh on every call."""

    step: str
    """`argument`, `root`, or what to take from the parent: an `item`, an `attribute`, or the `result_of` a function.
    Under `combined`, the function takes `operand` too."""
    key: Any = field(compare=False)
    parent: Source | None = None
    identity: Any = None
    spelling: str | None = field(default=None, compare=False)
    """What the user calls it, if that is not the path."""
    operand: Source | None = None

    @staticmethod
    def argument(name: str) -> Source:
        return Source("argument", name, identity=name)

    @staticmethod
    def root(target: object) -> Source:
        return Source("root", target, identity=id(target))

    @staticmethod
    def constant(value: object) -> Source:
        """As `root`, for a key or a position, which is the same source in each trace."""
        text = repr(value)
        return Source(
            "root", value, identity=(type(value), text, type(value) is slice or value), spelling=text
        )

    def item(self, key: Any) -> Source:
        return Source("item", key, self, key)

    def attribute(self, name: str) -> Source:
        return Source("attribute", name, self, name)

    def result_of(self, function: Callable[[Any], Any]) -> Source:
        return Source("result_of", function, self, function)

    def combined(self, function: Callable[[Any, Any], Any], operand: Source) -> Source:
        return Source("combined", function, self, function, operand=operand)

    def spelt(self, spelling: str) -> Source:
        return replace(self, spelling=spelling)

    @property
    def origin(self) -> Source:
        return self if self.parent is None else self.parent.origin

    @property
    def path(self) -> tuple[Source, ...]:
        """The sources from the origin down to this one."""
        return (*(self.parent.path if self.parent else ()), self)

    def fetch(self, arguments: Mapping[str, Any]) -> Any:
        if self.parent is None:
            return arguments[self.key] if self.step == "argument" else self.key
        if self.operand is not None:
            return self.key(self.parent.fetch(arguments), self.operand.fetch(arguments))
        return self.take_from(self.parent.fetch(arguments))

    def take_from(self, parent: Any) -> Any:
        if self.step == "item":
            return parent[self.key]
        return getattr(parent, self.key) if self.step == "attribute" else self.key(parent)

    def __str__(self) -> str:
        """The path as the user would write it."""
        if self.spelling is not None:
            return self.spelling
        if self.parent is None:
            return self.key if self.step == "argument" else ""
        parent = str(self.parent)
        if self.operand is not None:
            return containers.SPELLINGS[self.key].format(parent, self.operand)
        if self.step == "result_of":
            return f"len({parent})" if self.key is len else parent
        if not parent:
            return str(self.key)
        return f"{parent}[{self.key!r}]" if self.step == "item" else f"{parent}.{self.key}"


@dataclass(frozen=True)
class Packer:
    """Gives a sequence of any length as an array, or `None` unless all its items are numbers of one `kind`."""

    kind: type

    def __call__(self, items: Any) -> np.ndarray | None:
        try:
            return np.array(items, self.kind) if {*map(type, items)} <= {self.kind} else None
        except OverflowError:
            return None


@dataclass(frozen=True)
class Guard:
    """A test of the object at `source`.

    `identical`, `equal`, `has_type`, `has_length` and `has_keys` compare it with `expected`. `lacks`
    wants `expected` not to be in it. `same` and `distinct` compare it with the source `expected`.
    """

    test: str
    source: Source
    expected: Any = field(compare=False)
    identity: Any = None

    def holds(self, arguments: Mapping[str, Any]) -> bool:
        """As the native entry tests it, for an object that is there."""
        found, expected = self.source.fetch(arguments), self.expected
        match self.test:
            case "has_type":
                return type(found) is expected
            case "has_length":
                return len(found) == expected
            case "has_keys":
                return has_keys(expected, found)
            case "lacks":
                return expected not in found
            case "equal":
                return same_constant(expected, found)
            case "identical":
                return found is expected
        return (expected == self.source or found is expected.fetch(arguments)) == (self.test == "same")


ALL_ITEMS = ...
"""The key of a change to a list."""


@dataclass(frozen=True)
class Change:
    """An entry, an attribute or a list outside the program that a call may write to."""

    key: Any
    source: Source
    """Where it is."""
    storage: Entries = ENTRIES
    is_read: bool = True
    """Whether the call may depend on what is there."""
    is_counter: bool = False
    """Whether the call only adds to it."""
    is_new: bool = False
    """Whether the guards make sure that it is absent."""
    is_edited: bool = False
    """Whether it is a container of which only some parts are written."""


@dataclass(frozen=True)
class Input:
    """An argument of the program: an `array`, a NumPy `scalar`, a Python `number`, or an object for the `heap`."""

    source: Source
    kind: str
    dtype: np.dtype
    shape: tuple[int | None, ...] = ()
    heap_shape: int | None = None
    """For the `heap`: the number of its shape in the signature. The program gets a handle, an int64."""

    @property
    def python_type(self) -> type:
        if self.kind == "number":
            return type(self.dtype.type().item())
        return np.ndarray if self.kind == "array" else self.dtype.type

    @property
    def is_unsigned(self) -> bool:
        """Whether it is a Python int in `range(2**64)`, which the program takes as a uint64 scalar."""
        return self.kind == "number" and self.dtype == np.uint64

    def mismatch(self, given: Any) -> Exception | None:
        """The error for an object that this input cannot take. Only the signature can tell for the heap."""
        if self.kind == "heap":
            return None
        if given is None and isinstance(self.source.key, Encoding):
            return TypeError(f"`{self.source}` must be {self}")
        if self.kind == "array" and (array := storage_of(given)) is not None:
            sizes_fit = array.ndim == len(self.shape) and all(
                size in (None, n) for size, n in zip(self.shape, array.shape, strict=True)
            )
            error: type[Exception] = TypeError if array.dtype != self.dtype else ValueError
            is_stored = isinstance(self.source.key, Encoding)
            came = (
                replace(self, shape=array.shape)
                if is_stored
                else f"a {array.dtype} array of shape {array.shape}"
            )
            return (
                None
                if sizes_fit and array.dtype == self.dtype
                else error(f"`{self.source}` must be {self}, but it is {came}")
            )
        if type(given) is not self.python_type:
            return TypeError(f"`{self.source}` must be {self}, but it is {_kind_of(given)}")
        if type(given) is int and not np.iinfo(self.dtype).min <= given <= np.iinfo(self.dtype).max:
            return OverflowError(
                f"`{self.source}` does not fit the 64 bits that a Python int has in compiled code"
            )
        return None

    def __str__(self) -> str:
        if self.kind == "heap":
            return "data of any size"
        if isinstance(encoding := self.source.key, Encoding):
            shape = self.shape[: len(self.shape) - len(encoding.tail)]
            return f"a {encoding}" + f" of shape {shape}" * (encoding.kind != "scalar")
        if self.kind != "array":
            return (
                f"a {self.dtype} scalar" if self.kind == "scalar" else f"a Python {self.python_type.__name__}"
            )
        return f"a {self.dtype} array of shape {self.shape}"


def _kind_of(given: Any) -> str:
    name = f"{given.dtype} scalar" if isinstance(given, np.generic) else type(given).__name__
    return heap_shapes.with_article(name)


Field = tuple[int, int]
"""An array input's position, and a position among its sizes and then its strides."""


@dataclass(frozen=True)
class Layout:
    """What is specialised for but never saved. The tuples list inputs by position."""

    strided: tuple[int, ...] = ()
    read_only: tuple[int, ...] = ()
    overlapping: bool = False
    """Whether a written array overlaps another, or itself."""
    unaligned: tuple[int, ...] = ()
    """Those of the strided ones whose strides must be counted in bytes, as for a field of packed records."""
    timed: bool = False
    """Whether the program times each of its kernels."""
    known: tuple[tuple[Field, int], ...] = ()
    equal: tuple[tuple[Field, Field], ...] = ()
    """Each open size that is assumed to equal an earlier one, and that one."""


@dataclass(eq=False)
class Signature:
    """One program, and the calls that it serves."""

    arguments: tuple[str, ...]
    guards: list[Guard]
    inputs: list[Input]
    written: list[int]
    """The inputs that the program may write to."""
    objects: list[Source]
    """The live objects that its templates mention."""
    result: Any
    """The template of what a call returns."""
    bytecode: bytes
    function: str
    """The program's name in the bytecode."""
    tensors: frozenset[int] | None = None
    """The inputs that must be `Tensor`s, or `None` if any may be."""
    changes: Mapping[tuple[int, Any], Change] = field(default_factory=dict)
    """By the number of the live object, and the key in it."""
    watched: list[Guard | Source] | None = None
    """For a program with a loop that waits on outside state: the guards and inputs that must hold while it runs."""
    without_waits: Signature | None = None
    """For such a program: the one that reads all outside state once, which is what is saved."""
    shapes: list[Any] = field(default_factory=list)
    """JSON that says how the objects at each place in the program lie on the heap. `docs/format.md` has its grammar."""
    apart: list[Source] = field(default_factory=list)
    """Mutable objects that the program handles by guards. A call whose heap inputs lead to one does not fit."""
    knows_classes_by_name: bool = False
    """Whether any dataclass or named tuple will do that has the name and the fields of one that a shape mentions."""

    def fixed_object(self, number: int, default: Any) -> Any:
        """One of the `objects`, if it is the same in every call that passes the guards."""
        if (source := self.objects[number]).step == "root":
            return source.key
        fixing = (x for x in self.guards if x.test in ("identical", "equal") and x.source == source)
        return next((guard.expected for guard in fixing), default)

    @property
    def speller(self) -> heap_shapes.Speller:
        def constant(template: Any) -> str:
            match template:
                case ["object", number]:
                    value = self.fixed_object(number, self.objects[number])
                    return getattr(value, "__name__", None) or str(value)
            return template[0] if isinstance(template, list) else repr(template)

        return heap_shapes.Speller(self.shapes, constant)

    def spelt(self, given: Input) -> str:
        """What an input takes, and whether the program may change it."""
        if given.heap_shape is None:
            return str(given) + ", written" * (self.inputs.index(given) in self.written)
        is_written = given.heap_shape in heap_shapes.leading_to_writes(self.shapes)
        return self.speller.shape(given.heap_shape) + ", written" * is_written

    missed_its_call: bool = False
    """Whether the call that it was traced for has not fitted it. A trace looks at only some of the heap's inputs."""

    @property
    def generator_states(self) -> list[Source]:
        """The sources of the inputs that view the state of a random generator."""
        viewed = (given.source for given in self.inputs if given.source.step == "result_of")
        return [source for source in viewed if source.key in generators.LOCKS]

    @property
    def read_whole(self) -> list[Source]:
        """The containers of open length that each call goes through, so that its entry costs more as they grow."""
        packed = [given.source.parent for given in self.inputs if isinstance(given.source.key, Packer)]
        whole = [x for x in packed if x and not (x.operand and isinstance(x.operand.key, slice))]
        return whole + [given.source for given in self.inputs if given.kind == "heap"]

    @property
    def written_on_heap(self) -> list[tuple[Source, Any]]:
        """Each heap input through which the program may change something, with `ALL_ITEMS`, and with each attribute or
        entry of its own that may change. Calls that have one of these in common run one at a time."""
        changeable = heap_shapes.leading_to_writes(self.shapes)
        return [
            (given.source, key)
            for given in self.inputs
            if given.heap_shape is not None and given.heap_shape in changeable
            for key in (ALL_ITEMS, *heap_shapes.written_names(self.shapes[given.heap_shape]))
        ]


def same_constant(a: Any, b: Any) -> bool:
    """Whether no program can tell two immutable values apart. `==` confuses `1` with `1.0`, and `0.0` with `-0.0`."""
    if a is b or (kind := type(a)) is not type(b):
        return a is b
    if kind in (str, int, bytes):
        return a == b
    if kind in (float, complex):
        return struct.pack("dd", a.real, a.imag) == struct.pack("dd", b.real, b.imag)
    if isinstance(a, tuple | frozenset):  # Equal sets may be iterated in different orders.
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(same_constant, a, b)))
    if kind in (range, slice):
        return same_constant((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    if isinstance(a, np.dtype):
        return a == b and repr(a) == repr(b) and a.metadata == b.metadata
    if isinstance(a, np.generic):  # A long double has padding, which may hold anything.
        return a.dtype == b.dtype and (
            repr(a) == repr(b) if a.dtype.char in "gG" else a.tobytes() == b.tobytes()
        )
    return kind is types.BuiltinMethodType and a == b  # Each read of `np.add.reduce` makes a new one.


def has_keys(expected: tuple[Any, ...], mapping: Any) -> bool:
    keys = tuple(mapping)
    if type(next(iter(expected), None)) is str and {*map(type, keys), *map(type, expected)} == {str}:
        return keys == expected
    return same_constant(expected, keys)
