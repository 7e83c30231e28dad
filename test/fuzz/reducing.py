"""Shrinks a case for as long as it keeps its verdict."""

import ast
import copy
import itertools
from dataclasses import replace


def _edits(function):
    """Each edit is a node's number, a field of it, and that field's new value. The bolder come first."""
    nodes = list(enumerate(ast.walk(function)))
    for number, node in nodes:
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                for position, statement in reversed(list(enumerate(block))):
                    for kept in (
                        [],
                        getattr(statement, "body", None),
                        getattr(statement, "orelse", None) or None,
                    ):
                        if kept is not None and (new := block[:position] + kept + block[position + 1 :]):
                            yield number, field, new
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            yield from ((number, "value", item) for item in node.value.elts)
    for number, node in nodes:
        for field, child in ast.iter_fields(node):
            if field == "args" and isinstance(child, list):
                for position, item in enumerate(child):
                    for part in _parts(item):
                        yield number, field, [*child[:position], part, *child[position + 1 :]]
            elif field not in ("func", "target", "slice"):
                yield from ((number, field, part) for part in _parts(child))


def _parts(node):
    """Expressions that might stand in for `node`."""
    match node:
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.Call(ast.Attribute(ast.Name("np")) | ast.Name(), arguments):
            return arguments
        case ast.Call(ast.Attribute(value)) | ast.Subscript(value) | ast.Attribute(value, "T"):
            return [value]
    return []


def _smaller(case):
    if len(case.calls) > 1:
        yield from (replace(case, calls=(call,)) for call in case.calls)
    if case.saved:
        yield replace(case, saved=False)
    if case.machine != "host":
        yield replace(case, machine="host")
    function = ast.parse(case.source).body[0]
    for number, field, value in _edits(function):
        edited = copy.deepcopy(function)
        setattr(next(itertools.islice(ast.walk(edited), number, None)), field, value)
        yield replace(case, source=ast.unparse(edited) + "\n")
    if case.open_shapes:
        yield replace(case, open_shapes=None)


def reduce(case, verdict, judge):
    """The smallest case found, and its verdict."""
    skipped = 0
    while True:
        # What failed before the last success will most likely fail again, so it is tried last.
        candidates = list(enumerate(_smaller(case)))
        for position, candidate in candidates[skipped:] + candidates[:skipped]:
            new = judge(candidate)
            if (new.kind, new.summary) == (verdict.kind, verdict.summary):
                case, verdict, skipped = candidate, new, position
                break
        else:
            return case, verdict
