"""The outermost call of a trace: its arguments, and the refusals that come out of it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from oarlock.errors import CompileError
from oarlock.frontend.model.diagnostics import refusal_at
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.locations import Place
from oarlock_dialect.schema import Unsupported

FAULTS = (AssertionError, AttributeError, LookupError, StopIteration, TypeError, ValueError)
"""What a fault in the tracer itself raises."""


def spread(parameters: inspect.Signature, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the keyword arguments, from those that a `Dispatcher` has bound to names."""
    args, kwargs = [], {}
    for name, value in arguments.items():
        if name.startswith("**") or (
            name[0] != "*" and parameters.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        ):
            kwargs[name.lstrip("*")] = value
        else:
            args.append(value)
    return args, kwargs


def located(t: Tracer, function: Any, refusal: Unsupported) -> CompileError:
    """What concerns the arguments or the result is reported at the function's first line."""
    if frames := t.frame.users_frames():
        return refusal_at(t.emitter.call_stack(), refusal, [frame.node for frame in frames])
    if refusal.where:
        return refusal_at(refusal.where, refusal)
    code = getattr(inspect.unwrap(getattr(function, "forward", function)), "__code__", None)
    places = [Place(code.co_name, code.co_filename, code.co_firstlineno, 1)] if code else []
    return refusal_at(places, refusal)
