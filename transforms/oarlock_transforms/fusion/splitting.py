"""The `split-reductions` pass."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_transforms.fusion.kernel_calls import replace_launches
from oarlock_transforms.kernel_ir import access, nodes
from oarlock_transforms.kernel_ir.emitter import KernelEmitter
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly, points

MIN_SPLIT = 32768
MAX_PARTS, MIN_PART = 64, 2048
"""Many parts let the threads divide the array where other kernels do, and so find it in their caches."""

MIN_ROWS = 64
"""A part of a reduction down columns has this many rows, so its results are small beside what it read."""

FEW_RESULTS = 1024


def split_reductions(module: ir.Module) -> None:
    """Cut each long reduction with few results into parts that threads can take.

    The parts depend on the sizes alone, so the thread count never changes a result.
    """
    replace_launches(
        module, lambda rank: rank <= 1, lambda kernel: bool(_candidates(kernel)), _launch_in_parts
    )


def _launch_in_parts(host: KernelEmitter, kernel: Kernel) -> None:
    worth_it = nodes.either(*(_is_long(kernel, fold) for fold in _candidates(kernel)))
    # With one part, the split costs a second kernel and a copy of the results, but one version less to compile.
    has_few_results = (points(kernel.axes).known or FEW_RESULTS + 1) <= FEW_RESULTS
    if worth_it.known or (has_few_results and not _is_repeated(host.scope.block.owner.operation)):
        _launch_split(host, kernel)
    else:
        with host.when(worth_it):
            _launch_split(host, kernel)
        with host.when(nodes.negate(worth_it)):
            host.launch(kernel)


def _is_repeated(owner: ir.Operation) -> bool:
    return owner.name in ("scf.for", "scf.while") or (
        owner.name != "func.func" and _is_repeated(owner.parent)
    )


def _candidates(kernel: Kernel) -> list[Node]:
    """The folds that run over the whole array or down its columns, the innermost first."""
    folds = []
    if not kernel.axes and kernel.value.op is lowered.fold:
        folds = [kernel.value]
    elif len(kernel.axes) == 1:
        (column,) = kernel.axes
        inner = access.inner_folds(kernel.value, column)
        folds = [
            fold for fold in inner if fold.axes == {column} and not access.wants_own_vector(fold, column)
        ]
    return [x for x in folds if not x.detail.is_ordered(x.dtype) and _is_long(kernel, x).known is not False]


def _is_long(kernel: Kernel, fold: Node) -> Node:
    rows = points(fold.bound_axes)
    return nodes.negate(nodes.either(rows.below(4 * MIN_ROWS), (rows * points(kernel.axes)).below(MIN_SPLIT)))


def _launch_split(host: KernelEmitter, kernel: Kernel) -> None:
    slot = kernel.axes[0] if kernel.axes else ZERO.node
    folds, value = _candidates(kernel), kernel.value
    while folds:
        fold = folds.pop(0)
        total = _launch_parts(host, kernel, fold, slot)
        if any(fold in nodes.kernel_graph(later) for later in folds):  # Each of its parts would add these up.
            totals = host.new_buffer(points(kernel.axes), fold.dtype)
            host.launch(Kernel(kernel.axes, totals, slot, total))
            total = nodes.load(totals, slot)
        value, *folds = nodes.substitute([value, *folds], {fold: total}, {})
    host.launch(replace(kernel, value=value))


def _launch_parts(host: KernelEmitter, kernel: Kernel, fold: Node, slot: Node) -> Node:
    """Returns the fold over the parts' results."""
    first, *others = fold.bound_axes
    results, rest = points(kernel.axes), nodes.at_least(points(others), 1)
    least = nodes.rounded_up_quotient(Poly.of(MIN_PART), nodes.at_least(rest * results, 1))
    least = nodes.at_least(least, nodes.rounded_up_quotient(Poly.of(MIN_ROWS), rest))
    length = nodes.at_least(nodes.rounded_up_quotient(first.extent, MAX_PARTS), least)
    if not others and not kernel.axes:
        length = nodes.rounded_up_quotient(length, 64) * 64  # Whole vectors.
    count = nodes.rounded_up_quotient(first.extent, length)
    part, every_part = nodes.new_axis(count), nodes.new_axis(count)
    start = length * part
    within = nodes.new_axis(nodes.at_most(first.extent - start, length))
    (partial,) = nodes.substitute([fold], {first: start + within}, {first: (within,)})
    # A fixed size lets the buffer go on the stack.
    room = Poly.of(MAX_PARTS) if results == 1 else count * results
    parts = host.new_buffer(room, fold.dtype)
    host.launch(Kernel((part, *kernel.axes), parts, (results * part + slot).node, partial))
    loaded = nodes.load(parts, (results * every_part + slot))
    return nodes.make(lowered.fold, (loaded, every_part), fold.dtype, fold.detail)
