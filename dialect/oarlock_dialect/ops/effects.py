"""Ops on mutable things (references and lists), and ops that reach the Python interpreter."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.ops.views import cannot_stretch, stretches_to
from oarlock_dialect.schema import Effect, Errors, Invalid, Op, register, require
from oarlock_dialect.types import PY_BOOL, PY_INT, Array, List, Number, describe_shape


def _require_reference(operand: object) -> None:
    require(isinstance(operand, Array) and operand.ref, "the operand must be a reference")


class New(Op):
    """A reference to fresh, C-ordered memory that holds `x`.

    NumPy follows the order of the operands instead, unless `order` is `"C"`. A program that could
    tell the difference is refused.
    """

    name = "new"
    operands = ("x",)
    effect = Effect.ALLOCATES
    optional = {"order": str}

    def infer(self, x: Array, order: str = "K") -> Array:
        require_tensors(x)
        return replace(x, ref=True)


new = register(New())


class Read(Op):
    """What `source` holds now."""

    name = "read"
    operands = ("source",)
    effect = Effect.READS

    def infer(self, source: Array) -> Array:
        _require_reference(source)
        return replace(source, ref=False)


read = register(Read())


class Write(Op):
    """`target[...] = value`: broadcasts, and converts as `astype` does."""

    name = "write"
    operands = ("target", "value")
    effect = Effect.WRITES
    has_result = False

    def infer(self, target: Array, value: Array) -> None:
        _require_reference(target)
        require_tensors(value)
        # NumPy lets the value have more axes than the target, if their size is 1.
        if not stretches_to(value.shape, (1,) * (value.rank - target.rank) + target.shape):
            raise Invalid(
                ValueError(cannot_stretch(describe_shape(value.shape), describe_shape(target.shape)))
            )

    def raises(self, target: Array, value: Array) -> Errors:
        return (ValueError,)  # The target may be read-only.


write = register(Write())


class ListNew(Op):
    """An empty list of `item`s."""

    name = "list_new"
    attributes = {"item": object}
    effect = Effect.ALLOCATES

    def infer(self, item: Array | Number | List) -> List:
        is_tensor = isinstance(item, Array) and not item.ref and item.shape
        require(
            isinstance(item, Array | Number | List) and not is_tensor,
            "a list holds scalars, references or lists",
        )
        return List(item)


list_new = register(ListNew())


class ListLength(Op):
    """The number of items."""

    name = "list_length"
    operands = ("list",)
    effect = Effect.READS

    def infer(self, items: List) -> Number:
        require(isinstance(items, List), "the operand must be a list")
        return PY_INT


list_length = register(ListLength())


class ListAccess(Op):
    """Acts at a position that counts from 0. One that the list lacks raises `IndexError`."""

    operands: tuple[str, ...] = ("list", "position")
    effect = Effect.WRITES
    has_result = False

    def infer(self, items: List, position: Number, *given: Any) -> Any:
        require(isinstance(items, List) and position == PY_INT, "the operands must be a list and an int")
        require(all(value == items.item for value in given), "the value does not have the list's item type")
        return items.item if self.has_result else None


class ListGet(ListAccess):
    """The item at `position`."""

    name = "list_get"
    effect = Effect.READS
    has_result = True


list_get = register(ListGet())


class ListSet(ListAccess):
    """Replaces the item at `position`."""

    name = "list_set"
    operands = ("list", "position", "value")


list_set = register(ListSet())


class ListInsert(ListAccess):
    """Inserts before `position`, which may be the length. At the end it takes amortised constant time."""

    name = "list_insert"
    operands = ("list", "position", "value")


list_insert = register(ListInsert())


class ListRemove(ListAccess):
    """Removes the item at `position`. At either end it takes constant time."""

    name = "list_remove"


list_remove = register(ListRemove())


class Host(Op):
    """Has the interpreter carry out `action`, a JSON template that `values` fill: a print, for one."""

    name = "host"
    operands = ("*value",)
    attributes = {"action": str}
    effect = Effect.WRITES
    has_result = False


host = register(Host())


class Raise(Op):
    """Ends the call with the exception that `error`, a JSON template that `values` fill, describes."""

    name = "raise"
    operands = ("*value",)
    attributes = {"error": str}
    effect = Effect.WRITES
    has_result = False


raise_ = register(Raise())


class Probe(Op):
    """Whether `op` would raise, given these operands and `arguments` as its attributes.

    The result is 0, or one more than the error's position among those that `op` declares. The
    interpreter keeps the exception under the number `slot`. This is how an error becomes a value that
    `scf` can carry to an `except`.
    """

    name = "probe"
    operands = ("*operand",)
    attributes = {"op": str, "arguments": dict, "slot": int}
    effect = Effect.WRITES

    def infer(self, *operands: Any, op: str, arguments: dict, slot: int) -> Number:
        return PY_INT


probe = register(Probe())


class Checkpoint(Op):
    """Says what to write to outside objects if the call fails before the next checkpoint.

    `changes` is a JSON template that `values` fill, or `null` for nothing. Arrays and lists are taken as they
    are at the failure.
    """

    name = "checkpoint"
    operands = ("*value",)
    attributes = {"changes": str}
    effect = Effect.WRITES
    has_result = False
    first_format = 5


checkpoint = register(Checkpoint())


class Poll(Op):
    """Lets Ctrl-C and other Python threads in. It also keeps an endless loop from being deleted."""

    name = "poll"
    effect = Effect.WRITES
    has_result = False


poll = register(Poll())


class Interrupted(Op):
    """As `poll`, but a `KeyboardInterrupt` does not end the call. The result, a Python bool, says whether one has come."""

    name = "interrupted"
    effect = Effect.WRITES
    first_format = 2

    def infer(self) -> Number:
        return PY_BOOL


interrupted = register(Interrupted())


class Serial(Op):
    """An `int` that no other run of this op gives in the same call. The copies of one object share one."""

    name = "serial"
    effect = Effect.ALLOCATES
    first_format = 3

    def infer(self) -> Number:
        return PY_INT


serial = register(Serial())


class Due(Op):
    """Whether other threads and signal handlers have had a turn since this last held. It is never saved.

    With `at_first`, it also holds if it never has.
    """

    name = "due"
    attributes = {"at_first": int}
    effect = Effect.WRITES
    first_format = None

    def infer(self, at_first: int) -> Number:
        return PY_BOOL


due = register(Due())


class Ask(Op):
    """The number that the interpreter gives for the template `action`, or else `otherwise`. It is never saved."""

    name = "ask"
    operands = ("otherwise",)
    attributes = {"action": str}
    effect = Effect.WRITES
    first_format = None

    def infer(self, otherwise: Array | Number, action: str) -> Array | Number:
        is_scalar = isinstance(otherwise, Number) or (
            isinstance(otherwise, Array) and not (otherwise.ref or otherwise.shape)
        )
        require(is_scalar and otherwise.dtype.kind != "c", "the operand must be a real number")
        return otherwise


ask = register(Ask())
