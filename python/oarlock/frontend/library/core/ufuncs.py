"""Calls of NumPy's ufuncs, of `np.where` and of `np.matmul`."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.library.common import as_mask
from oarlock.frontend.library.core import foreign_ufuncs, indexing, ufunc_methods
from oarlock.frontend.library.core.ufunc_arguments import (
    deliver,
    require_casts,
    require_count,
    without_huge_ints,
)
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.math_functions.special import Special
from oarlock_dialect.schema import OPS, Unsupported, supported
from oarlock_dialect.types import type_of

WHERE_WRAPS = np.lib.NumpyVersion(np.__version__) < "2.5.0"
"""Whether `np.where` wraps a Python int that the other choice's dtype cannot hold, where a ufunc raises."""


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
    require_count(t, op.name, len(args), count, count + (out is None))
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
    values = [operands.weak(t, x) for x in without_huge_ints(args, isinstance(op, ew.Comparison))]
    if isinstance(op, Special) and (theirs := getattr(sys.modules.get("scipy.special"), op.name, None)):
        if dtype is not None or type_of(values[0]).dtype.kind == "c":
            return foreign_ufuncs.call(t, theirs, *args, out=out, where=where, dtype=dtype, casting=casting)
        values = [_as_scipy_takes(t, theirs, value) if t.frame.is_users else value for value in values]
    if dtype is not None:
        values = _in_loop_for(t, op, values, supported(operands.known_dtype(t, dtype)), casting)
    elif t.constant(casting, "`casting`") not in ("same_kind", "unsafe"):
        require_casts(t, op.name, values, op.loop(*map(type_of, values))[:-1], casting)
    if where is not True:
        where = t.call(as_mask, where)
        if (
            op.like is np.power and type_of(values[1]).dtype.kind == "i"
        ):  # One that is left out may be negative.
            values[1] = _masked_exponents(t, op, values, where)
    return deliver(t, op.name, t.emit(op, *values), args, out, where, casting)


def _masked_exponents(t: Tracer, op: ew.Elementwise, values: list[ir.Value], where: v.Array) -> ir.Value:
    exponents = t.emit(ew.cast, values[1], dtype=op.loop(*map(type_of, values))[1])
    return t.emit(ew.where, operands.tensor(t, where), exponents, t.ssa(0))


def _as_scipy_takes(t: Tracer, theirs: np.ufunc, value: ir.Value) -> ir.Value:
    """SciPy computes dtypes narrower than float32 in float32 or in float64, depending on its release."""
    if (dtype := type_of(value).dtype).itemsize >= 4:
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
    require_casts(t, op.name, values, dtypes, casting)
    converted = [t.emit(ew.cast, value, dtype=dtype) for value, dtype in zip(values, dtypes, strict=True)]
    if op.loop(*map(type_of, converted))[-1] != wanted:
        raise Unsupported(f"`{op.name}` does not support `dtype={wanted}`")
    return converted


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
    choices = tuple(without_huge_ints(choices))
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
    return deliver(t, "matmul", product, (a, b), out)


def _require_core_shape(product: Any, out: Any, core: int) -> None:
    """Only the axes of a batch broadcast."""
    if core and product.shape[-core:] != out.shape[-core:]:
        raise ValueError("matmul: Output operand 0 has a mismatch in its core dimensions")
