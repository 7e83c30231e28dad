"""Makes the `scf.for` for a lowered body, so that Ctrl-C can stop it and a loop of scalars stays tight."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import Lanes, lesser, select
from oarlock_dialect.ops import effects, lowered
from oarlock_dialect.regions import Draft, assemble, operations, producer, walk
from oarlock_dialect.types import INT64, UINT64

STRIP_TURNS = 4096
PEELED_OPS = 400


def counted_loop(body: Draft, carried: list[ir.Value], *limits: Lanes, may_peel: bool) -> list[ir.Value]:
    """`limits` are the start, the stop and the positive step."""
    names = [inner.name for operation in operations(body.block) for inner in walk(operation)]
    if any(name in ("scf.for", "scf.while", "func.call") for name in names):
        with ir.InsertionPoint.at_block_begin(body.block):
            build(effects.poll)
        return _loop(body, carried, *limits)
    ends = [producer(value) for value in operations(body.block)[-1].operands]
    settled = {k: end for k, end in enumerate(ends) if end is not None and end.name == "arith.constant"}
    if may_peel and settled and len(names) <= PEELED_OPS:
        return _peeled(body, carried, settled, *limits)
    return _in_strips(body, carried, *limits)


def _loop(body: Draft, carried: list[ir.Value], *limits: Lanes) -> list[ir.Value]:
    return assemble("scf.for", [*(x.value for x in limits), *carried], [x.type for x in carried], body)


def _in_strips(
    body: Draft, carried: list[ir.Value], start: Lanes, stop: Lanes, step: Lanes
) -> list[ir.Value]:
    """It polls only between strips of turns."""
    strips, stride = Draft(), step * STRIP_TURNS
    first = Lanes(strips.argument(start.value.type), INT64)
    with ir.InsertionPoint(strips.block):
        length = lesser((stop - first).bitcast(UINT64), stride.bitcast(UINT64))
        build(lowered.poll_turns, (length // step.bitcast(UINT64)).value)
        strips.end(_loop(body, [strips.argument(x.type) for x in carried], first, first + length, step))
    return _loop(strips, carried, start, stop, stride)


def _peeled(
    body: Draft,
    carried: list[ir.Value],
    settled: dict[int, ir.Operation],
    start: Lanes,
    stop: Lanes,
    step: Lanes,
) -> list[ir.Value]:
    """The first turn apart, since after it the `settled` variables are constants.

    `total = 0.0` is a Python float only until then, and the other turns need not test its tag.
    """
    has_more = (start < stop) & ((stop - start).bitcast(UINT64) > step.bitcast(UINT64))
    second = select(has_more, start + step, stop)
    firsts = _loop(body.copy(), carried, start, second, step)
    constants = {k: constant.clone().operation.result for k, constant in settled.items()}
    lasts = _in_strips(body, [constants.get(k, x) for k, x in enumerate(firsts)], second, stop, step)
    return [firsts[k] if k in settled else x for k, x in enumerate(lasts)]
