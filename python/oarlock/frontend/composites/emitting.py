"""Calls that stay one named op, with a body, until the rewrite passes have run."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oarlock.frontend.composites.bodies import SOURCES, Body, BodyTracer, traced_body
from oarlock.frontend.composites.definitions import DEFINITIONS, Definition, ends_with, first_normalized_axis
from oarlock.frontend.evaluation import calls
from oarlock.frontend.model import diagnostics, table
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.tensor.overrides import OVERRIDABLE
from oarlock_dialect.ops import composites
from oarlock_dialect.schema import ROW_LENGTH, Unsupported
from oarlock_dialect.spelling import canonical, constant_type
from oarlock_dialect.types import Array, Number


def _call(definition: Definition, t: Tracer, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(t, BodyTracer) and (planned := _planned(definition, t, args, kwargs)) is not None:
        given, options, body = planned
        body.add_to(t.emitter.entry.owner.operation.parent)
        values = [operands.weak(t, operand) for operand in given]
        result = t.emit(definition.op, *values, **options, **body.attributes)
        return operands.result(t, result, given, keep_rank_0=body.is_array)
    return _inlined(definition, t, args, kwargs)


def _planned(
    definition: Definition, t: Tracer, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any], Body] | None:
    """The operands, options and body, if one op can stand for this call."""
    op = definition.op
    try:
        given, spelt = definition.split(args, kwargs)
        if op is composites.add_n:
            given = list(_sequence(t, given[0]))
        types = [_operand_type(operand) for operand in given]
        spelt = {name: _option(t, value) for name, value in spelt.items()}
        if not any(isinstance(x, v.Array) for x in given) or len(given) > ROW_LENGTH:
            return None
        if op is composites.layer_norm:
            if not ends_with(types[0].shape, spelt["begin_norm_axis"]):
                return None
            spelt["begin_norm_axis"] = first_normalized_axis(spelt["begin_norm_axis"])
        options = {name: canonical(op, name, x, lambda: len(types[0].shape)) for name, x in spelt.items()}
    except (TypeError, ValueError):  # The function itself will deal with it.
        return None
    if (body := traced_body(op, types, options)) is None:
        return None
    return None if any(map(t.catches, op.raises(**body.attributes))) else (given, options, body)


def _sequence(t: Tracer, value: Any) -> tuple[Any, ...]:
    if isinstance(value, v.Object) and isinstance(items := t.read(value), v.Items):
        return tuple(map(t.inputs.resolved, items.parts))
    if type(value) is not tuple:
        raise TypeError("not a list of known length")
    return value


def _option(t: Tracer, value: Any) -> Any:
    value = _sequence(t, value) if isinstance(value, v.Object) else value
    if not v.is_constant(value):
        raise TypeError("not known at compile time")
    return value


def _operand_type(value: Any) -> Array | Number:
    """A body takes rank 0 to be a scalar, so an array of rank 0 cannot be an operand."""
    if isinstance(value, v.Array) and (value.rank or not value.type.ref):
        return replace(value.type, ref=False)
    if isinstance(value, v.Number):
        return value.type
    if type(value) is float or (type(value) is int and abs(value) < 2**63):
        return constant_type(value)
    raise TypeError("not an array or a number")


def _inlined(definition: Definition, t: Tracer, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    source = SOURCES[definition.op]
    if definition.function is not np.mean:
        return t.call(source, *args, **kwargs)
    try:
        inspect.signature(source).bind(*args, **kwargs)
    except TypeError as error:
        raise Unsupported(
            f"{diagnostics.name_of(np.mean)} is not supported with these arguments: {error}"
        ) from None
    return calls.call_numpy(t, np.mean, args, kwargs, lambda: t.call(source, *args, **kwargs))


for _function in OVERRIDABLE:
    if _function not in table.TABLE:
        table.implements(_function)(_function.__wrapped__)
for _definition in DEFINITIONS.values():
    table.intrinsic(_definition.function)(functools.partial(_call, _definition))
table.TABLE[np.ndarray.mean] = table.TABLE[np.mean]
