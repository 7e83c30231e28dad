"""What NumPy computes from a `Tensor` is a `Tensor`, whatever the library's code for it does inside."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

from oarlock.frontend.model import forms
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


def like_arguments(t: Tracer, result: Any, arguments: Sequence[Any]) -> Any:
    return _with_info(t, result, _info_of(t, arguments), arguments)


def _info_of(t: Tracer, values: Sequence[Any]) -> v.TensorInfo:
    infos = []
    for value in v.contained(tuple(values)):
        if isinstance(value, v.Array):
            infos.append(value.tensor_info)
        elif isinstance(value, v.Growing):
            infos.append(_info_of_items(t, value.key[1]))
        elif isinstance(value, v.Object) and value.kind is list:
            infos.append(_info_of(t, [t.inputs.resolved(part) for part in v.contained(t.read(value))]))
        elif isinstance(value, v.Object) and v.public_type(value) in (tuple, collections.deque):
            infos.append(_info_of(t, v.parts_of(t.read(value))))
    return v.TensorInfo.combined(*infos)


def _info_of_items(t: Tracer, item: forms.Form) -> v.TensorInfo:
    """The `TensorInfo` that the items of a run-time list give to what is computed from them."""
    match item:
        case forms.Hole():
            return item.tensor_info
        case forms.Fresh():
            return _info_of_items(t, item.contents)
        case forms.Parts(model=v.Growing(key=(_, inner))):
            return _info_of_items(t, inner)
        case forms.Parts():
            return v.TensorInfo.combined(*(_info_of_items(t, part) for part in item.parts))
        case forms.OneOf():
            infos = [_info_of_items(t, option) for option in item.options]
            if len({tensor_info.tensor for tensor_info in infos}) > 1:
                raise Unsupported(
                    "this list of run-time length mixes tensors with other items, so only the run could tell "
                    "whether the result is a tensor",
                    "if it always holds a tensor, wrap its arrays in `oarlock.to_variable`",
                )
            return v.TensorInfo.combined(*infos)
    return v.TensorInfo()


def _with_info(t: Tracer, result: Any, tensor_info: v.TensorInfo, arguments: Sequence[Any]) -> Any:
    if isinstance(result, v.Array) and not any(result is argument for argument in arguments):
        return result.twin(result.hints, tensor_info)
    if isinstance(result, v.Choice):
        return v.Choice(
            result.tag,
            {tag: _with_info(t, option, tensor_info, arguments) for tag, option in result.options.items()},
        )
    if (
        isinstance(result, v.Object)
        and result.source is None
        and isinstance(items := t.read(result), v.Items)
    ):
        t.path.set(result, v.with_parts(items, _with_info(t, items.parts, tensor_info, arguments)))
    return (
        tuple(_with_info(t, item, tensor_info, arguments) for item in result)
        if type(result) is tuple
        else result
    )
