"""How `scipy.linalg` takes its operands and gives its results."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library import primitives
from oarlock.frontend.library.common import is_array, unordered
from oarlock.frontend.library.primitives import is_packed, refuse
from oarlock.frontend.library.scipy.compile_time import is_before


def warn(message: str, value: Any) -> None:
    primitives.warn("scipy.linalg.LinAlgWarning", message, value)


def checked(a: Any, check_finite: Any) -> Any:
    x = np.asarray(a)
    if x.dtype.char in "?e" and not is_before("1.18"):
        refuse(f"`scipy.linalg` has deprecated arrays of {x.dtype}", "convert it with `astype`")
    if x.dtype.kind in "fc" and check_finite and not np.isfinite(x).all():
        raise ValueError("array must not contain infs or NaNs")
    return x


def unstacked(a: Any, check_finite: Any) -> Any:
    """`checked`, for an operand that is one matrix or one vector."""
    if np.ndim(a) > 2:
        refuse("`scipy.linalg` does not support a stack of matrices here", "loop over the stack")
    return checked(a, check_finite)


def matrix(a: Any, check_finite: Any) -> Any:
    x = unstacked(a, check_finite)
    if x.ndim != 2:
        raise ValueError("expected matrix")
    return x


def square(a: Any, check_finite: Any) -> Any:
    x = matrix(a, check_finite)
    if x.shape[0] != x.shape[1]:
        raise ValueError("expected square matrix")
    return x


def working_dtype(*arrays: Any) -> np.dtype:
    """The narrowest of LAPACK's dtypes that holds them all."""
    return np.result_type(*[np.result_type(x.dtype, np.float32) for x in arrays])


def for_lapack(a: Any, *others: Any) -> Any:
    return a.astype(working_dtype(a, *others), copy=False)


def as_columns(b: Any) -> Any:
    return b[:, None] if b.ndim == 1 else b


def shaped_like(b: Any, x: Any) -> Any:
    """The inverse of `as_columns`."""
    return x[:, 0].copy() if b.ndim == 1 else x


def require_plain_if_empty(a: Any, is_plain: bool) -> None:
    """For an empty matrix SciPy may give other dtypes, and a variable that could have either would be costly."""
    if not is_plain and a.size == 0:
        raise NotImplementedError(f"compiled code cannot do this to an empty matrix of {a.dtype}")


def in_any_order(x: Any) -> Any:
    """For a matrix that SciPy gives in Fortran order, in some releases or in all."""
    return unordered(x) if x.ndim == 2 else x


def in_place_of(given: Any, overwrite: Any, result: Any) -> Any:
    """`result`, in the memory of `given` if `overwrite` allows that and LAPACK could use it as it is."""
    can_hold = is_array(given) and given.dtype == result.dtype and given.ndim == result.ndim
    if can_hold and overwrite and is_packed(given.T) and given.flags.writeable:
        given[...] = result
        return given
    return in_any_order(result)
