"""Positions and keys that the entry of a call can work out, so that it can fetch the items they name."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from mlir import ir

from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import containers
from oarlock.runtime.signatures import Source
from oarlock.runtime.templates import constant_template
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays, elementwise, python_numbers
from oarlock_dialect.ops.wide_integers import CONGRUENT
from oarlock_dialect.regions import producer
from oarlock_dialect.types import PY_INT, type_of

_ARITHMETIC: dict[Any, Any] = {
    python_numbers.PYTHON_OPERATORS[getattr(operator, name)]: containers.COMBINATIONS[name]
    for name in ("add", "sub", "mul", "floordiv", "mod")
} | {python_numbers.PYTHON_OPERATORS[operator.neg]: int.__sub__}
_ARITHMETIC |= {op: containers.COMBINATIONS[function.__name__] for function, op in CONGRUENT.items()}
_MAX_DEPTH = 6


class EntryValue(NamedTuple):
    source: Source
    now: Any
    """What it is in the call that is being traced."""

    def combined(self, function: Callable[[Any, Any], Any], other: EntryValue) -> EntryValue:
        return EntryValue(self.source.combined(function, other.source), function(self.now, other.now))

    def guarded(self, t: Tracer) -> bool:
        """The outcome of a test, on which the trace then relies."""
        t.outside.guard("identical", self.source, self.now)
        return bool(self.now)


def constant(value: Any) -> EntryValue:
    return EntryValue(Source.constant(value), value)


def container(t: Tracer, box: v.Object) -> EntryValue:
    assert box.source is not None
    return EntryValue(box.source, t.outside.target_of(box))


def of(t: Tracer, value: Any) -> EntryValue | None:
    """For a constant, an input, some arithmetic on ints that are inputs, or a tuple of these."""
    if v.is_constant(value):
        return constant(value) if admission.is_constant_key(value) else None
    if isinstance(value, v.Runtime):
        return _computed(t, value.value, _MAX_DEPTH)
    if isinstance(value, v.Opaque) and type(value.target) in (str, bytes):
        return EntryValue(value.source, value.target)
    if type(value) is not tuple:
        return None
    whole = constant(())
    for item in value:
        if (part := of(t, item)) is None:
            return None
        whole = whole.combined(containers.with_item, part)
    return whole


def _computed(t: Tracer, value: ir.Value, depth: int) -> EntryValue | None:
    if (operation := producer(value)) is None:
        given = t.inputs.numbers.get(value)
        return EntryValue(given.source, given.target) if given else None
    if not depth or type_of(value).dtype != PY_INT.dtype:
        return None
    op = definition(operation)
    if op is arrays.constant:
        return constant(int(decode(operation).attributes["value"]))
    if op is python_numbers.item and _is_congruent(operation.operands[0]):
        return _computed(t, operation.operands[0], depth)
    if op is elementwise.cast and type_of(operation.operands[0]) == PY_INT:
        return _computed(t, operation.operands[0], depth)
    if op is python_numbers.item:
        return _as_int(t, operation.operands[0])
    operands = [
        _computed(t, operand, depth - 1) for operand in [*operation.operands][:2] if op in _ARITHMETIC
    ]
    if not operands:
        return None
    left, right = (constant(0), *operands)[-2:]
    if left is None or right is None:
        return None
    try:
        return left.combined(_ARITHMETIC[op], right)
    except ZeroDivisionError:
        return None


def _is_congruent(value: ir.Value) -> bool:
    """Such a value is only ever taken modulo the op's modulus, so the true result serves as well."""
    return (operation := producer(value)) is not None and definition(operation) in CONGRUENT.values()


def _as_int(t: Tracer, scalar: ir.Value) -> EntryValue | None:
    """For `int(x)`, if `x` is an input that is an integer already."""
    if (cast := producer(scalar)) is not None and definition(cast) is elementwise.cast:
        scalar = cast.operands[0]
    if (given := t.inputs.numbers.get(scalar)) is None or not hasattr(type(given.target), "__index__"):
        return None
    if type_of(scalar).dtype.kind not in "iu" or type_of(scalar).dtype == "uint64":
        return None
    return EntryValue(given.source.result_of(operator.index), operator.index(given.target))


def template(t: Tracer, source: Source) -> Any:
    """For the object that the entry has found at `source`."""
    if source.step == "root" and (plain := constant_template(source.key)) is not NotImplemented:
        return plain
    return t.outside.live_object(source)


def fetch(t: Tracer, items: EntryValue, function: Callable[[Any, Any], Any], key: EntryValue) -> Any:
    """An item of a container, which it has in this call. Loading it guards that it has it in others."""
    item = items.combined(function, key)
    t.outside.note_fetched(items.source, key.source, item.source)
    return t.inputs.load(*item)


def length_of(t: Tracer, box: v.Object) -> v.Number:
    """The length of an outside container when the call began."""
    source, target = container(t, box)
    return t.inputs.measured(source.result_of(len), len(target), box.hints)
