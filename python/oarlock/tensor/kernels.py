"""Runs elementwise functions on eager tensors as compiled kernels, so that both round alike."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock import eager
from oarlock.errors import CompileError

Kernel = Callable[..., np.ndarray]
Types = tuple[Any, ...]

_NUMBERS = (bool, int, float, complex)
_REALS = (int, float, np.integer, np.floating)


def _ufuncs(names: str) -> frozenset[np.ufunc]:
    return frozenset(getattr(np, name) for name in names.split())


_ALWAYS_NUMPYS = _ufuncs(
    """add subtract negative positive conjugate fabs copysign floor ceil trunc rint nextafter spacing ldexp
    floor_divide remainder fmod heaviside less less_equal greater greater_equal equal not_equal matmul"""
)
_EXACT_FOR_REALS = _ufuncs("multiply divide square reciprocal absolute sqrt sign")
"""IEEE 754 fixes the results of these, so NumPy's bits are compiled code's."""

_CONSTANT_EXPONENTS = frozenset(halves / 2 for halves in range(-128, 129))


def run(formula: Callable[..., Any], operands: Sequence[Any]) -> np.ndarray:
    """`formula` of arrays and numbers."""
    return _kernel(formula, _types_of(operands))(*operands)


def for_ufunc(ufunc: np.ufunc, operands: Sequence[Any]) -> Kernel:
    """What to call in place of `ufunc`: itself, where compiled code could not differ from NumPy."""
    if ufunc in _ALWAYS_NUMPYS:
        return ufunc
    is_constant = ufunc is np.power and isinstance(operands[1], _REALS) and operands[1] in _CONSTANT_EXPONENTS
    return _kernel_for_ufunc(ufunc, _types_of(operands), operands[1] if is_constant else None)


def _types_of(operands: Sequence[Any]) -> Types:
    """Python numbers keep their own types, which are weak in promotion."""
    return tuple([type(x) if type(x) in _NUMBERS else np.asarray(x).dtype for x in operands])


def _at_any_shape(for_rank: Callable[[int], Kernel], *operands: Any) -> np.ndarray:
    arrays = [np.asarray(x) for x in operands if type(x) not in _NUMBERS]
    shape = arrays[0].shape if arrays else ()
    if len(arrays) > 1 and any(x.shape != shape for x in arrays):
        arrays = list(np.broadcast_arrays(*arrays))
        shape = arrays[0].shape
    if not shape:  # Compiled code gives the power of two scalars to the C library.
        return np.asarray(for_rank(0)(*[x if type(x) in _NUMBERS else np.asarray(x) for x in operands]))
    order: Any = "F" if arrays[0].flags.fnc else "C"  # So that a transposed array is not copied.
    flat = iter(arrays)
    flattened = [x if type(x) in _NUMBERS else next(flat).ravel(order) for x in operands]
    return for_rank(1)(*flattened).reshape(shape, order=order)


def _may_round_differently(ufunc: np.ufunc, types: Types) -> bool:
    try:
        given = (np.dtype(bool) if kind is bool else kind for kind in types)
        loop = ufunc.resolve_dtypes((*given, *(None,) * ufunc.nout))
    except TypeError:  # Calling the ufunc will say why.
        return False
    is_elementwise = ufunc.signature is None and ufunc.nout == 1 and ufunc.nin <= 3
    is_plain = all(np.dtype(kind).isnative and np.dtype(kind).char not in "gG" for kind in types)
    on_floats = loop[0].kind in "fc" and loop[-1].kind in "fc"
    return (
        is_elementwise and is_plain and on_floats and (loop[0].kind == "c" or ufunc not in _EXACT_FOR_REALS)
    )


@functools.cache
def _kernel_for_ufunc(ufunc: np.ufunc, types: Types, exponent: Any) -> Kernel:
    """Compiled code turns a small constant `exponent` into products or a root, so it is a constant here too."""
    if not _may_round_differently(ufunc, types):
        return ufunc

    def constant_power(base: Any, _: Any) -> Any:
        return np.power(base, exponent)

    try:
        kernel = _kernel(ufunc if exponent is None else constant_power, types)
        kernel(*(np.ones(1, kind) if isinstance(kind, np.dtype) else kind(1) for kind in types))
    except CompileError:  # Then there is no compiled result to agree with.
        return ufunc
    return kernel


@functools.cache
def _kernel(formula: Callable[..., Any], types: Types) -> Kernel:
    """It is compiled for scalars, and for vectors of any length, to which other operands are flattened."""

    def unary(x: Any) -> Any:
        return formula(x)

    def binary(x: Any, y: Any) -> Any:
        return formula(x, y)

    def ternary(x: Any, y: Any, z: Any) -> Any:
        return formula(x, y, z)

    @functools.cache
    def for_rank(rank: int) -> Kernel:
        return eager.compiler.kernel((unary, binary, ternary)[len(types) - 1], types, rank)

    return functools.partial(_at_any_shape, for_rank)
