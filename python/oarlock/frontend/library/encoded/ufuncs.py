"""Arithmetic and comparisons of times, and the equality of records."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.encoded.conversion import as_array, counts_in, made_now
from oarlock.frontend.library.encoded.fields import field_array
from oarlock.frontend.library.encoded.storage import (
    by_numpy,
    holds_bytes,
    is_encoded,
    outcome,
    storage,
    wrapped,
)
from oarlock.frontend.library.encoded.units import CHECKS_OVERFLOW, NAT, in_order, unless
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects.overrides import overrides
from oarlock.frontend.state.tracer import Tracer

# Each loop takes the kinds of its operands' dtypes, and then their counts.

_NAMES = {"M": "datetime64", "m": "timedelta64"}


def require_sum_fits(kinds: str, a: Any, b: Any, total: Any, is_missing: Any) -> None:
    if np.any((((a ^ total) & (b ^ total) < 0) | (total == NAT)) & ~is_missing):
        raise OverflowError(f"Overflow in {_NAMES[min(kinds)]} + timedelta64 addition")


def _add(kinds: str, a: Any, b: Any) -> Any:
    total, is_missing = a + b, (a == NAT) | (b == NAT)
    if CHECKS_OVERFLOW:
        require_sum_fits(kinds, a, b, total, is_missing)
    return unless(is_missing, total)


def _subtract(kinds: str, a: Any, b: Any) -> Any:
    rest, is_missing = a - b, (a == NAT) | (b == NAT)
    if CHECKS_OVERFLOW and np.any((((a ^ b) & (a ^ rest) < 0) | (rest == NAT)) & ~is_missing):
        raise OverflowError(f"Overflow in {_NAMES[kinds[0]]} - {_NAMES[kinds[1]]} subtraction")
    return unless(is_missing, rest)


def _truncated(counts: Any, result: Any) -> Any:
    """A float that is no number, or too large, is NaT."""
    fits = (counts != NAT) & (np.abs(result) < 2.0**63)
    return unless(~fits, np.where(fits, result, 0.0).astype(np.int64))


def _multiply(kinds: str, a: Any, b: Any) -> Any:
    counts, factor = (a, b) if kinds[0] == "m" else (b, a)
    if "f" in kinds:
        return _truncated(counts, counts * factor)
    product = counts * factor
    # A product that has wrapped around is a multiple of 2**64 away from the true one.
    if CHECKS_OVERFLOW and np.any(
        ((np.abs(counts * factor.astype(np.float64) - product) > 2.0**62) | (product == NAT))
        & (counts != NAT)
    ):
        names = "timedelta64 * int64" if kinds[0] == "m" else "int64 * timedelta64"
        raise OverflowError(f"Overflow in {names} multiplication")
    return unless(counts == NAT, product)


def _divide(kinds: str, a: Any, b: Any) -> Any:
    if kinds == "mm":
        return np.where((a == NAT) | (b == NAT), np.nan, a / b)[()]
    if kinds == "mf":
        return _truncated(a, a / b)
    return unless((a == NAT) | (b == 0), (a - np.fmod(a, b)) // b)  # It rounds towards zero.


def _floor_divide(kinds: str, a: Any, b: Any) -> Any:
    return np.where((a == NAT) | (b == NAT), 0, a // b)[()] if kinds == "mm" else _divide(kinds, a, b)


def _sign(kinds: str, a: Any) -> Any:
    return np.where(a == NAT, np.nan, np.sign(a))[()] if _SIGNS_ARE_FLOATS else np.sign(a)


_SIGNS_ARE_FLOATS = np.sign(np.ones(1, "m8[s]")).dtype.kind == "f"

_LOOPS: dict[np.ufunc, Any] = {
    np.add: _add,
    np.subtract: _subtract,
    np.multiply: _multiply,
    np.divide: _divide,
    np.floor_divide: _floor_divide,
    np.sign: _sign,
    np.remainder: lambda kinds, a, b: unless((a == NAT) | (b == NAT) | (b == 0), a % b),
    np.negative: lambda kinds, a: -a,  # NaT is its own negative.
    np.positive: lambda kinds, a: +a,
    np.absolute: lambda kinds, a: np.abs(a),
    np.equal: lambda kinds, a, b: (a == b) & (a != NAT),
    np.not_equal: lambda kinds, a, b: (a != b) | (a == NAT),
    np.less: lambda kinds, a, b: (a < b) & (a != NAT),
    np.less_equal: lambda kinds, a, b: (a <= b) & (a != NAT),
    np.greater: lambda kinds, a, b: (a > b) & (b != NAT),
    np.greater_equal: lambda kinds, a, b: (a >= b) & (b != NAT),
    np.minimum: lambda kinds, a, b: np.minimum(a, b),
    np.maximum: lambda kinds, a, b: np.maximum(in_order(a), in_order(b)) + 1,
    np.fmin: lambda kinds, a, b: np.minimum(in_order(a), in_order(b)) + 1,
    np.fmax: lambda kinds, a, b: np.maximum(a, b),
    np.isnat: lambda kinds, a: a == NAT,
    np.isnan: lambda kinds, a: a == NAT,
    np.isfinite: lambda kinds, a: a != NAT,
    np.isinf: lambda kinds, a: a != a,
}


@primitive
def _loop_dtypes(t: Tracer, ufunc: np.ufunc, *given: Any) -> tuple[str, tuple[np.dtype, ...]]:
    """The kinds of the loop's operands, and their dtypes followed by that of its result."""
    dtypes = [
        np.dtype(x.type.dtype if isinstance(x, v.Runtime) else getattr(x, "dtype", type(x))) for x in given
    ]
    resolved = by_numpy(t, ufunc.resolve_dtypes, (*dtypes, None))
    return "".join(dtype.kind for dtype in resolved[:-1]), resolved


def _register(ufunc: np.ufunc, loop: Any) -> None:
    @overrides(ufunc)
    def function(*args: Any, out: Any = None) -> Any:
        if len(args) > ufunc.nin:
            return ufunc(*args[:-1], out=args[-1])
        given = [as_array(x) for x in args]
        if any(holds_bytes(x) for x in given):
            if ufunc not in (np.equal, np.not_equal) or out is not None:
                refuse("records and text can only be tested for equality in compiled code", USE_OUTSIDE)
            outcome(ufunc, *given)
            return are_equal(*given) ^ (ufunc is np.not_equal)
        if not any(is_encoded(x) for x in given):
            refuse("an array of times cannot take this result in compiled code", USE_OUTSIDE)
        dtype = outcome(ufunc, *given)
        kinds, dtypes = _loop_dtypes(ufunc, *given)
        operands = [
            counts_in(x, wanted) if wanted.kind in "mM" else np.asarray(x).astype(wanted)
            for x, wanted in zip(given, dtypes[:-1], strict=True)
        ]
        counts = loop(kinds, *operands)
        result = wrapped(counts, dtype) if dtype.kind in "mM" else counts
        if out is None:
            return result
        outcome(ufunc, *given, out=out)
        out[...] = result
        return out


for _ufunc, _loop in _LOOPS.items():
    _register(_ufunc, _loop)


@overrides(np.divmod, divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    outcome(np.divmod, a, b)
    return a // b, a % b


@overrides(np.clip, np.ndarray.clip)
def _clip(a: Any, low: Any, high: Any, /) -> Any:
    if low is None and high is None:
        return np.positive(a)
    if low is not None and high is not None:  # All three take their common unit first.
        a = np.asarray(a).astype(outcome(np.clip, as_array(a), low, high))
    above = a if low is None else np.maximum(a, low)
    return above if high is None else np.minimum(above, high)


@overrides(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    return x.shape == y.shape and bool((x == y).all())


@overrides(np.subtract.outer)
def _all_differences(a: Any, b: Any, /) -> Any:
    x, y = np.asarray(a), np.asarray(b)
    return x[(..., *(None,) * y.ndim)] - y


def are_equal(a: Any, b: Any) -> Any:
    """`a == b`, where one holds records or text."""
    if not is_encoded(a):
        return are_equal(b, a)
    if a.dtype.names is None:
        return _are_equal_texts(a, b)
    if not is_encoded(b) or b.dtype.names is None:
        refuse("records can be compared only with records in compiled code", USE_OUTSIDE)
    if isinstance(a, np.recarray) or isinstance(b, np.recarray):
        refuse("NumPy compares a `recarray` into a `recarray` of booleans", "compare `np.asarray` of it")
    outcome(operator.eq, a, b)
    same: Any = True
    for name in a.dtype.names:
        axes = tuple(range(-a.dtype[name].ndim, 0))
        same = same & np.all(field_array(a, name) == field_array(b, name), axes)
    return same


def _are_equal_texts(a: Any, b: Any) -> Any:
    """Text is padded with zeros, so the bytes of two equal texts of one dtype are equal."""
    if is_encoded(b) and b.dtype == a.dtype:
        same = np.all(storage(a) == storage(b), -1)
    elif type(b) is (str if a.dtype.kind == "U" else bytes) and _fits(known(b, "the text"), a.dtype):
        same = np.all(storage(a) == storage(made_now(np.array, b, a.dtype)), -1)
    else:
        refuse("a text field can be compared only with its own dtype, or with constant text that fits it")
    return bool(same) if isinstance(a, str | bytes) and not isinstance(b, np.ndarray) else same


@primitive
def _fits(t: Tracer, text: Any, dtype: np.dtype) -> bool:
    return np.array(text, dtype).item() == text
