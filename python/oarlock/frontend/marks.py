"""What NumPy computes from a `Tensor` is a `Tensor`, whatever the library's code for it does inside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.frontend import values as v

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


def like_arguments(t: Tracer, result: Any, arguments: Sequence[Any]) -> Any:
    return _marked(t, result, _mark_of(t, arguments), arguments)


def _mark_of(t: Tracer, values: Sequence[Any]) -> v.Mark:
    marks = []
    for value in v.contained(tuple(values)):
        if isinstance(value, v.Array):
            marks.append(value.mark)
        elif isinstance(value, v.Object) and value.kind is list:
            marks.append(_mark_of(t, [t.inputs.resolved(part) for part in v.parts_of(t.read(value))]))
    return v.Mark.combined(*marks)


def _marked(t: Tracer, result: Any, mark: v.Mark, arguments: Sequence[Any]) -> Any:
    if isinstance(result, v.Array) and not any(result is argument for argument in arguments):
        return v.Array(result.value, result.hints, mark, result.born)
    if isinstance(result, v.Choice):
        return v.Choice(
            result.tag, {tag: _marked(t, option, mark, arguments) for tag, option in result.options.items()}
        )
    if (
        isinstance(result, v.Object)
        and result.source is None
        and isinstance(items := t.read(result), v.Items)
    ):
        t.state[result] = v.with_parts(items, _marked(t, items.parts, mark, arguments))
    return tuple(_marked(t, item, mark, arguments) for item in result) if type(result) is tuple else result
