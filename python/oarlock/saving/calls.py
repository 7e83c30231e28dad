"""Which format a module's callees need, and the templates with which its ops call the interpreter."""

from __future__ import annotations

import json
from typing import Any

from mlir import ir

from oarlock.runtime.templates import mentioned
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays, effects, text
from oarlock_dialect.regions import producer, walk
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import returned_by

TEMPLATE_ATTRIBUTES: dict[Any, str] = {
    effects.host: "action",
    effects.raise_: "error",
    effects.checkpoint: "changes",
    text.interpret: "action",
}


def first_format_of_calls(module: ir.Module) -> int:
    """Format 3 brought callees. Before format 5 they had no recursion, live objects or undefined values."""
    graph = CallGraph(module)
    for name, callee in graph.callees.items():
        crossing = [*returned_by(callee), *(x for call, _ in graph.calls_to[name] for x in call.operands)]
        if graph.is_recursive(name) or any(map(_is_undefined, crossing)) or any(map(_is_live, walk(callee))):
            return 5
    return 3 if graph.callees else 1


def template_of(operation: ir.Operation) -> list[Any]:
    """The one that the op fills, in a list, if it is such a site."""
    name = TEMPLATE_ATTRIBUTES.get(definition(operation))
    return [json.loads(decode(operation).attributes[name])] if name else []


def _is_undefined(value: ir.Value) -> bool:
    return (source := producer(value)) is not None and definition(source) is arrays.undefined


def _is_live(site: ir.Operation) -> bool:
    """Whether it has a template that mentions an object or an input of the program."""
    template = template_of(site)
    inputs = (array[3] for array in mentioned(template, "array") if len(array) > 3)
    return any(mentioned(template, "object")) or any(inputs)
