"""The places in a module's functions where a statement can go, and the variables that are in scope there."""

import ast
from dataclasses import dataclass, replace

_SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda, ast.comprehension)


@dataclass(frozen=True)
class Place:
    """Just before `block[position]`, or at the end of the block."""

    own: frozenset[str]
    """All of the function's local variables."""
    bound: frozenset[str]
    """Those that surely have a value, with those of the functions around it."""
    block: list | None = None
    position: int = 0
    depth: int = 0
    is_tried: bool = False

    @property
    def statement(self):
        return self.block[min(self.position, len(self.block) - 1)]


def _nodes(node):
    """Those that belong to the scope of `node`."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _nodes(child)


def names(nodes, context=ast.Store):
    found = (x for node in nodes for x in _nodes(node) if isinstance(x, ast.Name))
    return frozenset(x.id for x in found if isinstance(x.ctx, context) and x.id != "started")


def _surely_bound(statement):
    match statement:
        case ast.Assign(targets):
            return names(targets)
        case ast.If(_, body, orelse):
            one, other = (frozenset().union(*map(_surely_bound, block)) for block in (body, orelse))
            return one & other
    return frozenset()


def _in_function(function, outer):
    declarations = (x for s in function.body for x in _nodes(s) if isinstance(x, ast.Global | ast.Nonlocal))
    declared = {name for x in declarations for name in x.names}
    parameters = {x.arg for x in ast.walk(function.args) if isinstance(x, ast.arg)}
    own = (names(function.body) | parameters) - declared
    yield from _in_block(function.body, Place(own, (outer - own) | parameters))


def _in_block(block, place):
    for position, statement in enumerate(block):
        if isinstance(statement, ast.Global | ast.Nonlocal):
            continue
        yield replace(place, block=block, position=position)
        place = replace(place, bound=place.bound - names([statement], ast.Del))
        yield from _inside(statement, replace(place, depth=place.depth + 1))
        place = replace(place, bound=place.bound | (_surely_bound(statement) & place.own))
    if block and not isinstance(block[-1], ast.Return | ast.Raise | ast.Break | ast.Continue):
        yield replace(place, block=block, position=len(block))


def _inside(statement, place):
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        yield from places([statement], place.bound)
        return
    targets = [statement.target] if isinstance(statement, ast.For) else getattr(statement, "items", [])
    is_tried = place.is_tried or isinstance(statement, ast.Try)
    in_body = replace(place, bound=place.bound | (names(targets) & place.own), is_tried=is_tried)
    yield from _in_block(getattr(statement, "body", []), in_body)
    for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield from _in_block(clause.body, place)
    for field in ("orelse", "finalbody"):
        yield from _in_block(getattr(statement, field, []), place)


def places(statements, outer=frozenset()):
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            yield from _in_function(statement, outer)
        elif isinstance(statement, ast.ClassDef):
            yield from places(statement.body, outer)
