"""Shrinks a case for as long as it keeps its verdict."""

import ast
import contextlib
import copy
import functools
import itertools
import sys

_MODULES = {"np", "opaque", *sys.stdlib_module_names}
"""None may stand in for a call to it: a program that then set its attributes would spoil later verdicts."""


def _edits(module):
    """Each edit is a node's number, a field of it, and that field's new value. The bolder come first."""
    nodes = list(enumerate(ast.walk(module)))
    for number, node in nodes:
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                for position, statement in reversed(list(enumerate(block))):
                    for kept in _remains(statement):
                        if new := block[:position] + kept + block[position + 1 :]:
                            yield number, field, new
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            items = node.value.elts
            yield from ((number, "value", item) for item in items)
            for position in range(len(items)) if len(items) > 2 else ():
                yield number, "value", ast.Tuple(items[:position] + items[position + 1 :], ast.Load())
    for number, node in nodes:
        for field, child in ast.iter_fields(node):
            if field == "args" and isinstance(child, list):
                for position, item in enumerate(child):
                    for part in _parts(item):
                        yield number, field, [*child[:position], part, *child[position + 1 :]]
            elif field not in ("func", "target", "slice"):
                yield from ((number, field, part) for part in _parts(child))


def _remains(statement):
    """Blocks that might stand in for `statement`."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [[]]
    return [[], *filter(None, (getattr(statement, field, None) for field in ("body", "orelse")))]


def _parts(node):
    """Expressions that might stand in for `node`."""
    match node:
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.Call(ast.Attribute(ast.Name(name)), arguments) if name in _MODULES:
            return arguments
        case ast.Call(ast.Name(), arguments):
            return arguments
        case ast.Call(ast.Attribute(value)) | ast.Subscript(value) | ast.Attribute(value, "T"):
            return [value]
    return []


def _smaller(case):
    """Functions that make a case each, because most are never tried."""
    yield from (lambda simpler=simpler: simpler for simpler in case.simpler())
    module = ast.parse(case.source)

    def edited(number, field, value):
        copied = copy.deepcopy(module)
        setattr(next(itertools.islice(ast.walk(copied), number, None)), field, value)
        with contextlib.suppress(SyntaxError):  # Such as a `break` that has lost its loop.
            compile(source := ast.unparse(copied) + "\n", "<edited>", "exec")
            return case.with_source(source)

    yield from (functools.partial(edited, *edit) for edit in _edits(module))


def reduce(case, verdict, judge):
    """The smallest case found, and its verdict."""
    skipped = 0
    while True:
        # What failed before the last success will most likely fail again, so it is tried last.
        candidates = list(enumerate(_smaller(case)))
        for position, make in candidates[skipped:] + candidates[:skipped]:
            if (candidate := make()) in (None, case):
                continue
            new = judge(candidate)
            if (new.kind, new.summary) == (verdict.kind, verdict.summary):
                case, verdict, skipped = candidate, new, position
                break
        else:
            return case, verdict
