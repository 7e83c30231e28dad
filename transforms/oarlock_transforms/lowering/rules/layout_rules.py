"""Lowering of the ops that see how an array lies in memory: bit casts, strides and flags."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import lowered, views
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import Buffer, real_dtype
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.fusion.tensors import Cost, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly, at_least, at_most
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule


def _refuse_on_gpu(host: HostEmitter, what: str) -> None:
    if host.on_gpu:
        raise Unsupported(
            f"{what} has no GPU lowering",
            'move it out of the function, or compile the function without `device="cuda"`',
            from_location(ir.Location.current),
        )


@rule(views.stride)
def _stride(lowering: Lowering, x: Strided, axis: int) -> Node:
    _refuse_on_gpu(lowering.host, "a look at an array's strides")
    return (x.strides[axis] * x.memory.buffer.dtype.itemsize).node


@rule(views.is_writable)
def _is_writable(lowering: Lowering, x: Strided) -> Node:
    return x.writable.differs(0)


@rule(views.bitcast)
def _bitcast(lowering: Lowering, x: Tensor | Strided, dtype: np.dtype) -> Lowered:
    host, old, new = lowering.host, x.dtype.itemsize, dtype.itemsize
    if real_dtype(dtype).itemsize > real_dtype(x.dtype).itemsize or new > old:
        _refuse_on_gpu(host, "a view with a larger dtype, which may not be aligned,")
    if isinstance(x, Strided) and new != old:
        has_gaps = (x.strides[-1].differs(x.step), x.shape[-1].differs(1), Poly.product(x.shape).differs(0))
        host.check(nodes.both(*has_gaps), ValueError, views.bitcast.NOT_CONTIGUOUS)
    shape = x.shape
    if new != old:
        length = nodes.quotient(x.shape[-1], new // old) if new > old else x.shape[-1] * (old // new)
        host.check((length * new).differs(x.shape[-1] * old), ValueError, views.bitcast.NOT_A_DIVISOR)
        shape = (*shape[:-1], length)
    if host.is_probe:
        return None
    if isinstance(x, Tensor):
        return _tensor_as(lowering, x, shape, dtype)
    if x.element is not None:
        strides = x.strides if new == old else (*x.strides[:-1], Poly.of(new))
        return replace(x, shape=shape, strides=strides, element=dtype)
    if (in_elements := _strides_as(x, shape, dtype)) is not None:
        return _reinterpreted(host, x, shape, in_elements, dtype)
    if not any(True for _ in lowering.operation.result.uses):
        return None  # It was kept for its checks: those who read it have been given a tensor.
    raise Unsupported(
        "the rows of this array may not be a whole number of the view's elements apart",
        "take the view of a contiguous array, and slice it afterwards",
        from_location(ir.Location.current),
    )


def _tensor_as(lowering: Lowering, x: Tensor, shape: Index, dtype: np.dtype) -> Lowered:
    if (
        dtype.itemsize == x.dtype.itemsize
        and {dtype.kind, x.dtype.kind} <= {*"iuf"}
        and not x.is_view_of_memory
    ):
        return Tensor(shape, dtype, lambda reader, i: _with_bits_of(reader.at(x, i), dtype), Cost.CHEAP, (x,))
    stored = lowering.scheduler.stored(x) if x.shape else lowering.scheduler.copied(x)
    has_gaps = dtype.itemsize != x.dtype.itemsize and stored.strides[-1] != 1 and x.shape[-1] != 1
    if has_gaps or (strides := _strides_as(stored, shape, dtype)) is None:
        stored, strides = lowering.scheduler.copied(x), packed_strides(shape)
    stored.memory.unclaimed_in = None  # An array that adopted it would change both tensors.
    return _reinterpreted(lowering.host, stored, shape, strides, dtype)


def _with_bits_of(element: Node, dtype: np.dtype) -> Node:
    signed = np.dtype(f"i{dtype.itemsize}")
    if element.dtype.kind == "f":
        element = nodes.make(views.same_bits, (element,), signed)
    if dtype.kind == "f":
        return nodes.make(views.same_bits, (nodes.cast(element, signed),), dtype)
    return nodes.cast(element, dtype)


def _strides_as(x: Strided, shape: Index, dtype: np.dtype) -> Index | None:
    """The strides of `x` in elements of `dtype`, or `None` if they may not be whole numbers of those."""
    if dtype.itemsize == x.dtype.itemsize:
        return x.strides
    strides = []
    for size, stride in zip(x.shape[:-1], x.strides, strict=False):
        if (whole := (stride * x.dtype.itemsize).divided_by(Poly.of(dtype.itemsize))) is not None:
            strides.append(whole)
        elif (rows := stride.divided_by(x.shape[-1])) is not None:
            strides.append(rows * shape[-1])
        elif size == 1:
            strides.append(shape[-1])
        else:
            return packed_strides(shape) if x.is_packed else None
    return (*strides, ONE)


def _reinterpreted(host: HostEmitter, x: Strided, shape: Index, strides: Index, dtype: np.dtype) -> Strided:
    buffer, offset = x.memory.buffer, (x.offset * x.dtype.itemsize).divided_by(Poly.of(dtype.itemsize))
    if offset is None:
        buffer, offset = host.emit(lowered.advance, buffer, x.offset, result=Buffer(x.dtype)), ZERO
    buffer = host.emit(lowered.reinterpret, buffer, result=Buffer(dtype))
    return Strided(Memory(buffer, x.memory.aliases), offset, shape, strides, x.writable)


@rule(views.as_strided)
def _as_strided(lowering: Lowering, x: Strided, shape: Index, strides: Index) -> Strided:
    host, size = lowering.host, x.dtype.itemsize
    _refuse_on_gpu(host, "`as_strided`")
    shape = lowering.shapes.checked_sizes(shape, x.dtype)
    steps = tuple(_in_elements(stride, size) for stride in strides)
    uneven = (stride.differs(step * size) for stride, step in zip(strides, steps, strict=True))
    host.check(nodes.either(*uneven), ValueError, views.as_strided.UNEVEN)
    view = replace(x, shape=shape, strides=steps)
    (low, high), (first, last) = _span(_base(lowering, x)), _span(view)
    outside = [Poly.product(x.shape).same(0), first.below(low), high.below(last)]
    for length, step in zip(shape, steps, strict=True):
        # A step that passes this test cannot have made `first` or `last` wrap around.
        longest = nodes.quotient(high - low, at_least(length - 1, 1))
        outside.append(nodes.both(ONE.below(length), nodes.either(longest.below(step), step.below(-longest))))
    has_elements = nodes.both(*(length.differs(0) for length in shape))
    host.check(
        nodes.both(has_elements, nodes.either(*outside)),
        ValueError,
        "as_strided would reach outside the memory of its array",
    )
    return view


def _in_elements(stride: Poly, size: int) -> Poly:
    exact = stride.divided_by(Poly.of(size))
    return Poly.of(nodes.apply(ew.floor_divide, stride, size)) if exact is None else exact


def _base(lowering: Lowering, x: Strided) -> Strided:
    """The earliest array of which `x`, the first operand, is known to be a view."""
    value = lowering.instruction.operands[0]
    while (source := producer(value)) is not None and isinstance(definition(source), views.View):
        under = lowering.values[value := source.operands[0]]
        if not isinstance(under, Strided) or under.memory.buffer is not x.memory.buffer:
            break
        x = under
    return x


def _span(x: Strided) -> tuple[Poly, Poly]:
    """The least and the greatest position of an array that has elements."""
    reaches = [stride * (size - 1) for size, stride in zip(x.shape, x.strides, strict=True)]
    low = sum((at_most(reach, 0) for reach in reaches), x.offset)
    return low, sum((at_least(reach, 0) for reach in reaches), x.offset)
