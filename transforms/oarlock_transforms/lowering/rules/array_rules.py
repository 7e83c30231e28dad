"""Lowering of the ops that make, view, reduce, multiply and gather arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oarlock_dialect.ops import arrays, complex_numbers, lowered, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.types import HANDLE, INT64, Array, Buffer, Number, working_dtype
from oarlock_transforms.fusion.memory import IndexMap, Memory, Strided
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import ZERO, Index, Node, Poly, from_either_end
from oarlock_transforms.lowering import reshaping
from oarlock_transforms.lowering.carrying import Carrier, conditional
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule
from oarlock_transforms.lowering.rules import product_rules
from oarlock_transforms.lowering.rules.view_rules import READ_ONLY_VIEWS, VIEW_RULES


@rule(arrays.constant)
def _constant(lowering: Lowering, value: np.ndarray, type: Array | Number) -> Lowered:
    value = arrays.constant.contents(value, type)
    if not type.shape:
        return nodes.constant(value, type.dtype)
    buffer = lowering.host.emit(lowered.literal, result=Buffer(type.dtype), value=value)
    return Strided.packed(Memory(buffer), tuple(map(Poly.of, value.shape)))


@rule(arrays.undefined)
def _undefined(lowering: Lowering, type: Any) -> Lowered:
    return ZERO.node if type == HANDLE else None


@rule(arrays.empty)
def _empty(lowering: Lowering, shape: Index, dtype: np.dtype) -> Lowered:
    shape = lowering.shapes.checked_sizes(shape, dtype)
    return None if lowering.host.is_probe else lowering.host.allocate(shape, dtype)


@rule(arrays.iota)
def _iota(lowering: Lowering, shape: Index) -> Tensor:
    lowering.shapes.limits.check_array(shape := (nodes.at_least(shape[0], 0),), INT64)
    return Tensor(shape, INT64, lambda reader, index: index[0].node)


@rule(arrays.dim)
def _dim(lowering: Lowering, x: Tensor | Strided, axis: int) -> Node:
    lowering.host.note_size(x.shape[axis])
    return x.shape[axis].node


@rule(arrays.is_packed)
def _is_packed(lowering: Lowering, x: Strided) -> Node:
    axes = zip(x.shape, x.strides, packed_strides(x.shape), strict=True)
    in_line = (nodes.either(size.same(1), stride.same(packed * x.step)) for size, stride, packed in axes)
    return nodes.either(nodes.both(*in_line), Poly.product(x.shape).same(0))


@rule(arrays.ordered_like)
def _ordered_like(lowering: Lowering, x: Tensor, model: Tensor) -> Tensor:
    return x


@rule(views.View)
def _view(lowering: Lowering, x: Tensor | Strided | None, **attributes: Any) -> Lowered:
    op = lowering.instruction.op
    if op is views.relax or x is None:
        return x
    if op is views.windows and isinstance(x, Tensor) and not x.is_free:
        x = Tensor.in_memory(lowering.scheduler.stored(x))  # Each element is read many times.
    view, limits = VIEW_RULES[op](lowering.shapes, x.shape, **attributes), lowering.shapes.limits
    if op in (views.broadcast_to, views.windows):
        limits.check_view(view.shape, x.dtype)
    elif limits.fits(x.shape):
        limits.note_fitting(view.shape)
    viewed = x.viewed(view)
    return replace(viewed, writable=ZERO) if op in READ_ONLY_VIEWS and isinstance(viewed, Strided) else viewed


@rule(views.component)
def _component(lowering: Lowering, x: Tensor | Strided, part: int) -> Lowered:
    dtype = lowering.result_type.dtype
    if isinstance(x, Tensor):
        op = complex_numbers.imag if part else complex_numbers.real
        return Tensor(x.shape, dtype, lambda reader, i: nodes.apply(op, reader.at(x, i)), Cost.CHEAP, (x,))
    if x.element is not None:
        return replace(x, offset=x.offset + part * dtype.itemsize, element=dtype)
    memory = replace(
        x.memory, buffer=lowering.host.emit(lowered.reinterpret, x.memory.buffer, result=Buffer(dtype))
    )
    return replace(
        x, memory=memory, offset=x.offset * 2 + part, strides=tuple(stride * 2 for stride in x.strides)
    )


@rule(views.reshape)
def _reshape(lowering: Lowering, x: Tensor | Strided, shape: Index) -> Lowered:
    scheduler, shape = lowering.scheduler, reshaping.resolved_shape(lowering.shapes, x.shape, shape, x.dtype)
    if lowering.host.is_probe:
        return None
    if isinstance(x, Tensor):
        if view := reshaping.splitting_view(x.shape, shape):
            return x.viewed(view)
        if operand := product_rules.merged_in_place(lowering, x, shape):
            return operand
        return reshaping.without_copy(scheduler.packed(x), shape)[1]

    def copy() -> list[Strided]:
        copied = scheduler.copied(Tensor.in_memory(x))
        return [Strided.packed(Memory(copied.memory.buffer, x.memory.aliases), shape)]

    possible, shared = reshaping.without_copy(x, shape)
    if possible.known is not None:
        return shared if possible.known else copy()[0]
    return conditional(
        lowering.host,
        possible,
        [Carrier(lowering.result_type, x.memory.aliases)],
        lambda: [shared],
        copy,
    )[0]


def reduced(x: Tensor, op: arrays.Reduction, axes: Sequence[int] | None = None, keepdims: int = 0) -> Tensor:
    folded = sorted(range(len(x.shape)) if axes is None else axes)
    kept = [axis for axis in range(len(x.shape)) if keepdims or axis not in folded]

    def element(reader: Reader, index: Index) -> Node:
        def term(inner: Index) -> Node:
            position = {**dict(zip(kept, index, strict=True)), **dict(zip(folded, inner, strict=True))}
            return reader.at(x, tuple(position[axis] for axis in range(len(x.shape))))

        return reader.fold(op, tuple(x.shape[axis] for axis in folded), term)

    shape = tuple(nodes.ONE if axis in folded else x.shape[axis] for axis in kept)
    return Tensor(shape, x.dtype, element, Cost.REDUCTION, (x,))


@rule(arrays.Reduction)
def _reduction(lowering: Lowering, x: Tensor, axes: tuple[int, ...], keepdims: int) -> Tensor:
    op = lowering.instruction.op
    assert isinstance(op, arrays.Reduction)
    if not op.allows_empty:
        lowering.host.check(
            nodes.either(*(x.shape[axis].same(0) for axis in axes)), ValueError, op.empty_message
        )
    dtype = lowering.result_type.dtype
    lowering.shapes.limits.check_array(x.shape, x.dtype)  # `np.ones(shape)` arrives as a view of one number.
    innermost = max((axis for axis, size in enumerate(x.shape) if size != 1), default=None)
    if op.combine is ew.multiply and dtype.kind == "c" and innermost not in axes:
        op = complex_numbers.product_of_rows
    return reduced(x.converted(working_dtype(dtype)), op, axes, keepdims).converted(dtype)


@rule(arrays.concat)
def _concat(lowering: Lowering, *parts: Tensor, axis: int) -> Strided | None:
    first = parts[0].shape
    others = [k for k in range(len(first)) if k != axis]
    mismatch = nodes.either(*(part.shape[k].differs(first[k]) for part in parts for k in others))
    lowering.host.check(mismatch, ValueError, arrays.concat.MESSAGE)
    shape = [
        next((part.shape[k] for part in parts if part.shape[k].known is not None), first[k])
        for k in range(len(first))
    ]
    shape[axis] = lowering.shapes.limits.checked_sum([part.shape[axis] for part in parts])
    lowering.shapes.limits.check_view(tuple(shape), lowering.result_type.dtype)
    if lowering.host.is_probe:
        return None
    whole = lowering.host.allocate(tuple(shape), lowering.result_type.dtype)
    offset = ZERO
    for part in parts:
        piece = (*shape[:axis], part.shape[axis], *shape[axis + 1 :])
        source = part.converted(whole.dtype).viewed(IndexMap(piece, lambda index: index))
        lowering.scheduler.write(replace(whole, offset=offset, shape=piece), source)
        offset += part.shape[axis] * whole.strides[axis]
    return whole


@rule(arrays.take)
def _take(lowering: Lowering, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    scheduler, size = lowering.scheduler, x.shape[axis]
    lowering.shapes.limits.check_array(indices.shape, indices.dtype)
    if not indices.is_free:
        indices = Tensor.in_memory(scheduler.stored(indices))

    def stray(reader: Reader, index: Index) -> Node:
        """An index that is out of bounds, else the least int64."""
        position = Poly.of(nodes.cast(reader.at(indices, index), INT64))
        outside = nodes.beyond(from_either_end(position, size), size)
        return nodes.choose(outside, nodes.at_least(position, -views.FAR), -(2**63)).node

    # Checking every index first leaves the gather itself free of errors, and so free to fuse.
    worst = Poly.of(
        scheduler.scalar(
            reduced(Tensor(indices.shape, INT64, stray, Cost.CHEAP, (indices,)), arrays.reduce_max)
        )
    )
    lowering.host.check(worst.differs(-(2**63)), IndexError, views.pick.MESSAGE, worst, Poly.of(axis), size)
    return _gathered(lowering, x, indices, axis, lambda position: from_either_end(position, size))


@rule(arrays.take_clipped)
def _take_clipped(lowering: Lowering, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """With nothing to check first, the indices fuse too."""
    size = x.shape[axis]
    takes_from_nothing = nodes.both(size.same(0), Poly.product(indices.shape).differs(0))
    lowering.host.check(takes_from_nothing, IndexError, "cannot do a non-empty take from an empty axes.")
    return _gathered(lowering, x, indices, axis, lambda i: nodes.at_most(nodes.at_least(i, 0), size - 1))


def _gathered(
    lowering: Lowering, x: Tensor, indices: Tensor, axis: int, within: Callable[[Poly], Poly]
) -> Tensor:
    source, end = (
        x if x.is_free else Tensor.in_memory(lowering.scheduler.stored(x)),
        axis + len(indices.shape),
    )

    def element(reader: Reader, index: Index) -> Node:
        position = within(Poly.of(nodes.cast(reader.at(indices, index[axis:end]), INT64)))
        return reader.at(source, (*index[:axis], position, *index[end:]))

    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    lowering.shapes.limits.check_array(shape, x.dtype)
    return Tensor(shape, x.dtype, element, Cost.CHEAP, (source, indices))
