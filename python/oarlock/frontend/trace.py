"""Traces one call of a function into a program, with the guards that say which calls it serves."""

from __future__ import annotations

import contextlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mlir import ir
from mlir.dialects import func

from oarlock.frontend import composites, flow, intrinsics, library, standard  # noqa: F401  (fill the table)
from oarlock.frontend import values as v
from oarlock.frontend.diagnostics import refusal_at
from oarlock.frontend.templates import Encoder
from oarlock.frontend.tracer import Hints, Restart, Tracer
from oarlock.runtime.signatures import Input, Signature, Source
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.aliasing import written_arguments
from oarlock_transforms.cleanup import remove_dead_code
from oarlock_transforms.functions import body_of, new_function, retype
from oarlock_transforms.promote_references import promote_references

MAX_RESTARTS, TRACER_FRAMES = 200, 10_000


def trace(
    function: Callable[..., Any],
    name: str,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any],
    hints: Hints,
    declared: Mapping[Source, Input],
) -> tuple[ir.Module, Signature]:
    """The signature's `bytecode` is left empty. Arguments in `declared` get that type, whatever their value."""
    for attempt in range(MAX_RESTARTS + 1):
        module = ir.Module.create()
        program = new_function(module, name)
        t = Tracer(body_of(program), hints, declared)
        try:
            with _deep_recursion():
                template = _trace_call(t, function, parameters, arguments)
            break
        except (Restart, Unsupported, RecursionError) as stop:
            if isinstance(stop, Restart) and attempt < MAX_RESTARTS:
                continue
            refusal = (
                stop
                if isinstance(stop, Unsupported)
                else Unsupported("the code is nested too deeply to compile")
            )
            raise _located(t, refusal) from None
        except (AssertionError, AttributeError, LookupError, TypeError) as fault:
            # It must not pass for an error of the user's program, which a caller might catch.
            place = traceback.extract_tb(fault.__traceback__)[-1]
            cause = f"this cannot be compiled, because of a fault in Oarlock ({fault!r} in `{place.name}`)"
            raise _located(t, Unsupported(cause, "write it another way, and report this")) from None
    retype(program)
    written = written_arguments(program)
    promote_references(module)
    remove_dead_code(module)
    inputs = t.inputs
    found = (list(inputs.guards), inputs.inputs, written, list(inputs.objects))
    return module, Signature(tuple(arguments), *found, template, b"", name, frozenset(inputs.tensors))


@contextlib.contextmanager
def _deep_recursion() -> Iterator[None]:
    """One inlined call takes dozens of the tracer's own frames."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, TRACER_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _located(t: Tracer, refusal: Unsupported) -> Exception:
    node = next((frame.node for frame in reversed(t.frame.users_frames())), None)
    end = node and (node.end_col_offset + 1 if node.end_lineno == node.lineno else 10**6)
    return refusal_at(t.calls(), refusal.cause, refusal.fix, end)


def _trace_call(
    t: Tracer, function: Callable[..., Any], parameters: inspect.Signature, arguments: Mapping[str, Any]
) -> Any:
    """Fill the entry block, and return the template of the call's result."""
    args, kwargs, result = [], {}, v.Variable()
    for name, value in arguments.items():
        traced = t.inputs.load(Source.argument(name), value)
        if name.startswith("**") or (
            name[0] != "*" and parameters.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        ):
            kwargs[name.lstrip("*")] = traced
        else:
            args.append(traced)
    callee = t.inputs.load(Source.root(function), function)

    def finish() -> None:
        outcomes = flow.scope(t, lambda: t.assign(result, t.call(callee, *args, **kwargs)))
        flow.handle(
            t, outcomes, {flow.RAISE: lambda: t.assign(result, v.Unwinding(None, (t.state.pop(flow.RAISE),)))}
        )

    encode, template = Encoder(t, handed_back=True), None
    if (end := flow.scope(t, finish).states.get(flow.NEXT)) is not None:
        t.state = end
        template = encode(t.state[result])
        if updates := [
            update for box in list(end) if box.source is not None for update in _updates(t, encode, box)
        ]:
            template = ["after", template, *updates]
    with ir.InsertionPoint(t.block):
        func.ReturnOp(encode.leaves)
    return template


def _updates(t: Tracer, encode: Encoder, box: v.Box) -> list[Any]:
    """The templates that hand the changes to an outside variable or object back to it."""
    assert box.source is not None
    t.inputs.note_identity(box)
    target, value = t.inputs.live_object(box.source), t.state[box]
    if isinstance(box, v.Variable):
        return [
            ["set_attribute", target, "cell_contents", encode(value)]
            if t.inputs.is_cell(box)
            else ["set_entry", target, box.name, encode(value)]
        ]
    assert isinstance(box, v.Object)
    if box.kind is list:
        return [["extend_items" if t.inputs.is_appended(box) else "set_items", target, encode(value)]]

    def changes(contents: Any) -> Any:
        if isinstance(contents, v.Choice):
            return [
                "choice",
                encode(contents.tag)[1],
                *(x for tag, option in contents.options.items() for x in (tag, changes(option))),
            ]
        before, after = box.initial.as_dict(), contents.as_dict()
        # An entry moves to the end by being removed and set again, as do all that follow it.
        moved = list(after)
        for key in before:
            if moved and moved[0] == key:
                del moved[0]
        removed = [key for key in before if key not in after or key in moved]
        changed = [key for key in after if key in moved or after[key] is not before[key]]
        action = "set_entry" if box.kind is dict else "set_attribute"
        steps = [*((key, v.UNBOUND) for key in removed), *((key, after[key]) for key in changed)]
        return ["tuple", *([action, target, encode(key), encode(value)] for key, value in steps)]

    return [changes(value)]
