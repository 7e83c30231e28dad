"""Lowering of references, lists, and calls to the interpreter."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlir import ir

from oarlock_dialect.builder import build, decode_parts, definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import effects, heap, lowered, warnings
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.schema import OPS
from oarlock_dialect.types import BOOL, INT64, UINT8, Array, Buffer, Handle, List, Number, Type, type_of
from oarlock_transforms.fusion.host_emitter import HostEmitter, ProbeEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.fusion.shapes import stretch
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.carrying import (
    RECORDS,
    Settled,
    blank_fields,
    counted_in_bytes,
    is_scalar,
    placeholder,
)
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule
from oarlock_transforms.native.core.frame import IN_BYTES


@rule(effects.new)
def _new(lowering: Lowering, x: Tensor, order: str = "K") -> Strided:
    return lowering.scheduler.fresh(x, lowering.result_aliases)


@rule(effects.read)
def _read(lowering: Lowering, source: Strided) -> Tensor:
    return Tensor.in_memory(source)


@rule(effects.write)
def _write(lowering: Lowering, target: Strided, value: Tensor) -> None:
    lowering.host.check(target.writable.same(0), ValueError, "assignment destination is read-only")
    lowering.shapes.check_stretch(value.shape, target.shape)
    if lowering.host.is_probe:
        return
    stretched = value.converted(target.dtype).viewed(stretch(value.shape, target.shape))
    lowering.scheduler.before_writing({lowering.aliases[lowering.instruction.operands[0]]})
    lowering.scheduler.write(target, stretched, _mask_of_write(lowering, target))


def _mask_of_write(lowering: Lowering, target: Strided) -> Tensor | None:
    """The mask, if the value is `where(mask, new, target)`. That is how `a[mask] = 0` and `where=` arrive."""
    choice = lowering.instruction.operands[1].owner
    if isinstance(choice, ir.Block) or definition(choice) is not ew.where:
        return None
    mask, _, old = (lowering.values[operand] for operand in choice.operands)
    assert isinstance(mask, Tensor) and isinstance(old, Tensor)
    if (old.stored or old.in_records) != target:
        return None
    return mask.converted(BOOL).viewed(stretch(mask.shape, target.shape))


def describe(type_: Type) -> list[Any]:
    """How the runtime should turn a value's words into a Python object."""
    if isinstance(type_, Handle):
        return ["handle"]
    if isinstance(type_, List):
        return ["list", describe(type_.item)]
    if isinstance(type_, Array) and not is_scalar(type_):
        return ["array", str(type_.dtype), type_.rank]
    return ["number" if isinstance(type_, Number) else "scalar", str(type_.dtype)]


def words(host: HostEmitter, value: Settled, type_: Type) -> list[Node]:
    """A value as the runtime reads it, in a result, a record or a call to the interpreter."""
    if isinstance(value, Strided):
        if value.element is not None:
            value = replace(value, writable=value.writable + IN_BYTES)
        return [value.memory.buffer, *(field.node for field in value.fields)]
    fields = blank_fields(type_) if isinstance(type_, Array) and not is_scalar(type_) else []
    return [value or placeholder(host, type_), *(field.node for field in fields)]


def all_words(lowering: Lowering, values: Sequence[ir.Value]) -> list[Node]:
    settled = zip(lowering.settle_all(values), values, strict=True)
    return [word for item, value in settled for word in words(lowering.host, item, type_of(value))]


@rule(effects.host, effects.raise_)
def _call_interpreter(lowering: Lowering, *given: Lowered, **template: str) -> None:
    operands = lowering.instruction.operands
    site = {name.replace("error", "raise"): json.loads(text) for name, text in template.items()}
    site["leaves"] = [describe(type_of(operand)) for operand in operands]
    lowering.host.call_interpreter(site, all_words(lowering, operands))
    if lowering.instruction.op is effects.raise_:
        lowering.host.fail()


@rule(effects.checkpoint)
def _checkpoint(lowering: Lowering, *given: Lowered, changes: str) -> None:
    operands = lowering.instruction.operands
    site = {"changes": json.loads(changes), "leaves": [describe(type_of(operand)) for operand in operands]}
    values = [lowering.host.value(word) for word in all_words(lowering, operands)]
    build(lowered.set_checkpoint, *values, site=json.dumps(site))


@rule(effects.probe)
def _probe(lowering: Lowering, *given: Lowered, op: str, arguments: dict, slot: int) -> Node:
    probed = decode_parts(OPS[op], list(lowering.instruction.operands), arguments)
    probe = ProbeEmitter(lowering.host, probed.raises(), slot)
    lowering.through(probe).apply(probed)
    return probe.code.node


@rule(effects.poll)
def _poll(lowering: Lowering) -> None:
    build(effects.poll)


@rule(effects.interrupted)
def _interrupted(lowering: Lowering) -> Node:
    return lowering.host.emit(effects.interrupted, result=BOOL)


@rule(effects.due)
def _due(lowering: Lowering, at_first: int) -> Node:
    return lowering.host.emit(effects.due, result=BOOL, at_first=at_first)


@rule(effects.ask)
def _ask(lowering: Lowering, otherwise: Tensor, action: str) -> Node:
    operands = lowering.instruction.operands
    site = {"action": json.loads(action), "leaves": [describe(type_of(operands[0]))]}
    lowering.host.call_interpreter(site, all_words(lowering, operands))
    return lowering.host.emit(lowered.answer, result=type_of(operands[0]).dtype)


@rule(warnings.warn)
def _warn(lowering: Lowering, value: Tensor, category: str, message: str, slot: int) -> Node:
    operands, where = lowering.instruction.operands, from_location(ir.Location.current)
    site = {"action": ["warn", category, message, slot, where], "leaves": [describe(type_of(operands[0]))]}
    lowering.host.call_interpreter(site, all_words(lowering, operands))
    return lowering.host.emit(lowered.answer, result=BOOL)


@rule(effects.serial)
def _serial(lowering: Lowering) -> Node:
    return lowering.host.emit(effects.serial, result=INT64)


@rule(heap.depth_left)
def _depth_left(lowering: Lowering) -> Node:
    return lowering.host.emit(heap.depth_left, result=INT64)


@rule(effects.list_new)
def _list_new(lowering: Lowering, item: Array | Number | List) -> Node:
    counted = not is_scalar(item)
    size = 2 if counted or isinstance(item, List) or item.dtype.kind == "c" else 1
    size += len(blank_fields(item)) if counted and isinstance(item, Array) else 0
    return lowering.host.emit(lowered.records_new, result=RECORDS, words=size, counted=int(counted))


@rule(effects.list_length)
def _list_length(lowering: Lowering, records: Node) -> Node:
    length = lowering.host.emit(lowered.records_length, records, result=INT64)
    length.is_size = True
    return length


@rule(effects.ListAccess)
def _list_access(lowering: Lowering, records: Node, at: Tensor, *given: Lowered) -> Lowered:
    host, op, position = lowering.host, lowering.instruction.op, Poly.of(lowering.scheduler.scalar(at))
    limit = Poly.of(_list_length(lowering, records)) + (op is effects.list_insert)
    host.check(nodes.beyond(position, limit), IndexError, "list index out of range")
    if op is effects.list_get:
        return _list_item(lowering, records, position, lowering.operand_types[0].item)
    if op is not effects.list_set:
        host.emit(
            lowered.records_remove if op is effects.list_remove else lowered.records_insert, records, position
        )
    for item, type_ in zip(
        lowering.settle_all(lowering.instruction.operands[2:]), lowering.operand_types[2:], strict=True
    ):
        if isinstance(item, Strided) and lowering.has_list_in_bytes:
            item = counted_in_bytes(host, item)
        for index, word in enumerate(words(host, item, type_)):
            host.emit(lowered.records_set, records, position, word, word=index + (index > 0))
    return None


def _list_item(lowering: Lowering, records: Node, position: Poly, item: Array | Number | List) -> Lowered:
    def word(index: int, result: Any) -> Node:
        found = lowering.host.emit(lowered.records_get, records, position, word=index, result=result)
        found.may_be_null = isinstance(result, Buffer)
        return found

    if isinstance(item, List):
        return word(0, RECORDS)
    if isinstance(item, Number) or not item.ref:
        return word(0, item.dtype)
    fields = [word(2 + index, INT64) for index in range(len(blank_fields(item)))]
    for axis, size in enumerate(item.shape):
        fields[2 + axis].is_size = True
        if size is not None:
            fields[2 + axis] = nodes.constant(size)
    element = item.dtype if lowering.has_list_in_bytes else None
    memory = Memory(word(0, Buffer(item.dtype if element is None else UINT8)), lowering.result_aliases)
    stored = Strided.from_fields(memory, tuple(map(Poly.of, fields)), element)
    if element is None:
        return stored
    return replace(stored, writable=stored.writable - IN_BYTES, element=None if element == UINT8 else element)
