"""The `remove-heap-checks` pass."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.regions import blocks, operations, walk
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, callee_name, host_functions
from oarlock_transforms.kernel_ir.scalars import constant_of
from oarlock_transforms.native.core.heap_objects import LENGTH_AT, VECTOR, kind_in


def remove_heap_checks(module: ir.Module) -> None:
    """Drop each check of a layout or of a row that an earlier op has already made certain.

    A layout never changes. A row stays until rows are removed from some vector of its layout.
    """
    functions = host_functions(module)
    if users := [f for f in functions if any(x.name == "oar.object_expect" for x in walk(f))]:
        removals = _Removals(module)
        for function in users:
            _simplify(body_of(function), _Facts(), removals)


def _code(operation: ir.Operation) -> int:
    return int(operation.attributes["code"].value)


class _Removals:
    def __init__(self, module: ir.Module) -> None:
        graph = CallGraph(module)
        own = {
            callee: {_code(x) for x in walk(callee) if x.name == "oar.rows_remove"}
            for callee in graph.callees.values()
        }
        self._by_callee = {
            name: own[callee].union(*(own[x] for x in graph.reached_from(callee)))
            for name, callee in graph.callees.items()
        }

    def within(self, root: ir.Operation) -> set[int]:
        """The layouts of the vectors that `root` may shorten."""
        codes = set[int]()
        for operation in walk(root):
            if operation.name == "oar.rows_remove":
                codes.add(_code(operation))
            elif operation.name == "func.call":
                codes.update(self._by_callee.get(callee_name(operation), ()))
        return codes


class _Facts:
    """What holds at one point of a function."""

    def __init__(self, outer: _Facts | None = None) -> None:
        self.layouts: set[tuple[ir.Value, int]] = set(outer.layouts if outer else ())
        self.lengths: dict[ir.Value, tuple[ir.Value, int]] = dict(outer.lengths if outer else {})
        """For a length that was loaded, the vector that still has at least so many rows, and its layout."""
        self.rows: dict[tuple[ir.Value, ir.Value], int] = dict(outer.rows if outer else {})
        """For a vector and a position at which it has a row, its layout."""

    def forget_rows(self, codes: set[int]) -> None:
        if codes:
            self.lengths = {key: found for key, found in self.lengths.items() if found[1] not in codes}
            self.rows = {key: code for key, code in self.rows.items() if code not in codes}

    def note_below(self, position: ir.Value, length: ir.Value) -> None:
        if found := self.lengths.get(length):
            self.rows[found[0], position] = found[1]


def _simplify(block: ir.Block, facts: _Facts, removals: _Removals) -> None:
    for step in operations(block):
        if (name := step.name) in ("scf.if", "scf.for", "scf.while"):
            _simplify_inside(step, facts, removals)
        elif name in ("oar.rows_remove", "func.call"):
            facts.forget_rows(removals.within(step))
        elif _is_certain(step, facts):
            for result in step.results:
                result.replace_all_uses_with(step.operands[0])
            step.erase()


def _simplify_inside(control: ir.Operation, facts: _Facts, removals: _Removals) -> None:
    shortened, before = removals.within(control), _Facts(facts)
    facts.forget_rows(shortened)
    for block in blocks(control):
        inside = _Facts(before if control.name == "scf.if" else facts)
        if (
            control.name == "scf.for"
            and (start := constant_of(control.operands[0])) is not None
            and start >= 0
        ):
            inside.note_below(block.arguments[0], control.operands[1])
        _simplify(block, inside, removals)


def _is_certain(step: ir.Operation, facts: _Facts) -> bool:
    """Whether `step` is a check that cannot fail. If not, `facts` learns what holds after it."""
    match step.name, step.operands:
        case "oar.object_new", _:
            facts.layouts.add((step.result, _code(step)))
        case "oar.object_expect", operands:
            if (layout := (operands[0], _code(step))) in facts.layouts:
                return True
            facts.layouts.add(layout)
        case "oar.object_load", operands:
            if kind_in(_code(step)) == VECTOR and step.attributes["offset"].value == LENGTH_AT:
                facts.lengths[step.result] = operands[0], _code(step)
        case "oar.check_index", operands if found := facts.lengths.get(operands[1]):
            if (found[0], operands[0]) in facts.rows:
                return True
            facts.note_below(step.result, operands[1])
        case "oar.row_check", operands:
            if (row := (operands[0], operands[1])) in facts.rows:
                return True
            facts.rows[row] = _code(step)
        case "oar.rows_insert", operands if (constant_of(operands[2]) or 0) > 0:
            facts.rows[operands[0], operands[1]] = _code(step)
    return False
