"""Lowering of other packages' ufuncs, to their own inner loops."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock_dialect.ops import foreign, lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.shapes import stretch
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule

ELEMENT_WORK = 128
"""A guess at the instructions that one element takes, by which Ctrl-C and other threads get their turns."""


def call_inner_loop(
    host: HostEmitter,
    ufunc: str,
    loop: str,
    work: Poly,
    arrays: Sequence[Strided],
    sizes: Index,
    steps: Index,
) -> None:
    """A loop takes three tables: the address of each of `arrays`, its `sizes`, and its `steps` in bytes."""
    addresses = [
        x.offset * x.dtype.itemsize + host.emit(lowered.address, x.memory.buffer, result=INT64)
        for x in arrays
    ]
    words = *addresses, *sizes, *steps
    tables = host.allocate((Poly.of(len(words)),), INT64).memory.buffer
    for position, word in enumerate(words):
        host.emit(lowered.store, tables, Poly.of(position), word)
    host.emit(
        lowered.inner_loop,
        work,
        tables,
        *(x.memory.buffer for x in arrays),
        routine=f"ufunc:{ufunc}:{loop}:{len(sizes)}",
        sizes=len(sizes),
    )


@rule(foreign.Ufunc)
def _ufunc(lowering: Lowering, *given: Tensor, ufunc: str, loop: str) -> tuple[Strided, ...] | None:
    host, (_, dtypes) = lowering.host, foreign.loop_dtypes(loop)
    shape = lowering.shapes.broadcast(*(x.shape for x in given))
    for dtype in (*(x.dtype for x in given), *dtypes):
        lowering.shapes.limits.check_array(shape, dtype, *(x.shape for x in given))
    if host.is_probe:
        return None
    lines = [_as_line(lowering, x, shape) for x in given]
    results = tuple(host.allocate(shape, dtype) for dtype in dtypes)
    lines += [(result, ONE) for result in results]
    count, steps = Poly.product(shape), tuple(stride * x.dtype.itemsize for x, stride in lines)
    call_inner_loop(host, ufunc, loop, count * ELEMENT_WORK, [x for x, _ in lines], (count,), steps)
    return results


def _as_line(lowering: Lowering, x: Tensor, shape: Index) -> tuple[Strided, Poly]:
    """`x` in memory, and one stride that takes it through all of `shape`. A copy costs little beside the loop."""
    if Poly.product(x.shape) == 1:
        return lowering.scheduler.copied(x), ZERO
    stretched = x if x.shape == shape else x.viewed(stretch(x.shape, shape))
    if len(shape) > 1:
        return lowering.scheduler.packed(stretched), ONE
    stored = lowering.scheduler.stored(stretched)
    return stored, stored.strides[0]
