"""`numpy.linalg` on square matrices. As in NumPy, LAPACK works in double precision whatever the dtype."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg._linalg import EighResult, EigResult, SlogdetResult

from oarlock.frontend.library.common import conjugated, joint_shape
from oarlock.frontend.library.primitives import apply, iota
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_5


def dtypes_for(*arrays: Any) -> tuple[np.dtype, np.dtype]:
    """The result's dtype, and the one that LAPACK works in."""
    if any(x.dtype == np.float16 for x in arrays):
        raise TypeError("array type float16 is unsupported in linalg")
    result = np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in arrays])
    return result, np.result_type(result, np.float64)


def matrices(a: Any) -> Any:
    x = np.asarray(a)
    if x.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{x.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    return x


def square(a: Any) -> Any:
    x = matrices(a)
    if x.shape[-1] != x.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return x


def for_each_matrix(function: Any, shape: tuple[int, ...], dtype: np.dtype, *stacks: Any) -> Any:
    """`function` on each matrix of a stack. `shape` is that of one result."""
    first = stacks[0]
    if first.ndim == 2:
        return function(*stacks)
    results = np.empty((*first.shape[:-2], *shape), dtype)
    for position in range(len(first)):
        results[position] = for_each_matrix(function, shape, dtype, *[x[position] for x in stacks])
    return results


def stacked(name: str, shape: tuple[int, ...], *stacks: Any) -> Any:
    """`for_each_matrix`, for an op."""
    return for_each_matrix(lambda *given: apply(name, *given), shape, stacks[0].dtype, *stacks)


def _factors_of_each(function: Any, a: Any, *parts: tuple[tuple[int, ...], Any]) -> tuple[Any, ...]:
    """As `for_each_matrix`, for a function with several results. `parts` has the shape and the dtype of each."""
    if a.ndim == 2:
        return function(a)
    results = tuple([np.empty((*a.shape[:-2], *shape), dtype) for shape, dtype in parts])
    for position in range(len(a)):
        for result, factor in zip(results, _factors_of_each(function, a[position], *parts), strict=True):
            result[position] = factor
    return results


def stacked_factors(name: str, a: Any, *shapes: tuple[int, ...], **attributes: int) -> tuple[Any, ...]:
    """As `stacked`, for a routine with a result of each of `shapes`. Its vectors are real."""
    parts = [(shape, a.dtype if len(shape) == 2 else np.float64) for shape in shapes]
    return _factors_of_each(lambda x: apply(name, x, **attributes), a, *parts)


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    a, b = square(a), np.asarray(b)
    if b.ndim == 0:
        raise ValueError("solve: Input operand 1 does not have enough dimensions")
    dtype, working = dtypes_for(a, b)
    sides = b[:, None] if b.ndim == 1 else b
    if a.ndim > 2 or b.ndim > 2:
        batch = joint_shape(a.shape[:-2], sides.shape[:-2])
        a, sides = np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(sides, batch + sides.shape[-2:])
    x = stacked("solve", sides.shape[-2:], a.astype(working, copy=False), sides.astype(working, copy=False))
    return (x[..., 0] if b.ndim == 1 else x).astype(dtype, copy=False)


@implements(np.linalg.inv)
def _inverse(a: Any) -> Any:
    a = square(a)
    return np.linalg.solve(a, np.eye(a.shape[-1], dtype=dtypes_for(a)[0]))


def _adjoint(a: Any) -> Any:
    return conjugated(a).mT


@implements(np.linalg.cholesky)
def _cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a = square(a)
    dtype, working = dtypes_for(a)
    factor = stacked("cholesky", a.shape[-2:], (_adjoint(a) if upper else a).astype(working, copy=False))
    lower = np.where(iota(a.shape[-1])[:, None] >= iota(a.shape[-1]), factor, 0).astype(dtype)
    return _adjoint(lower).copy() if upper else lower


def _sign_and_log(a: Any) -> tuple[Any, Any]:
    pivots = stacked("pivots", a.shape[-1:], a.astype(dtypes_for(a)[1], copy=False))
    return np.prod(np.sign(pivots), axis=-1), np.sum(np.log(np.abs(pivots)), axis=-1)


@implements(np.linalg.det)
def _determinant(a: Any) -> Any:
    sign, logarithm = _sign_and_log(a := square(a))
    return (np.where(sign == 0, 0, sign)[()] * np.exp(logarithm)).astype(dtypes_for(a)[0])


@implements(np.linalg.slogdet)
def _log_determinant(a: Any) -> Any:
    sign, logarithm = _sign_and_log(a := square(a))
    return SlogdetResult(sign.astype(dtype := dtypes_for(a)[0]), logarithm.astype(np.finfo(dtype).dtype))


def _hermitian(a: Any, triangle: Any) -> tuple[Any, np.dtype]:
    """The matrices with `triangle` as their lower one, ready for LAPACK, and the dtype of the result."""
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    dtype, working = dtypes_for(a := square(a))
    return (a if triangle.upper() == "L" else _adjoint(a)).astype(working, copy=False), dtype


@implements(np.linalg.eigh)
def _eigh(a: Any, UPLO: Any = "L") -> Any:
    a, dtype = _hermitian(a, UPLO)
    values, vectors = stacked_factors("eigenpairs", a, a.shape[-1:], a.shape[-2:])
    return EighResult(values.astype(np.finfo(dtype).dtype), vectors.astype(dtype).copy())


@implements(np.linalg.eigvalsh)
def _eigenvalues(a: Any, UPLO: Any = "L") -> Any:
    a, dtype = _hermitian(a, UPLO)
    return stacked("eigvalsh", a.shape[-1:], a).real.astype(np.finfo(dtype).dtype)


def _eigenpairs(a: Any, has_vectors: bool) -> tuple[Any, Any]:
    """Both are complex. Without vectors, their matrices have no columns."""

    def of_one(x: Any) -> tuple[Any, Any]:
        values, _, _, vectors, status = apply(
            "general_eigenpairs", x, x, generalised=0, left=0, right=int(has_vectors)
        )
        if status:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        return values, vectors

    n = a.shape[-1]
    return _factors_of_each(of_one, a, ((n,), np.complex128), ((n, n if has_vectors else 0), np.complex128))


def _spectrum(a: Any, has_vectors: bool) -> tuple[Any, Any]:
    if not np.isfinite(a := square(a)).all():
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
    dtype, working = dtypes_for(a)
    values, vectors = _eigenpairs(a.astype(working, copy=False), has_vectors)
    if BEFORE_2_5 and dtype.kind == "f" and (values.imag == 0).all():
        # Like NumPy's, these are views of the complex arrays, which their strides show.
        return values.real.astype(dtype, copy=False), vectors.copy().real.astype(dtype, copy=False)
    dtype = np.result_type(dtype, np.complex64)
    return values.astype(dtype), vectors.astype(dtype).copy()


@implements(np.linalg.eig)
def _eig(a: Any) -> Any:
    return EigResult(*_spectrum(a, True))


@implements(np.linalg.eigvals)
def _eigvals(a: Any) -> Any:
    return _spectrum(a, False)[0]
