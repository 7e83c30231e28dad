"""Creates `oar` ops from Python values, and reads them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from oarlock_dialect import types
from oarlock_dialect.schema import OPS, ROW_LENGTH, Errors, Op, Sizes, Unsupported, require, supported

OPEN_ENTRY = -(2**63)
"""Stands in a `Sizes` attribute for an entry that an operand supplies."""


@dataclass
class Instruction:
    """An op with its operands and attributes. The open entries of `Sizes` are `ir.Value`s."""

    op: Op
    operands: Sequence[ir.Value]
    attributes: Mapping[str, Any]

    def infer(self) -> Any:
        return self.op.infer(*map(types.type_of, self.operands), **self._known_attributes())

    def raises(self) -> Errors:
        return self.op.raises(*map(types.type_of, self.operands), **self._known_attributes())

    def _known_attributes(self) -> dict[str, Any]:
        return {
            name: tuple(None if isinstance(entry, ir.Value) else entry for entry in value)
            if self.op.attributes.get(name) is Sizes
            else value
            for name, value in self.attributes.items()
        }

    def encode(self) -> tuple[list[ir.Value], dict[str, ir.Attribute]]:
        operands, attributes = list(self.operands), {}
        for name, kind in self.op.attributes.items():
            value = self.attributes[name]
            if kind is Sizes:
                operands += [entry for entry in value if isinstance(entry, ir.Value)]
                value = tuple(OPEN_ENTRY if isinstance(entry, ir.Value) else entry for entry in value)
            attributes[name] = encode_attribute(value)
        attributes |= {
            name: encode_attribute(self.attributes[name])
            for name in self.op.optional
            if name in self.attributes
        }
        return operands, attributes

    def create(self, result: ir.Type | None = None) -> Any:
        """Insert the op, and give its result or a tuple of them. The rule gives the types, unless `result` is set."""
        results = list(map(types.to_mlir, result_types(self.infer()))) if result is None else [result]
        operands, attributes = self.encode()
        if self.op.operands and self.op.operands[-1].startswith("*"):
            unused = len(self.op.operands) - 1 + ROW_LENGTH - len(operands)
            if unused < 0:
                raise Unsupported(f"one operation can take at most {ROW_LENGTH} run-time values")
            attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([1] * len(operands) + [0] * unused)
        created = ir.Operation.create(f"oar.{self.op.name}", results, operands, attributes)
        return tuple(created.results) if len(results) > 1 else created.result if results else None


def result_types(inferred: Any) -> tuple[types.Type, ...]:
    """What a type rule has given, as one type for each result."""
    return inferred if isinstance(inferred, tuple) else () if inferred is None else (inferred,)


def build(op: Op, /, *operands: ir.Value, **attributes: Any) -> Any:
    return Instruction(op, operands, attributes).create()


def definition(operation: ir.Operation) -> Op | None:
    """The definition of an `oar` op, or `None` for an op of another dialect."""
    dialect, _, name = operation.name.partition(".")
    return OPS[name] if dialect == "oar" else None


def decode(operation: ir.Operation) -> Instruction:
    return decode_parts(OPS[operation.name[4:]], list(operation.operands), operation.attributes)


def decode_parts(op: Op, operands: list[ir.Value], encoded: Any) -> Instruction:
    attributes = {name: _decode(kind, encoded[name]) for name, kind in op.attributes.items()}
    attributes |= {
        name: _decode(kind, encoded[name]) for name, kind in op.optional.items() if name in encoded
    }
    if Sizes in op.attributes.values():
        operands, supplied = operands[: len(op.operands)], operands[len(op.operands) :]
        lists = [name for name, kind in op.attributes.items() if kind is Sizes]
        wanted = sum(attributes[name].count(OPEN_ENTRY) for name in lists)
        require(len(supplied) == wanted, "each open entry needs one operand")
        for name in lists:
            attributes[name] = tuple(supplied.pop(0) if n == OPEN_ENTRY else n for n in attributes[name])
    return Instruction(op, operands, attributes)


def encode_attribute(value: Any) -> ir.Attribute:
    match value:
        case int():
            return ir.IntegerAttr.get(types.to_mlir(types.PY_INT), value)
        case str() | np.dtype():
            return ir.StringAttr.get(str(value))
        case tuple() | list():
            return ir.DenseI64ArrayAttr.get(list(value))
        case dict():
            return ir.DictAttr.get(value)
        case np.ndarray():
            # MLIR packs booleans into bits, and its bindings cannot read float16 or complex data back.
            data = np.array(value, order="C")
            if value.dtype.kind == "c":
                data = data[..., None].view(value.real.dtype)
            elif value.dtype in (bool, np.float16):
                data = data.astype(np.uint8 if value.dtype == bool else np.float32)
            tensor = types.to_mlir(types.Array(data.shape, data.dtype))
            return ir.DenseElementsAttr.get(np.ascontiguousarray(data).reshape(-1), type=tensor)
    return ir.TypeAttr.get(types.to_mlir(value))


def _decode(kind: type, attribute: ir.Attribute) -> Any:
    if kind is np.dtype:
        return supported(attribute.value)
    if kind in (tuple, Sizes):
        return tuple(ir.DenseI64ArrayAttr(attribute))
    if kind is np.ndarray:
        return np.array(attribute, dtype=types.from_mlir(attribute.type).dtype)  # type: ignore[union-attr]
    if kind is dict:
        return {named.name: named.attr for named in attribute}
    if kind in (int, str):
        return attribute.value
    return types.from_mlir(ir.TypeAttr(attribute).value)
