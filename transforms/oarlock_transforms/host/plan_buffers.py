"""Gives every buffer its lifetime."""

from __future__ import annotations

import dataclasses
from bisect import bisect_left
from collections import Counter
from collections.abc import Container

from mlir import ir

from oarlock_dialect.builder import Instruction, build, decode, definition
from oarlock_dialect.ops import lowered, lowered_heap
from oarlock_dialect.regions import blocks, operations, producer, walk
from oarlock_dialect.types import Buffer, is_buffer, type_of
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, callee_name, host_functions, name_of

STACK_BUFFER_BYTES, STACK_TOTAL_BYTES = 4096, 32768
RECURSIVE_TOTAL_BYTES = 256
"""A stack buffer lasts as long as its function runs, so each level of a recursion would keep its temporaries."""

_BORROWERS = {
    "func.call",
    "oar.load",
    "oar.store",
    "oar.address",
    "oar.foreign",
    "oar.call_address",
    "oar.after_loops",
    "oar.keep_alive",
    "oar.inner_loop",
}
_COLLECTING = ("oar.text_call", "oar.callback", "oar.object_new", "oar.rows_insert")
_UNCOUNTED = (lowered.stack_alloc, lowered.literal, lowered.no_buffer, lowered_heap.box_borrow)


def plan_buffers(module: ir.Module) -> None:
    """Release each buffer after its last use, so that the next allocation gets it back while it is in cache.

    Whoever defines a buffer value owns one count of it, and an `scf` op takes over the counts of the
    values that it carries. A function borrows its arguments. Small buffers of fixed size that stay in
    their block go on the stack. A path that fails releases nothing: the runtime frees all that a call
    still holds when it ends.
    """
    graph = CallGraph(module)
    for function in host_functions(module):
        room = RECURSIVE_TOTAL_BYTES if graph.is_recursive(name_of(function)) else STACK_TOTAL_BYTES
        _move_to_stack(function, graph.callees, room)
        _borrow_from_boxes(function, graph.callees)
        _count_references(body_of(function), owned=[])


def _only_borrows(user: ir.Operation, called: Container[str]) -> bool:
    """Unlike a kernel, a callee may return the buffer or put it in a list."""
    return user.name in _BORROWERS and not (user.name == "func.call" and callee_name(user) in called)


def _move_to_stack(function: ir.Operation, called: Container[str], room: int) -> None:
    for operation in walk(function):
        if definition(operation) is not lowered.alloc:
            continue
        count, buffer = producer(operation.operands[0]), operation.result
        if (
            count is None
            or count.name != "arith.constant"
            or not all(_only_borrows(use.owner.operation, called) for use in buffer.uses)
        ):
            continue
        buffer_type: Buffer = type_of(buffer)
        elements = count.attributes["value"].value
        if (size := elements * buffer_type.dtype.itemsize) <= min(room, STACK_BUFFER_BYTES):
            room -= size
            with ir.InsertionPoint(operation), operation.location:
                buffer.replace_all_uses_with(
                    Instruction(lowered.stack_alloc, [], {"count": elements}).create(buffer.type)
                )
            operation.erase()


def _borrow_from_boxes(function: ir.Operation, called: Container[str]) -> None:
    """A box holds a count of its buffer until a collection frees it, so a use before any needs none of its own."""
    steps = walk(function)
    if not (unboxed := [step for step in steps if step.name == "oar.box_buffer"]):
        return
    positions = {step: position for position, step in enumerate(steps)}
    collecting = [
        position
        for step, position in positions.items()
        if step.name in _COLLECTING or (step.name == "func.call" and callee_name(step) in called)
    ]

    def ends_before_any(operation: ir.Operation) -> bool:
        end = start = positions[operation]
        for use in operation.result.uses:
            user = use.owner.operation
            while user.block != operation.block:
                user = user.parent
            end = max(end, positions[user] + len(walk(user)))
        return bisect_left(collecting, start) == bisect_left(collecting, end)

    # All are chosen first, since an op's hash changes with its operands.
    for operation in list(filter(ends_before_any, unboxed)):
        with ir.InsertionPoint(operation), operation.location:
            borrowing = dataclasses.replace(decode(operation), op=lowered_heap.box_borrow)
            operation.result.replace_all_uses_with(borrowing.create(operation.result.type))
        operation.erase()


def _is_counted(value: ir.Value) -> bool:
    source = producer(value)
    return source is None or definition(source) not in _UNCOUNTED


def _count_references(block: ir.Block, owned: list[ir.Value]) -> Counter[ir.Value]:
    """Returns how often the block uses each buffer from outside it."""
    steps, uses = operations(block), list[Counter[ir.Value]]()
    for step in steps:
        uses.append(Counter(filter(is_buffer, step.operands)))
        for nested in blocks(step):
            uses[-1].update(_count_references(nested, list(filter(is_buffer, nested.arguments))))
    from_outside = Counter[ir.Value]()
    for used in uses:
        from_outside.update(used)
    for value in (*block.arguments, *(result for step in steps for result in step.results)):
        del from_outside[value]
    for position, step in enumerate(steps[:-1]):
        if definition(step) is lowered.stage:  # The callback reads what is staged.
            ending = next(k for k in range(position, len(steps)) if definition(steps[k]) is lowered.callback)
            uses[ending].update(uses[position])
    last_use = {value: position for position, used in enumerate(uses) for value in used}
    held = dict.fromkeys(owned)
    for position, step in enumerate(steps):
        with ir.InsertionPoint(step), step.location:
            for value in [value for value in held if last_use.get(value, -1) < position]:
                build(lowered.release, value)
                del held[value]
            if step.name.startswith("scf.") or step.name == "func.return":
                carried = Counter(value for value in step.operands if is_buffer(value))
                for value, times in carried.items():
                    # The last user takes our count over, unless its blocks also use the value by name.
                    if value in held and last_use[value] == position and uses[position][value] == times:
                        del held[value]
                        times -= 1
                    for _ in range(times):
                        build(lowered.retain, value)
        held |= dict.fromkeys(value for value in step.results if is_buffer(value) and _is_counted(value))
    return from_outside
