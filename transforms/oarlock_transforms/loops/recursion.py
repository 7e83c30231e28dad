"""The `peel-base-cases` and `unroll-recursion` passes, which make fewer native calls of a recursion.

They only split and copy callees, and mark those that LLVM is to inline. So each call keeps its line for tracebacks.
Their limits count machine instructions, so they come after `expand-scalars`.
"""

from __future__ import annotations

import graphlib
from collections.abc import Container, Mapping

from mlir import ir
from mlir.dialects import func

from oarlock_dialect.regions import blocks, operations, walk
from oarlock_transforms.analysis.call_graph import CallGraph, Group
from oarlock_transforms.functions import INLINE, Kind, body_of, callee_name, calls_in, name_of, new_function
from oarlock_transforms.program.outlining import isolate

PEELED_OPS, UNROLLED_OPS = 250, 1500
"""The most that is copied to each call, and the most that a callee may grow to."""

_LOOPS, _ROUTINES = ("scf.for", "scf.while"), ("oar.foreign", "oar.inner_loop")


def peel_base_cases(module: ir.Module) -> None:
    """Test for a recursive callee's base case before calling it, since most calls of a tree are its leaves.

    The branch that recurses becomes a callee of its own, and what remains around it is inlined.
    """
    for group in CallGraph(module).callers_first:
        names = set(map(name_of, group.functions))
        for function in group.functions if group.is_recursive else ():
            if (
                INLINE not in function.attributes
                and (block := _recursive_branch(function, names)) is not None
            ):
                _outline(block, f"{name_of(function)}.inner", module)
                function.attributes[INLINE] = ir.UnitAttr.get()


def _recursive_branch(function: ir.Operation, names: Container[str]) -> ir.Block | None:
    """The innermost branch that holds all the recursive calls, and leaves little but straight scalar code outside."""
    found, block, everything = None, body_of(function), walk(function)
    while True:
        holders = [step for step in operations(block) if _calls_of(step, names)]
        if len(holders) != 1 or holders[0].name != "scf.if":
            return found
        arms = [arm for arm in blocks(holders[0]) if any(_calls_of(step, names) for step in operations(arm))]
        block = arms[0]
        inside = {inner for step in operations(block) for inner in walk(step)}
        outside = [step for step in everything[1:] if step not in inside]
        if len(arms) > 1 or len(outside) > PEELED_OPS or any(map(_is_long, outside)):
            return found
        found = block


def _is_long(step: ir.Operation) -> bool:
    return step.name in (*_LOOPS, "func.call", *_ROUTINES)


def _runs_kernel(step: ir.Operation, callees: Container[str]) -> bool:
    return step.name in _ROUTINES or (step.name == "func.call" and callee_name(step) not in callees)


def _calls_of(root: ir.Operation, names: Container[str]) -> list[ir.Operation]:
    return [call for call in calls_in(root) if callee_name(call) in names]


def _outline(block: ir.Block, name: str, module: ir.Module) -> None:
    """The new call has no location, as it is no call of the user's."""
    *steps, end = operations(block)
    with ir.Location.unknown():
        callee = new_function(module, name, kind=Kind.CALLEE)
        for step in steps:
            body_of(callee).append(step)
        func.ReturnOp(list(end.operands), ip=ir.InsertionPoint(body_of(callee)))
        call = func.CallOp([x.type for x in end.operands], name, isolate(callee), ip=ir.InsertionPoint(end))
    for position, result in enumerate(call.results):
        end.operands[position] = result


def unroll_recursion(module: ir.Module) -> None:
    """Inline a small recursive group into one of its callees, and then that callee into itself."""
    graph = CallGraph(module)
    for group in (x for x in graph.callers_first if x.is_recursive):
        members = {name_of(function): function for function in group.functions}
        if (found := _head(graph, group)) is None:
            continue
        head, size, calls = found
        for name, function in members.items():
            if name != head:
                function.attributes[INLINE] = ir.UnitAttr.get()
        # Beside a kernel or a routine a call costs nothing, and reports would list each of them twice.
        steps = (step for function in group.functions for step in walk(function))
        if size * (1 + calls) <= UNROLLED_OPS and not any(_runs_kernel(x, graph.callees) for x in steps):
            _add_level(members, head)


def _head(graph: CallGraph, group: Group) -> tuple[str, int, int] | None:
    """A callee that is on every cycle, with its size and its number of recursive calls once the others are inlined."""
    members = {name_of(function): walk(function) for function in group.functions}
    if sum(map(len, members.values())) > UNROLLED_OPS:
        return None
    for head in (name_of(x) for x in group.functions if INLINE not in x.attributes):
        inner = {name: [x for x in graph.called_by[name] if x in members and x != head] for name in members}
        try:
            order = list(graphlib.TopologicalSorter(inner).static_order())
        except graphlib.CycleError:
            continue
        sizes, calls = dict[str, int](), dict[str, int]()
        for name in order:
            sizes[name] = len(members[name]) + sum(sizes[x] for x in inner[name])
            calls[name] = graph.called_by[name].count(head) + sum(calls[x] for x in inner[name])
        if sizes[head] <= UNROLLED_OPS:
            return head, sizes[head], calls[head]
    return None


def _add_level(members: Mapping[str, ir.Operation], head: str) -> None:
    """The head calls into a copy of the group, in which the head's copy calls back."""
    for name, function in members.items():
        copy = function.clone(ir.InsertionPoint(function)).operation
        copy.attributes["sym_name"] = ir.StringAttr.get(f"{name}.unrolled")
        copy.attributes[INLINE] = ir.UnitAttr.get()
        for call in _calls_of(function if name == head else copy, members):
            call.attributes["callee"] = ir.FlatSymbolRefAttr.get(f"{callee_name(call)}.unrolled")
