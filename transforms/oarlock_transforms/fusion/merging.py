"""Joins a kernel to the one launched just before it, so that several results take one pass over memory.

The later kernel may be a reduction of the whole array: `r -= step * p` and `r @ r` are then one loop.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_transforms.fusion.memory import Memory
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel, Store, with_stores
from oarlock_transforms.kernel_ir.nodes import Node, Poly

MAX_STORES, MAX_NODES = 4, 200
"""More streams than this defeat the prefetcher, and a longer body runs out of registers."""


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    memories: dict[Node, Memory]
    """For each buffer that it reads or writes."""
    locations: list[ir.Location]


def is_elementwise(kernel: Kernel) -> bool:
    """Whether any folds are done before the innermost loop."""
    return bool(kernel.axes) and not any(
        node.op is lowered.product or (node.bound_axes and kernel.axes[-1] in node.axes)
        for node in kernel.graph()
    )


def merged(first: Launch, second: Launch) -> Launch | None:
    """One launch for both, if each element of `second` needs only the same element of `first`."""
    earlier, later = first.kernel, second.kernel
    if earlier.writes_field or later.writes_field:
        return None
    fold = None if later.axes else later.value
    if fold is not None and fold.op is not lowered.fold:
        return None
    axes, body = (later.axes, later.value) if fold is None else (fold.bound_axes, fold.operands[0])
    if [x.extent for x in axes] != [x.extent for x in earlier.axes] or _has_folds(body):
        return None
    if fold is not None and (_has_folds(earlier.value) or fold.detail.is_ordered(fold.dtype)):
        return None
    offset, body = nodes.substitute(
        [later.offset, body], dict(zip(axes, map(Poly.of, earlier.axes), strict=True)), {}
    )
    memories, target = first.memories | second.memories, Store(later.buffer, offset, body)
    stores = earlier.stores()

    def clash(one: Node, other: Node) -> bool:
        """Whether two loads, or the loads of what stores wrote, may meet at different points of the loop."""
        return one is not other and memories[one.operands[0]].may_share(memories[other.operands[0]])

    written = [store.loaded for store in stores]
    if any(clash(load, place) for load in _loads(body) for place in written):
        return None
    if fold is None and any(clash(load, target.loaded) for load in [*_loads(earlier.value), *written]):
        return None
    (body,) = nodes.substitute([body], {store.loaded: store.value for store in stores}, {})
    stores = [store for store in stores if store.loaded is not target.loaded]
    value = with_stores(stores, body)
    if len(stores) + (fold is None) > MAX_STORES or len(nodes.kernel_graph(value)) > MAX_NODES:
        return None
    if fold is None:
        kernel = Kernel(earlier.axes, later.buffer, offset, value)
    else:
        kernel = replace(
            later, value=nodes.make(lowered.fold, (value, *earlier.axes), fold.dtype, fold.detail)
        )
    return Launch(kernel, memories, first.locations + second.locations)


def _has_folds(root: Node) -> bool:
    return any(node.bound_axes for node in nodes.kernel_graph(root))


def _loads(root: Node) -> list[Node]:
    return [node for node in nodes.kernel_graph(root) if node.op is lowered.load]
