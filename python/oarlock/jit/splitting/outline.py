"""A function's statements, numbered in order, and what each run of them needs and changes."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import re
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gast

from oarlock.frontend.syntax.liveness import Liveness, Names, assigned_names, own_nodes
from oarlock.frontend.syntax.tree import Definition

LONGEST_RUN = 32
"""Each statement may begin a piece, and the skeleton names each piece's variables. This keeps its size linear."""

_FRAME_READERS = frozenset("locals eval exec breakpoint".split())
_FRAME_ATTRIBUTES = frozenset("_getframe currentframe f_locals set_trace".split())
_READ_BY_NAME = frozenset(["query", "eval", "evaluate"])
"""pandas and numexpr look the names in an expression up in their caller's frame."""
_CONSUMERS = frozenset("all any dict frozenset list max min set sorted sum tuple".split())
"""The builtins that keep no generator or `key` function that they are given."""
_DELAYED = (
    gast.FunctionDef
    | gast.AsyncFunctionDef
    | gast.Lambda
    | gast.ClassDef
    | gast.GeneratorExp
    | gast.TypeAlias
)
_KINDS_WITH_SUITES = frozenset("If For While With Try Match".split())


def suites_of(node: Any) -> list[list[Any]]:
    """The lists of statements in a statement of `ast` or of `gast`, in order. Definitions have none of ours."""
    if type(node).__name__ not in _KINDS_WITH_SUITES:
        return []
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    own = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    return [suite for suite in (own[0], *(clause.body for clause in clauses), *own[1:]) if suite]


def with_suites(node: Any, suites: Iterable[list[Any]]) -> Any:
    """A copy of `node` that has other statements in it."""
    given, made = iter(suites), copy.copy(node)
    for name in ("body", "handlers", "cases", "orelse", "finalbody"):
        if held := getattr(node, name, None):
            is_clauses = name in ("handlers", "cases")
            setattr(made, name, [_with_body(x, next(given)) for x in held] if is_clauses else next(given))
    return made


def _with_body(clause: Any, body: list[Any]) -> Any:
    made = copy.copy(clause)
    made.body = body
    return made


@dataclass(eq=False)
class Block:
    statements: list[Statement] = field(default_factory=list)
    end: int = 0
    """The number of the point after its last statement."""


@dataclass(eq=False)
class Statement:
    node: Any
    """In `gast`, for the front end."""
    syntax: Any
    """In `ast`, for the interpreter."""
    number: int
    block: Block
    parent: Statement | None
    bound: Names
    """The variables that certainly have a value before it."""
    blocks: list[Block] = field(default_factory=list)

    @property
    def last(self) -> int:
        return self.blocks[-1].end if self.blocks else self.number

    @property
    def is_loop(self) -> bool:
        return isinstance(self.node, gast.For | gast.While)

    @functools.cached_property
    def family(self) -> list[Statement]:
        """It and all the statements in it."""
        return [self, *(x for block in self.blocks for inner in block.statements for x in inner.family)]

    @functools.cached_property
    def header(self) -> list[Any]:
        """Its nodes, less those of the statements in it."""
        return own_nodes(with_suites(self.node, ([] for _ in self.blocks)) if self.blocks else self.node)

    @functools.cached_property
    def mentioned(self) -> Names:
        own = {x.id for root in self.header for x in _names_at(root)}
        return frozenset(own).union(*(x.mentioned for block in self.blocks for x in block.statements))

    @functools.cached_property
    def assigned(self) -> Names:
        own = assigned_names(self.header)
        return frozenset(own).union(*(x.assigned for block in self.blocks for x in block.statements))

    @functools.cached_property
    def run(self) -> list[Statement]:
        """It and those after it that one piece may hold."""
        position = self.block.statements.index(self)
        return self.block.statements[position : position + LONGEST_RUN]

    @property
    def lines(self) -> tuple[int, int]:
        """Its first and last, less those of the statements in it."""
        return self.node.lineno, self.node.lineno if self.blocks else self.node.end_lineno

    @property
    def following(self) -> Statement | None:
        return self.run[1] if self.run[1:] else None

    def enclosing(self) -> Iterator[Statement]:
        """Innermost first."""
        if self.parent is not None:
            yield self.parent
            yield from self.parent.enclosing()

    @functools.cached_property
    def loop(self) -> Statement | None:
        """The one that a `break` here would leave."""
        return next((x for x in self.enclosing() if x.is_loop and self.number < x.blocks[0].end), None)


def _names_at(node: Any) -> Iterable[Any]:
    """`own_nodes` does not enter a function, but a closure needs its variables."""
    if isinstance(node, gast.FunctionDef | gast.AsyncFunctionDef | gast.Lambda):
        return (x for x in gast.walk(node) if isinstance(x, gast.Name))
    return [node] if isinstance(node, gast.Name) else ()


_SHOWING_ORDER = frozenset(
    "as_strided ascontiguousarray asfortranarray ctypes flags nditer ravel reshape strides view".split()
)


class Outline:
    def __init__(self, definition: Definition, code: types.CodeType, namespace: Mapping[str, Any]) -> None:
        self.definition, self.code = definition, code
        nodes = own_nodes(*definition.body)
        variables = frozenset(definition.locals) & {*code.co_varnames, *code.co_cellvars}
        self._hiding_builtins = {*namespace, *definition.locals, *code.co_freevars} & {*vars(builtins)}
        consumers = _CONSUMERS - self._hiding_builtins
        self.shared = frozenset(code.co_freevars) | (_in_closures(nodes, consumers) & {*code.co_cellvars})
        """The variables that other functions can reach, which stay in their cells."""
        self.private = variables - self.shared
        self.liveness = Liveness(definition.body, nodes, self.shared)
        self.always_live = self.private & _named_in_text(nodes, self.private)
        self.shows_its_frame = any(map(_shows_frame, nodes))
        """Whether it may list its own variables, and so would see the skeleton's."""
        self.shows_order = any(getattr(x, "attr", getattr(x, "id", None)) in _SHOWING_ORDER for x in nodes)
        """Whether it may tell in what order an array lies in memory."""
        self.has_mangled_names = any(definition.mangled(x.id) != x.id for x in _all_names(definition.node))
        self._deleted = _deleted_names(nodes)
        self.statements: list[Statement] = []
        self._count = 0
        syntax = [gast.gast_to_ast(node) for node in definition.body]
        parameters = frozenset(definition.signature.parameters)
        self.body = self._block(definition.body, syntax, None, parameters)[0]

    def _block(
        self, nodes: Sequence[Any], syntax: Sequence[ast.stmt], parent: Statement | None, bound: Names
    ) -> tuple[Block, Names]:
        block = Block()
        for node, twin in zip(nodes, syntax, strict=True):
            self._count += 1
            block.statements.append(
                made := Statement(node, twin, self._count, block, parent, bound - self._deleted)
            )
            self.statements.append(made)
            ends = []
            for position, suites in enumerate(zip(suites_of(node), suites_of(twin), strict=True)):
                inner, end = self._block(
                    *suites, made, bound | _bound_by_header(node) if position == 0 else bound
                )
                made.blocks.append(inner)
                ends.append(end)
            if isinstance(node, gast.If) and node.orelse:
                bound = ends[0] & ends[1]
            elif isinstance(node, gast.Assign):
                bound |= _plain_targets(*node.targets)
        self._count += 1
        block.end = self._count
        return block, bound

    def is_builtin(self, name: str) -> bool:
        return name not in self._hiding_builtins

    def statement_at(self, line: int, column: int) -> Statement | None:
        """The innermost one."""

        def holds(node: Any) -> bool:
            return (node.lineno, node.col_offset) <= (line, column) < (node.end_lineno, node.end_col_offset)

        return next((x for x in reversed(self.statements) if holds(x.node)), None)


def _all_names(node: Any) -> Iterator[Any]:
    return (x for x in gast.walk(node) if isinstance(x, gast.Name))


def _in_closures(nodes: Sequence[Any], consumers: Names) -> Names:
    """The names in the code that may run after the statement which holds it has ended."""
    calls = [x for x in nodes if isinstance(x, gast.Call) and getattr(x.func, "id", None) in consumers]
    used_up = {x.args[0] for x in calls if len(x.args) == 1 and isinstance(x.args[0], gast.GeneratorExp)}
    used_up |= {x.value for call in calls for x in call.keywords if x.arg == "key" and call.func.id != "dict"}
    closures = [x for x in nodes if isinstance(x, _DELAYED) and x not in used_up]
    inside = [x for closure in closures for x in gast.walk(closure)]
    declared = [name for x in inside if isinstance(x, gast.Nonlocal) for name in x.names]
    return frozenset([*declared, *(x.id for x in inside if isinstance(x, gast.Name))])


def _plain_targets(*targets: Any) -> Names:
    found = set()
    for target in targets:
        if isinstance(target, gast.Name):
            found.add(target.id)
        elif isinstance(target, gast.Tuple | gast.List):
            found |= _plain_targets(*target.elts)
    return frozenset(found)


def _bound_by_header(node: Any) -> Names:
    if isinstance(node, gast.With):
        return _plain_targets(*(item.optional_vars for item in node.items))
    return _plain_targets(node.target) if isinstance(node, gast.For) else frozenset()


def _deleted_names(nodes: Sequence[Any]) -> Names:
    caught = [x.name for x in nodes if isinstance(x, gast.ExceptHandler) and x.name]
    return frozenset(
        x.id for x in nodes if isinstance(x, gast.Name) and (isinstance(x.ctx, gast.Del) or x in caught)
    )


def _named_in_text(nodes: Sequence[Any], variables: Names) -> Names:
    """The variables that a library may fetch from the frame, as `frame.query("a > @limit")` does."""
    if any(isinstance(x, gast.Attribute) and x.attr in _READ_BY_NAME for x in nodes):
        return variables
    calls = [x for x in nodes if isinstance(x, gast.Call)]
    given = [x for call in calls for x in (*call.args, *(keyword.value for keyword in call.keywords))]
    texts = [x.value for x in given if isinstance(x, gast.Constant) and isinstance(x.value, str)]
    return frozenset(re.findall(r"\w+", " ".join(texts)))


def _shows_frame(node: Any) -> bool:
    match node:
        case gast.Name(id=name, ctx=gast.Load()):
            return name in _FRAME_READERS
        case gast.Attribute(attr=name):
            return name in _FRAME_ATTRIBUTES
        case gast.Call(func=gast.Name(id=name), args=[]):
            return name in ("vars", "dir", *_FRAME_ATTRIBUTES)
    return False
