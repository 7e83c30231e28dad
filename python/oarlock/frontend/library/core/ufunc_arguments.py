"""What the calls of all ufuncs share: taking their operands, and delivering their results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.templates import OUTPUT_CASTING_ERROR
from oarlock_dialect.ops import effects
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import Number, type_of


def require_count(t: Tracer, name: str, given: int, least: int, most: int) -> None:
    if not least <= given <= most:
        t.throw(
            TypeError(f"{name}() takes from {least} to {most} positional arguments but {given} were given")
        )


def without_huge_ints(args: Sequence[Any], compares: bool = False) -> list[Any]:
    """A constant past int64 is still a fine operand beside floats or uint64, or compared with any unsigned."""
    dtypes = {
        np.dtype(x.type.dtype if isinstance(x, v.Runtime) else type(x))
        for x in args
        if operands.is_numpy(x) or type(x) is float
    }
    kinds = {dtype.kind for dtype in dtypes}
    fits_uint64 = kinds == {"u"} and (compares or np.dtype(np.uint64) in dtypes)
    convert = float if "f" in kinds else np.uint64 if fits_uint64 else int
    return [
        convert(x)
        if type(x) is int and (x >= 2**63 or x < -(2**63)) and (convert is float or 0 < x < 2**64)
        else x
        for x in args
    ]


def promoted_as(values: Sequence[ir.Value]) -> list[Any]:
    """The operands as `resolve_dtypes` takes them. The only operand of a ufunc is never weak."""
    return [
        x.python if isinstance(x, Number) and x.dtype.kind != "b" and len(values) > 1 else x.dtype
        for x in map(type_of, values)
    ]


def require_casts(
    t: Tracer, name: str, values: list[ir.Value], dtypes: Sequence[np.dtype], casting: Any
) -> None:
    for value, dtype in zip(values, dtypes, strict=True):
        if not _can_cast(t, value, dtype, casting):
            cause = f"`{name}` cannot cast an operand from {type_of(value).dtype} to {dtype}"
            raise Unsupported(cause)


def _can_cast(t: Tracer, value: ir.Value, target: np.dtype, casting: Any) -> bool:
    given = type_of(value)
    adopts = isinstance(given, Number) and np.result_type(given.python(), target) == target
    return adopts or bool(t.call(np.can_cast, given.dtype, target, casting))


def deliver(
    t: Tracer,
    name: str,
    value: ir.Value,
    args: Sequence[Any],
    out: Any,
    where: Any = True,
    casting: Any = "same_kind",
) -> Any:
    """A ufunc's result: a new array, or `out` once it has been written."""
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if out is None:
        if where is not True:  # It only gives the shape: the elements that it leaves out are unspecified.
            value = t.emit(ew.where, operands.tensor(t, where), value, value)
        return operands.result(t, value, args)
    if not (isinstance(out, v.Array) and out.type.ref):
        t.throw(TypeError("return arrays must be of ArrayType"))
    if not _can_cast(t, value, out.dtype, casting):
        details = (getattr(np, name, np.add), casting, type_of(value).dtype, out.dtype, len(args))
        t.throw(v.Raised((OUTPUT_CASTING_ERROR, tuple(t.emitter.call_stack()), None), (details, False, None)))
    if where is not True:
        value = t.emit(
            ew.where,
            operands.tensor(t, where),
            t.emit(ew.cast, value, dtype=out.dtype),
            operands.tensor(t, out),
        )
    if type_of(value).rank > out.rank:
        t.throw(ValueError("non-broadcastable output operand doesn't match the broadcast shape"))
    t.emit(effects.write, out.value, value)
    return out
