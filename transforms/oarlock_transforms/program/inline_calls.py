"""The `inline-calls` and `inline-all-calls` passes.

A call that stays saves compile time, since its callee is compiled once. It stays only where that costs no run time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays, effects, heap, views
from oarlock_dialect.regions import operations, producer, walk
from oarlock_dialect.schema import Effect
from oarlock_dialect.types import PY_BOOL, PY_INT, Array, type_of
from oarlock_transforms.analysis.aliasing import Aliasing
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, callee_name, callees, calls_in, name_of
from oarlock_transforms.program.inlining import inline
from oarlock_transforms.program.promote_references import promote_references
from oarlock_transforms.program.remove_dead_code import remove_dead_code

SMALL_CALLEE = 100
"""A callee with fewer ops is inlined, unless it works on the heap."""

COPIED_HEAP_OPS = 150
"""The most ops that inlining such a callee may add. Its loads and checks take far longer than a call does."""

LONG_LOOP = 64
"""Beside a loop of this many iterations, the cost of a call does not show."""

_LOOPS = ("scf.for", "scf.while")
Calls = list[ir.Operation]


def inline_calls(module: ir.Module) -> None:
    """Inline the calls that would cost run time: to small callees, to array code, and in tight loops."""
    if callees(module):
        _inline_chosen(module, CostModel(module).worth_inlining)


def inline_all_calls(module: ir.Module) -> None:
    """Inline every call but those of recursive callees, as rewrite patterns and the GPU's passes need."""
    if callees(module):
        _inline_chosen(module, lambda calls: calls)


def _inline_chosen(module: ir.Module, choose: Callable[[Calls], Calls]) -> None:
    """Callers go first, so all the places that call a function are known before it is reached."""
    graph = CallGraph(module)
    sites: dict[str, Calls] = {name: [] for name in graph.callees}
    constants: dict[ir.Operation, _Constants] = {}

    def note_calls_in(root: ir.Operation) -> None:
        for call in calls_in(root):
            sites[callee_name(call)].append(call)

    for function in (member for group in graph.callers_first for member in group.functions):
        calls = None if graph.is_recursive(name_of(function)) else sites.get(name_of(function))
        chosen = choose(calls) if calls else []
        for call in chosen:
            caller = next(x for x in _enclosing(call) if x.name == "func.func")
            constants[caller] = constants.get(caller) or _Constants(caller)
            for operation in inline(call, function, keep_lines=True):
                if operation.name == "oar.constant":
                    constants[caller].hoist(operation)
                elif operation.name == "func.call" or len(operation.regions):
                    note_calls_in(operation)
        if calls is not None and len(chosen) == len(calls):
            function.erase()
        else:
            note_calls_in(function)
    if constants:
        # Arrays that were references only to cross a call become tensors, which rewrite patterns can match.
        promote_references(module, disjoint=False)
        remove_dead_code(module)


def _enclosing(operation: ir.Operation) -> Iterator[ir.Operation]:
    while (operation := operation.parent) is not None:
        yield operation


class _Constants:
    """Keeps each of a function's integer constants once and at its start, as the front end does."""

    def __init__(self, function: ir.Operation) -> None:
        self.entry, self.known = body_of(function), dict[tuple[ir.Type, ir.Attribute], ir.Value]()
        for operation in operations(self.entry):
            if operation.name != "oar.constant":
                break
            self.known[operation.result.type, operation.attributes["value"]] = operation.result

    def hoist(self, constant: ir.Operation) -> None:
        if type_of(value := constant.result) not in (PY_BOOL, PY_INT):
            return
        if (earlier := self.known.setdefault((value.type, constant.attributes["value"]), value)) != value:
            value.replace_all_uses_with(earlier)
            constant.erase()
        elif (first := self.entry.operations[0].operation) != constant:
            constant.move_before(first)


@dataclass
class _Profile:
    """Of a callee, together with all that it calls."""

    size: int = 0
    has_array_code: bool = False
    """Outside its loops, where a kernel could fuse with the caller's or be merged with a duplicate."""
    has_long_loop: bool = False
    uses_heap: bool = False


class CostModel:
    def __init__(self, module: ir.Module) -> None:
        self.module, self.graph = module, CallGraph(module)
        self.callees = self.graph.callees
        self.profiles: dict[str, _Profile] = {}

    def worth_inlining(self, calls: Calls) -> Calls:
        """Of all the calls of one callee."""
        profile = self._profile(name := callee_name(calls[0]))
        is_heap_code = profile.uses_heap and not profile.has_array_code
        if is_heap_code and profile.size * (len(calls) - 1) > COPIED_HEAP_OPS:
            return []
        if profile.size < SMALL_CALLEE or profile.has_array_code:
            return calls
        staying = [
            call
            for call in calls
            if profile.has_long_loop or not any(x.name in _LOOPS for x in _enclosing(call))
            if all(map(_is_in_memory, call.operands))
        ]
        if len(staying) > 1:
            staying = self._without_aliased_operands(staying, self.callees[name])
        kept = set(staying) if len(staying) > 1 else set()
        return [call for call in calls if call not in kept]

    def _without_aliased_operands(self, calls: Calls, callee: ir.Operation) -> Calls:
        """One call whose operands may overlap would make the callee allow for that in all of them."""
        aliasing = Aliasing(self.module)
        if not (writes := aliasing.summary(callee).writes):
            return calls
        callers = {call: next(x for x in _enclosing(call) if x.name == "func.func") for call in calls}
        classes = {caller: aliasing.classes(caller) for caller in set(callers.values())}

        def is_disjoint(call: ir.Operation) -> bool:
            given = [classes[callers[call]].get(operand) for operand in call.operands]
            return all(given.count(given[position]) == 1 for position in writes)

        return list(filter(is_disjoint, calls))

    def _profile(self, name: str) -> _Profile:
        if self.graph.is_recursive(name):
            return _Profile(1)
        if name not in self.profiles:
            profile = self.profiles[name] = _Profile()
            for operation in walk(self.callees[name])[1:]:
                inner = (
                    self._profile(callee_name(operation)) if operation.name == "func.call" else _Profile(1)
                )
                profile.size += inner.size
                profile.uses_heap |= inner.uses_heap or isinstance(definition(operation), heap.HeapOp)
                profile.has_long_loop |= inner.has_long_loop or _is_long_loop(operation)
                if not profile.has_array_code and (inner.has_array_code or _computes_on_arrays(operation)):
                    profile.has_array_code = not any(x.name in _LOOPS for x in _enclosing(operation))
        return self.profiles[name]


def _is_array(value: ir.Value) -> bool:
    return isinstance(type_ := type_of(value), Array) and bool(type_.shape)


def _computes_on_arrays(operation: ir.Operation) -> bool:
    op = definition(operation)
    if op is None or isinstance(op, views.View) or op in (arrays.dim, arrays.is_packed):
        return False
    return (op.effect is Effect.PURE or op is effects.write) and any(map(_is_array, operation.operands))


def _is_in_memory(operand: ir.Value) -> bool:
    """If not, the operand is an expression that the callee's kernels or rewrite patterns could absorb."""
    if not _is_array(operand) or (source := producer(operand)) is None:
        return True
    return type_of(operand).ref or definition(source) in (None, effects.read)


def _is_long_loop(operation: ir.Operation) -> bool:
    """One of unknown length is taken to be long."""
    if operation.name != "scf.for":
        return operation.name == "scf.while"
    bounds = [producer(bound) for bound in list(operation.operands)[:3]]
    known = [int(decode(x).attributes["value"]) for x in bounds if x is not None and x.name == "oar.constant"]
    return len(known) < 3 or known[1] - known[0] >= LONG_LOOP * known[2]
