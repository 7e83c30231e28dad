"""Finds the results that NumPy gives as array objects of their own, though they may view all of another.

Machine code hands back only an address, sizes and strides, which are the same for `x` and for `x[:]`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, effects, heap, views
from oarlock_dialect.regions import flows, operations, producer
from oarlock_dialect.types import List, type_of
from oarlock_transforms.analysis.aliasing import is_reference
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, callee_name, name_of, returned_by

Origin = tuple[ir.Value, bool]
"""An array whose memory a reference may have, and whether that is through a view."""
Givers = dict[ir.Value, list[ir.Value]]
"""For each result and block argument of a loop, a branch or a callee, the values that it may get."""


def returned_views(function: ir.Operation) -> list[int]:
    """The results that are views on every path, of an argument, a boxed array or another result. Lists of them count."""
    body = body_of(function)
    returned = enumerate(operations(body)[-1].operands)
    handed_on = functools.cache(functools.partial(_handed_on, CallGraph(function.parent)))
    origins = {position: _origins(value, handed_on) for position, value in returned if is_reference(value)}
    whole = {value for found in origins.values() for value, is_viewed in found if not is_viewed}
    whole.update(body.arguments)
    whole.update(value for found in origins.values() for value, _ in found if _is_unboxed(value))
    return [
        position
        for position, found in origins.items()
        if all(is_viewed for _, is_viewed in found) and any(value in whole for value, _ in found)
    ]


def _is_unboxed(value: ir.Value) -> bool:
    return (maker := producer(value)) is not None and definition(maker) is heap.unbox


def mark_as_view(leaf: list[Any]) -> None:
    """Change one of an interface's `results`."""
    while leaf[0] == "list":
        leaf = leaf[1]
    leaf[0] = "view"


def _handed_on(graph: CallGraph, operation: ir.Operation) -> Givers:
    givers: Givers = {}
    pairs = list(flows(operation))
    if operation.name == "func.call":
        pairs += zip(returned_by(graph.callees[callee_name(operation)]), operation.results, strict=True)
    elif operation.name == "func.func":
        for call, _ in graph.calls_to[name_of(operation)]:
            pairs += zip(call.operands, body_of(operation).arguments, strict=True)
    for given, taken in pairs:
        givers.setdefault(taken, []).append(given)
    return givers


def _origins(result: ir.Value, handed_on: Callable[[ir.Operation], Givers]) -> set[Origin]:
    origins: set[Origin] = set()
    seen = {(result, False)}
    waiting = list(seen)
    while waiting:
        value, is_viewed = waiting.pop()
        maker = producer(value) or value.owner.owner.operation
        op, sources = definition(maker), [*handed_on(maker).get(value, ())]
        if op is effects.list_get or isinstance(op, views.View):
            sources.append(maker.operands[0])
            is_viewed |= op not in (effects.list_get, views.relax)
        if isinstance(type_of(value), List):
            sources += _linked_to(value)
        elif not sources and op is not arrays.undefined:
            origins.add((value, is_viewed))
        waiting += (new := {(source, is_viewed) for source in sources} - seen)
        seen |= new
    return origins


def _linked_to(items: ir.Value) -> Iterator[ir.Value]:
    """What is put in a list, and the other names under which that may happen."""
    for use in items.uses:
        user = use.owner.operation
        if isinstance(definition(user), effects.ListAccess):
            yield from filter(is_reference, (*user.operands, *user.results))
        control = user.parent if user.name in ("scf.yield", "scf.condition") else user
        yield from (taken for given, taken in flows(control) if given == items)
