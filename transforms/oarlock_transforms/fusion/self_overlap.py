"""Writes to a view in which several indices name one element, such as a writeable sliding window.

A kernel stores in any order, and may read an element that it has already updated. So the value is computed
apart, and then copied one element at a time.
"""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from oarlock_dialect.ops import lowered
from oarlock_dialect.types import BOOL
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly, at_least, choose


def overlaps_itself(array: Strided) -> Node:
    """Whether a step along some axis is within reach of the axes that take smaller ones."""
    if array.is_packed or not (array.memory.aliases and array.memory.aliases.self_overlapping):
        return nodes.as_node(False)
    steps, within_reach = [at_least(stride, -stride) for stride in array.strides], []
    for axis, step in enumerate(steps):
        others = (k for k in range(len(steps)) if k != axis)
        reach = sum((choose(step.below(steps[k]), 0, steps[k] * (array.shape[k] - 1)) for k in others), ZERO)
        within_reach.append(nodes.both(nodes.ONE.below(array.shape[axis]), nodes.negate(reach.below(step))))
    return nodes.either(*within_reach)


class _Loop(NamedTuple):
    extent: Poly
    target_step: Poly
    source_step: Poly


def copy_in_order(host: HostEmitter, source: Strided, target: Strided, mask: Strided | None = None) -> None:
    """Copy as NumPy's assignment does, which decides the value that a shared element keeps.

    It walks each axis towards higher addresses of the target, with the longest stride outermost.
    `mask` is laid out like `source`.
    """
    loops, read_at, write_at = [], source.offset, target.offset
    for size, stride, source_stride in zip(target.shape, target.strides, source.strides, strict=True):
        first, sign = choose(stride.below(0), size - 1, 0), choose(stride.below(0), -1, 1)
        read_at, write_at = read_at + first * source_stride, write_at + first * stride
        loops.append(_Loop(size, stride * sign, source_stride * sign))
    with contextlib.ExitStack() as nest:
        for loop in _longest_step_first(loops):
            index = nest.enter_context(host.for_each(loop.extent))
            read_at, write_at = read_at + index * loop.source_step, write_at + index * loop.target_step
        if mask is not None:
            nest.enter_context(host.when(host.emit(lowered.load, mask.memory.buffer, read_at, result=BOOL)))
        element = host.emit(lowered.load, source.memory.buffer, read_at, result=source.dtype)
        host.store(target.memory, write_at, element, target.element)


def _longest_step_first(loops: list[_Loop]) -> list[_Loop]:
    """A bubble sort, since it is stable and its comparisons do not depend on the strides."""
    for end in reversed(range(len(loops))):
        for k in range(end):
            outer, inner = loops[k : k + 2]
            swap = outer.target_step.below(inner.target_step)
            loops[k] = _Loop(*(choose(swap, b, a) for a, b in zip(outer, inner, strict=True)))
            loops[k + 1] = _Loop(*(choose(swap, a, b) for a, b in zip(outer, inner, strict=True)))
    return loops
