"""One arithmetic node as an op between kernels, and as machine code for the host and every kernel emitter.

Between kernels, constants and polynomials are `arith` ops. Passes take those for index arithmetic, whose result
is used only if it has not wrapped. Any other node is one `oar` op on machine types, until `expand-scalars`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from oarlock_dialect import c_library, lanes
from oarlock_dialect.builder import Instruction, decode, encode_attribute
from oarlock_dialect.lanes import Lanes, machine_type
from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.complex_numbers import fused_multiply
from oarlock_dialect.ops.python_numbers import Failure, PythonArithmetic
from oarlock_dialect.ops.views import same_bits
from oarlock_dialect.schema import OPS
from oarlock_dialect.types import INT64, Buffer, Number, type_of
from oarlock_transforms.kernel_ir.nodes import Node

UNSIGNED = "unsigned"
"""An attribute: the positions of the unsigned operands, and then the result's. Machine types have no sign."""

C_LIBRARY = "c_library"
"""An attribute: the C library computes this op, as it would for the interpreter."""

SYMBOLIC = frozenset(
    f"oar.{name}"
    for name, op in OPS.items()
    if isinstance(op, ew.Elementwise)
    or op in (ew.cast, arrays.constant, lowered.fails, fused_multiply, same_bits)
)
"""The names of the ops that `read_scalar` takes."""

PURE = SYMBOLIC | {"arith.constant", "arith.addi", "arith.muli", "oar.size"}
"""The names of the ops between kernels that only compute a scalar. They cannot trap, so they may run anywhere."""

_LIBRARY_OPS = {function: name for name, function in c_library.REAL_FUNCTIONS.items()}


class Scalar(NamedTuple):
    """What a node computes, apart from its operands."""

    op: Any
    dtype: np.dtype
    detail: Any


@functools.cache
def failure_of(op: PythonArithmetic, test: int, dtype: np.dtype) -> Failure:
    """The failure that the `detail` of a `lowered.fails` node names, for operands of `dtype`."""
    return op.failures(*[Number(dtype)] * len(op.operands))[test]


def compute(node: Node | Scalar, operands: Sequence[Lanes]) -> Lanes:
    if node.op is arrays.constant:
        return lanes.constant(node.detail, node.dtype)
    if node.op is ew.cast:
        return operands[0].astype(node.dtype)
    if node.op is lowered.polynomial:
        terms = []
        for factors, coefficient in node.detail:
            scale = [lanes.constant(coefficient)] if coefficient != 1 or not factors else []
            terms.append(functools.reduce(operator.mul, [operands[k] for k in factors] + scale))
        return functools.reduce(operator.add, terms)
    lower = failure_of(*node.detail, operands[0].dtype).test if node.op is lowered.fails else node.op.emit
    return lower(*lanes.align(*operands))


def write_scalar(node: Node, operands: list[ir.Value]) -> ir.Value:
    """Create the op for `node`, given the values of its operands."""
    op, result = node.op, machine_type(node.dtype)
    if op is lowered.polynomial or (op is arrays.constant and node.dtype.kind != "c"):
        return compute(node, [Lanes(operand, INT64) for operand in operands]).value
    if op is arrays.constant:
        return Instruction(op, [], {"value": np.asarray(node.detail), "type": Number(node.dtype)}).create(
            result
        )
    if op is lowered.fails:
        attributes = {"op": node.detail[0].name, "test": node.detail[1]}
        return Instruction(op, (operands + operands[-1:] * 2)[:3], attributes).create(result)
    if op is ew.cast and operands[0].type == result:
        return operands[0]
    encoded = {"dtype": encode_attribute(node.dtype)} if op is ew.cast else {}
    if unsigned := [k for k, x in enumerate((*node.operands, node)) if x.dtype.kind == "u"]:
        encoded[UNSIGNED] = encode_attribute(unsigned)
    if op in _LIBRARY_OPS:
        encoded[C_LIBRARY] = ir.UnitAttr.get()
    return ir.Operation.create(f"oar.{_LIBRARY_OPS.get(op) or op.name}", [result], operands, encoded).result


def read_scalar(operation: ir.Operation) -> tuple[Scalar, list[tuple[ir.Value, np.dtype]]]:
    """What one of the `SYMBOLIC` ops computes, and its operands with their dtypes."""
    name, attributes = operation.name[4:], operation.attributes
    op: Any = OPS[name]
    operands, detail = list(operation.operands), None
    dtypes = [type_of(value).dtype for value in (*operands, operation.result)]
    if op is arrays.constant:
        detail = arrays.constant.contents(**decode(operation).attributes)
    elif op is lowered.fails:
        detail = (tested := OPS[attributes["op"].value], attributes["test"].value)
        del operands[len(tested.operands) + failure_of(*detail, dtypes[0]).takes_result :]
    elif len(attributes):
        for position in attributes[UNSIGNED] if UNSIGNED in attributes else ():
            dtypes[position] = np.dtype(f"u{dtypes[position].itemsize}")
        if C_LIBRARY in attributes:
            op = c_library.REAL_FUNCTIONS[name]
    return Scalar(op, dtypes[-1], detail), list(zip(operands, dtypes, strict=False))


def constant_of(value: ir.Value, dtype: np.dtype = INT64) -> Any:
    """The Python number that `value` is as a `dtype`, if a constant op defines it."""
    owner = value.owner
    name = None if isinstance(owner, ir.Block) else owner.name
    if name == "oar.constant":
        return read_scalar(owner.operation)[0].detail.item()
    if name != "arith.constant":
        return None
    number = owner.attributes["value"].value
    return number % (1 << 8 * dtype.itemsize) if dtype.kind == "u" else number


def word_count(value: ir.Value) -> int:
    """How many 64-bit words the runtime gives a value. A buffer is its header and its data."""
    type_ = type_of(value)
    return 2 if isinstance(type_, Buffer) or type_.dtype.kind == "c" else 1
