"""Makes the `scf.for` for a lowered body, so that Ctrl-C can stop it and a loop of scalars stays tight."""

from __future__ import annotations

import math

from mlir import ir

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import Lanes, lesser, select
from oarlock_dialect.ops import effects, lowered
from oarlock_dialect.regions import Draft, assemble, blocks, operations, producer
from oarlock_dialect.types import INT64, UINT64

STRIP_TURNS = 4096
PEELED_OPS, UNROLLED_OPS = 400, 120
FEW_TURNS, STRAIGHT_OPS = 5, 1000
"""A loop of so few turns and ops in all, as over a cell's neighbours, becomes straight code."""


def _straight_size(block: ir.Block) -> float:
    """How many ops `block` has once its short loops are unrolled. With any other loop, or a kernel, it is infinite."""
    size = 0.0
    for step in operations(block):
        inside = (
            math.inf if step.name in ("scf.while", "func.call") else sum(map(_straight_size, blocks(step)))
        )
        size += 1 + (_unrolled_size(list(step.operands)[:3], inside) if step.name == "scf.for" else inside)
    return size


def _unrolled_size(limits: list[ir.Value], size: float) -> float:
    known = [x.attributes["value"].value for x in map(producer, limits) if x and x.name == "arith.constant"]
    turns = len(range(*known)[: FEW_TURNS + 1]) if len(known) == 3 else math.inf
    return turns * size if turns <= FEW_TURNS and max(turns, 1) * size <= STRAIGHT_OPS else math.inf


def counted_loop(body: Draft, carried: list[ir.Value], *limits: Lanes, on_cpu: bool) -> list[ir.Value]:
    """`limits` are the start, the stop and the positive step."""
    size = _straight_size(body.block)
    if on_cpu and _unrolled_size([x.value for x in limits], size) < math.inf:
        results = _loop(body, carried, *limits)
        annotate_last_loop("unroll = <full = true>")
        return results
    if size == math.inf:
        with ir.InsertionPoint.at_block_begin(body.block):
            build(effects.poll)
        return _loop(body, carried, *limits)
    ends = [producer(value) for value in operations(body.block)[-1].operands]
    settled = {k: end for k, end in enumerate(ends) if end is not None and end.name == "arith.constant"}
    is_unrolled = on_cpu and size <= UNROLLED_OPS
    if on_cpu and settled and size <= PEELED_OPS:
        return _peeled(body, carried, settled, *limits, is_unrolled=is_unrolled)
    return _in_strips(body, carried, *limits, is_unrolled=is_unrolled)


def annotate_last_loop(hint: str) -> None:
    """Give LLVM a hint about the loop that has just been made."""
    loop = operations(ir.InsertionPoint.current.block)[-1]
    loop.attributes["loop_annotation"] = ir.Attribute.parse(f"#llvm.loop_annotation<{hint}>")


def _loop(body: Draft, carried: list[ir.Value], *limits: Lanes) -> list[ir.Value]:
    return assemble("scf.for", [*(x.value for x in limits), *carried], [x.type for x in carried], body)


def _in_strips(body: Draft, carried: list[ir.Value], *limits: Lanes, is_unrolled: bool) -> list[ir.Value]:
    """It polls only between strips of turns."""
    start, stop, step = limits
    strips, stride = Draft(), step * STRIP_TURNS
    first = Lanes(strips.argument(start.value.type), INT64)
    with ir.InsertionPoint(strips.block):
        length = lesser((stop - first).bitcast(UINT64), stride.bitcast(UINT64))
        build(lowered.poll_turns, (length // step.bitcast(UINT64)).value)
        results = _loop(body, [strips.argument(x.type) for x in carried], first, first + length, step)
        if is_unrolled:  # A turn of a few instructions spends much of its time on the jump back.
            annotate_last_loop("unroll = <count = 2 : i32>")
        strips.end(results)
    return _loop(strips, carried, start, stop, stride)


def _peeled(
    body: Draft, carried: list[ir.Value], settled: dict[int, ir.Operation], *limits: Lanes, is_unrolled: bool
) -> list[ir.Value]:
    """The first turn apart, since after it the `settled` variables are constants.

    `total = 0.0` is a Python float only until then, and the other turns need not test its tag.
    """
    start, stop, step = limits
    has_more = (start < stop) & ((stop - start).bitcast(UINT64) > step.bitcast(UINT64))
    second = select(has_more, start + step, stop)
    firsts = _loop(body.copy(), carried, start, second, step)
    constants = {k: constant.clone().operation.result for k, constant in settled.items()}
    lasts = _in_strips(
        body, [constants.get(k, x) for k, x in enumerate(firsts)], second, stop, step, is_unrolled=is_unrolled
    )
    return [firsts[k] if k in settled else x for k, x in enumerate(lasts)]
