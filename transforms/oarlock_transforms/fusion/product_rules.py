"""Lowering of matrix products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.types import working_dtype
from oarlock_transforms.fusion import nodes, reshaping
from oarlock_transforms.fusion.lowering import Lowering, rule
from oarlock_transforms.fusion.nodes import ZERO, Index, Node, Poly
from oarlock_transforms.fusion.shapes import stretch
from oarlock_transforms.fusion.tensors import Cost, Reader, Tensor

SMALL_PRODUCT = 1024
"""Up to this many multiplications, a matrix product is a plain reduction, which fuses with its neighbours."""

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
    base = x
    while base.stored is None and base.view is not None:
        base = base.inputs[0]
    merging = reshaping.merging_map(x.shape, shape)
    if base.stored is None or merging is None or (stored := lowering.scheduler.stored(x)).is_packed:
        return None
    source = Tensor.in_memory(stored)
    return _Merged(shape, x.dtype, lambda reader, i: reader.at(source, merging.source(i)), inputs=(source,))


@rule(arrays.matmul)
def _matmul(lowering: Lowering, *given: Tensor) -> Tensor | None:
    result_dtype = lowering.result_type.dtype
    dtype = working_dtype(result_dtype)
    a, b = given
    rows, columns = a.shape[-2:-1], b.shape[-1:] if len(b.shape) > 1 else ()
    left, right = a.shape[-1], b.shape[-1 - len(columns)]
    lowering.host.check(left.differs(right), ValueError, arrays.matmul.MESSAGE, right, left)
    batch = lowering.shapes.broadcast(a.shape[:-2], b.shape[:-2])
    if lowering.host.probe:
        return None
    depth = left if right.known is None else right
    sides = [Poly.product(rows), Poly.product(columns), depth]
    work = Poly.product(sides).known
    tiled = dtype.kind == "f" and all(side != 1 for side in sides) and (work is None or work > SMALL_PRODUCT)
    read_as = result_dtype if tiled and lowering.host.on_gpu else dtype  # Tensor cores take float16 as it is.

    def operand(x: Tensor) -> Tensor:
        if isinstance(x, _Merged):
            if tiled and x.dtype == read_as:
                return x
            x = x.copied(lowering)
        x = x.converted(read_as)
        return Tensor.in_memory(lowering.scheduler.stored(x)) if tiled else x

    a, b = operand(a), operand(b)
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

        return reader.fold(arrays.reduce_sum, (count,), term)

    shape, cost = (*batch, *rows, *columns), Cost.PRODUCT if tiled else Cost.REDUCTION
    is_long = depth.known is None or depth.known >= 2 * LEAST_PART
    is_small = 0 < (Poly.product(shape).known or 0) <= SMALL_RESULT
    if tiled and is_long and is_small and not lowering.host.on_gpu and _Merged not in (type(a), type(b)):
        product = _in_parts(shape, dtype, depth, summed, (a, b))
    else:
        product = Tensor(shape, dtype, lambda reader, i: summed(reader, i, ZERO, depth), cost, (a, b))
    product.permuted &= len(batch) > 1  # NumPy gives the matrices themselves C order.
    return product.converted(result_dtype)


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
