"""Which format a module's callees need."""

from __future__ import annotations

import json

from mlir import ir

from oarlock.runtime.templates import mentioned
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays, effects
from oarlock_dialect.regions import producer, walk
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import returned_by


def first_format_of_calls(module: ir.Module) -> int:
    """Format 3 brought callees. Before format 5 they had no recursion, live objects or undefined values."""
    graph = CallGraph(module)
    for name, callee in graph.callees.items():
        crossing = [*returned_by(callee), *(x for call, _ in graph.calls_to[name] for x in call.operands)]
        if graph.is_recursive(name) or any(map(_is_undefined, crossing)) or any(map(_is_live, walk(callee))):
            return 5
    return 3 if graph.callees else 1


def _is_undefined(value: ir.Value) -> bool:
    return (source := producer(value)) is not None and definition(source) is arrays.undefined


def _is_live(site: ir.Operation) -> bool:
    """Whether it has a template that mentions an object or an input of the program."""
    if definition(site) not in (effects.host, effects.raise_):
        return False
    (template,) = map(json.loads, decode(site).attributes.values())
    inputs = (array[3] for array in mentioned(template, "array") if len(array) > 3)
    return any(mentioned(template, "object")) or any(inputs)
