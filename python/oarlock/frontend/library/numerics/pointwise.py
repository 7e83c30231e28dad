"""Elementwise functions that are made of ufuncs."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import array_like, inexact, into, is_array, is_scalar, is_weak
from oarlock.frontend.library.primitives import apply, is_known, known
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_3

ndarray: Any = np.ndarray


def _bound(x: Any, given: Any, upper: bool) -> Any:
    """A Python int that the dtype cannot hold clips nothing."""
    if type(given) is not int or x.dtype.kind not in "iu" or (x.dtype == np.int64 and not is_known(given)):
        return given
    if upper:
        return given if x.dtype == np.uint64 else min(given, np.iinfo(x.dtype).max)
    return max(given, np.iinfo(x.dtype).min)


@implements(ndarray.clip)
def _clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    x = np.asarray(a)
    low, high = _bound(x, min, False), _bound(x, max, True)
    if low is None:
        return np.positive(x, out=out) if high is None else np.minimum(x, high, out=out)
    if high is None:
        return np.maximum(x, low, out=out)
    x = x.astype(np.result_type(x, array_like(low), array_like(high)), copy=False)
    return np.minimum(np.maximum(x, low), high, out=out)


@implements(np.clip)
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise ValueError(
            "Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided is forbidden."
        )
    return _clip_method(a, min if a_min is None else a_min, max if a_max is None else a_max, out)


def _by_parts(function: Any, x: Any, *args: Any) -> Any:
    result = np.empty_like(x)
    result.real[...], result.imag[...] = function(x.real, *args), function(x.imag, *args)
    return result[()]


@implements(np.round, np.around, ndarray.round)
def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    x, digits = np.asarray(a), operator.index(decimals)
    if x.dtype.kind == "c":
        return into(out, _by_parts(np.round, x, digits))
    if x.dtype.kind == "b" and known(digits, "`decimals`") != 0:
        return np.multiply(x, 10.0, out=np.empty_like(x))  # It raises, as in NumPy.
    if x.dtype.kind in "iu" and digits >= 0:
        return into(out, x.copy("K")[()])
    if digits == 0:
        return into(out, np.rint(x).astype(np.float16 if x.dtype == bool else x.dtype, copy=False))
    scale = 1.0
    for _ in range(min(abs(digits), 309)):
        scale *= 10.0
    rounded = np.rint(x * scale) / scale if digits > 0 else np.rint(x / scale) * scale
    return into(out, rounded.astype(x.dtype, copy=False))


@implements(np.fix)
def _fix(x: Any, out: Any = None) -> Any:
    return np.trunc(x, out=out)


def _delivered(results: tuple[Any, Any], out: Any) -> tuple[Any, Any]:
    return into(out[0], results[0]), into(out[1], results[1])


@implements(np.divmod)
def _divmod(x1: Any, x2: Any, /, *, out: Any = (None, None)) -> Any:
    return _delivered((np.floor_divide(x1, x2), np.remainder(x1, x2)), out)


def _real_floats(ufunc: Any, a: Any) -> Any:
    x = np.asarray(a)
    if x.dtype.kind == "c":
        raise TypeError(f"ufunc '{ufunc.__name__}' not supported for the input types")
    return x.astype(np.result_type(x, np.float16), copy=False)


@implements(np.modf)
def _modf(x: Any, /, *, out: Any = (None, None)) -> Any:
    x = _real_floats(np.modf, x)
    return _delivered((np.copysign(np.where(np.isinf(x), 0, x - np.trunc(x)), x), np.trunc(x)), out)


@implements(np.frexp)
def _frexp(x: Any, /, *, out: Any = (None, None)) -> Any:
    x = _real_floats(np.frexp, x)
    exponent = apply("binary_exponent", x)
    return _delivered((np.ldexp(x, -exponent), exponent), out)


@implements(np.isclose)
def _is_close(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> Any:
    x = a if is_weak(a) else np.asarray(a)
    y = b * 1.0 if type(b) in (bool, int, float, complex) else inexact(b)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | np.equal(x, y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


@implements(np.allclose)
def _all_close(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: Any = False) -> bool:
    return bool(np.isclose(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    return x.shape == y.shape and bool(
        ((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y).all()
    )


@implements(np.isreal)
def _is_real(x: Any) -> Any:
    return np.imag(x) == 0


@implements(np.iscomplex)
def _is_complex(x: Any) -> Any:
    return np.asarray(x).imag != 0


@implements(np.isposinf)
def _is_positive_infinity(x: Any) -> Any:
    return np.isinf(x) & ~np.signbit(x)


@implements(np.isneginf)
def _is_negative_infinity(x: Any) -> Any:
    return np.isinf(x) & np.signbit(x)


@implements(np.nan_to_num)
def _nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    result = np.array(x, copy=copy)
    if result.dtype.kind in "fc":
        for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            largest = np.finfo(part.dtype).max
            high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
            part[...] = np.where(
                np.isnan(part), nan, np.where(part == np.inf, high, np.where(part == -np.inf, low, part))
            )
    return result[()] if result.ndim == 0 else result


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if len(condlist) == 0:
        raise ValueError("select with an empty condition list is not possible")
    choices = [array_like(x) for x in (*choicelist, default)]
    chosen = np.asarray(default).astype(np.result_type(*choices))
    for condition, choice in zip(tuple(condlist)[::-1], choices[-2::-1], strict=True):
        if np.asarray(condition).dtype != bool:
            raise TypeError("invalid entry in condlist: should be boolean ndarray")
        chosen = np.where(condition, choice, chosen)
    return chosen


@implements(np.piecewise)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    points, pieces = np.asarray(x), tuple(funclist)
    is_single = is_scalar(condlist) or (
        points.ndim > 0 and not (is_array(condlist[0]) or isinstance(condlist[0], list))
    )
    masks = tuple([np.asarray(mask, bool) for mask in ((condlist,) if is_single else tuple(condlist))])
    if len(pieces) == len(masks) + 1:
        masks += (~np.any(masks, 0),)
    if len(pieces) != len(masks):
        raise ValueError("there must be a function for each condition, and at most one more")
    result = np.zeros_like(points)
    for mask, piece in zip(masks, pieces, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (chosen := points[mask]).size:
            result[mask] = piece(chosen, *args, **kw)
    return result


@implements(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    points, coefficients = np.asarray(x), np.asarray(p)
    value = np.zeros_like(points)
    # A short tuple is unrolled, and its steps fuse into one kernel.
    for coefficient in (
        tuple(coefficients) if is_known(len(coefficients)) and len(coefficients) <= 16 else coefficients
    ):
        value = value * points + coefficient
    return value


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    if BEFORE_2_3:
        angle = np.pi * np.where(np.asarray(x) == 0, 1e-20, np.asarray(x))
    else:
        angle = np.pi * np.asarray(x)
        angle = np.where(angle == 0, np.finfo(angle.dtype).eps, angle)
    return np.sin(angle) / angle


@implements(np.angle)
def _angle(z: Any, deg: Any = False) -> Any:
    x = np.asarray(z)
    angle = np.arctan2(x.imag if x.dtype.kind == "c" else 0, x.real)
    return angle * (180 / np.pi) if deg else angle
