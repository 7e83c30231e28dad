"""The `unroll-short-loops`, `peel-loops` and `strip-mine-loops` passes.

They work on the program's own `for` loops, which `form-kernels` begins with a poll for Ctrl-C. Their limits
count machine instructions, so they come after `expand-scalars`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from mlir import ir
from mlir.dialects import scf

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import Lanes, lesser, select
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, producer, walk
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.functions import ON_GPU, host_functions
from oarlock_transforms.kernel_ir.scalars import constant_of

STRIP_ITERATIONS = 4096
PEELED_OPS, UNROLLED_OPS = 400, 120
FEW_ITERATIONS, STRAIGHT_OPS = 5, 1000
_RUNTIME_CALLS = ("oar.object_new", "oar.rows_insert", "oar.text_call")


def unroll_short_loops(module: ir.Module) -> None:
    """Have LLVM make straight code of a loop with few iterations and ops, as over a cell's neighbours."""
    for loop in _polled_loops(module):
        if _unrolled_size(loop) < math.inf and not _calls_runtime(loop):
            _poll_of(loop).erase()
            annotate(loop, "unroll = <full = true>")


def peel_loops(module: ir.Module) -> None:
    """Run a loop's first iteration apart, where a carried value is a constant after it.

    `total = 0.0` is a Python float only until then, and the other iterations need not test its tag.
    """
    for loop in _polled_loops(module):
        ends = map(producer, blocks(loop)[0].operations[-1].operands)
        settled = {k: end for k, end in enumerate(ends) if end is not None and end.name == "arith.constant"}
        if settled and _straight_size(loop) <= PEELED_OPS:
            with ir.InsertionPoint(loop), loop.location:
                _peel(loop, settled)


def strip_mine_loops(module: ir.Module) -> None:
    """Poll for Ctrl-C only between strips of iterations, in a loop that has no kernel or other loop in it."""
    for loop in _polled_loops(module):
        if (size := _straight_size(loop)) < math.inf:
            with ir.InsertionPoint(loop), loop.location:
                _strip_mine(loop)
            # An iteration of a few instructions spends much of its time on the jump back.
            if size <= UNROLLED_OPS and not _is_on_gpu(loop) and not _calls_runtime(loop):
                annotate(loop, "unroll = <count = 2 : i32>")


def annotate(loop: ir.Operation, hint: str) -> None:
    """Give LLVM a hint about `loop`. The bindings have no builder for the attribute."""
    loop.attributes["loop_annotation"] = ir.Attribute.parse(f"#llvm.loop_annotation<{hint}>")


def _polled_loops(module: ir.Module) -> Iterator[ir.Operation]:
    """Inner loops come before those that hold them."""
    for function in host_functions(module):
        loops = [step for step in reversed(walk(function)) if step.name == "scf.for"]
        yield from filter(_is_polled, loops)


def _calls_runtime(loop: ir.Operation) -> bool:
    """Such a loop gains nothing from unrolling, and LLVM may print a warning if it is asked to."""
    return any(step.name in _RUNTIME_CALLS for step in walk(loop))


def _is_on_gpu(operation: ir.Operation) -> bool:
    return ON_GPU in operation.attributes if operation.name == "func.func" else _is_on_gpu(operation.parent)


def _poll_of(loop: ir.Operation) -> ir.Operation:
    return blocks(loop)[0].operations[0].operation


def _is_polled(loop: ir.Operation) -> bool:
    return _poll_of(loop).name == "oar.poll"


def _straight_size(operation: ir.Operation) -> float:
    """How many ops are in `operation` once its short loops are unrolled. Any other loop or a call is infinite."""
    size = 0.0
    for step in (step for block in blocks(operation) for step in block.operations):
        name = step.name
        if name in ("scf.while", "func.call"):
            return math.inf
        if name == "scf.for":
            size += math.inf if _is_polled(step) else _unrolled_size(step)
        elif name == "scf.if":
            size += _straight_size(step)
        if (size := size + 1) == math.inf:
            break
    return size


def _unrolled_size(loop: ir.Operation) -> float:
    limits = [constant_of(limit) for limit in list(loop.operands)[:3]]
    if None in limits or (count := len(range(*limits)[: FEW_ITERATIONS + 1])) > FEW_ITERATIONS:
        return math.inf
    size = _straight_size(loop)
    return count * size if max(count, 1) * size <= STRAIGHT_OPS else math.inf


def _limits(loop: ir.Operation) -> list[Lanes]:
    """The start, the stop and the positive step."""
    return [Lanes(limit, INT64) for limit in list(loop.operands)[:3]]


def _peel(loop: ir.Operation, settled: dict[int, ir.Operation]) -> None:
    start, stop, step = _limits(loop)
    has_more = (start < stop) & ((stop - start).bitcast(UINT64) > step.bitcast(UINT64))
    second = select(has_more, start + step, stop).value
    first = loop.clone().operation
    _poll_of(first).erase()
    first.operands[1] = loop.operands[0] = second
    for k, result in enumerate(first.results):
        loop.operands[3 + k] = settled[k].clone().operation.result if k in settled else result
        if k in settled:  # With no iteration at all, it keeps its start.
            loop.results[k].replace_all_uses_with(result)


def _strip_mine(loop: ir.Operation) -> None:
    _poll_of(loop).erase()
    start, stop, step = _limits(loop)
    stride = step * STRIP_ITERATIONS
    strips = scf.ForOp(start.value, stop.value, stride.value, list(loop.operands)[3:])
    for result, replacement in zip(loop.results, strips.results, strict=True):
        result.replace_all_uses_with(replacement)
    with ir.InsertionPoint(strips.body):
        first = Lanes(strips.induction_variable, INT64)
        length = lesser((stop - first).bitcast(UINT64), stride.bitcast(UINT64))
        build(lowered.poll_iterations, (length // step.bitcast(UINT64)).value)
        operands = (first.value, (first + length).value, step.value, *strips.inner_iter_args)
        for position, operand in enumerate(operands):
            loop.operands[position] = operand
        strips.body.append(loop)
        scf.YieldOp(list(loop.results))
