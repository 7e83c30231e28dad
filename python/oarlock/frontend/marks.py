"""What NumPy computes from a `Tensor` is a `Tensor`, whatever the library's code for it does inside."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.frontend import forms
from oarlock.frontend import values as v
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


def like_arguments(t: Tracer, result: Any, arguments: Sequence[Any]) -> Any:
    return _marked(t, result, _mark_of(t, arguments), arguments)


def _mark_of(t: Tracer, values: Sequence[Any]) -> v.Mark:
    marks = []
    for value in v.contained(tuple(values)):
        if isinstance(value, v.Array):
            marks.append(value.mark)
        elif isinstance(value, v.Growing):
            marks.append(_mark_of_items(t, value.key[1]))
        elif isinstance(value, v.Object) and value.kind is list:
            marks.append(_mark_of(t, [t.inputs.resolved(part) for part in v.contained(t.read(value))]))
        elif isinstance(value, v.Object) and v.public_type(value) in (tuple, collections.deque):
            marks.append(_mark_of(t, v.parts_of(t.read(value))))
    return v.Mark.combined(*marks)


def _mark_of_items(t: Tracer, item: forms.Form) -> v.Mark:
    """The mark that the items of a run-time list give to what is computed from them."""
    match item:
        case forms.Hole():
            return item.mark
        case forms.Fresh():
            return _mark_of_items(t, item.contents)
        case forms.Parts(model=v.Growing(key=(_, inner))):
            return _mark_of_items(t, inner)
        case forms.Parts():
            return v.Mark.combined(*(_mark_of_items(t, part) for part in item.parts))
        case forms.OneOf():
            marks = [_mark_of_items(t, option) for option in item.options]
            if len({mark.tensor for mark in marks}) > 1:
                raise Unsupported(
                    "this list of run-time length mixes tensors with other items, so only the run could tell "
                    "whether the result is a tensor",
                    "if it always holds a tensor, wrap its arrays in `oarlock.to_variable`",
                )
            return v.Mark.combined(*marks)
    return v.Mark()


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
