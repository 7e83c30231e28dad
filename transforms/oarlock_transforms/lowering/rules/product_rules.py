"""Lowering of matrix products."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, complex_numbers, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.types import Buffer, real_dtype, working_dtype
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.shapes import stretch
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
from oarlock_transforms.lowering import reshaping
from oarlock_transforms.lowering.lowering import Lowering, rule

SMALL_PRODUCT = 1024
"""Up to this many multiplications, a matrix product is a plain reduction, which fuses with its neighbours."""

NARROW = 4
"""With no more terms and columns, as when points are rotated, each sum is spelt out and lanes run across rows."""

SMALL_RESULT, MOST_PARTS, LEAST_PART = 128 * 128, 32, 1024


class _Merged(Tensor):
    """A reshape that merges axes of an array in memory, whatever their strides."""

    def copied(self, lowering: Lowering) -> Tensor:
        packed = self.stored or lowering.scheduler.packed(self.inputs[0])
        return Tensor.in_memory(reshaping.without_copy(packed, self.shape)[1])


def merged_in_place(lowering: Lowering, x: Tensor, shape: Index) -> Tensor | None:
    """`x.reshape(shape)` with no copy, if only products read it. So a convolution never stores its windows."""
    readers = [use.owner.operation for use in lowering.operation.result.uses]
    if lowering.host.on_gpu or any(
        definition(reader) is not arrays.matmul or reader.parent != lowering.operation.parent
        for reader in readers
    ):
        return None
    merging = reshaping.merging_map(x.shape, shape)
    if not x.is_view_of_memory or merging is None or (stored := lowering.scheduler.stored(x)).is_packed:
        return None
    source = Tensor.in_memory(stored)
    return _Merged(shape, x.dtype, lambda reader, i: reader.at(source, merging.source(i)), inputs=(source,))


@rule(arrays.matmul)
def _matmul(lowering: Lowering, *given: Tensor) -> Tensor | None:
    a, b = given
    left, right = a.shape[-1], b.shape[-min(len(b.shape), 2)]
    lowering.host.check(left.differs(right), ValueError, arrays.matmul.MESSAGE, right, left)
    batch = lowering.shapes.broadcast(a.shape[:-2], b.shape[:-2])
    dtype, columns = lowering.result_type.dtype, b.shape[-1:] if len(b.shape) > 1 else ()
    lowering.shapes.limits.check_array((*batch, *a.shape[-2:-1], *columns), dtype)
    if lowering.host.is_probe:
        return None
    for x in given:
        lowering.shapes.limits.check_array(x.shape, x.dtype)
    return _product(lowering, a, b, batch, dtype).converted(dtype)


def _product(lowering: Lowering, a: Tensor, b: Tensor, batch: Index, result_dtype: np.dtype) -> Tensor:
    dtype = working_dtype(result_dtype)
    rows, columns = a.shape[-2:-1], b.shape[-1:] if len(b.shape) > 1 else ()
    left, right = a.shape[-1], b.shape[-1 - len(columns)]
    depth = left if right.known is None else right
    sides = [Poly.product(rows), Poly.product(columns), depth]
    work = Poly.product(sides).known
    is_large = all(side != 1 for side in sides) and (work is None or work > SMALL_PRODUCT)
    is_narrow = is_large and all(0 < (side.known or 0) <= NARROW for side in sides[1:])
    is_large &= not is_narrow
    tiled = is_large and dtype.kind == "f"
    read_as = result_dtype if tiled and lowering.host.on_gpu else dtype  # Tensor cores take float16 as it is.

    def operand(x: Tensor) -> Tensor:
        if isinstance(x, _Merged):
            if tiled and x.dtype == read_as:
                return x
            x = x.copied(lowering)
        x = x.converted(read_as)
        return Tensor.in_memory(lowering.scheduler.stored(x)) if tiled else x

    a, b = operand(a), operand(b)
    if is_large and dtype.kind == "c" and not lowering.host.on_gpu:
        return _complex_product(lowering, a, b, batch)
    a_batch, b_batch = stretch(a.shape[:-2], batch), stretch(b.shape[:-2], batch)

    def factors(reader: Reader, index: Index, k: Poly) -> tuple[Node, Node]:
        outer, inner = index[: len(batch)], index[len(batch) :]
        return (
            reader.at(a, (*a_batch.source(outer), *inner[: len(rows)], k)),
            reader.at(b, (*b_batch.source(outer), k, *inner[len(rows) :])),
        )

    def summed(reader: Reader, index: Index, start: Poly, count: Poly) -> Node:
        if tiled:
            axis = nodes.new_axis(count)
            pair = factors(reader, index, start + axis)
            # An operand that is broadcast along the sum leaves nothing to tile.
            if all(factor.op is lowered.load and axis in factor.axes for factor in pair):
                return nodes.make(lowered.product, (*pair, axis), dtype)

        def term(k: Index) -> Node:
            return nodes.apply(
                ew.multiply, *(nodes.cast(x, dtype) for x in factors(reader, index, start + k[0]))
            )

        if is_narrow:
            terms = (term((Poly.of(k),)) for k in range(count.known or 0))
            return functools.reduce(functools.partial(nodes.apply, ew.add), terms, nodes.constant(0, dtype))
        return reader.fold(arrays.reduce_sum, (count,), term)

    shape, cost = (*batch, *rows, *columns), Cost.PRODUCT if tiled else Cost.REDUCTION
    is_long = depth.known is None or depth.known >= 2 * LEAST_PART
    is_small = 0 < (Poly.product(shape).known or 0) <= SMALL_RESULT
    if tiled and is_long and is_small and not lowering.host.on_gpu and _Merged not in (type(a), type(b)):
        return _in_parts(shape, dtype, depth, summed, (a, b))
    return Tensor(shape, dtype, lambda reader, i: summed(reader, i, ZERO, depth), cost, (a, b))


def _complex_product(lowering: Lowering, a: Tensor, b: Tensor, batch: Index) -> Tensor:
    """One real product, with a row for each part of `a`'s rows and a column for each part of `b`'s columns."""
    real = real_dtype(a.dtype)

    def parts_along(x: Tensor, axis: int) -> Tensor:
        stored = lowering.scheduler.stored(x)
        buffer = lowering.host.emit(lowered.reinterpret, stored.memory.buffer, result=Buffer(real))
        shape, strides = list(x.shape), [stride * 2 for stride in stored.strides]
        merged = (*shape[:axis], shape[axis] * 2, *shape[axis + 1 :])
        shape.insert(axis + 1, Poly.of(2))
        strides.insert(axis + 1, ONE)
        memory = replace(stored.memory, buffer=buffer)
        source = Tensor.in_memory(Strided(memory, stored.offset * 2, tuple(shape), tuple(strides)))

        def element(reader: Reader, index: Index) -> Node:
            line = nodes.quotient(index[axis], 2)
            return reader.at(source, (*index[:axis], line, index[axis] - line * 2, *index[axis + 1 :]))

        return _Merged(merged, real, element, inputs=(source,))

    pairs = _product(
        lowering, parts_along(a, len(a.shape) - 2), parts_along(b, len(b.shape) - 1), batch, real
    )
    sums = Tensor.in_memory(lowering.scheduler.stored(pairs))

    def element(reader: Reader, index: Index) -> Node:
        *outer, row, column = index
        rr, ri, ir, ii = (
            reader.at(sums, (*outer, row * 2 + p, column * 2 + q)) for p in (0, 1) for q in (0, 1)
        )
        return nodes.apply(
            complex_numbers.complex_, nodes.apply(ew.subtract, rr, ii), nodes.apply(ew.add, ri, ir)
        )

    return Tensor((*batch, a.shape[-2], b.shape[-1]), a.dtype, element, Cost.CHEAP, (sums,))


def _in_parts(
    shape: Index, dtype: np.dtype, depth: Poly, summed: Callable[..., Node], operands: tuple[Tensor, Tensor]
) -> Tensor:
    """A small result has few blocks, so threads share its long sums. The parts depend on the depth alone."""
    length = nodes.at_least(nodes.rounded_up_quotient(depth, MOST_PARTS), LEAST_PART)

    def part(reader: Reader, index: Index) -> Node:
        start = index[0] * length
        return summed(reader, index[1:], start, nodes.at_most(depth - start, length))

    def total(reader: Reader, index: Index) -> Node:
        return reader.fold(arrays.reduce_sum, parts.shape[:1], lambda k: reader.at(parts, (*k, *index)))

    parts = Tensor((nodes.rounded_up_quotient(depth, length), *shape), dtype, part, Cost.PRODUCT, operands)
    return Tensor(shape, dtype, total, Cost.REDUCTION, (parts,))
