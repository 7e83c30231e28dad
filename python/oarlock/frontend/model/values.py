"""What stands for Python objects while a function is traced. Constants stand for themselves."""

from __future__ import annotations

import enum
import functools
import itertools
import types
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.model.hints import Hints
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.syntax.tree import Definition
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.signatures import Source, same_constant
from oarlock.tensor.core import Tensor
from oarlock_dialect.types import type_of

tick = itertools.count(1).__next__
"""A clock. A value or box that is born after a block was opened belongs to that block."""

Facts = Mapping["Number", frozenset[int]]
"""The values that the tags of some `Choice`s can have on one path."""


class Marker(enum.Enum):
    UNBOUND = "has no value"
    DEAD = "will not be read again"
    UNSEEN = "what an outside container holds, if it is left in place"


UNBOUND, DEAD, UNSEEN = Marker


@dataclass(frozen=True)
class TensorInfo:
    """Whether an array is an `oarlock.Tensor`, which matters only when it is printed or returned."""

    tensor: bool = False
    always: bool = False
    """It is one whatever the arguments are."""
    inputs: frozenset[int] = frozenset()
    name: int | str | None = None
    """Its name, or the number of the input that it is."""
    lod: Any = None
    either: bool = False
    """It comes from an `input_spec`, so a call may give an array or a `Tensor`."""

    @staticmethod
    def combined(*infos: TensorInfo) -> TensorInfo:
        inputs = frozenset().union(*(tensor_info.inputs for tensor_info in infos))
        tensor, always = (
            any(tensor_info.tensor for tensor_info in infos),
            any(tensor_info.always for tensor_info in infos),
        )
        return TensorInfo(tensor, always, inputs, either=any(tensor_info.either for tensor_info in infos))


@dataclass(eq=False)
class Runtime:
    """An SSA value. By itself, it is one column of a `Growing` list."""

    value: ir.Value
    hints: Hints = frozenset()
    tensor_info: TensorInfo = TensorInfo()
    born: int = field(default_factory=tick)

    def __post_init__(self) -> None:
        self.type = type_of(self.value)


class Number(Runtime):
    """A Python `bool`, `int` or `float`."""

    implies: tuple[Facts, Facts] = ({}, {})
    """For a `bool`: what holds if it is false, and what holds if it is true."""


class Array(Runtime):
    """An `ndarray`, held by reference, or a NumPy scalar, which is a tensor of rank 0."""

    _twins: list[Array] | None = None

    def twin(self, hints: Hints, tensor_info: TensorInfo) -> Array:
        """Another stand-in for the same object."""
        made = Array(self.value, hints, tensor_info, self.born)
        made._twins = self._twins = self._twins or [self]
        self._twins.append(made)
        return made

    def become(self, view: Array) -> None:
        """Change the object itself, on every path, as an assignment to its `shape` does."""
        for twin in self._twins or [self]:
            twin.value, twin.type, twin.hints = view.value, view.type, view.hints

    @property
    def shape(self) -> tuple[int | None, ...]:
        return tuple(self.type.shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.type.dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(eq=False)
class Choice:
    """One of several values that have no common type. `tag` holds the key of the one that it is."""

    tag: Number
    options: dict[int, Any]


@dataclass(eq=False)
class Unread:
    """An object from outside that has not been looked at, and so needs no guard yet."""

    source: Source
    target: Any

    def attribute(self, name: str) -> Unread:
        return Unread(self.source.attribute(name), getattr(self.target, name))

    def result_of(self, function: Callable[[Any], Any]) -> Unread:
        return Unread(self.source.result_of(function), function(self.target))


class Opaque(Unread):
    """An object from outside that can only be passed along. Only its type has a guard, so it cannot be read."""

    error: Exception | None = None
    """What using it raises, if its type is one that compiled code can use otherwise."""


@dataclass(eq=False)
class Box:
    """Something mutable. What it holds is in the tracer's state, or else is `initial`."""

    name: str = ""
    initial: Any = UNBOUND
    source: Source | None = None
    """For a box from outside: the object that changes are handed back to."""
    born: int = field(default_factory=tick)
    is_on_heap: bool = field(default=False, kw_only=True)
    """If so, ops reach what it holds. For a variable, the tracer's state has the record that stands for it."""


@dataclass(eq=False)
class Variable(Box):
    """A local, a closure cell or a global."""

    call_site: Hashable = None
    cell: Object | None = None
    """For an attribute of a class: its record on the heap, while a recursion that changes it runs."""


@dataclass(eq=False)
class Object(Box):
    """A list, a dict or an instance. It holds `Items`, a `Growing` or `Entries`."""

    kind: type = object
    copied: bool = False
    """Another box stands for the same object, so a change could not be seen from there."""
    site: Hashable = None
    """Where a dict was made, if it could be made a hash table instead."""
    hints: Hints = frozenset()
    """For a copy: what might make it the only one. For an outside container: the other ways to take it in."""
    appended: Object | None = None
    """For a list whose items are `UNSEEN`: the list of those that are added to it."""
    edits: Object | None = None
    """For an outside container of which only what has changed is written back: the box that holds its `Edits`."""
    serial: Box | None = None
    """Holds the number that tells its copies from those of other objects. See `identity`."""
    made_at: Hashable = None
    """The site by which a later trace can be told to make it on the heap."""
    assigned: Box | None = None
    """For an instance that has just been made on the heap: the box that holds its `Assigned`."""
    shape: Shape = field(init=False, repr=False)
    handle: Runtime = field(init=False, repr=False)

    def put_on_heap(self, shape: Shape, handle: ir.Value) -> None:
        self.is_on_heap, self.shape, self.handle = True, shape, Runtime(handle, born=self.born)

    @functools.cached_property
    def attributes(self) -> Attributes:
        """An instance's one `__dict__`, which is as old as the instance."""
        return Attributes(kind=dict, owner=self, born=self.born)


def on_heap(shape: Shape, handle: ir.Value, born: int | None = None) -> Object:
    """Any number of such boxes may stand for one object."""
    made = Object(kind=shape.kind, born=tick() if born is None else born)
    made.put_on_heap(shape, handle)
    return made


def is_on_heap(value: Any) -> bool:
    return isinstance(value, Object) and value.is_on_heap


@dataclass(eq=False)
class Attributes(Object):
    """An instance's `__dict__`. It holds nothing itself: reads and changes go to `owner`."""

    owner: Any = None


@dataclass(frozen=True, eq=False)
class Compound:
    """An immutable value with `parts`. Two with equal keys merge part by part."""

    key: Any
    parts: tuple[Any, ...]


class Items(Compound):
    """The items of a list of known length. The key says where the list was made."""


class Growing(Compound):
    """The items of a list of unknown length, in columns. The key is where it was made and an item's form."""


class Rows(Compound):
    """The items of a list on the heap. The key is its shape, and the part is its handle."""


class Entries(Compound):
    """The values of a dict, or the attributes of an instance, under the key's keys."""

    def as_dict(self) -> Mapping[Any, Any]:
        return self._by_key

    @functools.cached_property
    def _by_key(self) -> dict[Any, Any]:
        return dict(zip(self.key, self.parts, strict=True))

    @staticmethod
    def of(entries: Mapping[Any, Any]) -> Entries:
        return Entries(tuple(entries), tuple(entries.values()))


class Edits(Compound):
    """The changes to an outside container. `boundary.list_edits` and `boundary.dict_edits` say what its parts are."""


class Cell(Compound):
    """An entry that the copies of an object share, and so can all change. Its part is a `Growing` of one item."""


class Range(Compound):
    """A `range` with a run-time start, stop or step."""


class Wide(Compound):
    """An `int` that may need more than 64 signed bits. The key is its `Bounds`.

    The first part says whether it has outgrown the others, which are its words: see `integers.exact`.
    """


class Encoded(Compound):
    """An array or a scalar of times or records. The key is its `Encoding`, and the part is its storage."""

    @staticmethod
    def around(storage: Any, encoding: Encoding) -> Any:
        """A constant time stands for itself."""
        if isinstance(storage, np.generic):
            return encoding.restored(storage)
        is_plain = storage.tensor_info == TensorInfo()
        return Encoded(encoding, (storage if is_plain else storage.twin(storage.hints, TensorInfo()),))

    @property
    def storage(self) -> Any:
        return self.parts[0]

    @property
    def dtype(self) -> np.dtype:
        return self.key.dtype

    @property
    def rank(self) -> int:
        return len(self.storage.shape) - len(self.key.tail)

    @property
    def is_immutable(self) -> bool:
        """A record is a view, unlike other scalars."""
        return self.key.kind == "scalar" and not issubclass(self.key.type, np.void)

    def sample(self) -> Any:
        """A real object of the same type, dtype and rank."""
        shape = (1,) * self.rank + self.key.tail
        return self.key.restored(np.zeros(shape, np.uint8) if self.key.tail else np.ones(shape, np.int64))


ENCODED_TYPES = frozenset([Encoded, np.datetime64, np.timedelta64])


def encoded(value: Any) -> Encoded:
    """`value`, which has one of the `ENCODED_TYPES`, with its storage as a part."""
    if isinstance(value, Encoded):
        return value
    return Encoded(Encoding.for_dtype(value.dtype, type(value)), (value.view(np.int64),))


class Text(Compound):
    """A string that the interpreter will format when it is needed. The key names the operation."""


class String(Compound):
    """A `str` or `bytes` that is known only at run time: a view of a vector on the heap. The key is its type."""

    @property
    def handle(self) -> Runtime:
        return self.parts[0]

    @property
    def start(self) -> Any:
        return self.parts[1]

    @property
    def length(self) -> Any:
        return self.parts[2]


class Frozen(Compound):
    """What an `Object` held at one moment, for a `Text`. The key is the object's kind."""


class Verbatim(Compound):
    """For a `Text`: an object whose own method has given the text that is its part."""


class Interpreted(Compound):
    """For a `Text`: a value whose formatting may read outside state.

    The key is its type, and the tracer's `outside_version` at the time.
    """


class Method(Compound):
    """A function and the object that it is bound to."""


class Partial(Compound):
    """A function, a tuple of arguments and the `Entries` of keywords."""


class Super(Compound):
    """An instance, seen from after the class in the key."""


class Raised(Compound):
    """An exception: its arguments, its cause, and `None` or the `Entries` that its own `__init__` set.

    The key is its class, its place and its probe's slot.
    """


class Unwinding(Compound):
    """Stands for the result of a call that ends by raising its one part."""


class Leaving(Compound):
    """Stands for the result of a recursive generator whose consumer jumps to a label, with its one part."""


class Function(Compound):
    """A function to inline. The key is its `Code`, and the parts are its defaults."""


class Iteration(Compound):
    """An iterator, such as a `zip` or a generator. The key is a `Walk`, and the parts are what it walks."""


@dataclass(eq=False)
class Walk:
    kind: Any
    block: ir.Block
    """Where the iterator was made."""
    site: Hashable
    strict: bool = False
    is_reusable: bool = False
    used: bool = False
    used_on_path: Variable = field(default_factory=Variable)
    """Set in place of `used` by a use in a branch or a loop."""


@dataclass(eq=False)
class Scope:
    variables: dict[Any, Variable]
    parent: Scope | None = None

    def find(self, name: str) -> Variable | None:
        return self.variables.get(name) or (self.parent.find(name) if self.parent else None)


@dataclass(eq=False)
class Code:
    definition: Definition
    namespace: dict[str, Any]
    scope: Scope | None
    defaulted: tuple[str, ...]
    trusted: bool
    """It is Oarlock's own: what it reads needs no guards, and errors are reported at its caller."""
    source: Source | None = None
    name: str | None = None
    """What `functools.wraps` has renamed it to."""
    rules: Any = None
    """For a function of Numba's: what makes its calls and applies its operators, in Numba's way."""
    born: int = 0
    """For a function that compiled code has made: when."""


def holder_of(box: Any) -> Any:
    """The box under which the tracer's state has what `box` holds."""
    return box.owner if type(box) is Attributes else box


def parts_of(value: Any) -> tuple[Any, ...]:
    """The values directly inside an immutable value."""
    if not isinstance(value, _NESTED):
        return ()
    match value:
        case Compound():
            return value.parts
        case tuple():
            return tuple(value)
        case slice():
            return value.start, value.stop, value.step
    return value.tag, *value.options.values()


def options_of(value: Any) -> list[Any]:
    return [*value.options.values()] if isinstance(value, Choice) else [value]


def with_parts(model: Any, parts: Any) -> Any:
    if isinstance(model, Compound):
        return type(model)(model.key, tuple(parts))
    return slice(*parts) if isinstance(model, slice) else tuple.__new__(type(model), parts)


def contained(value: Any) -> list[Any]:
    """`value` and all that is nested in it, without looking into boxes."""
    found = [value]
    for part in found:
        if isinstance(part, _NESTED):
            found += parts_of(part)
    return found


def is_constant(value: Any) -> bool:
    if (kind := type(value)) is tuple:
        return _ATOMS.issuperset(map(type, value)) or all(map(is_constant, value))
    if kind in _ATOMS:
        return True
    return not isinstance(value, _TRACED) and all(map(is_constant, parts_of(value)))


def is_long_integer(value: Any) -> bool:
    """Whether it is an `int` that only compile time can hold."""
    return type(value) is int and not -(2**63) <= value < 2**63


def hints_of(*values: Any) -> Hints:
    return frozenset().union(*[part.hints for part in contained(values) if isinstance(part, Runtime)])


class Exactly:
    """A constant as a key, that equals only constants which no program can tell from it."""

    def __init__(self, value: Hashable) -> None:
        self.value = value

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Exactly) and same_constant(self.value, other.value)


def identical(a: Any, b: Any) -> bool:
    """Whether two traced values are certainly interchangeable."""
    return a is b or (isinstance(a, _PLAIN) and is_constant(a) and is_constant(b) and same_constant(a, b))


_ATOMS = frozenset([bool, int, float, str, type(None)])
_NESTED = (tuple, Compound, Choice, slice)
_TRACED = (Runtime, Box, Compound, Choice, Unread)
_PLAIN = (int, float, complex, str, bytes, tuple, frozenset, range, np.generic, np.dtype)
_COMPOUND_TYPES: dict[type, Any] = {
    Range: range,
    Wide: int,
    Text: str,
    Method: types.MethodType,
    Partial: functools.partial,
    Function: types.FunctionType,
    Super: super,
}


def python_type(value: Any) -> type:
    """What `type(value)` would be."""
    match value:
        case Number():
            return value.type.python
        case Array():
            return Tensor if value.tensor_info.tensor else np.ndarray if value.type.ref else value.dtype.type
        case Object():
            return value.kind
        case Opaque():
            return type(value.target)
        case Encoded():
            return value.key.type
        case String():
            return value.key
        case Raised():
            return value.key[0]
        case Iteration():
            return value.key.kind if isinstance(value.key.kind, type) else types.GeneratorType
    return _COMPOUND_TYPES.get(type(value), type(value))


def public_type(value: Any) -> type:
    """As `python_type`, but an instance of a stand-in class gives the type that it stands for."""
    return getattr(kind := python_type(value), "__stands_for__", kind)
