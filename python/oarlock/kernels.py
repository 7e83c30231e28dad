"""Runs elementwise functions on eager tensors as compiled kernels, so that both round alike."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_NUMBERS = (bool, int, float)
_EXACT = """add subtract negative positive conjugate fabs copysign floor ceil trunc rint nextafter spacing ldexp
    frexp modf divmod floor_divide remainder fmod heaviside matmul vecdot matvec vecmat clip"""
_EXACT_FOR_REALS = "multiply divide square reciprocal absolute sqrt sign"
_EXACT_BY_KIND = {"c": set(_EXACT.split()), "f": {*_EXACT.split(), *_EXACT_FOR_REALS.split()}}
_COMPILED_SPECIAL_FUNCTIONS = ("erf", "expit")


@functools.cache
def needs_kernel(ufunc: np.ufunc, types: tuple[Any, ...]) -> bool:
    """Whether NumPy's bits may differ from compiled code's, since IEEE 754 does not fix the result."""
    name = ufunc.__name__
    if getattr(np, name, None) is not ufunc and name not in _COMPILED_SPECIAL_FUNCTIONS:
        return False
    try:
        given = (np.dtype(bool) if kind is bool else kind for kind in types)
        loop = ufunc.resolve_dtypes((*given, *(None,) * ufunc.nout))
    except TypeError:  # NumPy will say why.
        return False
    is_compiled = loop[-1].kind in "fc" and loop[0].char in "efdFD"
    return is_compiled and name not in _EXACT_BY_KIND[loop[0].kind]


def types_of(operands: Sequence[Any]) -> tuple[Any, ...]:
    """Python numbers keep their own types, which are weak in promotion."""
    return tuple([type(x) if type(x) in _NUMBERS else np.asarray(x).dtype for x in operands])


def run(function: Callable[..., Any], operands: Sequence[Any], types: tuple[Any, ...]) -> np.ndarray:
    """`function` of arrays and numbers. They are flattened, so one kernel serves every shape."""
    shapes = {np.shape(x) for x in operands if type(x) not in _NUMBERS}
    shape = next(iter(shapes)) if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    flat = [x if type(x) in _NUMBERS else _flattened(np.asarray(x), shape) for x in operands]
    return _kernel(function, types)(*flat).reshape(shape)


def _flattened(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()


@functools.cache
def _kernel(function: Callable[..., Any], types: tuple[Any, ...]) -> Callable[..., Any]:
    from oarlock.jit import to_static
    from oarlock.static import InputSpec

    def unary(x: Any) -> Any:
        return function(x)

    def binary(x: Any, y: Any) -> Any:
        return function(x, y)

    def ternary(x: Any, y: Any, z: Any) -> Any:
        return function(x, y, z)

    named: Any = (unary, binary, ternary)[len(types) - 1]
    return to_static(
        named, [InputSpec([None], kind) if isinstance(kind, np.dtype) else kind for kind in types]
    )
