"""Sorting on the GPU: a bitonic network, each of whose layers is an ordinary kernel."""

from __future__ import annotations

from dataclasses import replace

from oarlock_dialect.ops import complex_numbers
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import ONE, Node, Poly


def stable_order(host: HostEmitter, keys: Strided) -> Strided:
    """The positions that sort each row of `keys`, which is packed. Each layer reads one half of a buffer and writes the other."""
    rows, length, count = Poly.product(keys.shape[:-1]), keys.shape[-1], Poly.product(keys.shape)
    buffer = host.allocate((count * 2,), INT64).memory.buffer
    row, place = axes = nodes.new_axis(rows), nodes.new_axis(length)

    def offset(layers: Poly, at: Node) -> Node:
        return (count * nodes.apply(ew.bitwise_and, layers, 1) + length * row + at).node

    def sorting_key(position: Node) -> list[Node]:
        key = nodes.load(keys.memory.buffer, (keys.offset + length * row + position))
        return [*_comparable(key), position]

    host.launch(Kernel(axes, buffer, offset(nodes.ZERO, place), place))
    stages = nodes.thresholds_reached(length, [(1 << bits) + 1 for bits in range(48)])
    with host.for_each(stages) as stage, host.for_each(stage + 1) as step:
        # A stage begins by mirroring, so that every comparison is ascending and no row needs padding.
        distance = nodes.power_of_two(stage - step)
        partner = Poly.of(
            nodes.apply(ew.bitwise_xor, place, nodes.choose(step.same(0), distance * 2 - 1, distance))
        )
        partner = nodes.choose(partner.below(length), partner, Poly.of(place))
        done = _layers(stage) + step
        mine, theirs = (nodes.load(buffer, offset(done, at)) for at in (place, partner.node))
        swaps = nodes.apply(
            ew.equal, Poly.of(place).below(partner), _precedes(sorting_key(theirs), sorting_key(mine))
        )
        host.launch(
            Kernel(axes, buffer, offset(done + ONE, place), nodes.apply(ew.where, swaps, theirs, mine))
        )
    order = Strided.packed(Memory(buffer), keys.shape)
    return replace(order, offset=count * nodes.apply(ew.bitwise_and, _layers(stages), 1))


def _layers(stages: Poly) -> Poly:
    return Poly.of(nodes.apply(ew.right_shift, stages * (stages + 1), 1))


def _comparable(key: Node) -> list[Node]:
    """What decides the order, the weightiest first. NaNs come last."""
    if key.dtype.kind not in "fc":
        return [key]
    parts = (
        [nodes.apply(op, key) for op in (complex_numbers.real, complex_numbers.imag)]
        if key.dtype.kind == "c"
        else [key]
    )
    return [*(nodes.apply(ew.isnan, part) for part in parts), *parts]


def _precedes(first: list[Node], second: list[Node]) -> Node:
    result = nodes.as_node(False)
    for a, b in zip(reversed(first), reversed(second), strict=True):
        is_tied = nodes.negate(nodes.apply(ew.less, b, a))
        result = nodes.either(nodes.apply(ew.less, a, b), nodes.both(is_tied, result))
    return result
