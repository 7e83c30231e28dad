"""Calls of NumPy's ufuncs, of `np.where` and of `np.matmul`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.library.common import as_mask
from oarlock.frontend.library.core import indexing, ufunc_methods
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.templates import OUTPUT_CASTING_ERROR
from oarlock_dialect.ops import arrays, effects
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.math_functions.special import Special
from oarlock_dialect.schema import OPS, Op, Unsupported, supported
from oarlock_dialect.types import Number, type_of

WHERE_WRAPS = np.lib.NumpyVersion(np.__version__) < "2.5.0"
"""Whether `np.where` wraps a Python int that the other choice's dtype cannot hold, where a ufunc raises."""


def _without_huge_ints(args: Sequence[Any], compares: bool = False) -> list[Any]:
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


_TAKE_NONE = (
    np.equal, np.not_equal, np.logical_and, np.logical_or, np.logical_not, np.logical_xor, np.arctan2, np.fmod,
    np.hypot,
)  # fmt: skip
"""For any other, NumPy raises `TypeError`."""


def _call_ufunc(
    op: ew.Elementwise,
    t: Tracer,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    count = len(op.operands)
    if not count <= len(args) <= count + (out is None):
        t.throw(
            TypeError(
                f"{op.name}() takes from {count} to {count + 1} positional arguments but {len(args)} were given"
            )
        )
    args, out = args[:count], args[count] if args[count:] else out
    if (
        op.like
        and out is None
        and where is True
        and dtype is None
        and casting == "same_kind"
        and all(isinstance(x, int | float | np.generic) for x in args)
    ):
        return evaluate_now(t, op.like, *args)
    if any(x is None for x in args) and op.like not in _TAKE_NONE:
        # Often only the path on which `best = None` has met an empty loop.
        t.throw(TypeError(f"unsupported operand type for {op.name}: 'NoneType'"))
    values = [operands.weak(t, x) for x in _without_huge_ints(args, isinstance(op, ew.Comparison))]
    if isinstance(op, Special) and t.frame.is_users:
        values = [_as_scipy_takes(t, op, value) for value in values]
    if dtype is not None:
        values = _in_loop_for(t, op, values, supported(operands.known_dtype(t, dtype)), casting)
    elif t.constant(casting, "`casting`") not in ("same_kind", "unsafe"):
        _require_casts(t, op, values, op.loop(*map(type_of, values))[:-1], casting)
    if where is not True:
        where = t.call(as_mask, where)
        if (
            op.like is np.power and type_of(values[1]).dtype.kind == "i"
        ):  # One that is left out may be negative.
            values[1] = _masked_exponents(t, op, values, where)
    return deliver(t, op, t.emit(op, *values), args, out, where, casting)


def _masked_exponents(t: Tracer, op: ew.Elementwise, values: list[ir.Value], where: v.Array) -> ir.Value:
    exponents = t.emit(ew.cast, values[1], dtype=op.loop(*map(type_of, values))[1])
    return t.emit(ew.where, operands.tensor(t, where), exponents, t.ssa(0))


def _as_scipy_takes(t: Tracer, op: Special, value: ir.Value) -> ir.Value:
    """SciPy computes dtypes narrower than float32 in float32 or in float64, depending on its release."""
    dtype, theirs = type_of(value).dtype, getattr(sys.modules.get("scipy.special"), op.name, None)
    if theirs is None or dtype.itemsize >= 4:
        return value
    return t.emit(ew.cast, value, dtype=theirs(np.ones(1, dtype)).dtype)


def _in_loop_for(
    t: Tracer, op: ew.Elementwise, values: list[ir.Value], wanted: np.dtype, casting: Any
) -> list[ir.Value]:
    """The operands, converted for the loop whose result is `wanted`."""
    if op.like is None:
        raise Unsupported(f"`{op.name}` does not support `dtype=`")
    given = (*(type_of(value).dtype for value in values), None)
    signature = (*(None for _ in values), wanted)
    *dtypes, _ = evaluate_now(t, op.like.resolve_dtypes, given, signature=signature, casting="unsafe")
    if wanted.kind == "b" and isinstance(op, ew.Comparison):
        return values
    _require_casts(t, op, values, dtypes, casting)
    converted = [t.emit(ew.cast, value, dtype=dtype) for value, dtype in zip(values, dtypes, strict=True)]
    if op.loop(*map(type_of, converted))[-1] != wanted:
        raise Unsupported(f"`{op.name}` does not support `dtype={wanted}`")
    return converted


def _require_casts(
    t: Tracer, op: Op, values: list[ir.Value], dtypes: Sequence[np.dtype], casting: Any
) -> None:
    for value, dtype in zip(values, dtypes, strict=True):
        if not _can_cast(t, value, dtype, casting):
            cause = f"`{op.name}` cannot cast an operand from {type_of(value).dtype} to {dtype}"
            raise Unsupported(cause)


def _can_cast(t: Tracer, value: ir.Value, target: np.dtype, casting: Any) -> bool:
    given = type_of(value)
    adopts = isinstance(given, Number) and np.result_type(given.python(), target) == target
    return adopts or bool(t.call(np.can_cast, given.dtype, target, casting))


def deliver(
    t: Tracer,
    op: Op,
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
        details = (getattr(np, op.name, np.add), casting, type_of(value).dtype, out.dtype, len(args))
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


for _op in OPS.values():
    if isinstance(_op, ew.Elementwise) and _op is not ew.where:
        table.intrinsic(_op.like or _op.spelling)(functools.partial(_call_ufunc, _op))
        if _op.like is not None:
            table.intrinsic(_op.like.at)(functools.partial(indexing.update_at, _op.like))
            if _op.like.nin == 2:
                ufunc_methods.register(_op.like)


def _wrapped_to_fit(t: Tracer, choice: Any, other: Any) -> Any:
    if v.python_type(choice) is not int or not operands.is_numpy(other) or other.dtype.kind not in "iu":
        return choice
    if isinstance(choice, int) and np.iinfo(other.dtype).min <= choice <= np.iinfo(other.dtype).max:
        return choice
    return choice if other.dtype == np.int64 else t.call(np.astype, operands.array(t, choice), other.dtype)


@table.intrinsic(np.where)
def _where(t: Tracer, condition: Any, *choices: Any) -> Any:
    if not choices:
        return t.call(np.nonzero, condition)
    if len(choices) != 2:
        t.throw(ValueError("either both or neither of x and y should be given"))
    choices = tuple(_without_huge_ints(choices))
    if WHERE_WRAPS:
        choices = _wrapped_to_fit(t, *choices), _wrapped_to_fit(t, *choices[::-1])
    chosen = t.emit(ew.where, operands.tensor(t, condition), *(operands.weak(t, x) for x in choices))
    return operands.result(t, chosen, (condition, *choices), keep_rank_0=True)


@table.intrinsic(np.matmul)
def _matmul(t: Tracer, a: Any, b: Any, out: Any = None, *, dtype: Any = None) -> Any:
    x, y = operands.tensor(t, a), operands.tensor(t, b)
    if dtype is not None:
        wanted = supported(operands.known_dtype(t, dtype))
        given = type_of(x).dtype, type_of(y).dtype, None
        evaluate_now(
            t, np.matmul.resolve_dtypes, given, signature=(None, None, wanted)
        )  # It raises for a bad cast.
        x, y = (t.emit(ew.cast, value, dtype=wanted) for value in (x, y))
    product = t.emit(arrays.matmul, x, y)
    if isinstance(out, v.Array):
        core = (type_of(x).rank > 1) + (type_of(y).rank > 1)
        t.call(_require_core_shape, v.Array(product), out, core)
    return deliver(t, arrays.matmul, product, (a, b), out)


def _require_core_shape(product: Any, out: Any, core: int) -> None:
    """Only the axes of a batch broadcast."""
    if core and product.shape[-core:] != out.shape[-core:]:
        raise ValueError("matmul: Output operand 0 has a mismatch in its core dimensions")
