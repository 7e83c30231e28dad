"""`numpy.testing`. The test is native, and NumPy's own function words the message of a failure."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.boundary import formatting
from oarlock.frontend.library.common import inexact, is_array, is_scalar
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import implements, primitive
from oarlock.frontend.state.tracer import Tracer


@primitive
def _message(t: Tracer, name: str, /, *args: Any, **options: Any) -> v.Text:
    return v.Text("assertion", (name, *formatting.snapshot(t, (args, v.Entries.of(options)), None)))


def _agree(compare: Any, actual: Any, desired: Any, strict: Any = False, infinities: bool = True) -> bool:
    """Whether `compare` holds wherever both are not NaN. With `infinities`, those must be equal instead."""
    x, y = np.asarray(actual), np.asarray(desired)
    if known(strict, "`strict`") and (x.ndim != y.ndim or x.dtype != y.dtype):
        return False
    if x.ndim and y.ndim and (x.ndim != y.ndim or x.shape != y.shape):
        return False
    holds = compare(x, y)
    if infinities:
        holds = np.where(np.isinf(x) | np.isinf(y), x == y, holds)
    return bool(np.all(holds | (np.isnan(x) & np.isnan(y))))


@implements("numpy.testing.assert_")
def _assert(val: Any, msg: Any = "") -> None:
    if not val:
        raise AssertionError(msg() if callable(msg) else msg)


@implements("numpy.testing.assert_allclose")
def _assert_allclose(
    actual: Any,
    desired: Any,
    rtol: Any = 1e-7,
    atol: Any = 0,
    equal_nan: Any = True,
    err_msg: Any = "",
    verbose: Any = True,
    *,
    strict: Any = False,
) -> None:
    if not (is_scalar(rtol) and is_scalar(atol)):
        refuse("`assert_allclose` takes only scalar tolerances")
    agree = _agree(lambda x, y: np.isclose(x, y, rtol, atol), actual, desired, strict, infinities=False)
    if not (agree and (equal_nan or not np.any(np.isnan(actual) & np.isnan(desired)))):
        options = rtol, atol, equal_nan, err_msg, verbose
        raise AssertionError(_message("assert_allclose", actual, desired, *options, strict=strict))


@implements("numpy.testing.assert_array_equal")
def _assert_array_equal(
    actual: Any, desired: Any, err_msg: Any = "", verbose: Any = True, *, strict: Any = False
) -> None:
    if not _agree(np.equal, actual, desired, strict, infinities=False):
        raise AssertionError(_message("assert_array_equal", actual, desired, err_msg, verbose, strict=strict))


@implements("numpy.testing.assert_array_less")
def _assert_array_less(
    x: Any, y: Any, err_msg: Any = "", verbose: Any = True, *, strict: Any = False
) -> None:
    if not _agree(np.less, x, y, strict, infinities=False):
        raise AssertionError(_message("assert_array_less", x, y, err_msg, verbose, strict=strict))


def _agree_to_decimal(actual: Any, desired: Any, decimal: Any) -> bool:
    return _agree(lambda x, y: np.abs(x - inexact(y)) < 1.5 * 10.0**-decimal, actual, desired)


@implements("numpy.testing.assert_array_almost_equal")
def _assert_array_almost_equal(
    actual: Any, desired: Any, decimal: Any = 6, err_msg: Any = "", verbose: Any = True
) -> None:
    if not _agree_to_decimal(actual, desired, decimal):
        raise AssertionError(
            _message("assert_array_almost_equal", actual, desired, decimal, err_msg, verbose)
        )


@implements("numpy.testing.assert_almost_equal")
def _assert_almost_equal(
    actual: Any, desired: Any, decimal: Any = 7, err_msg: Any = "", verbose: Any = True
) -> None:
    if not _are_almost_equal(actual, desired, decimal):
        raise AssertionError(_message("assert_almost_equal", actual, desired, decimal, err_msg, verbose))


def _are_almost_equal(actual: Any, desired: Any, decimal: Any) -> bool:
    if np.iscomplexobj(actual) or np.iscomplexobj(desired):
        for part in (np.real, np.imag):
            if not _are_almost_equal(part(actual), part(desired), decimal):
                return False
    if is_array(actual) or is_array(desired) or not (is_scalar(actual) and is_scalar(desired)):
        return _agree_to_decimal(actual, desired, decimal)
    if np.isfinite(actual) and np.isfinite(desired):
        return bool(abs(desired - actual) < np.float64(1.5 * 10.0**-decimal))
    return bool(actual == desired or (np.isnan(actual) and np.isnan(desired)))


@implements("numpy.testing.assert_equal")
def _assert_equal(
    actual: Any, desired: Any, err_msg: Any = "", verbose: Any = True, *, strict: Any = False
) -> None:
    if not _are_equal(actual, desired, strict):
        raise AssertionError(_message("assert_equal", actual, desired, err_msg, verbose, strict=strict))


def _are_equal(actual: Any, desired: Any, strict: Any = False) -> bool:
    """The items of containers are never compared strictly."""
    if isinstance(desired, dict):
        return (
            isinstance(actual, dict)
            and len(actual) == len(desired)
            and all(key in actual and _are_equal(actual[key], desired[key]) for key in desired)
        )
    if isinstance(actual, list | tuple) and isinstance(desired, list | tuple):
        return len(actual) == len(desired) and all(
            _are_equal(x, y) for x, y in zip(actual, desired, strict=True)
        )
    if is_array(actual) or is_array(desired):
        return _agree(np.equal, actual, desired, strict, infinities=False)
    numbers = (int, float, complex, np.number, np.bool_)
    if not (isinstance(actual, numbers) and isinstance(desired, numbers)):
        return np.isscalar(actual) == np.isscalar(desired) and bool(desired == actual)
    if np.iscomplexobj(actual) or np.iscomplexobj(desired):
        return _are_equal(actual.real, desired.real) and _are_equal(actual.imag, desired.imag)
    if actual == 0 and desired == 0:
        return bool(np.signbit(actual) == np.signbit(desired))
    return bool(actual == desired or (actual != actual and desired != desired))
