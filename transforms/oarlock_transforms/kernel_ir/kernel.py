"""A fused kernel: an iteration space and a scalar expression. Also its form as an MLIR function."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock_dialect.builder import Instruction, decode
from oarlock_dialect.lanes import machine_type
from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import operations
from oarlock_dialect.schema import OPS
from oarlock_dialect.types import UINT8, Buffer, Number, from_mlir, to_mlir, type_of
from oarlock_transforms.functions import KERNEL, body_of, new_function
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import LEAF, ZERO, Node, Poly

SIZES = "oar.sizes"
"""A kernel's attribute: the parameters that are sizes. A stride that is one of those is hardly ever 1."""


@dataclass(frozen=True)
class Store:
    buffer: Node
    offset: Node
    value: Node

    @property
    def loaded(self) -> Node:
        """The load of the same element."""
        return nodes.load(self.buffer, self.offset)

    @property
    def update(self) -> tuple[ew.Elementwise, Node] | None:
        """The op and its other operand, if this updates an integer in a way that a GPU can do atomically."""
        value = self.value
        if value.op in (ew.add, ew.maximum) and value.dtype.kind == "i" and value.dtype.itemsize >= 4:
            if value.operands[0] is self.loaded:
                return value.op, value.operands[1]
        return None


def with_stores(stores: Sequence[Store], value: Node) -> Node:
    for store in reversed(stores):
        value = nodes.make(lowered.also, (store.buffer, store.offset, store.value, value), value.dtype)
    return value


def without_stores(value: Node) -> tuple[list[Store], Node]:
    stores = []
    while value.op is lowered.also:
        *store, value = value.operands
        stores.append(Store(*store))
    return stores, value


@dataclass(frozen=True)
class Kernel:
    """`buffer[offset] = value` at every point of `axes`, in any order. The outermost axis is first."""

    axes: tuple[Node, ...]
    buffer: Node
    offset: Node
    value: Node

    def graph(self) -> list[Node]:
        return nodes.kernel_graph(self.buffer, *self.axes, self.offset, self.value)

    def stores(self) -> list[Store]:
        stores, value = without_stores(self.value)
        return [*stores, Store(self.buffer, self.offset, value)]

    @property
    def writes_field(self) -> bool:
        """Whether the buffer holds the bytes of records. Such a kernel has no folds and no other stores."""
        return self.buffer.dtype == UINT8 and self.value.dtype != UINT8

    def parameters(self) -> list[Node]:
        """What the host computes and passes in."""
        return [node for node in self.graph() if not node.in_kernel and node.known is None]

    def identity(self) -> Hashable:
        """Equal for kernels that differ in their arguments alone, so that they share one function."""
        numbers = {node: number for number, node in enumerate(self.graph())}
        entries = [
            (node.op, node.detail, node.dtype, *map(numbers.get, node.operands))
            if node.in_kernel
            else (
                _parameter_type(node),
                node.dtype,
                node.is_size and node.known is None,
                None if node.known is None else node.detail.tobytes(),
            )
            for node in numbers
        ]
        return (*entries, *map(numbers.get, (*self.axes, self.offset, self.value)))

    def along_its_output(self) -> Kernel:
        """Without folds the axes can go in any order: put last the one along which the output is contiguous."""
        if any(node.bound_axes for node in self.graph()):
            return self
        return replace(
            self, axes=tuple(sorted(self.axes, key=lambda axis: Poly.of(self.offset).slope(axis) == 1))
        )

    def with_merged_axes(self) -> Kernel:
        """Make one axis of two neighbours wherever every offset runs straight through both."""
        nests = [self.axes, *(node.bound_axes for node in self.graph())]
        for outer, inner in (pair for nest in nests for pair in itertools.pairwise(nest)):
            if self._can_merge(outer, inner):
                both = nodes.new_axis(outer.extent * inner.extent)
                rebind = {outer: (), inner: (both,)}
                offset, value = nodes.substitute(
                    (self.offset, self.value), {outer: ZERO, inner: Poly.of(both)}, rebind
                )
                axes = tuple(axis for old in self.axes for axis in rebind.get(old, (old,)))
                return Kernel(axes, self.buffer, offset, value).with_merged_axes()
        return self

    def _can_merge(self, outer: Node, inner: Node) -> bool:
        # An axis is used only as, or in, a polynomial: these are the roots and the other nodes' operands.
        used = [self.offset, self.value]
        for node in self.graph():
            if node.in_kernel and node.op is not lowered.polynomial:
                used += node.operands[: len(node.operands) - len(node.bound_axes)]
        for node in used:
            if node.op in (lowered.polynomial, lowered.axis):
                # Variables that merely depend on the axes are checked by themselves.
                direct = Poly(term for term in Poly.of(node).terms if outer in term[0] or inner in term[0])
                slow, fast = direct.slope(outer), direct.slope(inner)
                if slow is None or fast is None or slow != fast * inner.extent:
                    return False
        return True


def _parameter_type(node: Node) -> ir.Type:
    is_buffer = node.op is LEAF and isinstance(type_of(node.detail), Buffer)
    return to_mlir(Buffer(node.dtype)) if is_buffer else machine_type(node.dtype)


def write_kernel(module: ir.Module, name: str, kernel: Kernel) -> None:
    parameters = kernel.parameters()
    function = new_function(module, name, [_parameter_type(node) for node in parameters], private=True)
    function.attributes[KERNEL] = ir.UnitAttr.get()
    function.attributes[SIZES] = ir.DenseI64ArrayAttr.get([k for k, x in enumerate(parameters) if x.is_size])
    values = dict(zip(parameters, body_of(function).arguments, strict=True))
    with ir.InsertionPoint(body_of(function)):
        for node in kernel.graph():
            result = to_mlir(Number(node.dtype))
            if node not in values:
                values[node] = _instruction(node, [values[operand] for operand in node.operands]).create(
                    result
                )
            elif node.dtype.kind in "uc" and values[node].type == machine_type(node.dtype):
                # The host's integers have no sign, and its complex numbers are vectors.
                values[node] = Instruction(ew.cast, [values[node]], {"dtype": node.dtype}).create(result)
        operands = [values[node] for node in (kernel.buffer, kernel.offset, kernel.value)]
        Instruction(lowered.output, operands, {"axes": [values[axis] for axis in kernel.axes]}).create()
        func.ReturnOp([])


def _instruction(node: Node, operands: list[ir.Value]) -> Instruction:
    if node.op is arrays.constant:
        return Instruction(node.op, [], {"value": np.asarray(node.detail), "type": Number(node.dtype)})
    if node.op is lowered.fold:
        return Instruction(node.op, operands[:1], {"reduction": node.detail.name, "axes": operands[1:]})
    if node.op is lowered.polynomial:
        # Each term is its coefficient, its degree, and then the positions of its variables.
        terms = [n for factors, coefficient in node.detail for n in (coefficient, len(factors), *factors)]
        return Instruction(node.op, [], {"terms": tuple(terms), "variables": operands})
    return Instruction(node.op, operands, {"dtype": node.dtype})


def count_axes(function: ir.Operation) -> int:
    """How many axes the kernel in `function` has, which is much quicker to find than the kernel."""
    _buffer, _offset, _value, *axes = operations(body_of(function))[-2].operands
    return len(axes)


def read_kernel(function: ir.Operation) -> tuple[Kernel, list[Node]]:
    """The kernel that `function` holds, and the leaves that stand for its arguments."""
    body = body_of(function)
    sizes = list(function.attributes[SIZES]) if SIZES in function.attributes else []
    found = {x: nodes.leaf(x, type_of(x).dtype, k in sizes) for k, x in enumerate(body.arguments)}
    parameters = list(found.values())
    *steps, output, _ = operations(body)
    for operation in steps:
        step, dtype = decode(operation), from_mlir(operation.result.type).dtype  # type: ignore[union-attr]
        found[operation.result] = _node(step, [found[operand] for operand in operation.operands], dtype)
    buffer, offset, value, *axes = (found[operand] for operand in output.operands)
    return Kernel(tuple(axes), buffer, offset, value), parameters


def _node(step: Instruction, operands: list[Node], dtype: np.dtype) -> Node:
    if step.op is arrays.constant:
        return nodes.constant(arrays.constant.contents(**step.attributes), dtype)
    if step.op is lowered.axis:
        return nodes.new_axis(Poly.of(operands[0]))
    if step.op is lowered.polynomial:
        numbers, terms = iter(step.attributes["terms"]), []
        for coefficient in numbers:
            terms.append((tuple(operands[next(numbers)] for _ in range(next(numbers))), coefficient))
        return Poly(terms).node
    return nodes.make(
        step.op, operands, dtype, OPS[step.attributes["reduction"]] if step.op is lowered.fold else None
    )
