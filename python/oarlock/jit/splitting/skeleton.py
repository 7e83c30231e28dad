"""Writes a function's skeleton: its own code, with a way into each piece and a way back.

The skeleton has the function's name, file and lines, and runs in one frame, so tracebacks, handlers and warnings
are the function's own. Python has no jump, so a piece's exit number is kept in a variable, and statements are
passed over until it is reached. Each addition is behind a gate, an attribute of the object in `HOOKS`, so that it
can be switched off while the skeleton runs.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import copy
import functools
import operator
import types
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.jit.splitting.extents import can_enter
from oarlock.jit.splitting.outline import Block, Outline, Statement, with_suites
from oarlock.jit.splitting.pieces import CURSOR_PARTS, FIRST_OUTPUT, RETURNED, Interface, rest_of

HOOKS = "_oarlock"
_AT, _CELLS, _RESULT, _ITEM, _BEGAN = (f"_oarlock_{x}" for x in ("at", "cells", "result", "item", "began"))
_PIECE = "_oarlock_piece"
_FUTURE_FLAGS = functools.reduce(
    operator.or_, (getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))
)
_PLACED = (ast.stmt, ast.expr, ast.arg, ast.excepthandler, ast.keyword)
_SCOPES = (ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_HEADERS: dict[type, str] = {ast.If: "test", ast.While: "test", ast.For: "iter", ast.Match: "subject"}


@dataclass(frozen=True)
class Additions:
    """What the skeleton has that the function lacks."""

    runs: Mapping[Statement, Interface]
    loops: Mapping[Statement, Interface]
    timed: Collection[Statement]
    hooked: Mapping[ast.Call, int]
    """The calls whose callee may be replaced by its own skeleton, each with its number."""
    recursive: Collection[ast.Call]
    """The calls of the decorated function itself, by a plain name."""


def calls_in(statement: Statement) -> list[ast.Call]:
    """Those of its own, and not of the statements or the functions in it."""
    nodes: list[Any] = _evaluated(statement.syntax)
    for node in nodes:
        nodes += () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)
    return [node for node in nodes if isinstance(node, ast.Call)]


def _evaluated(node: Any) -> list[Any]:
    """The parts of a statement that can be timed."""
    if isinstance(node, ast.With):
        return [item.context_expr for item in node.items]
    if type(node) in _HEADERS:
        return [getattr(node, _HEADERS[type(node)])]
    return [node] if is_simple(node) else []


def can_be_timed(statement: Statement) -> bool:
    return bool(_evaluated(statement.syntax))


def is_simple(node: Any) -> bool:
    kinds = (
        ast.Assign
        | ast.AugAssign
        | ast.AnnAssign
        | ast.Expr
        | ast.Return
        | ast.Delete
        | ast.Assert
        | ast.Raise
    )
    return isinstance(node, kinds | ast.Import | ast.ImportFrom)


def compiled(outline: Outline, additions: Additions) -> types.CodeType:
    """Its free variables are the function's, and `HOOKS`."""
    code, definition = outline.code, outline.definition
    writer = _Writer(outline, additions)
    body = writer.block(outline.body, False)
    start = outline.body.statements[0].syntax
    if additions.runs or additions.loops or additions.timed or additions.hooked:
        text = f"{_AT} = 0\ntry:\n BODY\nfinally:\n if {HOOKS}.is_stale: {HOOKS}.refresh()"
        body = _quoted(text, start, BODY=body)
    cells = "".join(
        f"{name} = (lambda: ({', '.join(names)},)).__closure__\n" for names, name in writer.cells.items()
    )
    free = ", ".join([HOOKS, *code.co_freevars])
    body = [*_quoted(f"{cells}if 0: lambda: ({free})", start), *body]
    function = _quoted(f"def _oarlock_skeleton{definition.signature}:\n BODY", definition.node, BODY=body)
    function[0].lineno = code.co_firstlineno
    if definition.class_name:  # This mangles private names as they were.
        function = _quoted(f"class {definition.class_name}:\n BODY", definition.node, BODY=function)
    # The class's name may be a global that the function reads.
    declared = f" global {definition.class_name}\n" * (definition.class_name not in ("", *code.co_freevars))
    module = ast.Module(_quoted(f"def outer({free}):\n{declared} BODY", definition.node, BODY=function), [])
    with _syntax_warnings_ignored():
        found = compile(module, code.co_filename, "exec", code.co_flags & _FUTURE_FLAGS, dont_inherit=True)
    while found.co_name != "_oarlock_skeleton":
        found = next(x for x in found.co_consts if isinstance(x, types.CodeType))
    return _requalified(found, found.co_qualname, code.co_qualname).replace(co_name=code.co_name)


@contextlib.contextmanager
def _syntax_warnings_ignored() -> Iterator[None]:
    """The import has given them already. `catch_warnings` would make Python forget which others it has shown."""
    filters: Any = warnings.filters
    filters.insert(0, ignoring := ("ignore", None, SyntaxWarning, None, 0))
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # Another thread may have reset the filters.
            filters.remove(ignoring)


def _requalified(code: types.CodeType, old: str, new: str) -> types.CodeType:
    """A class's qualified name is one of the constants of its body."""

    def renamed(item: Any) -> Any:
        if isinstance(item, types.CodeType):
            return _requalified(item, old, new)
        return new + item.removeprefix(old) if isinstance(item, str) and item.startswith(old) else item

    return code.replace(co_qualname=renamed(code.co_qualname), co_consts=tuple(map(renamed, code.co_consts)))


class _Writer:
    def __init__(self, outline: Outline, additions: Additions) -> None:
        self._outline, self._additions = outline, additions
        self.cells: dict[tuple[str, ...], str] = {}
        """The variable that holds each tuple of cells that a piece takes."""

    def block(self, block: Block, may_jump: bool) -> list[Any]:
        """With `may_jump`, the block may be entered on the way to some later statement."""
        nodes: list[Any] = []
        for statement in block.statements:
            at, interface = statement.syntax, self._additions.runs.get(statement)
            own = self._statement(statement, may_jump or interface is not None)
            if may_jump or interface:
                arrive = f"if {_AT} == {statement.number}: " * bool(statement.blocks) + f"{_AT} = 0"
                own = _quoted(f"if {_AT} <= {statement.last}:\n {arrive}\n BODY", at, BODY=own)
            if interface:
                own = [*_quoted(f"if {_gate(interface)}:\n BODY", at, BODY=self._piece(interface)), *own]
            nodes += own
            may_jump = may_jump or interface is not None
        if may_jump:
            nodes += _quoted(f"if {_AT} == {block.end}: {_AT} = 0", block.statements[-1].syntax)
        return nodes

    def _statement(self, statement: Statement, may_jump: bool) -> list[Any]:
        node, resumed = statement.syntax, self._additions.loops.get(statement)
        if not statement.blocks:
            return self._simple(statement)
        enters = [may_jump and isinstance(node, ast.If)] * len(statement.blocks)
        is_entered = may_jump and statement.is_loop and can_enter(statement, self._outline)
        is_entered = is_entered and any(x in self._additions.loops for x in statement.enclosing())
        enters[0] |= is_entered or resumed is not None
        node = with_suites(node, map(self.block, statement.blocks, enters))
        if resumed:
            is_for = isinstance(node, ast.For)
            return (
                self._for(statement, node, resumed, is_entered)
                if is_for
                else self._while(statement, node, resumed)
            )
        if isinstance(node, ast.With):
            node.items = [
                ast.withitem(self._watched(statement, x.context_expr), x.optional_vars) for x in node.items
            ]
        elif header := _HEADERS.get(type(node)):
            setattr(node, header, self._watched(statement, getattr(node, header)))
        if is_entered and isinstance(node, ast.For):
            node.iter = _entered(statement, node.iter)
        elif is_entered or (may_jump and isinstance(node, ast.If)):
            node.test = _expression(
                f"{_AT} <= {statement.blocks[0].end} if {_AT} else TEST", node, TEST=node.test
            )
        return [node]

    def _for(self, statement: Statement, node: ast.For, interface: Interface, is_entered: bool) -> list[Any]:
        number, cursor = statement.number, f"_oarlock_cursor_{statement.number}"
        described, plain = (self._watched(statement, node.iter, describes) for describes in (True, False))
        if is_entered:
            described, plain = _entered(statement, described), _entered(statement, plain)
        text = f"({cursor} := {HOOKS}.open_{number}(DESCRIBED))[0] if {HOOKS}.loop_{number} is not None else PLAIN"
        node.iter = _expression(text, node.iter, DESCRIBED=described, PLAIN=plain)
        gate = f"{cursor} and {_gate(interface)}"
        node.body = [*_quoted(f"if {gate}:\n BODY", node, BODY=self._piece(interface)), *node.body]
        # Only the loop may hold its iterator, which a `break` must finalise.
        text = f"{cursor} = None\ntry:\n LOOP\nfinally:\n {cursor} = None"
        node.iter = _expression(
            f"(ITEMS, {cursor} := {cursor} and {cursor}[1])[0]", node.iter, ITEMS=node.iter
        )
        return _quoted(text, node, LOOP=[node])

    def _while(self, statement: Statement, node: ast.While, interface: Interface) -> list[Any]:
        number, ended = statement.number, f"_oarlock_ended_{statement.number}"
        text = f"""
{ended} = False
while True:
 if {_gate(interface)}:
  PIECE
 if {_AT} == {number} or not ({_AT} or TEST):
  {_AT}, {ended} = 0, True
  break
 BODY
if {ended}:
 ELSE"""
        test, otherwise = self._watched(statement, node.test), node.orelse or _quoted("pass", node)
        return _quoted(text, node, PIECE=self._piece(interface), TEST=test, BODY=node.body, ELSE=otherwise)

    def _piece(self, interface: Interface) -> list[Any]:
        """Call the piece. Unless it declines, take its outputs, and note where to go on."""
        number, cursor = interface.first.number, f"_oarlock_cursor_{interface.first.number}"
        held = {name: f"_oarlock_maybe_{name}" for name in sorted(interface.may_be_unbound)}
        arguments = [held.get(name, name) for name in interface.inputs]
        if interface.cells:
            arguments.append(self.cells.setdefault(interface.cells, f"{_CELLS}_{len(self.cells)}"))
        arguments += [f"{cursor}.{part}" for part in CURSOR_PARTS if interface.has_cursor]
        given = "".join(f"{x}, " for x in arguments)
        # Python looks for signals after a call, and a Ctrl-C there would lose the outputs. It does not after this.
        call = f"{_RESULT}, = {HOOKS}.starmap({_PIECE}, (({given}),))"
        lines = [f"try: {kept} = {name}\nexcept: {kept} = {HOOKS}.absent" for name, kept in held.items()]
        lines += [f"try: {call if interface.is_guarded else f'{_RESULT} = {_PIECE}({given})'}"]
        lines += [f"except:\n {HOOKS}.trim()\n raise", *(f"{kept} = None" for kept in held.values())]
        lines += [f"if {_RESULT} is not None:"]
        for position, name in enumerate(interface.outputs, FIRST_OUTPUT):
            lines += [f" if ({_ITEM} := {_RESULT}[{position}]) is not {HOOKS}.unchanged:"]
            lines += [f"  {name} = {_ITEM}\n  if {_ITEM} is {HOOKS}.absent: del {name}"]
        if interface.is_loop:
            lines += [
                f" {f'{cursor}.moved_to' if interface.has_cursor else f'{HOOKS}.tally_{number}'}({_RESULT}[1])"
            ]
        statements = [interface.first] if interface.is_loop else interface.first.run
        if any(isinstance(x.syntax, ast.Return) for statement in statements for x in statement.family):
            lines += [f" if {_RESULT}[0] == {RETURNED}: return {_RESULT}[2]"]
        if interface.is_guarded:
            lines += [
                f" if {_RESULT}[0] < 0:\n  try: raise {_RESULT}[2]\n  except:\n   {HOOKS}.trim()\n   raise"
            ]
        lines += [f" {_AT} = {_RESULT}[0]\n {_RESULT} = {_ITEM} = None"]
        return _quoted("\n".join(lines), interface.first.syntax)

    def _is_watched(self, statement: Statement) -> bool:
        return statement in self._additions.timed or any(
            x in self._additions.hooked for x in calls_in(statement)
        )

    def _simple(self, statement: Statement) -> list[Any]:
        node, number = statement.syntax, statement.number
        plain = [self._with_calls(node, hooks=False)] if is_simple(node) else [node]
        if not self._is_watched(statement):
            return plain
        watched = [self._with_calls(node, hooks=True)]
        if statement in self._additions.timed:
            text = f"{_BEGAN} = {HOOKS}.clock()\ntry:\n BODY\nfinally:\n {HOOKS}.time_{number}({_BEGAN})"
            watched = _quoted(text, node, BODY=watched)
        return _quoted(
            f"if {HOOKS}.watch_{number}:\n WATCHED\nelse:\n PLAIN", node, WATCHED=watched, PLAIN=plain
        )

    def _watched(self, statement: Statement, node: Any, describes: bool = False) -> Any:
        """An expression in the header of a compound statement."""
        plain, number = self._with_calls(node, False, describes), statement.number
        if not self._is_watched(statement):
            return plain
        watched = self._with_calls(node, True, describes)
        if statement in self._additions.timed:
            # A test's truth is taken here, or else that of an operand of `and` would be taken twice.
            value = (
                "True if VALUE else False" if isinstance(statement.syntax, ast.If | ast.While) else "VALUE"
            )
            watched = _expression(f"{HOOKS}.time_{number}({HOOKS}.clock(), {value})", node, VALUE=watched)
        return _expression(
            f"WATCHED if {HOOKS}.watch_{number} else PLAIN", node, WATCHED=watched, PLAIN=plain
        )

    def _with_calls(self, node: Any, hooks: bool, describes: bool = False) -> Any:
        """`node`, with its callees passed through their hooks. With `describes`, see `sequences.combined`."""
        if isinstance(node, list):
            return [self._with_calls(item, hooks) for item in node]
        if (
            not isinstance(node, ast.AST)
            or isinstance(node, (*_SCOPES, ast.Name, ast.Constant))
            or not node._fields
        ):
            return node
        made: Any = copy.copy(node)
        for name, part in ast.iter_fields(node):
            setattr(made, name, self._with_calls(part, hooks))
        if not isinstance(node, ast.Call):
            return made
        if describes and getattr(node.func, "id", None) in ("enumerate", "zip"):
            made.args = [node.func, *(self._with_calls(x, hooks, True) for x in node.args)]
            made.func = _expression(f"{HOOKS}.combined", node.func)
        elif node in self._additions.recursive:
            made.func = _expression(
                f"{HOOKS}.itself if NAME is {HOOKS}.decorated else NAME", node.func, NAME=node.func
            )
        elif hooks and node in self._additions.hooked:
            made.func = _expression(
                f"{HOOKS}.call_{self._additions.hooked[node]}(CALLEE)", node.func, CALLEE=made.func
            )
        return made


def _gate(interface: Interface) -> str:
    return f"not {_AT} and ({_PIECE} := {HOOKS}.{gate_of(interface)}) is not None"


def gate_of(interface: Interface) -> str:
    """The attribute that holds a piece's entry, or `None`."""
    return f"{'loop' if interface.is_loop else 'run'}_{interface.first.number}"


def _entered(loop: Statement, iterable: Any) -> Any:
    """A loop that is entered in the middle goes on with the iteration that the piece had got to."""
    return _expression(f"{HOOKS}.range(*{rest_of(loop)}) if {_AT} else ITEMS", iterable, ITEMS=iterable)


def _expression(text: str, place: Any, **parts: Any) -> Any:
    return _quoted(text, place, **parts)[0].value


def _quoted(text: str, place: Any, **parts: Any) -> list[Any]:
    """The statements of `text`, on the first line of `place`. A name among `parts` stands for that part."""
    line, column = place.lineno, place.col_offset
    end = place.end_col_offset if place.end_lineno == line else column

    def filled(node: Any) -> Any:
        if type(node) is ast.Name and node.id in parts:
            return parts[node.id]
        if isinstance(node, _PLACED):
            node.lineno, node.end_lineno, node.col_offset, node.end_col_offset = line, line, column, end
        for name in node._fields:
            if isinstance(part := getattr(node, name), list):
                setattr(node, name, spliced(part))
            elif isinstance(part, ast.AST):
                setattr(node, name, filled(part))
        return node

    def spliced(items: Sequence[Any]) -> list[Any]:
        made = []
        for item in items:
            if type(item) is ast.Expr and isinstance(block := parts.get(getattr(item.value, "id", "")), list):
                made += block
            else:
                made.append(filled(item) if isinstance(item, ast.AST) else item)
        return made

    return spliced(ast.parse(text).body)
