"""Lowering of other packages' ufuncs, to their own inner loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from oarlock_dialect.ops import foreign, lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter, ProbeEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.shapes import stretch
from oarlock_transforms.fusion.size_limits import SizeLimits
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.emitter import error_site
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly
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
) -> Node:
    """A loop takes three tables: the address of each of `arrays`, its `sizes`, and its `steps` in bytes.

    In a probe an exception does not fail the call, and the result is then 1.
    """
    addresses = [
        x.offset * x.dtype.itemsize + host.emit(lowered.address, x.memory.buffer, result=INT64)
        for x in arrays
    ]
    words = *addresses, *sizes, *steps
    tables = host.allocate((Poly.of(len(words)),), INT64).memory.buffer
    for position, word in enumerate(words):
        host.emit(lowered.store, tables, Poly.of(position), word)
    return host.emit(
        lowered.inner_loop,
        work,
        tables,
        *(x.memory.buffer for x in arrays),
        routine=f"ufunc:{ufunc}:{loop}:{len(sizes)}",
        sizes=len(sizes),
        holds=int(host.is_probe),
        result=INT64,
    )


@rule(foreign.Ufunc)
def _ufunc(lowering: Lowering, *given: Tensor, ufunc: str, loop: str) -> tuple[Strided, ...] | None:
    host, (_, dtypes) = lowering.host, foreign.loop_dtypes(loop)
    shape = lowering.shapes.broadcast(*(x.shape for x in given))
    key, count = (*lowering.instruction.operands, ufunc, loop), Poly.product(shape)

    def check_sizes(limits: SizeLimits) -> None:
        for dtype in (*(x.dtype for x in given), *dtypes):
            limits.check_array(shape, dtype, *(x.shape for x in given))

    def run(results: tuple[Strided, ...]) -> Node:
        lines = [*(_as_line(lowering, x, shape) for x in given), *((result, ONE) for result in results)]
        steps = tuple(stride * x.dtype.itemsize for x, stride in lines)
        return call_inner_loop(
            host, ufunc, loop, count * ELEMENT_WORK, [x for x, _ in lines], (count,), steps
        )

    check_sizes(lowering.shapes.limits)
    if isinstance(host, ProbeEmitter):
        # Only running the loop shows whether it raises. It must run once, so the op takes these results over.
        with host.when(
            fits := host.code.same(0)
        ):  # A probe goes on past a `MemoryError`, and the loop must not.
            check_sizes(SizeLimits(lowering.scheduler.host))
        memories = (host.allocate((nodes.choose(fits, count, 0),), dtype).memory for dtype in dtypes)
        lowering.probed[key] = results = tuple(Strided.packed(memory, shape) for memory in memories)
        host.scope.on_exit.append(lambda: lowering.probed.pop(key, None))
        _probe_loop(host, fits, lambda: run(results))
        return None
    if key in lowering.probed:
        return lowering.probed.pop(key)
    run(results := tuple(host.allocate(shape, dtype) for dtype in dtypes))
    return results


def _probe_loop(host: ProbeEmitter, fits: Node, run: Callable[[], Node]) -> None:
    """Set the probe's code if the loop raises. It runs only where the shapes `fit`."""
    status = host.allocate((), INT64).memory
    host.store(status, ZERO, ZERO.node)
    with host.when(fits):
        host.store(status, ZERO, raised := run())
        with host.when(Poly.of(raised).differs(0)):
            host.call_interpreter({**error_site("Exception", "", 0), "slot": host.slot, "held": True}, [])
    has_raised = Poly.of(host.emit(lowered.load, status.buffer, ZERO, result=INT64)).differs(0)
    host.code = nodes.choose(has_raised, host.errors.index(Exception) + 1, host.code)


def _as_line(lowering: Lowering, x: Tensor, shape: Index) -> tuple[Strided, Poly]:
    """`x` in memory, and one stride that takes it through all of `shape`. A copy costs little beside the loop."""
    if Poly.product(x.shape) == 1:
        return lowering.scheduler.copied(x), ZERO
    stretched = x if x.shape == shape else x.viewed(stretch(x.shape, shape))
    if len(shape) > 1:
        return lowering.scheduler.packed(stretched), ONE
    stored = lowering.scheduler.stored(stretched)
    return stored, stored.strides[0]
